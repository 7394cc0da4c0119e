"""Frames, arrays and lists as Arrow tables."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError
from driftwise._io.parsing.names import INDEX, is_among
from driftwise._io.parsing.values import column_of, is_any_string, joined_columns
from driftwise._io.sources.jsonl import flattened
from driftwise._io.sources.records import check_names


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def check_pandas() -> None:
    """Arrow imports pandas if it is there, whatever is read."""
    try:
        pa.array([0])
    except (ValueError, AttributeError) as error:
        raise InputError(
            f"the installed pandas does not work with this NumPy ({error}). Upgrade it to 2.2.2 or "
            "later, or uninstall it"
        ) from error


def is_lazy(data: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, polars.LazyFrame)


def as_column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if type(values).__module__.startswith("polars"):
        is_foreign = str(values.dtype) in ("Object", "Int128", "UInt128")  # to Arrow
        return column_of(values) if is_foreign else values.to_arrow()
    dtype = getattr(values, "dtype", np.dtype(object))
    if dtype.name == "category":
        coded = getattr(values, "array", values)
        codes = pa.array(coded.codes, mask=coded.codes < 0)
        categories = pa.chunked_array([as_column(coded.categories)]).combine_chunks()
        return pa.DictionaryArray.from_arrays(codes, categories)
    # Given Python objects, Arrow would make them all alike: a datetime after a date loses its time.
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        if dtype != np.dtype(object) or any(isinstance(value, dict) for value in values):
            return pa.array(values, from_pandas=True)
    return column_of(values)


def as_one_column(values: Any, what: str) -> pa.Array:
    """One value for each row, from a sequence or from a table of one column."""
    if isinstance(values, list) and all(isinstance(row, list) and len(row) == 1 for row in values):
        return column_of(row[0] for row in values)
    if len(getattr(values, "shape", ())) == 2:
        table = as_table(values)
        if table.num_columns != 1:
            raise InputError(f"the {what} must be one column, but there are {table.num_columns}")
        return table.column(0)
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__"):
        raise InputError(f"give the {what} as a sequence, with one for each row")
    return as_column(values)


def _index_columns(frame: Any, wanted: Sequence[str], with_times: bool) -> dict[str, Any]:
    index, names = frame.index, list(map(str, frame.columns))
    levels = {
        str(name): index.get_level_values(place)
        for place, name in enumerate(index.names)
        if name is not None and str(name) not in names
    }
    if with_times and any(map(_holds_times, levels.values())):
        return levels
    if index.names == [None] and _holds_times(index) and not is_among(INDEX, names):
        levels[INDEX] = index
    return {name: level for name, level in levels.items() if is_among(name, wanted)}


def _holds_times(index: Any) -> bool:
    return str(index.dtype).startswith(("datetime", "period", "timestamp", "date32"))


def as_table(data: Any, wanted: Sequence[str] = (), with_times: bool = False) -> pa.Table:
    """From a pandas, Polars or Arrow table, a two-dimensional array, columns or rows.

    A level of a pandas index is a column if it is `wanted`. With `with_times`, so are all the
    levels of an index that has times.
    """
    if is_lazy(data):
        data = data.collect()
    if is_pandas(data) and data.ndim == 2:
        pairs = [*_index_columns(data, wanted, with_times).items(), *data.items()]
    elif type(data).__module__.startswith("polars") and hasattr(data, "get_columns"):
        pairs = [(column.name, column) for column in data.get_columns()]
    elif hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", "2D")) == 2:
        return pa.table(data)
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        pairs = list(enumerate(data.T))
    elif isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        rows = [flattened(row) for row in data]
        names = {name: None for row in rows for name in row}
        pairs = [(name, [row.get(name) for row in rows]) for name in names]
    elif isinstance(data, Mapping):
        pairs = list(data.items())
    else:
        raise InputError(
            f"cannot read a {type(data).__name__}. Give a path, or a pandas, Polars or Arrow table"
        )
    columns = [as_column(column) for _, column in pairs]
    if len(lengths := sorted(set(map(len, columns)))) > 1:
        raise InputError(f"the columns differ in length, from {lengths[0]:,} to {lengths[-1]:,}")
    return pa.table(columns, [str(name) for name, _ in pairs])


def named_columns(table: pa.Table) -> pa.Table:
    """With one type of string, and without the columns that have no name, such as padding."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    check_names(table.column_names)
    columns = {
        name: column.cast(pa.string()) if is_any_string(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name and not name.startswith("__index_level_")
    }
    return pa.table(columns) if columns else table.select([])


def joined_tables(tables: list[pa.Table]) -> pa.Table:
    """End to end. They may differ in their columns, and in those columns' types."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    parts = [dict(zip(table.column_names, table.columns, strict=True)) for table in tables]
    gaps = [pa.chunked_array([pa.nulls(table.num_rows)]) for table in tables]
    return pa.table(
        {
            name: joined_columns([one.get(name, gap) for one, gap in zip(parts, gaps, strict=True)])
            for name in {name: None for part in parts for name in part}
        }
    )


class FrameKind:
    """Remembers what kind of frame a table was, and its index."""

    def __init__(self, data: Any) -> None:
        self._index = data.index if is_pandas(data) else None
        self._is_polars = type(data).__module__.startswith("polars.")

    def like_it(self, table: pa.Table, places: Any = slice(None)) -> Any:
        """`places` are those of the table's rows in the frame."""
        if self._index is not None:
            return table.to_pandas().set_axis(self._index[places])
        return sys.modules["polars"].from_arrow(table) if self._is_polars else table
