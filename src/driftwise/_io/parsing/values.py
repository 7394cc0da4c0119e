"""Typed values, singly and in Arrow columns, reduced to the few types that the schema knows.

A column's values pass through `scalar` just as a single row's do, so the two cannot disagree.
"""

import datetime
import decimal
import json
import numbers
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise._base.errors import CellError, InputError, shown
from driftwise._base.limits import CELL_CHARACTERS
from driftwise._io.parsing.zones import MICROSECOND

MIXED = pa.json_()  # a column whose cells differ in type holds each as JSON
NESTED = (dict, list, set, np.ndarray)
_MIDNIGHT = datetime.time()
_ARROW_TYPES = {
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    datetime.date: pa.date32(),
    datetime.timedelta: pa.duration("us"),
}


def scalar(value: Any) -> Any:
    """As None, a bool, int, float, str, date, datetime or timedelta. Nested values stay."""
    kind = type(value)
    if kind in _ARROW_TYPES:
        return value if value == value else None
    if kind is datetime.datetime:
        return value.date() if value.tzinfo is None and value.time() == _MIDNIGHT else value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return scalar(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, decimal.Decimal) and value.as_tuple().exponent == 0:
        return int(value)  # perhaps an id, with more digits than a float has
    if isinstance(value, numbers.Real | decimal.Decimal):
        return scalar(float(value))
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, pa.Scalar):
        return scalar(value.as_py())
    if kind.__module__.startswith("pandas"):
        return _pandas_scalar(value)
    if isinstance(value, datetime.datetime):
        return scalar(datetime.datetime.combine(value.date(), value.timetz()))
    if value is np.ma.masked:
        return None
    return value if isinstance(value, NESTED) else str(value)


def _pandas_scalar(value: Any) -> Any:
    import pandas

    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.Interval):  # a gap in its column turns whole ends into floats
        return re.sub(r"\.0\b", "", str(value))
    if isinstance(value, pandas.Period):
        value = value.start_time
    if isinstance(value, pandas.Timestamp):
        return scalar(value.to_pydatetime(warn=False))
    return scalar(value.to_timedelta64()) if isinstance(value, pandas.Timedelta) else str(value)


def text_of(value: Any) -> str:
    """A value's trimmed text, in one Unicode form."""
    if isinstance(value, bytes):
        value = scalar(value)
    elif isinstance(value, NESTED):
        raise InputError(f"{shown(value)} is not a single value. Give each its own column")
    text = "" if value is None else str(value)
    if len(text) > CELL_CHARACTERS:
        raise InputError(
            f"the cell is longer than the limit of {CELL_CHARACTERS:,} characters. Drop the column"
        )
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip()


def column_of(values: Iterable[Any]) -> pa.Array:
    """Each value keeps its type."""
    scalars = list(map(scalar, values))
    kinds = set(map(type, scalars)) - {type(None)} or {type(None)}
    if len(kinds) == 1 and (kind := _ARROW_TYPES.get(kinds.pop())) is not None:
        with suppress(OverflowError, UnicodeError):
            return pa.array(scalars, kind)
    return mixed_column_of(scalars)


def _tagged(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        return {"microseconds": value // MICROSECOND}
    return {"time": value.isoformat()} if isinstance(value, datetime.date) else []


def _untagged(tagged: dict[str, Any]) -> Any:
    with suppress(TypeError, ValueError, KeyError):
        if "microseconds" in tagged:
            return tagged["microseconds"] * MICROSECOND
        return scalar(datetime.datetime.fromisoformat(tagged["time"]))
    return tagged


_encode, _decode = (
    json.JSONEncoder(default=_tagged).encode,
    json.JSONDecoder(object_hook=_untagged).decode,
)


def mixed_column_of(scalars: Iterable[Any]) -> pa.Array:
    # What a nested value holds does not matter: it is refused if its column is read.
    texts = [
        None if value is None else "[]" if isinstance(value, NESTED) else _encode(value)
        for value in scalars
    ]
    return pa.array(texts, pa.string()).cast(MIXED)


def values_in(column: pa.ChunkedArray | pa.Array) -> list[Any]:
    """Of a plain column."""
    values: list[Any] = column.to_pylist()
    if column.type == MIXED:
        try:
            return [None if text is None else _decode(text) for text in values]
        except (ValueError, RecursionError):
            raise CellError(0, "its type is JSON, but its cells are not. Drop it") from None
    return values


def distinct_values(column: pa.ChunkedArray) -> tuple[list[Any], Any]:
    """A plain column's values in order of first appearance, and which of them each row has."""
    is_mixed = column.type == MIXED
    whole = (column.cast(pa.string()) if is_mixed else column).combine_chunks()
    coded = whole.dictionary_encode(null_encoding="encode")
    distinct = coded.dictionary.cast(MIXED) if is_mixed else coded.dictionary
    return values_in(distinct), coded.indices.to_numpy()


def is_any_string(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As numbers, booleans, dates, timestamps, durations, plain strings or `MIXED`."""
    kind = column.type
    if kind == pa.float16():
        return column.cast(pa.float64())
    if kind in (pa.string(), MIXED) or is_number(kind) or pa.types.is_date(kind):
        return column
    if is_any_string(kind) or pa.types.is_null(kind):
        return column.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return _in_microseconds(column)
    if kind == pa.time64("ns"):  # Python's times cannot hold it
        return plain(column.cast(pa.time64("us"), safe=False))
    if pa.types.is_dictionary(kind):
        whole = column.chunks or [column.combine_chunks()]
        parts = [plain(pa.chunked_array([one.dictionary])).take(one.indices) for one in whole]
        return joined_columns(parts)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(column))
    if pa.types.is_decimal(kind):  # through text, since Arrow's direct way rounds differently
        return column.cast(pa.string()).cast(MIXED)
    if pa.types.is_nested(kind):
        raise CellError(0, f"it holds {kind}, not single values. Drop it, or split it into columns")
    if getattr(kind, "extension_name", "").startswith("pandas."):
        values = kind.to_pandas_dtype().__from_arrow__(column)
        if hasattr(values, "start_time"):
            return plain(pa.chunked_array([pa.array(values.start_time.to_numpy())]))
        return plain(pa.chunked_array([column_of(values)]))
    return plain(pa.chunked_array([column_of(column.to_pylist())]))


def _in_microseconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if kind.unit != "ns":
        return column
    # Through NumPy, which rounds down as `scalar` does. Arrow rounds towards zero.
    values = column.to_numpy()
    coarser = pa.duration("us") if pa.types.is_duration(kind) else pa.timestamp("us", kind.tz)
    coarse = pa.array(values.astype(f"{values.dtype.kind}8[us]"), from_pandas=True)
    return pa.chunked_array([coarse.cast(coarser)])


def joined_columns(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """End to end. Where the parts differ in type, each cell keeps its own."""

    def kinds() -> list[pa.DataType]:
        return list(dict.fromkeys(part.type for part in parts if part.null_count < len(part)))

    if len(kinds()) > 1:
        parts = [part if pa.types.is_nested(part.type) else plain(part) for part in parts]
    if len(kinds()) > 1:
        parts = [
            pa.chunked_array([mixed_column_of(map(scalar, values_in(part)))]) for part in parts
        ]
    kind = (kinds() or [parts[0].type])[0]
    chunks = (part.chunks if part.type == kind else [pa.nulls(len(part), kind)] for part in parts)
    return pa.chunked_array([chunk for some in chunks for chunk in some], kind)
