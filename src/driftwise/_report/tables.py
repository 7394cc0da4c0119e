"""Tables as files."""

import datetime
import gzip
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from driftwise._base.addresses import is_address, is_database
from driftwise._base.errors import InputError
from driftwise._base.files import PathLike, atomic, check_writable
from driftwise._io.databases.writing import Target, write_rows

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def defused(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Numbers are left alone."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if is_formula and not _NUMBER.fullmatch(text) else text


def _defused_table(table: pa.Table) -> pa.Table:
    columns = []
    for column in table.columns:
        if pa.types.is_string(column.type):
            coded = column.combine_chunks().dictionary_encode()
            texts = [defused(text) for text in coded.dictionary.to_pylist()]
            column = pa.array(texts, pa.string()).take(coded.indices)
        columns.append(column)
    return pa.table(columns, [defused(name) for name in table.column_names])


def _in_json(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _write_text(tables: Iterable[pa.Table], suffix: str, file: IO[bytes]) -> None:
    for index, table in enumerate(tables):
        if suffix in (".jsonl", ".ndjson"):
            for record in table.to_pylist():
                finite = {k: None if v in (np.inf, -np.inf) else v for k, v in record.items()}
                file.write(json.dumps(finite, default=_in_json).encode() + b"\n")
        else:
            separator = "\t" if suffix == ".tsv" else ","
            options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=separator)
            sink = pa.BufferOutputStream()
            pyarrow.csv.write_csv(_defused_table(table), sink, options)
            file.write(sink.getvalue())


def destination_of(path: Any, into: str | None, mark: str, *others: object) -> Any:
    """A `Target` for a database, and else the path or flag. Either is checked before the run.

    `mark` is a column that the rows will have, and `others` are the run's other files.
    """
    is_path = isinstance(path, str | os.PathLike) and path != "-"
    if into is None:
        if is_database(path):
            raise InputError("name the table to write in the database with `into`")
        if is_path:
            check_writable(path, *others)
        return path
    if not is_path:
        raise InputError("`into` names a table, so give a database for the rows to be written to")
    if not is_address(path):
        check_writable(path)
    (target := Target(os.fspath(path), into, mark)).check()
    return target


def write_tables(
    tables: Iterable[pa.Table], path: PathLike | Target, identity: Sequence[str] = ()
) -> None:
    """As Parquet, JSON Lines, TSV or CSV by the suffix, perhaps .gz. "-" is standard output.

    In a database, the columns of its `identity` tell a row that was written before. With none,
    the rows replace all that the table holds.
    """
    if isinstance(path, Target):
        return write_rows(tables, path, identity)
    name = Path(str(path).lower())
    output: AbstractContextManager[IO[bytes]] = (
        nullcontext(sys.stdout.buffer) if path == "-" else atomic(path)
    )
    with output as file:
        if name.suffix in (".parquet", ".pq"):
            import pyarrow.parquet

            first = next(tables := iter(tables))
            with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
                for table in itertools.chain([first], tables):
                    writer.write_table(table)
        elif name.suffix == ".gz":
            with gzip.GzipFile("", "wb", 6, file, 0) as packed:
                _write_text(tables, Path(name.stem).suffix, packed)  # type: ignore[arg-type]
        else:
            _write_text(tables, name.suffix, file)
