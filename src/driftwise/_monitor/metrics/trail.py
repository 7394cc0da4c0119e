"""What a model saw and said over time, for the report's charts.

A stretch is a fixed number of the model's own rows, labelled or not, so a small key is followed as
closely as a large one. Neighbours merge when the rows outgrow the stretches.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import fill, scramble
from driftwise._compiled.state import Doubles2, Doubles3, Longs, State
from driftwise._contract.cells import CATEGORY_MARK, LARGEST_NUMBER, hash_of
from driftwise._contract.forecast import ForecastRecord
from driftwise._contract.learner import Row, Shape
from driftwise._monitor.metrics.scores import expected_loss
from driftwise._monitor.risk.case import is_blind, loss_of

STRETCHES = 1024  # about one for each pixel of a chart
KEY_STRETCHES = 64  # few, since there may be 10,000 keys
LATEST_ROWS = 512  # three weeks of hours
KEY_LATEST_ROWS = 64
FOLLOWED_COLUMNS = 256  # so that a very wide table adds at most 8 MB
PAIRED_CLASSES = 64  # more than a confusion matrix can show

# The sums of a stretch, weighted but for the counts of rows and alerts. A baseline keeps three.
SUM_NAMES = (
    "weight", "loss", "log_loss", "rows", "risk", "risk_weight", "waiting_rows", "waiting_weight",
    "waiting_risk", "actual", "predicted", "lower", "upper", "interval_weight", "alerts",
    "alert_weight", "hits", "positives",
)  # fmt: skip
(
    WEIGHT, LOSS, LOG_LOSS, ROWS, RISK, RISK_WEIGHT, WAITING_ROWS, WAITING_WEIGHT, WAITING_RISK,
    ACTUAL, PREDICTED, LOWER, UPPER, INTERVAL_WEIGHT, ALERTS, ALERT_WEIGHT, HITS, POSITIVES,
) = range(len(SUM_NAMES))  # fmt: skip
LAST_ROW, FIRST_TIME, LAST_TIME = range(3)
PREDICTIONS, SCORES, FIRST_INPUT = range(3)  # the followed columns
TOTAL, NUMBERS, CATEGORIES, SAMPLE = range(4)  # of a column in a stretch
LATEST_NAMES = ("row", "time", "actual", "predicted", "lower", "upper")


class Trail(State):
    """Times are in microseconds, and NaN where a row has no date."""

    rows: int
    shift: int  # a stretch holds 2^this rows
    first_rows: Longs  # in the whole stream
    ends: Doubles2  # (stretch, LAST_ROW | FIRST_TIME | LAST_TIME)
    sums: Doubles2
    columns: Doubles3  # (stretch, column, part)
    latest: Doubles2  # a ring of the latest labelled rows of a quantity
    latest_count: int
    pairs: Doubles2  # (actual code, predicted code)
    _is_quantity: bool
    _is_detailed: bool

    def __init__(self, shape: Shape, is_quantity: bool, is_detailed: bool, is_keyed: bool) -> None:
        stretches = KEY_STRETCHES if is_keyed else STRETCHES
        columns = FIRST_INPUT + min(shape.columns, FOLLOWED_COLUMNS)
        latest = (KEY_LATEST_ROWS if is_keyed else LATEST_ROWS) * (is_quantity and is_detailed)
        classes = min(shape.codes, PAIRED_CLASSES) * (is_detailed and not is_quantity)
        self._is_quantity = is_quantity
        self._is_detailed = is_detailed
        self.first_rows = np.zeros(stretches, np.int64)
        self.ends = np.zeros((stretches * is_detailed, LAST_TIME + 1))
        self.sums = np.zeros((stretches, len(SUM_NAMES) if is_detailed else ROWS))
        self.columns = np.zeros((stretches * is_detailed, columns, SAMPLE + 1))
        self.latest = np.zeros((latest, len(LATEST_NAMES)))
        self.pairs = np.zeros((classes, classes))

    def take_from(self, smaller: State, but: State | None = None) -> None:
        """A new column was missing in the stretches so far."""
        super().take_from(smaller, but)
        known = cast(Trail, smaller).columns.shape[1]
        self.columns[: ((self.rows - 1) >> self.shift) + 1, known:, SAMPLE] = np.nan

    def rewind(self, time: int) -> None:
        for times in (self.ends[:, FIRST_TIME:], self.latest[:, LATEST_NAMES.index("time")]):
            np.minimum(times, time, out=times)

    def own_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = super().own_arrays()
        sums = zip(SUM_NAMES, arrays.pop("sums").T, strict=False)
        return arrays | {f"sums.{name}": values for name, values in sums}


@kernel
def _halve(trail: Trail) -> None:
    half = len(trail.first_rows) // 2
    for stretch in range(half):
        first = 2 * stretch
        trail.first_rows[stretch] = trail.first_rows[first]
        for part in range(trail.sums.shape[1]):
            trail.sums[stretch, part] = trail.sums[first, part] + trail.sums[first + 1, part]
        if trail._is_detailed:
            _merge_details(trail, stretch, first)
    for stretch in range(half, 2 * half):
        for part in range(trail.sums.shape[1]):
            trail.sums[stretch, part] = 0
        for column in range(trail.columns.shape[1] if trail._is_detailed else 0):
            fill(trail.columns[stretch, column], 0)
    trail.shift += 1


@inlined
def _merge_details(trail: Trail, stretch: int, first: int) -> None:
    ends, columns = trail.ends, trail.columns
    ends[stretch, FIRST_TIME] = np.fmin(ends[first, FIRST_TIME], ends[first + 1, FIRST_TIME])
    ends[stretch, LAST_TIME] = np.fmax(ends[first, LAST_TIME], ends[first + 1, LAST_TIME])
    ends[stretch, LAST_ROW] = ends[first + 1, LAST_ROW]
    sampled = first + (_draw(trail, stretch) >> 40 & 1)
    for column in range(columns.shape[1]):
        for part in range(SAMPLE):
            merged = columns[first, column, part] + columns[first + 1, column, part]
            columns[stretch, column, part] = merged
        columns[stretch, column, SAMPLE] = columns[sampled, column, SAMPLE]


@inlined
def _draw(trail: Trail, stretch: int) -> int:
    """Evenly spaced samples would fall in step with a daily cycle."""
    return scramble(trail.shift * STRETCHES + stretch + 1)


@inlined
def _date_of(forecast: ForecastRecord) -> float:
    return float(forecast.time) if forecast.is_dated else np.nan


@inlined
def note_row(trail: Trail, row: Row, forecast: ForecastRecord, is_outside: bool) -> None:
    """Take in a row that has been predicted."""
    if trail.rows >> trail.shift == len(trail.first_rows):
        _halve(trail)
    stretch = trail.rows >> trail.shift
    place = trail.rows - (stretch << trail.shift)
    trail.rows += 1
    if not place:
        trail.first_rows[stretch] = forecast.row_number
    if not trail._is_detailed:
        return
    ends, time = trail.ends[stretch], _date_of(forecast)
    ends[LAST_ROW] = forecast.row_number
    if not place or np.isnan(ends[FIRST_TIME]):
        ends[FIRST_TIME] = time
    if not place or forecast.is_dated:
        ends[LAST_TIME] = time
    trail.sums[stretch, ROWS] += 1
    trail.sums[stretch, ALERTS] += forecast.alert
    is_sampled = not place or place == _draw(trail, stretch) & ((1 << trail.shift) - 1)
    columns, cells = trail.columns[stretch], row.cells
    _add_cell(columns, PREDICTIONS, _prediction_cell(trail, forecast), is_sampled)
    _add_cell(columns, SCORES, _score_cell(trail, row, forecast, is_outside), is_sampled)
    for column in range(FIRST_INPUT, len(columns)):
        _add_cell(columns, column, cells[column - FIRST_INPUT], is_sampled)


@inlined
def _add_cell(columns: Doubles2, column: int, cell: float, is_sampled: bool) -> None:
    if abs(cell) <= LARGEST_NUMBER:
        columns[column, TOTAL] += cell
        columns[column, NUMBERS] += 1
    elif hash_of(cell) >= 0:
        columns[column, CATEGORIES] += 1
    if is_sampled:
        columns[column, SAMPLE] = cell


@inlined
def _prediction_cell(trail: Trail, forecast: ForecastRecord) -> float:
    """A class is a category whose hash is its code."""
    if is_blind(forecast, trail._is_quantity):
        return np.nan
    if trail._is_quantity:
        return forecast.prediction
    return float(np.int64(CATEGORY_MARK | int(forecast.prediction)).view(np.float64))


@inlined
def _score_cell(trail: Trail, row: Row, forecast: ForecastRecord, is_outside: bool) -> float:
    """The probability of the first class or, with no score, an outside model's confidence."""
    if trail._is_quantity or np.isnan(forecast.prediction):
        return np.nan
    if not is_outside:
        return float(row.answer[0])
    is_other = forecast.prediction > 0 and not np.isnan(forecast.calibrated)
    return 1 - forecast.confidence if is_other else forecast.confidence


@inlined
def note_unlabelled(trail: Trail, forecast: ForecastRecord) -> None:
    """Of the latest row, which will never have a label."""
    if trail._is_detailed:
        sums = trail.sums[(trail.rows - 1) >> trail.shift]
        sums[WAITING_ROWS] += 1
        if not np.isnan(forecast.risk):
            sums[WAITING_WEIGHT] += forecast.weight
            sums[WAITING_RISK] += forecast.weight * expected_loss(forecast)


@inlined
def _stretch_of(trail: Trail, row_number: int) -> int:
    """-1 for a row from before the trail began."""
    high = (trail.rows - 1) >> trail.shift
    if high < 0 or row_number >= trail.first_rows[high]:
        return high
    low = -1
    while high - low > 1:
        middle = (low + high) // 2
        if trail.first_rows[middle] <= row_number:
            low = middle
        else:
            high = middle
    return low


@inlined
def note_label(trail: Trail, forecast: ForecastRecord, log_loss: float, positive: int) -> None:
    """Take in an answered row that is scored. `positive` is that class's code, or -1."""
    stretch, weight = _stretch_of(trail, forecast.row_number), forecast.weight
    if stretch < 0:
        return
    sums = trail.sums[stretch]
    sums[WEIGHT] += weight
    sums[LOSS] += weight * loss_of(forecast, trail._is_quantity)
    sums[LOG_LOSS] += weight * log_loss
    if not trail._is_detailed:
        return
    if not np.isnan(forecast.risk):
        sums[RISK] += weight * forecast.risk
        sums[RISK_WEIGHT] += weight
    if trail._is_quantity:
        _note_quantity(trail, forecast, stretch)
        return
    is_positive = forecast.target == positive
    sums[POSITIVES] += weight * is_positive
    sums[ALERT_WEIGHT] += weight * forecast.alert
    sums[HITS] += weight * (forecast.alert and is_positive)
    if forecast.target < len(trail.pairs) and forecast.prediction < len(trail.pairs):
        trail.pairs[int(forecast.target), int(forecast.prediction)] += weight


@inlined
def _note_quantity(trail: Trail, forecast: ForecastRecord, stretch: int) -> None:
    sums, weight = trail.sums[stretch], forecast.weight
    sums[ACTUAL] += weight * forecast.target
    sums[PREDICTED] += weight * forecast.prediction
    if np.isfinite(forecast.upper):
        sums[LOWER] += weight * forecast.lower
        sums[UPPER] += weight * forecast.upper
        sums[INTERVAL_WEIGHT] += weight
    latest = trail.latest[trail.latest_count % len(trail.latest)]
    trail.latest_count += 1
    latest[0] = forecast.row_number  # in the order of LATEST_NAMES
    latest[1] = _date_of(forecast)
    latest[2] = forecast.target
    latest[3] = forecast.prediction
    latest[4] = forecast.lower
    latest[5] = forecast.upper
