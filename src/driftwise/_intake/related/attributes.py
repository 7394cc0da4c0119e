"""A table with one row for each entity. A later table's row replaces an earlier one's."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftwise._base.durations import DAY
from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Doubles2, Longs
from driftwise._config.reading import ReadOptions
from driftwise._config.roles import Roles
from driftwise._contract.learner import NO_TIME
from driftwise._intake.related.entities import NO_ENTITY
from driftwise._intake.related.reader import Link
from driftwise._intake.related.table import Column, Found, RelatedTable, RowsAt
from driftwise._io.encoder import placed_errors
from driftwise._io.parsing.names import resolved_column
from driftwise._io.parsing.remarks import Remarks

_MANY_KEYS = 40


class AttributeTable(RelatedTable):
    kind = "attributes"

    def __init__(self, link: Link, read: ReadOptions) -> None:
        super().__init__(link, read)
        self.cells: Doubles2 = np.zeros((1, 0))  # by entity

    def stored(self) -> dict[str, NDArray[Any]]:
        return {"cells": self.cells[: len(self.entities) + 1]}

    def restore(self, saved: dict[str, Any], arrays: Mapping[str, Any]) -> None:
        super().restore(saved, arrays)
        shape = len(self.entities) + 1, len(self.reader.columns)
        self.cells = np.array(arrays["cells"], float).reshape(shape)

    def _named_columns(self) -> list[Column]:
        return [
            Column(f"days since {one.name}", one)
            if one.name in self.reader.dates
            else Column(one.name, one, True)
            for one in self.reader.columns
        ]

    def _make_room(self) -> None:
        rows, width = len(self.entities) + 1, len(self.reader.columns)
        if rows > len(self.cells) or width > self.cells.shape[1]:
            larger = np.full((max(rows + rows // 4, len(self.cells)), width), np.nan)
            larger[: len(self.cells), : self.cells.shape[1]] = self.cells
            self.cells = larger
        self._columns = None

    def take(self, pieces: Iterable[Any], roles: Roles, remarks: Remarks) -> list[str]:
        are_seen, repeats = np.zeros(0, bool), 0
        known = len(self.entities)
        for table, numbers in pieces:
            key = resolved_column(self.link.key, table.column_names)
            with placed_errors(key, numbers):
                entities = self.entities.numbers_of(table.column(key), self.reader.notation, True)
            note = functools.partial(remarks.add, key, "the row is left out", True, numbers)
            note(entities == NO_ENTITY, "the key is missing")
            cells, have_keys = self.reader.cells(table, numbers, roles), entities != NO_ENTITY
            remarks.rows += len(numbers)
            self._make_room()
            are_seen = np.pad(are_seen, (0, len(self.cells) - len(are_seen)))
            entities, cells, numbers = entities[have_keys], cells[have_keys], numbers[have_keys]
            firsts = np.unique(entities, return_index=True)[1]
            firsts = firsts[~are_seen[entities[firsts]]]
            self.cells[entities[firsts]], are_seen[entities] = cells[firsts], True
            self._check_repeats(entities, cells, numbers)
            self.taken, repeats = self.taken + len(firsts), repeats + len(entities) - len(firsts)
        warnings = [f"{repeats:,} rows repeat an earlier one, and are left out"] * bool(repeats)
        if (
            known
            and not are_seen[: known + 1].any()
            and 2 * are_seen.sum() >= max(known, _MANY_KEYS)
        ):
            warnings.append(f"all its {are_seen.sum():,} keys are new. Check how they are written")
        return warnings + self.reader.absence_warnings()

    def _check_repeats(self, entities: Longs, cells: Doubles2, numbers: Longs) -> None:
        differ = (self.cells[entities].view(np.int64) != cells.view(np.int64)).any(1)
        if differ.any():
            key = self.entities.keys()[entities[np.argmax(differ)] - 1]
            raise InputError(
                f"row {numbers[np.argmax(differ)]}: the key {shown(key)} is repeated, with other "
                "values. Attributes have one row for each key. If these are events, or values that "
                "change, name the column of their times with time="
            )

    def take_one(self, row: Mapping[str, Any], roles: Roles) -> bool:
        key = self.value_in(row, self.link.key)
        self.entities.check_room()
        cells = self.reader.cells_of_one(row, roles)
        entity = self.entities.number_of(key, self.reader.notation, True)
        self._make_room()
        self.cells[entity], self.taken = cells[0], self.taken + 1
        return True

    def look_up(self, rows: RowsAt) -> Found:
        cells, doubts = self.cells[rows.entities], {}
        for place, column in enumerate(self.reader.columns):
            if column.name in self.reader.dates:
                now = rows.local_times if self.reader.dates[column.name] else rows.times
                ages = np.where(rows.local_times == NO_TIME, np.nan, now / DAY + cells[:, place])
                # A date that is yet to come was mostly written later, as that of leaving is.
                are_later = ages < -1e-9
                cells[:, place] = np.where(are_later | np.isnan(ages), np.nan, ages)
                words = (
                    f"are earlier than their {shown(column.name)}, which counts as missing there"
                )
                doubts[words] = int(are_later.sum())
        are_matched = rows.entities != NO_ENTITY
        doubts["have a key that it lacks, so their attributes count as missing"] = int(
            (~are_matched).sum()
        )
        return Found(cells, are_matched, doubts)
