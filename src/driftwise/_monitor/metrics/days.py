"""Sums for each day of the local calendar that has had rows."""

import numpy as np

from driftwise._base.durations import DAY
from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import copy, fill
from driftwise._compiled.state import Doubles2, Longs, State
from driftwise._contract.forecast import ForecastRecord
from driftwise._contract.learner import NO_TIME
from driftwise._monitor.metrics.outcome import Outcome, add_detail

# The first three are counts, and the rest are weighted. The detail follows.
(
    ROWS, LABELLED, ALERTS, WEIGHT, LOSS, SQUARED_LOSS, LOG_LOSS, RISK, RISK_WEIGHT, COVERED,
    ALERT_WEIGHT, HITS, ACTUAL, PREDICTED, FIRST_BIN,
) = range(15)  # fmt: skip
MOST_DAYS = 2**15  # ninety years; then the older half is dropped


class Days(State):
    growing = ("days", "sums")
    days: Longs  # since 1970, in order; empty for a model that is not followed
    sums: Doubles2
    count: int

    def __init__(self) -> None:
        self.days, self.sums = np.zeros(0, np.int64), np.zeros((0, FIRST_BIN))

    def begin(self, detail: int) -> None:
        self.days = np.zeros(1, np.int64)
        self.sums = np.zeros((1, FIRST_BIN + detail))

    def make_room(self) -> None:
        if is_full(self):
            kept = slice(MOST_DAYS // 2 if self.count == MOST_DAYS else 0, self.count)
            self.count -= kept.start
            self.days = np.pad(self.days[kept], (0, self.count))
            self.sums = np.pad(self.sums[kept], ((0, self.count), (0, 0)))


def is_full(days: Days) -> bool:
    return days.count == len(days.days) and days.count > 0


days_are_full = inlined(is_full)


@inlined
def _place_of(days: Days, day: int) -> int:
    """Of the first day that is not before it."""
    low, high = 0, days.count
    if high and days.days[high - 1] == day:
        return high - 1
    while low < high:
        middle = (low + high) // 2
        if days.days[middle] < day:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def count_row(days: Days, forecast: ForecastRecord) -> None:
    if not len(days.days) or forecast.local_time == NO_TIME:
        return
    day = forecast.local_time // DAY
    place = _place_of(days, day)
    if place == days.count or days.days[place] != day:
        for later in range(days.count, place, -1):
            days.days[later] = days.days[later - 1]
            copy(days.sums[later - 1], days.sums[later])
        days.days[place] = day
        fill(days.sums[place], 0)
        days.count += 1
    days.sums[place, ROWS] += 1
    days.sums[place, ALERTS] += forecast.alert


@kernel
def count_outcome(days: Days, forecast: ForecastRecord, outcome: Outcome) -> None:
    day, weight = forecast.local_time // DAY, outcome._weight
    place = _place_of(days, day)
    if forecast.local_time == NO_TIME or place == days.count or days.days[place] != day:
        return
    sums = days.sums[place]
    sums[LABELLED] += 1
    if not weight:
        return
    sums[WEIGHT] += weight
    sums[LOSS] += weight * outcome._loss
    sums[SQUARED_LOSS] += weight * outcome._loss**2
    sums[LOG_LOSS] += weight * outcome._log_loss
    sums[COVERED] += weight * outcome._is_covered
    sums[ALERT_WEIGHT] += weight * forecast.alert
    sums[HITS] += weight * outcome._is_hit
    sums[ACTUAL] += weight * outcome._actual
    sums[PREDICTED] += weight * outcome._predicted
    if not np.isnan(forecast.risk):
        sums[RISK] += weight * forecast.risk
        sums[RISK_WEIGHT] += weight
    add_detail(sums[FIRST_BIN:], outcome)
