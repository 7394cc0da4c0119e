"""The sheet of an Excel workbook that holds the table."""

import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from driftwise._base.errors import InputError, shown
from driftwise._base.limits import WORKBOOK_BYTES
from driftwise._io.parsing.values import column_of
from driftwise._io.sources.records import (
    HEAD_RECORDS,
    BadLines,
    Warn,
    batches_of,
    check_header,
    column_names,
    filled,
    find_header,
    named,
)


def read_workbook(
    data: IO[bytes], wanted: Sequence[str], header: bool, warn: Warn, bad_lines: BadLines
) -> Iterator[pa.Table]:
    import openpyxl

    if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) > WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks past the limit of {WORKBOOK_BYTES:,} bytes. Export it as CSV"
        )
    try:
        sheets = openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets
        records = _records(_chosen(sheets, wanted if header else ()))
        head = list(itertools.islice(records, HEAD_RECORDS))
        width = max(map(len, head), default=0)
        head = list(_fitted(head, width, bad_lines))
        texts = list(map(_texts, head))
        start = find_header(texts, wanted if header else ())
        check_header(texts, start, wanted, header, warn)
        body = itertools.chain(head[start + header :], _fitted(records, width, bad_lines))
        yield from batches_of(body, column_names(texts[start], header), column_of)
    except (KeyError, IndexError, ParseError) as error:
        raise InputError(
            f"this is not an Excel workbook ({error}). Save it again as .xlsx"
        ) from None


def _records(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some writers record wrong ones
    rows = (list(map(_value, row)) for row in sheet.iter_rows())
    return (row for row in rows if any(value is not None for value in row))


def _chosen(sheets: Sequence[Any], wanted: Sequence[str]) -> Any:
    """The sheet with the widest row that names the most wanted columns, or else the first."""

    def fit(sheet: Any) -> tuple[int, int]:
        fits = (
            (named(record, wanted), filled(record))
            for record in map(_texts, itertools.islice(_records(sheet), HEAD_RECORDS))
        )
        return max(fits, default=(0, 0))

    fits = [fit(sheet) for sheet in sheets]
    best = max(fits, default=(0, 0))
    if not best[0]:
        return sheets[0]
    first, *others = (sheet for sheet, one in zip(sheets, fits, strict=True) if one == best)
    if others:
        raise InputError(
            f"the sheets {shown(first.title)} and {shown(others[0].title)} both have these "
            "columns. Save the one that you want, or all their rows, as a single sheet"
        )
    return first


def _value(cell: Any) -> Any:
    is_blank = isinstance(cell.value, str) and not cell.value.strip()
    return None if is_blank or cell.data_type == "e" else cell.value  # a formula's error


def _texts(record: list[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in record]


def _fitted(records: Iterable[list[Any]], width: int, bad_lines: BadLines) -> Iterator[list[Any]]:
    for record in records:
        if filled(_texts(record[width:])):
            bad_lines.add(
                "a row has cells to the right of the table: the rows are ragged. Clear them"
            )
        else:
            yield record[:width] + [None] * (width - len(record))
