"""A review budget and the costs, as the user gives them."""

import math
import re
from typing import Any

from driftwise._base.durations import checked_delay, microseconds_in
from driftwise._base.errors import InputError, shown

_BUDGET = re.compile(r"(\d{1,9}(?:\.\d{1,6})?) ?/ ?(\d{0,6}) ?(w|d|h|m|s|week|day|hour|min)")


def checked_budget(budget: Any) -> str:
    """In one spelling, such as 100/1d."""
    match = _BUDGET.fullmatch(str(budget).strip().lower())
    if not match or not float(match[1]) or not int(match[2] or 1):
        raise InputError(
            "`alerts` is a count for each s, m, h, d or w, such as 100/d or 20/8h; got "
            f"{shown(budget)}"
        )
    count = f"{float(match[1]):f}".rstrip("0").rstrip(".")
    return f"{count}/{checked_delay('alerts', f'{match[2] or 1}{match[3][0]}')}"


def budget_in(budget: str) -> tuple[float, int]:
    """The count, and its period in microseconds."""
    count, period = budget.split("/")
    return float(count), microseconds_in(period) or 0


def checked_cost(option: str, cost: Any, may_be_column: bool = False) -> float | str:
    try:
        value = float(cost)
    except (TypeError, ValueError):
        if may_be_column and isinstance(cost, str):
            return cost
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(f"`{option}` must be a number above 0; got {shown(cost)}")
    return value
