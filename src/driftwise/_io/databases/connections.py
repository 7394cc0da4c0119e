"""One interface over the three drivers. A user's name reaches SQL only through `quoted`."""

import datetime
import decimal
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftwise._base.addresses import DUCKDB_SUFFIXES, hiding_password, is_address
from driftwise._base.errors import InputError, import_extra, shown
from driftwise._io.parsing.values import column_of
from driftwise._io.sources.records import batch_rows

_WAIT_SECONDS = 30  # for a lock, or a server
_POSTGRES_BATCH_BYTES = 2**22
_HEADER_BYTES = 16


def quoted(name: str) -> str:
    if not name or "\0" in name:
        raise InputError(f"{shown(name)} cannot be a name in a database")
    return '"' + name.replace('"', '""') + '"'


def quoted_table(name: str) -> str:
    """A point parts a schema from its table."""
    return ".".join(map(quoted, name.split(".", 1)))


class Database:
    longest_name = 1000  # bytes

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def run(self, statement: str) -> list[Any]:
        return list(self.connection.execute(statement).fetchall())

    def table_names(self) -> list[str]:
        query = (
            "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()"
        )
        return sorted(name for (name,) in self.run(query))

    def read(self, query: str) -> Iterator[pa.Table]:
        raise NotImplementedError

    def begin(self, table: str) -> None:
        """The transaction in which this table is written, by one writer at a time."""
        self.run("BEGIN")

    def stage(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """Make a temporary table."""
        raise NotImplementedError

    def columns_of(self, table: str) -> dict[str, str]:
        """The type of each, in SQL."""
        raise NotImplementedError


class SQLite(Database):
    """Through Python's own driver. In SQLite each cell has its type, and the Arrow driver fails
    on a column whose first thousand cells are null, or whole."""

    def table_names(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
        return sorted(name for (name,) in self.run(query) if not name.startswith("sqlite_"))

    def read(self, query: str) -> Iterator[pa.Table]:
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description or ()]
        while rows := cursor.fetchmany(batch_rows(len(names))):
            yield pa.table([_column_of(cells) for cells in zip(*rows, strict=True)], names)

    def begin(self, table: str) -> None:
        self.run("BEGIN IMMEDIATE")

    def stage(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        columns = ", ".join(f"{quoted(one.name)} {_sqlite_type(one.type)}" for one in schema)
        self.run(f"CREATE TEMPORARY TABLE {quoted(name)} ({columns})")
        insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(schema))})"
        for table in tables:
            self.connection.executemany(
                insert, zip(*map(_sqlite_cells, table.columns), strict=True)
            )

    def columns_of(self, table: str) -> dict[str, str]:
        *schema, name = table.split(".", 1)
        query = f"SELECT name, type FROM pragma_table_info({', '.join('?' * (1 + len(schema)))})"
        return dict(self.connection.execute(query, [name, *schema]).fetchall())


def _column_of(cells: tuple[Any, ...]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    return pa.array(cells) if len(kinds) == 1 and bytes not in kinds else column_of(cells)


def _sqlite_type(kind: pa.DataType) -> str:
    is_whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return "INTEGER" if is_whole else "REAL" if pa.types.is_floating(kind) else "TEXT"


def _sqlite_cells(column: pa.ChunkedArray) -> list[Any]:
    cells = column.to_pylist()
    return [one and str(one) for one in cells] if pa.types.is_temporal(column.type) else list(cells)


class DuckDB(Database):
    def read(self, query: str) -> Iterator[pa.Table]:
        if (result := self.connection.sql(query)) is None:
            raise InputError("the query gives no table. It should begin with SELECT or WITH")
        for batch in result.to_arrow_reader(batch_rows(len(result.columns))):
            yield pa.Table.from_batches([batch])

    def stage(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        self.connection.register("driftwise_rows", _reader(schema, tables))
        self.run(f"CREATE TEMPORARY TABLE {quoted(name)} AS SELECT * FROM driftwise_rows")

    def columns_of(self, table: str) -> dict[str, str]:
        *schema, name = table.split(".", 1)
        query = (
            "SELECT column_name, data_type FROM information_schema.columns WHERE "
            "lower(table_name) = lower(?) AND lower(table_schema) = lower(?) "
            "ORDER BY ordinal_position"
        )
        return dict(self.connection.execute(query, [name, *(schema or ["main"])]).fetchall())


class PostgreSQL(Database):
    longest_name = 63

    def run(self, statement: str, *parameters: Any) -> list[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)
            return list(cursor.fetchall()) if cursor.description else []

    def read(self, query: str) -> Iterator[pa.Table]:
        self.run("SET TRANSACTION READ ONLY")
        with self.connection.cursor() as cursor:
            hint = {"adbc.postgresql.batch_size_hint_bytes": str(_POSTGRES_BATCH_BYTES)}
            cursor.adbc_statement.set_options(**hint)
            cursor.execute(query.strip().removesuffix(";") + "\n")  # it may end in a comment
            for batch in cursor.fetch_record_batch():
                columns = map(_postgres_column, batch.schema, batch.columns)
                yield pa.table(list(columns), batch.schema.names)

    def begin(self, table: str) -> None:
        self.run("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", table)

    def stage(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        with self.connection.cursor() as cursor:
            cursor.adbc_ingest(name, _reader(schema, tables), temporary=True)

    def columns_of(self, table: str) -> dict[str, str]:
        query = (
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
            "WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped "
            "ORDER BY attnum"
        )
        return dict(self.run(query, quoted_table(table)))


def _postgres_column(field: pa.Field, column: pa.Array) -> pa.Array:
    """The driver gives a type that Arrow lacks as the server's own bytes, or as text."""
    if field.type == pa.month_day_nano_interval():
        return column_of(one and _length_of(one) for one in column.to_pylist())
    if field.type == pa.uuid():
        kind, column = "uuid", column.storage
    elif isinstance(field.type, pa.OpaqueType):
        kind, column = field.type.type_name, column.storage
    else:
        kind = (field.metadata or {}).get(b"ADBC:postgresql:typname", b"").decode()
    if kind == "numeric":
        return column_of(one and decimal.Decimal(one) for one in column.to_pylist())
    if kind == "uuid" and not pa.types.is_string(column.type):
        return column_of(one and str(uuid.UUID(bytes=one)) for one in column.to_pylist())
    if kind and pa.types.is_binary(column.type) and kind not in ("bytea", "citext"):
        raise InputError(
            f"column {shown(field.name)} has the type {kind}, which is not read. Cast it in the "
            "query, to text or to numeric"
        )
    return column


def _length_of(interval: Any) -> datetime.timedelta:
    """A month has 30 days, as when the server compares intervals."""
    days = 30 * interval.months + interval.days
    return datetime.timedelta(days, microseconds=interval.nanoseconds // 1000)


def _reader(schema: pa.Schema, tables: Iterable[pa.Table]) -> pa.RecordBatchReader:
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)


def _is_duckdb(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return path.suffix.lower() in DUCKDB_SUFFIXES
    with path.open("rb") as file:
        return b"DUCK" in file.read(_HEADER_BYTES)


def _opened(address: str, writes: bool, failures: list[type[Exception]]) -> Database:
    """`failures` gains the errors that the driver raises."""
    if is_address(address):
        if not address.startswith(("postgresql://", "postgres://")):
            raise InputError("this kind of address is not read. A server's begins postgresql://")
        driver = import_extra("adbc_driver_postgresql.dbapi", "sql")
        failures += [driver.Error, OSError, pa.ArrowException]
        if "connect_timeout=" not in address:
            address += f"{'&' if '?' in address else '?'}connect_timeout={_WAIT_SECONDS}"
        return PostgreSQL(driver.connect(address))
    path = Path(address)
    if not (writes or path.is_file()):
        raise InputError("there is no such database file. Check the path")
    if _is_duckdb(path):
        duckdb = import_extra("duckdb", "sql")
        failures += [duckdb.Error, OSError, pa.ArrowException]
        return DuckDB(duckdb.connect(str(path), read_only=not writes))
    uri = f"{path.resolve().as_uri()}?mode={'rwc' if writes else 'ro'}"
    connection = sqlite3.connect(
        uri, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    return SQLite(connection)


@contextmanager
def connected(address: str, writes: bool) -> Iterator[Database]:
    """What has not been committed by the end is rolled back."""
    failures: list[type[Exception]] = [sqlite3.Error]
    try:
        database = _opened(address, writes, failures)
        with closing(database.connection):
            yield database
    except tuple(failures) as error:
        problem = hiding_password(" ".join(str(error).split())[:600], address)
    else:
        return
    # Out here, so that the driver's own error is not kept with it.
    raise InputError(f"the database failed: {problem}")
