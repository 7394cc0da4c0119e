"""The keys of rows, where there is one model for each."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Longs
from driftwise._io.encoder import Encoder, placed_errors
from driftwise._io.parsing.columns import map_distinct
from driftwise._io.parsing.labels import joined_key, name_of
from driftwise._io.parsing.local_times import KeyOfRow
from driftwise._io.parsing.names import find_parts

NO_KEY = ""  # also the key of rows whose key is missing


class Keys(NamedTuple):
    """A batch's distinct keys, and which of them each row has."""

    names: list[str]
    indices: Longs

    def groups(self) -> tuple[Longs, list[tuple[str, slice]]]:
        """An order of the rows that puts each key's together, and where each key's then stand."""
        order = np.argsort(self.indices.astype(np.uint16), kind="stable")
        ends = np.cumsum(np.bincount(self.indices, minlength=len(self.names))).tolist()
        spans = zip(self.names, [0, *ends], ends, strict=False)
        return order, [(name, slice(start, end)) for name, start, end in spans if end > start]


def keys_of(encoder: Encoder, table: pa.Table, numbers: Longs) -> Keys | None:
    by, notation = encoder.roles.by, encoder.notation
    if by is None:
        return None
    if not (parts := find_parts(by, table.column_names)):
        raise InputError(
            f"there is one model for each {shown(by)}, but the table has no such column"
        )

    def read(name: str) -> Keys:
        places: dict[str, int] = {}
        with placed_errors(name, numbers):
            indices = map_distinct(
                notation.plain(table.column(name)),
                lambda key: places.setdefault(name_of(key, notation), len(places)),
                np.int64,
            )
        return Keys(list(places), indices)

    columns = list(map(read, parts))
    if len(columns) == 1:
        return columns[0]
    indices, firsts = np.zeros(len(numbers), np.int64), np.zeros(0, np.int64)
    for column in columns:
        combined = indices * len(column.names) + column.indices
        _, firsts, indices = np.unique(combined, return_index=True, return_inverse=True)
    # In order of first appearance, as single rows would bring them.
    rows = np.sort(firsts).tolist()
    names = [joined_key([one.names[one.indices[row]] for one in columns]) for row in rows]
    return Keys(names, np.argsort(np.argsort(firsts))[indices])


def key_of_row(keys: Keys | None) -> KeyOfRow:
    return lambda row: keys.names[keys.indices[row]] if keys else NO_KEY
