"""The latest alarms, and the loss on the rows before and after each."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.state import Doubles, Doubles2, Doubles3, Longs, State

MOST_ALARMS = 128
DAY = 86_400.0
CYCLE_SECONDS = 8 * DAY  # a little over a week: by then every cycle has been seen once
PHASE_SECONDS = 3.5 * DAY  # what lasts longer is no night and no weekend
ERROR_COLUMN = -1
# An alarm is open while it lasts. It is then firm, or has ended by itself, or is taken back.
OPEN, FIRM, ENDED, TAKEN_BACK = range(4)
STATISTICS = 5
BEFORE, AFTER = range(2)
WEIGHT, LOSS, SQUARED_LOSS = range(3)
_RECENT_LABELS = 1024


class AlarmLog(State):
    """Alarm n stands at n modulo MOST_ALARMS. Times are in seconds, and NaN where there is none."""

    count: int
    columns: Longs
    statistics: Longs  # which one raised it
    states: Longs
    first_rows: Longs
    found_rows: Longs
    spans: Longs  # the rows on each side whose loss is compared
    first_times: Doubles
    last_times: Doubles
    ages: Doubles  # of the reference, when the change began
    margins: Doubles  # of the evidence over its threshold
    means: Doubles3  # (alarm, before | after, statistic)
    losses: Doubles3  # (alarm, before | after, weight | loss | squared loss)
    last_wanted_row: int
    recent: Doubles2  # (label, row | weight | loss)
    labels: int

    def __init__(self) -> None:
        self.columns, self.statistics, self.states = np.zeros((3, MOST_ALARMS), np.int64)
        self.first_rows, self.found_rows, self.spans = np.zeros((3, MOST_ALARMS), np.int64)
        self.first_times, self.last_times, self.ages, self.margins = np.zeros((4, MOST_ALARMS))
        self.means = np.zeros((MOST_ALARMS, 2, STATISTICS))
        self.losses = np.zeros((MOST_ALARMS, 2, 3))
        self.recent = np.zeros((_RECENT_LABELS, 3))


@kernel
def raise_alarm(log: AlarmLog, column: int, first_row: int, found_row: int, time: float) -> int:
    """Gives the alarm's number, from 1."""
    alarm = log.count % MOST_ALARMS
    log.count += 1
    log.columns[alarm] = column
    log.states[alarm] = OPEN
    log.first_rows[alarm] = first_row
    log.found_rows[alarm] = found_row
    log.first_times[alarm] = log.last_times[alarm] = time
    log.margins[alarm] = 0
    log.spans[alarm] = 0 if column == ERROR_COLUMN else 4 * (found_row - first_row + 1)
    log.last_wanted_row = max(log.last_wanted_row, found_row + log.spans[alarm])
    for side in range(2):
        for part in range(3):
            log.losses[alarm, side, part] = 0
    for label in log.recent[: log.labels]:
        _add_loss(log, alarm, int(label[0]), label[1], label[2])
    return log.count


@inlined
def place_of(log: AlarmLog, number: int) -> int:
    """-1 for no alarm, or one that has been overwritten."""
    return (number - 1) % MOST_ALARMS if number > max(log.count - MOST_ALARMS, 0) else -1


@inlined
def _add_loss(log: AlarmLog, alarm: int, row: int, weight: float, loss: float) -> None:
    """The change came between the alarm's first row and its finding, so those rows are out."""
    is_before = -log.spans[alarm] <= row - log.first_rows[alarm] < 0
    is_after = 0 <= row - log.found_rows[alarm] < log.spans[alarm]
    if is_before or is_after:
        sums = log.losses[alarm, AFTER if is_after else BEFORE]
        sums[WEIGHT] += weight
        sums[LOSS] += weight * loss
        sums[SQUARED_LOSS] += weight * loss**2


@inlined
def note_loss(log: AlarmLog, row: int, weight: float, loss: float) -> None:
    label = log.recent[log.labels % _RECENT_LABELS]
    log.labels += 1
    label[0] = row
    label[1] = weight
    label[2] = loss
    for alarm in range(min(log.count, MOST_ALARMS) if row < log.last_wanted_row else 0):
        _add_loss(log, alarm, row, weight, loss)
