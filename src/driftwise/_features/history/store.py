"""All that the history stage remembers, and how a row finds its entries."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import scramble
from driftwise._compiled.state import Doubles, Doubles2, Doubles3, Longs, State
from driftwise._compiled.table import HashTable
from driftwise._contract.cells import LARGEST_NUMBER, hash_of
from driftwise._contract.learner import Shape
from driftwise._features.history.calendar import DAY, HOUR, MINUTE, date_of, weekday_of
from driftwise._features.history.layout import (
    CHANNEL_WIDTH,
    FIRST_CHANNEL,
    GRID_SIZE,
    HOUR_OF_DAY,
    HOUR_OF_WEEK,
    LAG_WIDTH,
    MOST_CHANNELS,
    MOST_COLUMNS,
    MOST_GROUPINGS,
    PROFILE_WIDTH,
    SERIES,
    WEEK_OF_YEAR,
    WEEKDAY,
)
from driftwise._features.history.plan import IDLE_FITS, Plan

NO_IDENTITY = -1
# What a column has held.
HAS_NUMBERS, HAS_CATEGORIES, HAS_FRACTIONS = 1, 2, 4


class FeatureStore(State):
    plan: Plan
    groupings: HashTable
    profiles: HashTable
    lags: HashTable
    rows: int
    clock: float  # the latest row's time in seconds, or its count if rows have no time
    is_timed: bool
    is_dated: bool
    column_kinds: Longs
    origins: Doubles  # what is taken from each number, so that float32 keeps its differences
    ranges: Doubles2  # (lowest | highest, column)
    # Regression.
    labels: int
    series: int  # the grouping whose level predicts best
    level_errors: Doubles  # of each grouping, as a share of the stream's
    stream_error: float
    rating_error: float
    largest_early_target: float
    _is_regression: bool
    _is_additive: bool  # a mean is wanted, so levels are compared by their squared errors
    _grid: Doubles
    _identities: Longs  # of the row in hand, for each grouping
    _entries: Longs
    _sums: Doubles3  # (model, channel, speed): the effects of the row in hand

    def __init__(self, shape: Shape, is_regression: bool, uses_labels: bool) -> None:
        self._is_regression = is_regression
        self.plan = Plan(is_regression, uses_labels)
        self.groupings = HashTable(FIRST_CHANNEL + (1 + is_regression) * CHANNEL_WIDTH)
        self.profiles = HashTable(PROFILE_WIDTH)
        self.lags = HashTable(LAG_WIDTH)
        columns = min(shape.columns, MOST_COLUMNS)
        self.column_kinds = np.zeros(columns, np.int64)
        self.origins = np.zeros(columns)
        self.ranges = np.zeros((2, columns))
        self.level_errors = np.zeros(MOST_GROUPINGS)
        self._grid = np.full(GRID_SIZE, np.nan)
        self._identities, self._entries = np.zeros((2, MOST_GROUPINGS), np.int64)
        self._sums = np.zeros((2, MOST_CHANNELS, 2))


@inlined
def kind_of(cell: float) -> int:
    if abs(cell) <= LARGEST_NUMBER:
        return HAS_NUMBERS
    return HAS_CATEGORIES if hash_of(cell) >= 0 else 0


def unsigned(bits: int) -> int:
    """An identity has no room for the highest bit, so a number's sign moves to the lowest."""
    return (bits ^ (bits < 0)) & (2**63 - 1)


_unsigned = inlined(unsigned)


@inlined
def _with_cell(identity: int, cell: float) -> int:
    """It adds the cell's bits, so that the values of two columns can be compared."""
    if identity == NO_IDENTITY or not kind_of(cell):
        return NO_IDENTITY
    bits = np.float64(cell if cell != 0 else 0.0).view(np.int64)
    total = np.uint64(scramble(identity)) + np.uint64(
        _unsigned(int(bits))
    )  # a signed sum may not wrap
    return int(np.int64(total & np.uint64(2**63 - 1)))


@kernel
def identify(store: FeatureStore, cells: Doubles) -> None:
    """Find the row's identity under each grouping that has no season."""
    plan = store.plan
    for grouping in range(plan.grouping_count):
        identity = int(plan.tables[grouping]) if plan.signs[grouping] else NO_IDENTITY
        degrees = plan.cell_degrees[grouping]
        for column in (plan.first_columns[grouping], plan.second_columns[grouping]):
            if column >= 0:
                value = cells[column]
                if degrees > 0 and kind_of(value) == HAS_NUMBERS:
                    value = np.floor(value / degrees)
                identity = _with_cell(identity, value)
        store._identities[grouping] = NO_IDENTITY if plan.seasons[grouping] else identity


@kernel
def identify_seasons(store: FeatureStore, series: int, local_time: float) -> None:
    """Go on from `identify`, given the identity of the row's series, and its local clock."""
    if np.isnan(local_time):
        return
    plan = store.plan
    day = int(local_time) // DAY
    hour = int(local_time) % DAY // HOUR
    month, _, day_of_year, _ = date_of(day)
    for grouping in range(plan.grouping_count):
        season = plan.seasons[grouping]
        if not season or not plan.signs[grouping]:
            continue
        if season == HOUR_OF_DAY:
            phase = hour
        elif season == WEEKDAY:
            phase = weekday_of(day)
        elif season == HOUR_OF_WEEK:
            phase = 24 * weekday_of(day) + hour
        else:
            phase = min(day_of_year // 7, 51) if season == WEEK_OF_YEAR else month
        owner = series if plan.first_columns[grouping] == SERIES else 0
        store._identities[grouping] = scramble(scramble(owner + grouping) + phase)


@inlined
def lag_identity(series: int, local_time: float) -> int:
    """Labels are matched by the minute of the local clock."""
    return scramble(series) + int(local_time) // MINUTE


@inlined
def profile_identity(store: FeatureStore, profile: int, cells: Doubles) -> int:
    grouping = store.plan.profile_groupings[profile]
    if store.plan.idle_profiles[profile] >= IDLE_FITS or store._identities[grouping] == NO_IDENTITY:
        return NO_IDENTITY
    if kind_of(cells[store.plan.profile_columns[profile]]) != HAS_NUMBERS:
        return NO_IDENTITY
    return scramble(scramble(store._identities[grouping]) + profile)
