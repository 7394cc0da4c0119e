"""Which rows to put up for review, under a budget, by cost, or both.

A row's worth is the odds that it is positive or, with costs, the expected cost of missing it over
that of an alert. The threshold is the worth that recent rows passed as often as the budget allows.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip, copy, fill
from driftwise._compiled.state import Doubles, State
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._contract.forecast import ForecastRecord
from driftwise._contract.learner import NO_TIME, AlertRule

_BINS_A_DOUBLING, _DOUBLINGS = 32, 48  # of the worth, around 1
_BINS = _BINS_A_DOUBLING * _DOUBLINGS
_STEPS = 24  # in a period, at which the threshold moves
_MEMORY_PERIODS, _MEMORY_ALERTS = 2.0, 50.0  # worths are remembered for the longer of these
_REPAYING_PERIODS = 2.0  # a quicker correction would chase the daily cycle of the traffic
_MOST_CREDIT = 2.0  # times the budget of those periods
_MOST_SPENT = 1.25  # of the budget, in one period of the calendar
# Scores have fallen if, for a period or more, this share passed of at least so many that should.
_DRY_SHARE, _DRY_ALERTS = 0.25, 12.0


class Alerts(State):
    raised: int
    # Weighted sums, over the rows whose labels are known.
    hits: float
    false_alerts: float
    misses: float
    cost: float
    mean_stake: float  # stands in where the cost of a miss is absent
    stakes: int
    counts: Doubles  # of recent rows, by their bin of worth
    exposure: float  # the periods that those cover
    dry_counts: Doubles  # of the rows since the threshold last passed enough of them
    dry_exposure: float
    last_step: int
    has_begun: bool
    debt: float  # alerts beyond the budget
    threshold: int  # the bin that is taken in part; those above are taken whole
    share: float
    carry: float  # of an alert, owed to that bin
    period_number: int
    spent: int  # in that period
    _is_on: bool
    _positive: int  # its code, or -1
    _budget: float
    _period: int
    _alert_cost: float
    _miss_cost: float
    _miss_column: int
    _bin: int  # of the row in hand; -1 if it cannot be an alert

    def __init__(self, rule: AlertRule) -> None:
        self._budget, self._period, self._alert_cost, self._miss_cost, self._miss_column = rule
        self._is_on = bool(rule.budget) or not np.isnan(rule.alert_cost)
        self._positive = -1
        self.counts = np.zeros(_BINS if rule.budget else 0)
        self.dry_counts = np.zeros_like(self.counts)
        self.threshold = _BINS

    def rewind(self, time: int) -> None:
        if self._budget and self.last_step > time:
            self.last_step, self.spent = time, 0


@kernel
def decide(alerts: Alerts, forecast: ForecastRecord, chance: float, cells: Doubles) -> None:
    """Fill in the forecast's alert and stake. Only scratch fields change."""
    column = alerts._miss_column
    stake = cells[column] if 0 <= column < len(cells) else alerts._miss_cost
    forecast.stake = max(stake, 0.0) if abs(stake) <= LARGEST_NUMBER else alerts.mean_stake
    has_costs = not np.isnan(alerts._alert_cost)
    worth = chance * forecast.stake / alerts._alert_cost if has_costs else chance / (1 - chance)
    forecast.alert = worth > has_costs
    alerts._bin = -1
    if not alerts._budget or not forecast.alert:
        return
    alerts._bin = int(clip(np.log2(worth) * _BINS_A_DOUBLING + _BINS / 2, 0.0, _BINS - 1.0))
    is_owed = alerts._bin == alerts.threshold and alerts.carry + alerts.share >= 1
    is_spent = forecast.time // alerts._period == alerts.period_number and (
        alerts.spent >= np.ceil(_MOST_SPENT * alerts._budget)
    )
    forecast.alert = (alerts._bin > alerts.threshold or is_owed) and not is_spent


@kernel
def spend(alerts: Alerts, forecast: ForecastRecord) -> None:
    """Take in the row that was just decided."""
    alerts.raised += forecast.alert
    alerts.stakes += 1
    alerts.mean_stake += (forecast.stake - alerts.mean_stake) / alerts.stakes
    if not alerts._budget or forecast.time == NO_TIME or not (alerts.has_begun or alerts._bin >= 0):
        return
    if alerts._bin == alerts.threshold:
        alerts.carry = (alerts.carry + alerts.share) % 1
    if not alerts.has_begun:
        alerts.has_begun = True
        alerts.last_step = forecast.time
    if forecast.time // alerts._period > alerts.period_number or not alerts.spent:
        alerts.period_number = forecast.time // alerts._period
        alerts.spent = 0
    if (forecast.time - alerts.last_step) * _STEPS >= alerts._period:
        _move_threshold(alerts, (forecast.time - alerts.last_step) / alerts._period)
        alerts.last_step = forecast.time
    alerts.spent += forecast.alert
    alerts.debt += forecast.alert
    if alerts._bin >= 0:
        alerts.counts[alerts._bin] += 1
        alerts.dry_counts[alerts._bin] += 1


@inlined
def _follow_a_fall(alerts: Alerts, elapsed: float) -> None:
    """Forget the worths from before a fall, which would hold the threshold up for many periods.

    It goes by shares of the rows, so little traffic is no fall. Nor is the calm part of a period.
    """
    alerts.dry_exposure += elapsed
    rows = high_rows = dry_rows = passed = 0.0
    for place in range(_BINS):
        rows += alerts.counts[place]
        dry_rows += alerts.dry_counts[place]
        if place >= alerts.threshold:
            high_rows += alerts.counts[place]
            passed += alerts.dry_counts[place]
    expected = dry_rows * high_rows / rows if rows else 0.0
    if passed < _DRY_SHARE * expected:
        if alerts.dry_exposure < 1 or expected < _DRY_ALERTS:
            return
        copy(alerts.dry_counts, alerts.counts)
        alerts.exposure = alerts.dry_exposure
    fill(alerts.dry_counts, 0)
    alerts.dry_exposure = 0.0


@inlined
def _move_threshold(alerts: Alerts, elapsed: float) -> None:
    budget, counts = alerts._budget, alerts.counts
    memory = max(_MEMORY_PERIODS, _MEMORY_ALERTS / budget)
    elapsed = min(elapsed, 1.0)  # a period with no rows earns no budget
    earned = budget * elapsed if alerts.exposure else 0.0  # there was no threshold yet
    alerts.exposure += elapsed
    _follow_a_fall(alerts, elapsed)
    repaying = max(_REPAYING_PERIODS, memory / 4)
    alerts.debt = max(alerts.debt - earned, -_MOST_CREDIT * budget * repaying)
    wanted = budget * np.exp(-alerts.debt / (budget * repaying)) * alerts.exposure
    alerts.threshold = _BINS - 1
    while alerts.threshold and counts[alerts.threshold] <= wanted:
        wanted -= counts[alerts.threshold]
        alerts.threshold -= 1
    alerts.share = min(wanted / (counts[alerts.threshold] + 1e-9), 1.0)
    kept = np.exp(-elapsed / memory)
    alerts.exposure *= kept
    for place in range(_BINS):
        counts[place] = counts[place] * kept if counts[place] > 1e-6 else 0.0


@inlined
def count_alert(alerts: Alerts, forecast: ForecastRecord) -> None:
    """Count a decision against its row's label."""
    if not alerts._is_on:
        return
    is_positive, weight = forecast.target == alerts._positive, forecast.weight
    if forecast.alert:
        alerts.hits += weight * is_positive
        alerts.false_alerts += weight * (not is_positive)
        alerts.cost += weight * (0.0 if np.isnan(alerts._alert_cost) else alerts._alert_cost)
    elif is_positive:
        alerts.misses += weight
        alerts.cost += weight * forecast.stake
