"""One time from several columns: a date and a clock, or a year, month, day, hour and so on."""

import datetime
import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from dateutil import parser

from driftwise._base.durations import DAY, HOUR, SECOND
from driftwise._base.errors import InputError, shown
from driftwise._contract.learner import NO_TIME
from driftwise._io.parsing.columns import BadCellError
from driftwise._io.parsing.labels import identity_of
from driftwise._io.parsing.times import (
    NO_ZONE,
    NOT_A_DATE,
    TimeReader,
    parse_moment,
    start_of_period,
)
from driftwise._io.parsing.zones import MICROSECOND, offset_of

_CLOCK_UNITS = ((HOUR, 24), (60 * SECOND, 59), (SECOND, 60))  # each one's size, and largest count
_CLOCK = re.compile(r"(\d\d?)[:.h](\d\d)(?:[:.](\d\d))?|(\d\d)(\d\d)(\d\d)?", re.ASCII)
_PERIOD = re.compile(r"([qmw])(?:tr|uarter|k|eek)? ?(\d\d?)", re.IGNORECASE)
_ORDER = (
    "Give `time` a date and then its clock, or the year, month, day, hour, minute and second in "
    "that order. Otherwise give `date_format` for the parts joined by spaces, such as "
    "'%d %m %Y' or '%Y-%m-%d %H%M'"
)


def parts_reader(reader: TimeReader) -> Callable[[Sequence[Any] | None], tuple[int, int]]:
    """A function from one row's parts to a time and an offset, as `Written` has them."""
    read_date = functools.lru_cache(4096)(reader.one)  # many rows share one

    def read(parts: Sequence[Any] | None) -> tuple[int, int]:
        texts = [identity_of(reader.text(part)) for part in parts or [None]]
        if not parts or not all(texts):
            return NO_TIME, NOT_A_DATE
        if " " in (reader.date_format or ""):
            if clock := re.search(r" (%H%M(%S)?)$", str(reader.date_format)):
                texts[-1] = texts[-1].zfill(len(clock[1]))  # a number has lost its first zeros
            return reader.one(" ".join(texts))
        if re.fullmatch(r"\d{4}", texts[0]) and not reader.date_format:
            (time, offset), used = read_date(_date_of(*texts[:3])), 3
        elif len(texts[0]) < 6 and not reader.date_format:
            raise InputError(f"{shown(texts[0])} is neither a date nor a year. {_ORDER}")
        else:
            (time, offset), used = read_date(parts[0]), 1
        has_own_clock = (time + (0 if offset == NO_ZONE else offset)) % DAY
        if offset == NOT_A_DATE or has_own_clock or len(texts) - used > len(_CLOCK_UNITS):
            raise InputError(f"{shown(texts)} is not a date and a clock. {_ORDER}")
        for part, text, unit in zip(parts[used:], texts[used:], _CLOCK_UNITS, strict=False):
            elapsed, zone = _elapsed(part, text, *unit)
            if zone != NO_ZONE and offset == NO_ZONE:
                time, offset = time - zone, zone
            time += elapsed
        return time, offset

    return read


def _date_of(year: str, month: str, day: str = "1") -> datetime.date:
    if (period := _PERIOD.fullmatch(month)) and day == "1":
        with suppress(ValueError):
            return start_of_period(int(year), period[1], int(period[2])).date()
    number = int(month) if month.isdecimal() else parser.parserinfo().month(month)
    try:
        return datetime.date(int(year), number or 0, int(day))
    except (ValueError, OverflowError):
        parts = shown([year, month, day])
        raise BadCellError(f"{parts} is not a year, month and day. {_ORDER}") from None


@functools.lru_cache(1 << 17)
def _elapsed(part: Any, text: str, size: int, largest: int) -> tuple[int, int]:
    """The time since midnight that a part adds, and its offset if it has one."""
    if isinstance(part, datetime.timedelta):
        return part // MICROSECOND, NO_ZONE
    if type(part) is datetime.date and part.year <= 1904:  # midnight, as Excel or pandas dates it
        return 0, NO_ZONE
    if text.isdecimal() and len(text) < 3 and int(text) <= largest:
        return int(text) * size, NO_ZONE
    if size == SECOND and re.fullmatch(r"[0-5]?\d\.\d+", text):
        return round(float(text) * SECOND), NO_ZONE
    if size == HOUR and not isinstance(part, float):
        if match := _CLOCK.fullmatch(text):
            hour, minute, second = [*map(int, filter(None, match.groups())), 0][:3]
            elapsed = hour * HOUR + (60 * minute + second) * SECOND
            if elapsed <= DAY and minute < 60 and second <= 60:
                return elapsed, NO_ZONE
        elif re.search(r"(?i):|\d ?[ap]\.?m", text):
            with suppress(ValueError, ArithmeticError):
                clock = parse_moment(text)
                midnight = clock.replace(hour=0, minute=0, second=0, microsecond=0)
                offset = offset_of(clock) if clock.tzinfo else NO_ZONE
                return (clock - midnight) // MICROSECOND, offset
    # Beside 930, which has lost its zero, 5 would be five past midnight and not five o'clock.
    is_unpadded = text.isdecimal() and len(text) in (3, 5)
    raise (InputError if is_unpadded else BadCellError)(
        f"{shown(text)} is not an hour, minute or second, or a clock such as 09:30. {_ORDER}"
    )
