"""JSON Lines, for files and for live events."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from driftwise._base.errors import InputError, shown
from driftwise._base.limits import COLUMNS, JSON_DEPTH
from driftwise._io.parsing.values import column_of
from driftwise._io.sources.records import BadLines, batch_rows, check_names
from driftwise._io.sources.text import Lines

_TOO_DEEP = f"the JSON is nested deeper than the limit of {JSON_DEPTH} levels"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        check_names([name for name, _ in pairs])
    return record


_decoder = json.JSONDecoder(object_pairs_hook=_unique)


def parse_object(text: str) -> dict[str, Any]:
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"this is not JSON ({error}). Write one object a line") from None
    if not isinstance(value, dict):
        raise InputError(f"expected one JSON object a line, but found {shown(value)}")
    return value


def flattened(record: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Nested objects and lists become columns such as `card.country` and `scores.0`."""
    if depth > JSON_DEPTH:
        raise InputError(_TOO_DEEP)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict | list):
            inner = value if isinstance(value, dict) else dict(enumerate(value))
            parts = flattened(inner, name + ".", depth + 1)
        else:
            parts = {name: value}
        if not flat.keys().isdisjoint(parts):
            check_names([*flat, *parts])
        flat.update(parts)
        if len(flat) > COLUMNS:
            check_names(list(flat))
    return flat


def read_json_lines(lines: Lines, bad_lines: BadLines) -> Iterator[pa.Table]:
    names: dict[str, None] = {}
    records: list[dict[str, Any]] = []
    characters = 0
    for line in filter(str.strip, lines):
        characters += len(line)
        try:
            records.append(flattened(parse_object(line)))
        except InputError as error:
            bad_lines.add(f"line {lines.number}: {error}")
            continue
        names.update(dict.fromkeys(records[-1]))
        if len(names) > COLUMNS:
            check_names(list(names))
        if len(records) >= batch_rows(len(names)) or characters > 2**24:
            yield _table(records, names)
            records, characters = [], 0
    yield _table(records, names)


def _table(records: list[dict[str, Any]], names: dict[str, None]) -> pa.Table:
    return pa.table({name: column_of(record.get(name) for record in records) for name in names})
