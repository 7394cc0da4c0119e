"""Choosing groupings and profiles: hopefully at first, and then by what they earn."""

import itertools

import numpy as np

from driftwise._compiled.numerics import scramble
from driftwise._compiled.state import Doubles
from driftwise._contract.cells import LARGEST_NUMBER, are_categories
from driftwise._contract.learner import OWN_CATEGORY, OWN_NUMBER
from driftwise._features.history import layout
from driftwise._features.history.layout import MAIN_MODEL, NO_COLUMN, SERIES
from driftwise._features.history.places import cells_to_keep
from driftwise._features.history.plan import IDLE_FITS
from driftwise._features.history.store import (
    HAS_CATEGORIES,
    HAS_FRACTIONS,
    HAS_NUMBERS,
    FeatureStore,
)

# Tuned by the loss on the six jobs of docs/benchmarks/jobs.md.
_MOST_COLUMN_KEYS = 16  # leaves room for pairs and seasons; further columns must earn a grouping
_PAIRED_COLUMNS = 4
_WHOLE_NUMBER_KEYS = 3
_PROFILE_NUMBERS, _STREAM_PROFILE_NUMBERS = 3, 6
_PROFILE_KEYS = 4
_SHARED_SHARE = 0.5  # two columns are opponents if this share of the values of each is in both
_FEWEST_SHARED = 4
_LARGE_OFFSET = 1e5  # float32 would blur the differences between numbers beyond this
_PROMISING_MERIT = 0.03  # a column that earns this share gets a grouping, profiles and pairs
_IDLE_MERIT = 0.01
_SEASONS_OF_CLASSES = ((NO_COLUMN, layout.HOUR_OF_DAY), (NO_COLUMN, layout.HOUR_OF_WEEK))
_SEASONS_OF_QUANTITIES = (
    *((SERIES, season) for season in range(layout.HOUR_OF_DAY, layout.MONTH + 1)),
    (NO_COLUMN, layout.WEEK_OF_YEAR),
)


def admit_columns(store: FeatureStore, cells: Doubles) -> None:
    cells = cells[: len(store.column_kinds)]
    kinds = HAS_NUMBERS * (np.abs(cells) <= LARGEST_NUMBER) + HAS_CATEGORIES * are_categories(cells)
    for column in np.flatnonzero(kinds & ~store.column_kinds).tolist():
        if not store.column_kinds[column]:
            store.plan.add_features(layout.GRID_COLUMNS + column)
        if kinds[column] == HAS_NUMBERS:
            store.ranges[:, column] = cells[column]
        store.column_kinds[column] |= kinds[column]
        is_category = not store.column_kinds[column] & HAS_NUMBERS
        own = store.plan.places == layout.GRID_COLUMNS + column
        store.plan.are_own[own] = OWN_CATEGORY if is_category else OWN_NUMBER


def admit_calendar(store: FeatureStore, keeps_history: bool) -> None:
    plan, store.is_dated = store.plan, True
    plan.add_features(layout.GRID_CALENDAR, len(layout.CALENDAR_NAMES))
    if keeps_history and plan.channels:
        for first, season in (
            _SEASONS_OF_QUANTITIES if store._is_regression else _SEASONS_OF_CLASSES
        ):
            plan.add_grouping(first, season=season)
        plan.uses_lags = store._is_regression
        plan.add_features(
            layout.GRID_LAGS, (layout.GRID_PROFILES - layout.GRID_LAGS) * plan.uses_lags
        )


def _columns_with(store: FeatureStore, kind: int, derived: set[int]) -> list[int]:
    return [one for one in np.flatnonzero(store.column_kinds & kind).tolist() if one not in derived]


def admit_category_groupings(store: FeatureStore, derived: set[int]) -> None:
    """`derived` are the columns made from the time, whose history the seasons hold."""
    categories = _columns_with(store, HAS_CATEGORIES, derived)
    for column in categories[:_MOST_COLUMN_KEYS]:
        store.plan.add_grouping(column)
    for pair in itertools.combinations(categories[:_PAIRED_COLUMNS], 2):
        store.plan.add_grouping(*pair)


def centre_large_numbers(store: FeatureStore) -> None:
    """Only where every value so far is large, which one outlier cannot bring about."""
    lowest, highest = store.ranges
    is_large = (lowest > _LARGE_OFFSET) | (highest < -_LARGE_OFFSET)
    store.origins[is_large] = np.where(lowest > 0, lowest, highest)[is_large]


def _varying_numbers(store: FeatureStore, derived: set[int]) -> tuple[list[int], list[int]]:
    """Columns of numbers that are neither constant nor flags, and those that may be codes."""
    widths = store.ranges[1] - store.ranges[0]
    is_whole = store.column_kinds & HAS_FRACTIONS == 0
    numbers = _columns_with(store, HAS_NUMBERS, derived)
    varying = [column for column in numbers if widths[column] > is_whole[column]]
    return varying, [column for column in varying if is_whole[column]]


def _column_groupings(store: FeatureStore) -> list[int]:
    plan = store.plan
    is_single = (plan.first_columns >= 0) & (plan.second_columns == NO_COLUMN)
    return list(
        map(int, np.flatnonzero(is_single & (plan.signs != 0) & (plan.models == MAIN_MODEL)))
    )


def admit_places(store: FeatureStore, names: list[str], derived: set[int]) -> None:
    numbers = _columns_with(store, HAS_NUMBERS, derived)
    for latitude, longitude, degrees in cells_to_keep(names, numbers, store.ranges):
        store.plan.add_grouping(latitude, longitude, degrees=degrees)


def review(store: FeatureStore, derived: set[int]) -> None:
    """Give groupings and profiles to the first columns that suit them."""
    plan = store.plan
    numbers, codes = _varying_numbers(store, derived)
    for column in codes[:_WHOLE_NUMBER_KEYS]:
        plan.add_grouping(column)
    groupings = _column_groupings(store)
    if len(groupings) <= _PAIRED_COLUMNS - 1:
        for pair in itertools.combinations(sorted(plan.first_columns[groupings].tolist()), 2):
            plan.add_grouping(*pair)
    for column in numbers[:_STREAM_PROFILE_NUMBERS]:
        plan.add_profile(0, column)
    for grouping, column in itertools.product(
        groupings[:_PROFILE_KEYS], numbers[:_PROFILE_NUMBERS]
    ):
        plan.add_profile(grouping, column)
    if plan.channels:
        _find_opponents(store, groupings)


def _find_opponents(store: FeatureStore, groupings: list[int]) -> None:
    table, columns = store.groupings, store.plan.first_columns
    identities, owners = table.identities[1 : table.size], table.owners[1 : table.size]
    values = {
        grouping: (identities[owners == grouping] - scramble(grouping)) & (2**63 - 1)
        for grouping in groupings
        if store.column_kinds[columns[grouping]] & HAS_CATEGORIES
    }
    for first, second in itertools.combinations(values, 2):
        shared = len(np.intersect1d(values[first], values[second], assume_unique=True))
        sizes = len(values[first]), len(values[second])
        if shared >= max(_SHARED_SHARE * max(sizes), _FEWEST_SHARED):
            store.plan.add_opponents(columns[first], columns[second])


def _gains_by_owner(store: FeatureStore, gains: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Of each column itself, of each grouping, and of each profile."""
    grid = np.bincount(store.plan.places[: len(gains)], gains, layout.GRID_SIZE)
    groupings = grid[layout.GRID_GROUPINGS : layout.GRID_COLUMNS].reshape(layout.MOST_GROUPINGS, -1)
    profiles = grid[layout.GRID_PROFILES : layout.GRID_GROUPINGS].reshape(layout.MOST_PROFILES, -1)
    return np.asarray(grid[layout.GRID_COLUMNS :], float), groupings.sum(1), profiles.sum(1)


def follow_gains(store: FeatureStore, gains: Doubles, derived: set[int]) -> None:
    """Give groupings, pairs and profiles to the columns that earn most, wherever they stand."""
    plan = store.plan
    columns, grouping_gains, _ = _gains_by_owner(store, gains)
    numbers, codes = _varying_numbers(store, derived)
    for column in (*_columns_with(store, HAS_CATEGORIES, derived), *codes):
        if columns[column] >= _PROMISING_MERIT:
            plan.add_grouping(column)
    groupings = [
        grouping
        for grouping in _column_groupings(store)
        if grouping_gains[grouping] >= _PROMISING_MERIT
    ]
    groupings = sorted(groupings, key=lambda grouping: -grouping_gains[grouping])[:2]
    if len(groupings) == 2:
        plan.add_grouping(*sorted(plan.first_columns[groupings].tolist()))
    for column in sorted(numbers, key=lambda column: -columns[column])[:2]:
        for grouping in (
            (0, store.series, *groupings) if columns[column] >= _PROMISING_MERIT else ()
        ):
            plan.add_profile(grouping, column)


def drop_idle(store: FeatureStore, gains: Doubles) -> None:
    """The stream, the series, seasons and category columns stay, since drift may make them pay."""
    plan = store.plan
    _, grouping_gains, profile_gains = _gains_by_owner(store, gains)
    for grouping in range(plan.grouping_count):
        first = plan.first_columns[grouping]
        is_hopeful = first >= 0 and (
            plan.second_columns[grouping] >= 0 or not store.column_kinds[first] & HAS_CATEGORIES
        )
        earned = grouping_gains[grouping] + profile_gains[plan.profile_groupings == grouping].sum()
        is_idle = is_hopeful and grouping != store.series and earned < _IDLE_MERIT
        plan.idle_groupings[grouping] = (plan.idle_groupings[grouping] + 1) * is_idle
        if plan.idle_groupings[grouping] == IDLE_FITS:
            plan.signs[grouping] = 0
            store.groupings.keep(store.groupings.owners != grouping)
    for profile in range(plan.profile_count):
        is_idle = profile_gains[profile] < _IDLE_MERIT / 4
        plan.idle_profiles[profile] = (plan.idle_profiles[profile] + 1) * is_idle
        if plan.idle_profiles[profile] == IDLE_FITS:
            store.profiles.keep(store.profiles.owners != profile)
