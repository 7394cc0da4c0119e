"""Delta tables, whose log says which files, rows and columns count.

The library reads the log, and the files are read as any Parquet is, since its own scan gives rows
in an order that changes from run to run.
"""

import datetime
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pyarrow as pa

from driftwise._base.errors import InputError, import_extra
from driftwise._io.parsing.names import find_column
from driftwise._io.sources.parquet import Fragment, natural_order, table_root

_STORED_NAME = b"delta.columnMapping.physicalName"


def is_delta(path: Path) -> bool:
    """Or a partition of one."""
    return path.is_dir() and (table_root(path) / "_delta_log").is_dir()


def delta_fragments(path: Path, time: str | None) -> list[Fragment]:
    """By their earliest `time` if the log has it; then by partition, and as they were written."""
    from urllib.request import url2pathname  # slow to import

    deltalake, root = import_extra("deltalake", "delta"), table_root(path)
    try:
        table = deltalake.DeltaTable(root.as_uri())
        fields = dict(_leaves(pa.schema(table.schema().to_arrow())))
        entries = pa.table(table.get_add_actions(flatten=True)).to_pylist()
        masks = pa.table(table.deletion_vectors())
        partitions = table.metadata().partition_columns
    except deltalake.exceptions.DeltaError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"the Delta table's log cannot be read ({cause})") from None
    kept = {
        Path(url2pathname(urlparse(address.as_py()).path)).resolve(): mask.values
        for address, mask in zip(masks["filepath"], masks["selection_vector"], strict=True)
    }
    stored_names = {field.name: name for name, field in fields.items()}
    earliest = f"min.{stored_names.get(find_column(time or '', list(stored_names)))}"
    are_dated = all(isinstance(one.get(earliest), datetime.date | int | float) for one in entries)

    def place(entry: dict[str, Any]) -> tuple[Any, ...]:
        folders = [natural_order(str(entry[f"partition.{name}"])) for name in partitions]
        return are_dated and entry[earliest], folders, entry["modification_time"], entry["path"]

    fragments = []
    for entry in sorted(entries, key=place):
        file = root / unquote(entry["path"]).removeprefix("file:")
        if path == root or file.is_relative_to(path):
            values = {name: entry[f"partition.{name}"] for name in partitions}
            fragments.append(Fragment(str(file), values, kept.get(file.resolve()), fields))
    return fragments


def _leaves(
    fields: Iterable[pa.Field], stored: str = "", shown: str = ""
) -> Iterator[tuple[str, pa.Field]]:
    """Each flattened column, and its name in the files, which keep it when it is renamed."""
    for field in fields:
        name = stored + (field.metadata or {}).get(_STORED_NAME, field.name.encode()).decode()
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{name}.", f"{shown}{field.name}.")
        else:
            yield name, field.with_name(shown + field.name)
