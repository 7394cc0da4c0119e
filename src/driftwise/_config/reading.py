"""How a file is written."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftwise._base.errors import InputError, shown, unknown
from driftwise._config.checks import texts
from driftwise._config.commands import READING, TABLES
from driftwise._config.declaration import Checked, option
from driftwise._config.docstrings import lists_its_fields


def _checked_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
        codecs.lookup(encoding)
    except (LookupError, ValueError):
        raise unknown("encoding", encoding, ["utf-8", "utf-16", "cp1252", "latin-1"]) from None
    return encoding


def _checked_mark(mark: str) -> str:
    if mark not in (".", ","):
        raise InputError(f"`decimal` must be '.' or ','; got {shown(mark)}")
    return mark


def _checked_renames(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        given = [f"{name}={other}" for name, other in given.items()]
    for pair in (pairs := texts(given)):
        if not all(part.strip() for part in pair.rpartition("=")):
            raise InputError(
                f"`rename` takes the rows' name and the model's, such as price_eur=price; got "
                f"{shown(pair)}"
            )
    return pairs


@lists_its_fields
@dataclass(frozen=True)
class ReadOptions(Checked):
    """How a file is written, where that cannot be told from the file.

    Parameters
    ----------
    {options}

    Examples
    --------
    >>> import driftwise
    >>> with open("levels.csv", "w") as file:
    ...     print("0,1;low", "0,9;high", "0,2;low", sep="\\n", file=file)
    >>> read = driftwise.ReadOptions(header=False, decimal=",")
    >>> driftwise.evaluate("levels.csv", "2", model="sgd", read=read).rows
    3
    """

    header: bool = option(
        True, bool, None, 'Without a header, columns are named by position: "1", "2" and so on.',
        READING, is_flag=False,
    )  # fmt: skip
    encoding: str = option(
        "utf-8", str, "NAME", "The text encoding.", READING, check=_checked_encoding
    )
    decimal: str | None = option(
        None, str, "MARK", "The decimal mark, a point or a comma, where it is ambiguous.",
        READING, check=_checked_mark,
    )  # fmt: skip
    date_format: str | None = option(
        None, str, "FORMAT",
        "Such as '%d/%m/%Y %H:%M'; excel for a spreadsheet's days; unix for numbers since 1970.",
        READING,
    )  # fmt: skip
    sort: bool = option(
        False, bool, None, "Put the rows in time order first, in memory.", f"{TABLES} forecast"
    )
    missing: Sequence[Any] = option(
        (), list, "MARK", "Another mark of a missing cell, such as -999.",
        f"{READING} stream", check=texts,
    )  # fmt: skip
    not_missing: Sequence[Any] = option(
        (), list, "MARK", "A usual mark of a missing cell that is a value here, such as NA.",
        f"{READING} stream", check=texts,
    )  # fmt: skip
    rename: Sequence[str] | Mapping[str, str] = option(
        (), list, "NEW=OLD", "Read the column NEW as OLD, the name that a saved model knows it by.",
        f"{READING} stream", python_type="str, sequence of str or dict", check=_checked_renames,
    )  # fmt: skip
    skip_bad_lines: bool = option(
        False, bool, None, "Skip and count lines that are ragged, or are broken JSON.", READING
    )

    @property
    def renames(self) -> dict[str, str]:
        """`rename` as a dict, from each new name to the old one."""
        pairs = (pair.rpartition("=") for pair in self.rename)
        return {name.strip(): other.strip() for name, _, other in pairs}

    def __post_init__(self) -> None:
        super().__post_init__()
        for mark in self.missing:
            if mark.casefold() in map(str.casefold, self.not_missing):
                raise InputError(f"`missing` and `not_missing` both name {shown(mark)}: give one")
