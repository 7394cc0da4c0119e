"""Rows into a database's table, in one transaction. Each replaces any that has its identity."""

import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from driftwise._base.addresses import is_address, without_password
from driftwise._base.errors import InputError, shown
from driftwise._io.databases.connections import Database, connected, quoted, quoted_table

_STAGE = "driftwise_stage"
_FAMILIES = {
    "text": "char|text|^$",
    "number": "real|double|float|numeric|decimal",
    "whole": "int(?!erval)",
    "zoned time": "with time zone",
    "time": "timestamp",
}


class Target(NamedTuple):
    address: str
    table: str
    mark: str  # a table that lacks this column is not one of ours, and is left alone

    def __repr__(self) -> str:
        return without_password(self.address)

    def check(self) -> None:
        """Refuse before a long run what would fail after it. Nothing is changed."""
        if is_address(self.address) or Path(self.address).exists():
            with _writing(self) as database:
                _own_columns(database, self, [], [])


@contextmanager
def _writing(target: Target) -> Iterator[Database]:
    try:
        with connected(target.address, writes=True) as database:
            database.begin(target.table)
            yield database
    except InputError as error:
        raise InputError(f"{target!r}: {error}. No row was written") from None


def _own_columns(
    database: Database, target: Target, names: Sequence[str], identity: Sequence[str]
) -> dict[str, str]:
    """Those that the table has; none if it is yet to be made."""
    table = target.table
    for name in (*table.split(".", 1), *names):
        if len(name.encode()) > database.longest_name:
            raise InputError(f"the name {shown(name)} is too long for this database")
    if not (columns := database.columns_of(table)):
        return {}
    if absent := [name for name in (target.mark, *identity) if name not in columns]:
        raise InputError(
            f"the table {shown(table)} holds other data: it has no column {shown(absent[0])}. Name "
            "a new table with `into`"
        )
    return columns


def _spooled(file: IO[bytes], count: int) -> Iterator[pa.Table]:
    file.seek(0)
    # The file is this run's own and has no name, so nobody else can have written to it.
    return (pickle.load(file) for _ in range(count))


def _storable(table: pa.Table, identity: Sequence[str]) -> pa.Table:
    for place, field in enumerate(table.schema):
        if field.name in identity and pa.types.is_floating(field.type):
            with suppress(pa.ArrowInvalid):  # 7.0 is the id 7
                table = table.set_column(place, field.name, table.column(place).cast(pa.int64()))
    kinds = [pa.string() if pa.types.is_null(kind) else kind for kind in table.schema.types]
    return table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))


def write_rows(tables: Iterable[pa.Table], target: Target, identity: Sequence[str]) -> None:
    with tempfile.TemporaryFile() as file:
        # The rows may still be coming from this same database, and may yet be refused.
        schemas, count = list[pa.Schema](), 0
        for table in (_storable(one, identity) for one in tables if len(one)):
            pickle.dump(table, file)
            schemas, count = [*dict.fromkeys([*schemas, table.schema])], count + 1
        if not count:
            return
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        with _writing(target) as database:
            had = _own_columns(database, target, schema.names, identity)
            if had and not identity and list(had) != schema.names:
                raise InputError(
                    f"the table {shown(target.table)} has other columns than these rows"
                )
            database.stage(_STAGE, schema, (one.cast(schema) for one in _spooled(file, count)))
            _merge(database, quoted_table(target.table), had, identity)
            database.connection.commit()


def _can_hold(kind: str, other: str) -> bool:
    """Without rounding a number, or moving a time."""
    own, new = (
        next((name for name, pattern in _FAMILIES.items() if re.search(pattern, one.lower())), one)
        for one in (kind, other)
    )
    return own in (new, "text") or (own, new) == ("number", "whole")


def _merge(database: Database, table: str, had: dict[str, str], identity: Sequence[str]) -> None:
    columns = database.columns_of(_STAGE)
    for name, kind in columns.items():
        if name in had and not _can_hold(had[name], kind):
            raise InputError(
                f"column {shown(name)} is {had[name]} in the table, and {kind} in these rows. Name "
                "a new table with `into`"
            )
    declared = {name: f"{quoted(name)} {kind}" for name, kind in columns.items()}
    if not had:
        database.run(f"CREATE TABLE {table} ({', '.join(declared.values())})")
    for name in [name for name in columns if had and name not in had]:  # as for a new class
        database.run(f"ALTER TABLE {table} ADD COLUMN {declared[name]}")
    # As text, so that a missing name, as a total has, is equal to another.
    key = ", ".join(f"COALESCE(CAST({quoted(name)} AS TEXT), '')" for name in identity)
    names = ", ".join(map(quoted, columns))
    replaced = f"WHERE ({key}) IN (SELECT {key} FROM {_STAGE})" if identity else ""
    database.run(f"DELETE FROM {table} {replaced}")
    database.run(f"INSERT INTO {table} ({names}) SELECT {names} FROM {_STAGE}")
