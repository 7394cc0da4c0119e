"""Numbers and booleans, as people write them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from driftwise._base.errors import InputError, shown
from driftwise._io.parsing.values import MIXED, values_in

_BOOLEANS = {"true": 1.0, "false": 0.0}
_NUMBER_WORDS = {*_BOOLEANS, "inf", "infinity"}
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.ASCII)
_DECORATED = re.compile(
    r"(\()?([+-]?)\s?[$€£¥₹]?\s?([+-]?)([\d.,][\d.,' ]{0,40}?)(e[+-]?\d+)?\s?([$€£¥₹%]?)(?(1)\))",
    re.I | re.ASCII,
)
_ALIKE = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_FORMS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}([,' ])(?:\d{2,3}\1)*\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])(?:\d{3}\1)*\d{3})(?:,\d+)?"),
}
# Arrow compiles this for each chunk of each column, so it avoids Unicode classes, which are slow.
_ANY_NUMBER = r"^[^A-Za-z]*\d[.,]\d[^A-Za-z]*(?:[eE][+-]?\d+)?$"


def readings(text: str) -> dict[str, float]:
    """The text's value under each decimal mark that makes a number of it."""
    match = _DECORATED.fullmatch(text.translate(_ALIKE))
    if not match or not any(map(str.isdigit, match[4])):
        return {}
    bracket, sign, late_sign, digits, exponent, unit = match.groups("")
    factor = (-1 if bracket or "-" in sign + late_sign else 1) / (100 if unit == "%" else 1)
    return {
        mark: factor * float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
        for mark, form in _FORMS.items()
        if form.fullmatch(digits)
    }


def sign_first(text: str) -> str:
    """Accounting programs write 12.5- for -12.5."""
    return "-" + text[:-1] if text.endswith("-") and text[0].isdigit() else text


def read_number(text: str, decimal: str | None) -> float | None:
    """The number that trimmed text stands for, or None if it is a category."""
    if text[:1].isalpha() and text.lower() not in _NUMBER_WORDS:  # as most categories are
        return None
    text = text.replace("−", "-")
    if decimal != "," and _PLAIN.fullmatch(text):
        return float(text)
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    values = readings(text)
    if decimal in values:
        return values[decimal]
    if len(set(values.values())) > 1:
        raise InputError(
            f"{shown(text)} is ambiguous: it may be {values['.']:g} or {values[',']:g}. "
            'Name the decimal mark with `decimal="."` or `decimal=","`'
        )
    return next(iter(values.values()), float(text) if _PLAIN.fullmatch(text) else None)


def decimal_mark(texts: pa.ChunkedArray) -> str | None:
    """The mark that most of a column's telling cells show, such as 1,5 but not 1,500."""
    votes = {".": 0, ",": 0}
    if texts.type == MIXED:
        texts = pa.array(
            [one for one in values_in(texts) if isinstance(one, str) and one.isprintable()]
        )
    if texts.type != pa.string():
        return None
    distinct = pc.unique(texts)
    for text in distinct.filter(pc.match_substring_regex(distinct, _ANY_NUMBER)).to_pylist():
        if len(values := readings(sign_first(text.strip()))) == 1:
            votes[next(iter(values))] += 1
            if max(votes.values()) >= 20:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
