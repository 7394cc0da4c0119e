"""Any file or frame as a stream of Arrow tables."""

import importlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftwise._base.errors import InputError
from driftwise._config.reading import ReadOptions
from driftwise._io.parsing.labels import natural
from driftwise._io.parsing.notation import Origin
from driftwise._io.parsing.remarks import SAMPLE_ROWS
from driftwise._io.sources.arff import read_arff
from driftwise._io.sources.delimited import read_delimited
from driftwise._io.sources.frames import as_table, joined_tables, named_columns
from driftwise._io.sources.jsonl import read_json_lines
from driftwise._io.sources.records import BATCH_CELLS, check_last_row
from driftwise._io.sources.text import Lines, Opened, explained_failures
from driftwise._io.sources.workbook import read_workbook

_SAMPLE_BYTES = 2**26
PARQUET_SUFFIXES = (".parquet", ".pq")


class EmptyError(InputError):
    """A table with no rows."""


class Source:
    def __init__(self, data: Any, options: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.data, self.options, self.wanted = data, options, wanted
        self.path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        self.name = {None: "the table", "-": "standard input"}.get(self.path, self.path)
        self.fraction_read: float | None = None
        self.origin = Origin.TYPED
        self.warnings: list[str] = []  # of what had to be guessed in order to read it

    def tables(self) -> Iterator[pa.Table]:
        """Tables of at least one row. The first holds the whole sample, if there is that much."""
        with explained_failures(self.options.encoding), ExitStack() as stack:
            tables = (table for table in self._read(stack) if table.num_rows)
            head, rows, size = [], 0, 0
            for table in tables:
                head.append(named_columns(table))
                rows, size = rows + table.num_rows, size + table.nbytes
                if rows >= SAMPLE_ROWS or size >= _SAMPLE_BYTES:
                    break
            if not head:
                raise EmptyError("it is empty: there are no rows. It needs at least one")
            yield (table := joined_tables(head))
            del head
            for table in map(named_columns, tables):
                yield table
            check_last_row(table, self.warnings.append)

    def again(self) -> Iterator[pa.Table]:
        """A second reading; of a pipe, nothing."""
        if self.path is None or Path(self.path).is_file() or Path(self.path).is_dir():
            is_spent = hasattr(self.data, "read_next_batch")
            yield from () if is_spent else Source(self.data, self.options, self.wanted).tables()

    def _read(self, stack: ExitStack) -> Iterator[pa.Table]:
        if self.path is None:
            yield from _slices(as_table(self.data, self.wanted, with_times=True), self)
        elif Path(self.path).is_dir() or self.path.lower().endswith(PARQUET_SUFFIXES):
            yield from read_parquet(self.path, self)
        else:
            opened = Opened(self.path, stack)
            for table in self._read_file(opened):
                self.fraction_read = opened.fraction_read()
                yield table

    def _read_file(self, opened: Opened) -> Iterator[pa.Table]:
        if opened.suffix in (".xlsx", ".xlsm"):
            self.origin = Origin.SHEET
            return read_workbook(
                opened.bytes, self.wanted, self.options.header, self.warnings.append
            )
        if opened.suffix in (".xls", ".ods", ".numbers", *PARQUET_SUFFIXES):
            raise InputError(
                "this format is not read as it is. Unpack it, or save it as .xlsx or CSV"
            )
        lines = Lines(opened, self.options.encoding)
        start = lines.peek()[:10_000].lstrip().lower()
        if opened.suffix == ".arff" or (start.startswith(("@", "%")) and "@relation" in start):
            self.origin = Origin.TEXT
            return read_arff(lines)
        if opened.suffix in (".jsonl", ".ndjson", ".json") or start.startswith('{"'):
            return read_json_lines(lines)
        self.origin = Origin.TEXT
        return read_delimited(lines, self.wanted, self.options.header, self.warnings.append)


def _slices(table: pa.Table, source: Source) -> Iterator[pa.Table]:
    size = max(BATCH_CELLS // max(table.num_columns, 1), 256)
    for start in range(0, table.num_rows, size):
        source.fraction_read = start / table.num_rows
        yield table.slice(start, size)


def read_parquet(path: str, source: Source) -> Iterator[pa.Table]:
    fragments = parquet_fragments(path)
    for index, (file, partition) in enumerate(fragments):
        for table, fraction in read_fragment(file, partition):
            source.fraction_read = (index + fraction) / len(fragments)
            yield table


def parquet_fragments(path: str) -> list[tuple[str, dict[str, Any]]]:
    """The dataset's files in natural order, each with the values that its folders name."""
    import pyarrow.dataset

    # As text, or the keys 007 and 07 would both be 7.
    found = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive").partitioning
    names = found.schema.names if found and Path(path).is_dir() else []
    folders = pyarrow.dataset.partitioning(
        pa.schema(dict.fromkeys(names, pa.string())), flavor="hive"
    )
    dataset = pyarrow.dataset.dataset(
        path, pa.schema(folders.schema), "parquet", partitioning=folders
    )
    fragments = [
        (fragment.path, pyarrow.dataset.get_partition_keys(fragment.partition_expression))
        for fragment in dataset.get_fragments()
    ]
    return sorted(fragments, key=lambda item: re.sub(r"\d+", lambda m: m[0].zfill(20), item[0]))


def read_fragment(file: str, partition: dict[str, Any]) -> Iterator[tuple[pa.Table, float]]:
    import pyarrow.parquet

    if any(
        b"pandas." in b"".join((one.metadata or {}).values())
        for one in pyarrow.parquet.read_schema(file)
    ):
        # Periods and intervals read as bare numbers until pandas has registered their types.
        with suppress(ImportError):
            importlib.import_module("pandas.core.arrays.arrow.extension_types")
    with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as reader:
        done, size = 0, max(BATCH_CELLS // max(reader.metadata.num_columns, 1), 256)
        for batch in reader.iter_batches(size, use_threads=False):
            table, done = pa.Table.from_batches([batch]), done + batch.num_rows
            for name, value in partition.items():
                if name not in table.column_names:
                    table = table.append_column(
                        name, pa.repeat(natural(value, True), table.num_rows)
                    )
            yield table, done / reader.metadata.num_rows
