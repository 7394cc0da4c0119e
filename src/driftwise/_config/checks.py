"""Checks that give an option's value in its one spelling, or say what is wrong with it."""

import decimal
import numbers
from collections.abc import Callable, Iterable
from typing import Any

from driftwise._base.errors import InputError, shown
from driftwise._base.limits import QUANTILES


def texts(given: Any) -> tuple[str, ...]:
    """From one value, or several."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return () if given is None else tuple(map(str, [given] if is_one else given))


def one_name(columns: Any) -> str | None:
    """The name of a time or a key. That of one in parts lists them, with commas between."""
    return ",".join(texts(columns)) or None


def whole_number(name: str, lowest: int, highest: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
            raise InputError(
                f"`{name}` must be a whole number from {lowest:,} to {highest:,}; got "
                f"{shown(value)}"
            )
        return int(value)

    return check


def share(name: str) -> Callable[[Any], float]:
    def check(value: float) -> float:
        if not 0 < value < 1:
            raise InputError(f"`{name}` must lie between 0 and 1, such as 0.9; got {value}")
        return value

    return check


def one_of(name: str, *choices: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if value not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            raise InputError(f"`{name}` must be {listed}; got {shown(value)}")
        return str(value)

    return check


def quantile_levels(given: Any) -> tuple[float, ...]:
    """In order. From numbers, or a text that has commas between them."""
    try:
        levels = {float(one) for text in texts(given) for one in text.split(",")}
    except ValueError:
        levels = {0.0}
    if not all(0 < level < 1 for level in levels):
        raise InputError(
            f"`quantiles` takes shares between 0 and 1, such as 0.1,0.9; got {shown(given)}"
        )
    if len(levels) > QUANTILES:
        raise InputError(f"`quantiles` takes at most {QUANTILES} levels")
    return tuple(sorted(levels))


def quantile_name(level: float) -> str:
    """Of its column, and of its key in an answer."""
    return f"q{decimal.Decimal(repr(level)):f}"
