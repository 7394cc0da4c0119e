"""The names that a table's columns go by: new ones, and one for dates that have none."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftwise._base.errors import InputError, shown
from driftwise._io.parsing.names import INDEX, find_column, is_among
from driftwise._io.parsing.values import MIXED
from driftwise._io.sources.records import HEAD_RECORDS, Warn

_SAVED_INDEX = "__index_level_0__"  # as pandas names one in Parquet
_DATE = r"\d[-/.]\d\d?[-/.]\d|^\d{4}(-\d\d|Q\d)$|[A-Za-z]{3}[ ,-]+(\d\d?[ ,]+)?\d{4}"


def _new_names(names: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """`renames` has each name as rows now give it, and the name that it stands for."""
    found = {find_column(name, list(names)): other for name, other in renames.items()}
    changed = [found.get(name, name) for name in names]
    for name, other in found.items():
        if name is not None and sum(one.casefold() == other.casefold() for one in changed) > 1:
            raise InputError(
                f"`rename` reads {shown(name)} as {shown(other)}, but there is such a column "
                "already. Remove one of the two"
            )
    return changed


def renamed(table: pa.Table, renames: Mapping[str, str]) -> pa.Table:
    return table.rename_columns(_new_names(table.column_names, renames)) if renames else table


def renamed_row(row: dict[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    return dict(zip(_new_names(list(row), renames), row.values(), strict=True)) if renames else row


def _holds_dates(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.string(), MIXED):
        is_period = getattr(column.type, "extension_name", "") == "pandas.period"
        return is_period or pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    texts = column[:HEAD_RECORDS].cast(pa.string())
    return bool(2 * (pc.sum(pc.match_substring_regex(texts, _DATE)).as_py() or 0) > len(texts))


def keeps_index(first: pa.Table, wanted: Sequence[str], time: str | None, warn: Warn) -> bool:
    """Whether dates with no name are asked for. Other positions count only the named columns."""
    names, place = first.column_names, _index_place(first)
    if place is None or is_among(INDEX, names) or not _holds_dates(first.column(place)):
        return False
    if is_among(INDEX, wanted) or (names[place] == "" and is_among("1", [time or ""])):
        return True
    warn(f'a column of dates has no name, and is left out. To use it, give `time="{INDEX}"`')
    return False


def _index_place(table: pa.Table) -> int | None:
    names = table.column_names
    return 0 if names[:1] == [""] else names.index(_SAVED_INDEX) if _SAVED_INDEX in names else None


def with_named_index(table: pa.Table) -> pa.Table:
    if (place := _index_place(table)) is None:
        return table
    return table.set_column(place, INDEX, table.column(place))
