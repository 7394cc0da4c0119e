"""Rows that lack the model's columns."""

from collections.abc import Iterable
from dataclasses import dataclass

from driftwise._base.errors import shown
from driftwise._io.encoder import Encoder
from driftwise._io.parsing.names import find_parts

_SETTLED_ROWS = 20  # after this many, a column that was never missing is expected
_USUALLY = 0.5  # with no column so often filled, rows are sparse, and any may be all new
AGREEING_ROWS = 100  # so many foreign rows in a row are the stream's new form


def feature_names(encoder: Encoder) -> list[str]:
    """Those that a row brings itself."""
    return [name for name in encoder.column_names() if not encoder.is_derived(name)]


def absent_columns(encoder: Encoder, names: Iterable[str]) -> list[str]:
    names, time = list(names), encoder.roles.time
    present = {name.casefold() for name in names}
    absent = [name for name in feature_names(encoder) if name.casefold() not in present]
    return absent + ([time] if time and not find_parts(time, names) else [])


def lacks_every_column(encoder: Encoder, absent: list[str]) -> bool:
    return bool(absent) and len(absent) == len(feature_names(encoder)) + bool(encoder.roles.time)


def _filled_rows(encoder: Encoder) -> dict[str, int]:
    encoder.finish_counting()
    return {column.name: sum(column.counts.values()) for column in encoder.columns}


def unexpectedly_absent(encoder: Encoder, rows: int, names: Iterable[str]) -> list[str]:
    """For rows given as dicts, which may leave out what is missing."""
    names = list(names)
    absent = absent_columns(encoder, names)
    if not absent or (names and lacks_every_column(encoder, absent)):
        return absent
    known = {name.casefold() for name in encoder.column_names()}
    if rows < _SETTLED_ROWS and known.issuperset(map(str.casefold, names)):
        return []
    filled = _filled_rows(encoder)
    return [name for name in absent if filled.get(name, rows) >= rows]


def absence_warning(absent: list[str]) -> str:
    return f"the model's columns {shown(absent, 200)} are absent, and count as missing"


@dataclass
class ForeignRows:
    """Rows with other features, and none of the model's, as when a client wraps its values.

    They are answered and not learned, until so many have come in a row that they must be meant.
    """

    run: int = 0
    count: int = 0
    last_row: int = 0

    def to_set_aside(self, encoder: Encoder, rows: int, names: list[str], count: int) -> int:
        """How many of the next `count` rows, which have these names, are not to be learned."""
        is_apart = not encoder.gives_labels and is_foreign(encoder, rows, names)
        return min(count, AGREEING_ROWS - self.run) if is_apart else 0

    def note(self, set_aside: int, count: int, rows: int) -> None:
        """Once those rows are accepted."""
        self.run = self.run + count if set_aside == count else 0
        if set_aside:
            self.count, self.last_row = self.count + set_aside, rows + set_aside


def is_foreign(encoder: Encoder, rows: int, names: list[str]) -> bool:
    if rows < _SETTLED_ROWS or any(encoder.position_of(one, names, False) >= 0 for one in names):
        return False
    if all(encoder.has_a_role(name, names) for name in names):
        return False
    filled, expected = _filled_rows(encoder), max(_USUALLY * (rows - AGREEING_ROWS), _SETTLED_ROWS)
    return any(filled[name] >= expected for name in feature_names(encoder))
