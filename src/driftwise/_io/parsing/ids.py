"""The ids of rows, as 64-bit hashes. Of four million, two share one about once in two million."""

import hashlib
from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from driftwise._base.errors import CellError
from driftwise._compiled.state import Longs
from driftwise._io.parsing.labels import name_of
from driftwise._io.parsing.notation import Notation
from driftwise._io.parsing.values import values_in


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()


def _spelling(identifier: Hashable) -> str:
    """Values that are one key of a dict have one spelling."""
    if isinstance(identifier, np.generic):
        identifier = identifier.item()
    if isinstance(identifier, tuple):
        return repr(tuple(map(_spelling, identifier)))
    is_whole = isinstance(identifier, int | float) and identifier % 1 == 0
    return repr(int(identifier) if is_whole else identifier)  # type: ignore[call-overload]


def hashed_id(identifier: Hashable, as_before_version_3: bool = False) -> int:
    """A whole number is one id with its digits, as it is in a table. It once was not."""
    text = identifier if isinstance(identifier, str) else _spelling(identifier)
    is_text = isinstance(identifier, str)
    if not is_text and (as_before_version_3 or not text.removeprefix("-").isdecimal()):
        text = "\0" + text
    return int.from_bytes(_digest(text), "little", signed=True)


def hashed_ids(column: pa.ChunkedArray, notation: Notation) -> Longs:
    """Of a table's column, in which 7, 7.0 and "7" are one id."""
    column = notation.plain(column)
    if pa.types.is_integer(column.type):
        texts = column.cast(pa.string()).to_pylist()
    else:
        texts = [name_of(value, notation) for value in values_in(column)]
    if not all(texts):
        first = next(index for index, text in enumerate(texts) if not text)
        raise CellError(first, "the id is missing. Every row needs one")
    return np.frombuffer(b"".join(map(_digest, texts)), "<i8").copy()
