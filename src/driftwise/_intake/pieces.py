"""A table in numbered pieces, in order of time if need be, and each piece encoded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError
from driftwise._compiled.state import Flags, Longs
from driftwise._contract.encoded import Encoded
from driftwise._contract.learner import NO_TIME
from driftwise._intake.keys import Keys, key_of_row, keys_of
from driftwise._intake.model_set import ModelSet
from driftwise._io.encoder import placed_errors
from driftwise._io.parsing.names import find_parts
from driftwise._io.parsing.role_columns import note_marks
from driftwise._io.parsing.values import MIXED, plain, text_of, values_in
from driftwise._io.sources.frames import joined_tables

_KEYED_BATCH_CELLS = 1_000_000  # enough rows for each key that Python's share stays small


class Piece(NamedTuple):
    table: pa.Table
    numbers: Longs  # each row's place in its file, from 1

    def part(self, chosen: Flags) -> "Piece":
        return self if chosen.all() else Piece(self.table.filter(chosen), self.numbers[chosen])


class Batch(NamedTuple):
    encoded: Encoded
    keys: Keys | None
    numbers: Longs
    copied: pa.Table | None = None  # the id, entity and time as they came, for the predictions
    set_back: Flags | None = None  # the rows to whose times the clock goes back, if any
    rows: int = 0  # that were taken, of which some may have been left out since

    @property
    def late_time(self) -> int:
        """One that a few stray times do not move."""
        times = np.sort(self.encoded.times)
        return int(times[9 * (len(times) - 1) // 10]) if len(times) else NO_TIME

    def part(self, chosen: Flags) -> "Batch":
        if chosen.all():
            return self
        return self._replace(
            encoded=self.encoded.take(chosen),
            keys=self.keys and self.keys._replace(indices=self.keys.indices[chosen]),
            numbers=self.numbers[chosen],
            copied=self.copied and self.copied.filter(chosen),
        )


@contextmanager
def named_errors(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__


def numbered(tables: Iterator[pa.Table], merge: bool = False) -> Iterator[Piece]:
    first, waiting, cells = 1, [], 0
    while True:
        table = next(tables, None)
        if table is not None:
            waiting.append(table)
            cells += table.num_rows * table.num_columns
        if waiting and (table is None or not merge or cells >= _KEYED_BATCH_CELLS):
            whole = joined_tables(waiting)
            yield Piece(whole, first + np.arange(whole.num_rows))
            first, waiting, cells = first + whole.num_rows, [], 0
        if table is None:
            return


def sorted_by_time(models: ModelSet, pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Rows with one time keep their order. The whole table is held in memory."""
    roles = models.encoder.roles
    name = roles.time
    if name is None:
        raise InputError("`sort=True` needs `time`, the column to sort by")
    table = joined_tables([piece.table for piece in pieces])
    whole = Piece(table, 1 + np.arange(len(table)))
    parts = table.select(find_parts(name, table.column_names)).columns
    with placed_errors(name, whole.numbers):
        order = models.encoder.timing.order(
            parts, roles, key_of_row(keys_of(models.encoder, *whole))
        )
    table, size = table.take(order), max(_KEYED_BATCH_CELLS // table.num_columns, 1)
    for start in range(0, len(order), size):
        yield Piece(table.slice(start, size), order[start : start + size] + 1)


def encoded_piece(
    models: ModelSet, piece: Piece, positions: Longs, learns: bool, outcomes: pa.Table | None = None
) -> Batch:
    """`positions` are the rows' places in the whole stream. `Encoder.encode` has `outcomes`."""
    roles = models.encoder.roles
    keys = keys_of(models.encoder, *piece)
    if keys and learns:
        models.check_room_for(keys.names)
    with models.encoder.all_or_nothing():
        encoded = models.encoder.encode(*piece, positions, key_of_row(keys), learns, outcomes)
        if models.related.tables:
            encoded = models.related.join(*piece, encoded, learns)
    if remarks := models.encoder.remarks:
        for name in find_parts(roles.by, piece.table.column_names):
            note = models.encoder.rejecter(name, piece.numbers, "the key is in doubt", False)
            note_marks(models.encoder.notation, piece.table.column(name), note)
        remarks.rows += len(piece.numbers)
    return Batch(encoded, keys, piece.numbers, _copied(models, piece.table))


def _copied(models: ModelSet, table: pa.Table) -> pa.Table | None:
    roles, names = models.encoder.roles, table.column_names
    keys = filter(None, [roles.id, *models.related.key_columns()])
    if not (chosen := [part for key in keys for part in find_parts(key, names)]):
        return None
    chosen = list(dict.fromkeys([*chosen, *find_parts(roles.time, names)]))
    return pa.table([_writable(table.column(name)) for name in chosen], chosen)


def _writable(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column
    if (column := plain(column)).type != MIXED:
        return column
    return pa.array([None if one is None else text_of(one) for one in values_in(column)], "string")
