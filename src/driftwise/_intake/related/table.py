"""What tables of events and of attributes share."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Doubles2, Flags, Longs
from driftwise._config.reading import ReadOptions
from driftwise._config.roles import Roles
from driftwise._intake.related.entities import Entities
from driftwise._intake.related.reader import Link, RelatedReader
from driftwise._io.parsing.columns import ColumnReader
from driftwise._io.parsing.labels import name_of
from driftwise._io.parsing.names import find_column
from driftwise._io.parsing.remarks import Remarks

_RECENT_ROWS = 200
_FEWEST_ROWS = 50
_FALLEN_SHARE = 0.4  # of the usual share of rows that match


class Column(NamedTuple):
    """One that a table adds to the rows."""

    name: str
    source: ColumnReader | None = None  # has the texts, if it may hold categories
    is_plain: bool = False  # a looked-up value, which counts as one of the row's own


class Found(NamedTuple):
    cells: Doubles2
    are_matched: Flags
    doubts: dict[str, int]  # how many rows each message is about


class RowsAt(NamedTuple):
    entities: Longs
    times: Longs
    local_times: Longs
    have_clocks: Flags  # this row or an earlier one has had a time of day


class RelatedTable:
    kind: ClassVar[str]

    def __init__(self, link: Link, read: ReadOptions) -> None:
        self.link, self.reader, self.entities = link, RelatedReader(link, read), Entities()
        self.taken = 0  # of its own rows
        self.rows = self.matched = 0  # of the rows that were learned
        self.recent: list[bool] = []  # whether each of the latest matched
        self._columns: list[Column] | None = None

    def describe(self) -> dict[str, Any]:
        return {
            "link": self.link._asdict(),
            "reader": self.reader.describe(),
            "entities": self.entities.keys(),
            "counts": [self.taken, self.rows, self.matched],
            "recent": list(self.recent),
        }

    def restore(self, saved: dict[str, Any], arrays: Mapping[str, Any]) -> None:
        self.reader.restore(saved["reader"])
        self.entities, self.recent = Entities(saved["entities"]), list(saved["recent"])
        self.taken, self.rows, self.matched = map(int, saved["counts"])

    def columns(self) -> list[Column]:
        if self._columns is None:
            self._columns = [
                one._replace(name=f"{self.link.name}: {one.name}") for one in self._named_columns()
            ]
        return self._columns

    def count_rows(self, are_matched: Flags) -> None:
        self.rows, self.matched = (
            self.rows + len(are_matched),
            self.matched + int(are_matched.sum()),
        )
        self.recent = (self.recent + are_matched[-_RECENT_ROWS:].tolist())[-_RECENT_ROWS:]

    def faults(self, clock: int) -> list[str]:
        """What is wrong with it now."""
        earlier = self.rows - len(self.recent)
        if min(earlier, len(self.recent)) >= _FEWEST_ROWS:
            now, usual = np.mean(self.recent), (self.matched - sum(self.recent)) / earlier
            if now < _FALLEN_SHARE * usual and (usual - now) * len(self.recent) >= _FEWEST_ROWS / 2:
                return [
                    f"knows the {shown(self.link.on)} of {now:.0%} of the latest rows, where "
                    f"{usual:.0%} is usual"
                ]
        if self.rows >= _FEWEST_ROWS and not self.matched:
            return [f"knows the {shown(self.link.on)} of no row so far"]
        return []

    def is_silent_at(self, time: int) -> bool:
        """A quick test, for single rows, of whether its events have stopped."""
        return False

    def value_in(self, row: Mapping[str, Any], name: str) -> Any:
        value = row.get(find_column(name, list(row)) or name)
        if not name_of(value, self.reader.notation):
            raise InputError(f"a row of {shown(self.link.name)} needs a value for {shown(name)}")
        return value

    def stored(self) -> dict[str, NDArray[Any]]:
        raise NotImplementedError

    def _named_columns(self) -> list[Column]:
        raise NotImplementedError

    def take(self, pieces: Iterable[Any], roles: Roles, remarks: Remarks) -> list[str]:
        """A whole table, in numbered pieces. Gives warnings. If it fails, this one is spoilt."""
        raise NotImplementedError

    def take_one(self, row: Mapping[str, Any], roles: Roles) -> bool:
        """False if it had come before. One that is refused changes nothing."""
        raise NotImplementedError

    def look_up(self, rows: RowsAt) -> Found:
        raise NotImplementedError

    @property
    def has_grown(self) -> bool:
        """So much that it should be tidied."""
        return False

    def tidy(self, clock: int) -> None:
        """Keep its size within bounds."""
