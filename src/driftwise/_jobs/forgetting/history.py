"""One value's entries in the history tables. Each is found by making its identity again."""

from collections.abc import Iterable, Iterator

import numpy as np

from driftwise._compiled.numerics import scramble
from driftwise._compiled.state import Longs
from driftwise._compiled.table import HashTable
from driftwise._features.history import layout
from driftwise._features.history.store import HAS_NUMBERS, FeatureStore, unsigned
from driftwise._jobs.forgetting.traces import SINGLE_VALUES, Traces, bits_of

_MASK = 2**63 - 1
_MOST_PHASES = 7 * 24
_MOST_MINUTES = 2**33  # beyond any date
_WIDEST_CODES = 1_000_000


def _with(identity: int, bits: int) -> int:
    """As `identify` adds a cell."""
    return (scramble(identity) + unsigned(bits)) & _MASK


def _singles(store: FeatureStore, column: int) -> list[int]:
    plan = store.plan
    is_single = (plan.first_columns == column) & (plan.second_columns == layout.NO_COLUMN)
    return list(np.flatnonzero(is_single[: plan.grouping_count]).tolist())


def rows_by_value(store: FeatureStore, column: int) -> dict[int, float]:
    """How many rows each of a column's values has had, by its `unsigned` bits."""
    table, counts = store.groupings, dict[int, float]()
    for grouping in _singles(store, column):
        if store.plan.models[grouping] == layout.MAIN_MODEL:
            entries = 1 + np.flatnonzero(table.owners[1 : table.size] == grouping)
            bits = (table.identities[entries] - scramble(grouping)) & _MASK
            rows = table.values[entries, layout.ROWS] + table.values[entries, layout.TIED]
            counts = dict(zip(bits.tolist(), rows.tolist(), strict=True))
    return counts


def _partners(store: FeatureStore, column: int, traces: Traces) -> set[int]:
    """Every value that the other column of a pair may have had."""
    values = {*rows_by_value(store, column), *traces.own}
    low, high = store.ranges[:, column]
    if store.column_kinds[column] & HAS_NUMBERS and high - low <= _WIDEST_CODES:
        values.update(bits_of(np.arange(np.floor(low), high + 1)).tolist())
    return values


def _pairs(
    store: FeatureStore, column: int, bits: int, traces: Traces
) -> Iterator[tuple[int, int, int]]:
    """The entry of each pair that has the value, with the other column and its value."""
    plan, table = store.plan, store.groupings
    for grouping in range(plan.grouping_count):
        first, second = int(plan.first_columns[grouping]), int(plan.second_columns[grouping])
        if second < 0 or column not in (first, second):
            continue
        other = first + second - column
        partners = list(_partners(store, other, traces))
        identities = [
            _with(_with(grouping, bits), one)
            if column == first
            else _with(_with(grouping, one), bits)
            for one in partners
        ]
        _, entries, places = np.intersect1d(
            table.identities[1 : table.size], np.array(identities, np.int64), return_indices=True
        )
        for entry, place in zip(entries.tolist(), places.tolist(), strict=True):
            yield entry + 1, other, partners[place]


def note_history(store: FeatureStore, column: int, bits: int, traces: Traces) -> None:
    """Counts of rows show whose a value is, even when its rows are no longer kept."""
    if not (rows := rows_by_value(store, column).get(unsigned(bits))):
        return
    traces.row_count = max(traces.row_count, rows)
    counts = {one: rows_by_value(store, one) for one in range(len(store.column_kinds))}
    # One count may have begun later than another, and the rows that it missed may be the value's.
    totals = {one: sum(own.values()) for one, own in counts.items()}
    most = {one: rows + max(total - totals[column], 0) for one, total in totals.items()}
    for other, own in counts.items():
        traces.shared.update(value for value, count in own.items() if count > most[other])
    pairs = [
        (other, value, store.groupings.values[entry, [layout.ROWS, layout.TIED]].sum())
        for entry, other, value in _pairs(store, column, bits, traces)
    ]
    unpaired = dict(most)
    for other, _, together in pairs:
        unpaired[other] -= together
    for other, value, together in pairs:
        traces.own.add(value)
        if counts[other].get(value, 0) > together + max(unpaired[other], 0):
            traces.shared.add(value)


def _drop(table: HashTable, identities: Iterable[int] | Longs) -> int:
    are_own = np.isin(table.identities, np.fromiter(identities, np.int64))
    count = int(are_own[1 : table.size].sum())
    if count:
        table.keep(~are_own)
        table.hand = min(table.hand, table.size - 1)
    return count


def remove_history(store: FeatureStore, column: int, bits: int, traces: Traces) -> None:
    """Of the value, of each pair that has it, and of its profiles, seasons and lags."""
    plan, table = store.plan, store.groupings
    own = {_with(int(plan.tables[one]), bits) for one in _singles(store, column)}
    own |= {int(table.identities[entry]) for entry, _, _ in _pairs(store, column, bits, traces)}
    seasons = np.flatnonzero(plan.first_columns[: plan.grouping_count] == layout.SERIES).tolist()
    starts = [scramble((one + grouping) & _MASK) for one in own for grouping in seasons]
    phases = (scramble(start + phase) for start in starts for phase in range(_MOST_PHASES))
    profiles = (scramble(scramble(one) + n) for one in own for n in range(plan.profile_count))
    lags = store.lags.identities[1 : store.lags.size]
    are_lags = np.zeros(len(lags), bool)
    for one in own if len(lags) else ():
        are_lags |= np.abs((lags - scramble(one)).astype(float)) < _MOST_MINUTES
    count = _drop(table, [*own, *phases]) + _drop(store.profiles, profiles)
    traces.count("history entries", count + _drop(store.lags, lags[are_lags]))


def remove_from_profiles(store: FeatureStore, column: int, number: float, traces: Traces) -> None:
    """Another value's profile of this column, such as a shop's, holds its latest two numbers."""
    table, plan = store.profiles, store.plan
    profiles = np.flatnonzero(plan.profile_columns[: plan.profile_count] == column)
    for place in 1 + np.flatnonzero(np.isin(table.owners[1 : table.size], profiles)):
        entry = table.values[place]
        before, tied = entry.copy(), entry[layout.PROFILE_TIED]
        if tied and entry[layout.PROFILE_TIED_SUM] == tied * number:
            entry[[layout.PROFILE_TIED, layout.PROFILE_TIED_SUM]] = 0
        if entry[layout.PROFILE_TIMES] and entry[layout.PROFILE_SLOW] == number:
            entry[: layout.PROFILE_TIME] = 0  # it has had no other
        for part in (layout.PROFILE_FAST, layout.PROFILE_LAST):
            if entry[layout.PROFILE_TIMES] and entry[part] == number:
                entry[part] = entry[layout.PROFILE_SLOW]
        traces.count(SINGLE_VALUES, entry.tobytes() != before.tobytes())
