"""Cells become features. A feature, a category's slot and a scale exist only once learned."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip, fill, scramble
from driftwise._compiled.state import Flags, Ints, Longs, State
from driftwise._contract.cells import LARGEST_NUMBER, hash_of
from driftwise._contract.learner import (
    LARGEST_RAW,
    MISSING_RAW,
    OUTLIER_BEYOND,
    WARM_UP,
    Row,
    Shape,
)
from driftwise._features.scaler import FAR, Scaler, observe

OWN_SLOTS_A_COLUMN = 512
OWN_SLOTS = 3072
SHARED_SLOTS = 1024  # values past either quota share these, by hash
ONE_HOT_VALUES = 128  # later slots share these dense positions
# The capacities that a row may require. The loop fills in the last.
NUMBERS, CATEGORIES, SLOTS, DENSE, CLASS_COUNT = range(5)
_FIRST_MOVE = 4.0  # spreads; a long-constant column's first move counts as a large one
_REFRESH_ROWS = 16  # spreads change slowly, so their roots are taken only this often


class Features(State):
    makes_dense: bool
    scaler: Scaler
    number_of_column: Ints  # -1 until the column has held a number
    category_of_column: Ints
    column_of_number: Ints
    own_slots_of_category: Ints
    slot_identities: Longs  # the hash of each slot's value
    column_of_slot: Ints  # -1 for shared slots
    dense_of_number: Ints
    dense_of_slot: Ints
    number_count: int
    category_count: int
    slot_count: int
    dense_count: int
    observed: int
    _novel: bool  # the prepared row has a feature or value that is not admitted yet
    _outlying_cells: int
    _are_derived: Flags  # by column; a far value of these is a busy entity's, and no slip
    _are_of_calendar: Flags  # only for classes, where a rare one's odds would be far off
    _newest_slots: Ints  # by column
    _slot_index: Ints  # open addressing: slot + 1, or 0
    _indexed_slots: int

    def __init__(self, shape: Shape, makes_dense: bool) -> None:
        self.makes_dense = makes_dense
        self._are_derived, self._are_of_calendar = np.zeros((2, shape.columns), bool)
        self._newest_slots = np.full(shape.columns, -1, np.int32)
        self.scaler = Scaler(shape.numbers, OUTLIER_BEYOND)
        self.number_of_column, self.category_of_column = np.full((2, shape.columns), -1, np.int32)
        self.column_of_number, self.dense_of_number = np.zeros((2, shape.numbers), np.int32)
        self.own_slots_of_category = np.zeros(shape.categories, np.int32)
        self.slot_identities = np.zeros(shape.slots, np.int64)
        self.column_of_slot, self.dense_of_slot = np.zeros((2, shape.slots), np.int32)
        self._slot_index = np.zeros(1 << (2 * shape.slots).bit_length(), np.int32)

    def note_kinds(self, are_derived: Flags, calendar_columns: set[int]) -> None:
        self._are_derived = are_derived
        self._are_of_calendar[[one for one in calendar_columns if one < len(are_derived)]] = True


@inlined
def _place(features: Features, column: int, identity: int) -> int:
    """Where the index has this value, or the empty place that it would take."""
    index = features._slot_index
    place = scramble(identity + column) & (len(index) - 1)
    while index[place] and (
        features.slot_identities[index[place] - 1] != identity
        or features.column_of_slot[index[place] - 1] != column
    ):
        place = (place + 1) & (len(index) - 1)
    return place


@kernel
def _index_slots(features: Features) -> None:
    for slot in range(features._indexed_slots, features.slot_count):
        column = features.column_of_slot[slot]
        identity = features.slot_identities[slot]
        features._slot_index[_place(features, column, identity)] = slot + 1
        if column >= 0:
            features._newest_slots[column] = slot
    features._indexed_slots = features.slot_count


@inlined
def _over_quota(features: Features, category: int) -> bool:
    own_slots = features.own_slots_of_category[category]
    return bool(own_slots >= OWN_SLOTS_A_COLUMN or features.slot_count >= OWN_SLOTS)


@kernel
def _slot_of(features: Features, column: int, identity: int) -> int:
    category = features.category_of_column[column]
    if category < 0:
        return -1
    if features._indexed_slots < features.slot_count:
        _index_slots(features)
    slot = features._slot_index[_place(features, column, identity)] - 1
    if slot < 0 and _over_quota(features, category):
        shared = scramble(identity + column) % SHARED_SLOTS
        slot = features._slot_index[_place(features, -1, shared)] - 1
    return int(slot)


@kernel
def prepare(features: Features, row: Row) -> None:
    """Fill in the row's features from its cells. Nothing is learned."""
    cells = row.cells
    numbers = row.numbers
    present = row.present
    scaler = features.scaler
    number_of_column = features.number_of_column
    centres = scaler.centres
    inverse_spreads = scaler.inverse_spreads
    raw = row.raw
    row.number_count = features.number_count
    row.category_count = features.category_count
    features._novel = False
    features._outlying_cells = 0
    for column in range(len(cells)):
        cell = cells[column]
        number = number_of_column[column]
        is_number = abs(cell) <= LARGEST_NUMBER
        if number >= 0:
            value = (cell - centres[number]) * inverse_spreads[number]
            if is_number and abs(value) <= FAR and inverse_spreads[number] > 0:
                numbers[number] = value
                present[number] = 1
            else:
                _prepare_unusual(features, row, number, cell)
            raw[number] = clip(cell, -LARGEST_RAW, LARGEST_RAW) if present[number] else MISSING_RAW
        elif is_number:
            features._novel = True
        category = features.category_of_column[column]
        if category >= 0:
            row.slots[category] = -1
        if not is_number and hash_of(cell) >= 0:
            slot = _slot_of(features, column, hash_of(cell))
            if slot < 0:
                features._novel = True
            if slot < 0 and features._are_of_calendar[column]:
                # Last month's weight holds part of the level, which a new month must not lose.
                slot = features._newest_slots[column]
            if slot >= 0:
                row.slots[category] = slot
    if features.makes_dense:
        _prepare_dense(features, row)


@inlined
def _prepare_unusual(features: Features, row: Row, number: int, cell: float) -> None:
    scaler = features.scaler
    deviation = cell - scaler.centres[number]
    settled = scaler.counts[number] >= WARM_UP
    value = deviation * scaler.inverse_spreads[number]
    row.numbers[number] = row.present[number] = 0
    if not abs(cell) <= LARGEST_NUMBER:
        return
    is_derived = features._are_derived[features.column_of_number[number]]
    if settled and abs(value) > OUTLIER_BEYOND and not is_derived:
        features._outlying_cells += 1
    elif scaler.inverse_spreads[number] > 0:
        row.numbers[number] = clip(value, -FAR, FAR)
        row.present[number] = 1
    else:  # constant so far: there is no scale, only a direction
        row.numbers[number] = np.sign(deviation) * (_FIRST_MOVE if settled else 1.0)
        row.present[number] = 1


@kernel
def _prepare_dense(features: Features, row: Row) -> None:
    scaler = features.scaler
    row.dense_count = features.dense_count
    fill(row.dense, 0)
    fill(row.dense_raw, 0)
    for number in range(features.number_count):
        position = features.dense_of_number[number]
        row.dense[position] = row.numbers[number]
        # The first move of a long-constant column has no scale by which to tell if it is outlying.
        unconfirmed = scaler.inverse_spreads[number] == 0 and abs(row.numbers[number]) > 1
        usable = row.present[number] and not unconfirmed
        row.dense_raw[position] = row.cells[features.column_of_number[number]] if usable else np.nan
    for category in range(features.category_count):
        if row.slots[category] >= 0:
            position = features.dense_of_slot[row.slots[category]]
            row.dense[position] = row.dense_raw[position] = 1


@kernel
def count_required(features: Features, row: Row, required: Longs) -> None:
    """The numbers, categories, slots and dense positions in use once this row is admitted."""
    numbers = categories = slots = 0
    for column in range(len(row.cells)):
        cell = row.cells[column]
        if abs(cell) <= LARGEST_NUMBER:
            numbers += features.number_of_column[column] < 0
        elif hash_of(cell) >= 0:
            categories += features.category_of_column[column] < 0
            slots += _slot_of(features, column, hash_of(cell)) < 0
    required[NUMBERS] = features.number_count + numbers
    required[CATEGORIES] = features.category_count + categories
    required[SLOTS] = features.slot_count + slots
    required[DENSE] = required[NUMBERS] + min(required[SLOTS], ONE_HOT_VALUES)


@kernel
def admit(features: Features, row: Row) -> None:
    """Give the row's new features and values their places. There must be room."""
    for column in range(len(row.cells)):
        cell = row.cells[column]
        if abs(cell) <= LARGEST_NUMBER and features.number_of_column[column] < 0:
            number = features.number_of_column[column] = features.number_count
            features.column_of_number[number] = column
            features.dense_of_number[number] = features.dense_count
            features.scaler.centres[number] = cell
            features.number_count += 1
            features.dense_count += 1
        elif hash_of(cell) >= 0:
            if features.category_of_column[column] < 0:
                features.category_of_column[column] = features.category_count
                features.category_count += 1
            if _slot_of(features, column, hash_of(cell)) < 0:
                _add_slot(features, column, hash_of(cell))


@inlined
def _add_slot(features: Features, column: int, identity: int) -> None:
    slot = features.slot_count
    category = features.category_of_column[column]
    if _over_quota(features, category):
        identity = scramble(identity + column) % SHARED_SLOTS
        column = -1
    else:
        features.own_slots_of_category[category] += 1
    features.column_of_slot[slot] = column
    features.slot_identities[slot] = identity
    if slot < ONE_HOT_VALUES:
        features.dense_of_slot[slot] = features.dense_count
        features.dense_count += 1
    else:
        features.dense_of_slot[slot] = features.dense_of_slot[scramble(slot) % ONE_HOT_VALUES]
    features.slot_count += 1


@kernel
def observe_numbers(features: Features, row: Row) -> None:
    """Move the scales towards a row that has been learned."""
    features.observed += 1
    scaler = features.scaler
    refresh = features.observed % _REFRESH_ROWS == 0
    for number in range(features.number_count):
        cell = row.cells[features.column_of_number[number]]
        if abs(cell) <= LARGEST_NUMBER:
            observe(scaler, number, cell, refresh)
