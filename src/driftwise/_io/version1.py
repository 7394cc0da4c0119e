"""How models from version 1 files read their rows, which they must go on doing.

They take most typed values by their text, NA as missing wherever it stands, and True as other than
1. Their calendar is the hour and the weekday in UTC, and they look for no free text.
"""

from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from driftwise._compiled.state import Longs
from driftwise._contract.learner import NO_TIME
from driftwise._io.parsing.local_times import KeyOfRow, ZonePlacer
from driftwise._io.parsing.notation import Notation, Origin
from driftwise._io.parsing.times import COMPACT, Written, is_calendar
from driftwise._io.parsing.values import MIXED
from driftwise._io.version2 import Version2Encoder, Version2TimeReader, Version2Timing

_DATE_DIGITS = (8, 12, 14)


class _Notation(Notation):
    def is_missing(self, text: str, use: Origin) -> bool:
        return super().is_missing(text, Origin.TYPED)

    def value(self, value: Any) -> Any:
        return super().value(value) if isinstance(value, np.timedelta64) else value

    def number_text(self, text: str) -> str:
        return text

    def class_of(self, identity: str) -> str:
        return identity

    def plain(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        kind = column.type
        was_text = pa.types.is_time(kind) or pa.types.is_decimal(kind)
        if was_text or isinstance(kind, pa.BaseExtensionType):
            with suppress(pa.ArrowException):
                return column if kind == MIXED else column.cast(pa.string())
        return super().plain(column)


class _TimeReader(Version2TimeReader):
    def _whole(self, text: str) -> str:
        return text

    def _check_years(self, texts: list[str]) -> None:
        pass

    def _check_month_name(self, text: str) -> None:
        pass

    def _centuries(self) -> None:
        return None

    def _study_digits(self, texts: list[str], of: str) -> None:
        pass

    def _is_date(self, text: str, of: str) -> bool:
        return len(text) in _DATE_DIGITS and bool(COMPACT.fullmatch(text))


class _UtcPlacer(ZonePlacer):
    def place_one(
        self, time: int, offset: int, zone: ZoneInfo | None, key: str, learns: bool
    ) -> tuple[int, int]:
        return time, time if is_calendar(time) else NO_TIME

    def place(
        self, written: Written, zone: ZoneInfo | None, key_of: KeyOfRow, learns: bool
    ) -> tuple[Longs, Longs]:
        return written.times, np.where(is_calendar(written.times), written.times, NO_TIME)


class _Timing(Version2Timing):
    def __init__(self, date_format: str | None, notation: Notation) -> None:
        super().__init__(date_format, notation)
        self.reader, self.zones = _TimeReader(date_format, notation), _UtcPlacer()

    def _has_clocks(self, parts: list[pa.ChunkedArray]) -> bool:
        return False

    def _offset_of_rows(self, parts: list[pa.ChunkedArray]) -> int | None:
        return None

    def _are_dates(self, labels: pa.ChunkedArray) -> bool:
        return False

    def _in_place_of_no_time(self, key: str) -> tuple[int, int]:
        return NO_TIME, NO_TIME


class Version1Encoder(Version2Encoder):
    version = 1
    notation_type, timing_type = _Notation, _Timing
    has_month = seeks_text = False
