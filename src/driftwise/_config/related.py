"""How a related table is named: FILE:on=COL[,time=COL], or a dict with those keys."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from driftwise._base.addresses import without_password
from driftwise._base.errors import InputError, shown, unknown

_PARTS = ("on", "time", "key", "name", "table", "query")
_NEXT_PART = re.compile(rf",\s*(?=(?:{'|'.join(_PARTS)})=)")
_FIRST_PART = re.compile(rf":(?=(?:{'|'.join(_PARTS)})=)")
MOST_TABLES = 20
EXAMPLE = '`related="orders.csv:on=customer,time=placed"`'


class RelatedSpec(NamedTuple):
    data: Any  # a path, an address or a frame. None only declares a table, for live events
    on: str | None = None  # the rows' column
    time: str | None = None
    key: str | None = None  # the table's own column, if it has another name
    name: str | None = None
    table: str | None = None  # of a database
    query: str | None = None

    @property
    def is_named(self) -> bool:
        """A frame or a query has no name of its own."""
        is_file = isinstance(self.data, str | os.PathLike) and not self.query
        return bool(self.name or self.table or is_file)

    @property
    def title(self) -> str:
        """What its features are called after."""
        if self.name or self.table:
            return str(self.name or self.table)
        if not self.is_named:
            return "events" if self.time else "attributes"
        return Path(without_password(os.fspath(self.data))).name.split(".")[0] or "events"


def _parsed(text: str) -> dict[str, Any]:
    data, *rest = _FIRST_PART.split(text, 1)
    parts: dict[str, Any] = {"data": data or None}
    while rest:
        name, value = rest.pop().split("=", 1)
        value, *rest = [value] if name == "query" else _NEXT_PART.split(value, 1)
        if name in parts or not value.strip():
            raise InputError(f"`related` needs one value for {name}=, as in {EXAMPLE}")
        if name != "query" and (typo := re.search(r",\s*(\w+)=", value)):
            raise unknown("part of a related table", typo[1], _PARTS)
        parts[name] = value.strip()
    return parts


def _checked(given: Any) -> RelatedSpec:
    if isinstance(given, RelatedSpec):
        return given
    if isinstance(given, str | os.PathLike):
        given = _parsed(os.fspath(given))
    if not isinstance(given, Mapping):
        raise InputError(
            f'`related` takes text, as in {EXAMPLE}, or dicts, as in {{"data": frame, "on": '
            f'"customer", "time": "placed"}}; got a {type(given).__name__}'
        )
    for name in given.keys() - RelatedSpec._fields:
        raise unknown("part of a related table", name, RelatedSpec._fields)
    spec = RelatedSpec(**{"data": None, **given})
    if spec.data is None and not (spec.name and spec.on):
        raise InputError(
            f"a related table with no file needs name= and on=; got {shown(dict(given))}"
        )
    return spec


def checked_related(given: Any) -> tuple[RelatedSpec, ...]:
    is_list = isinstance(given, list | tuple) and not isinstance(given, RelatedSpec)
    if is_list and len(given) > MOST_TABLES:
        raise InputError(f"`related` names more than the limit of {MOST_TABLES} tables")
    return tuple(map(_checked, given if is_list else [given]))
