"""Between the rows' times and the panel's columns, in both directions.

The columns follow the local clock where they can, so that daylight saving shifts no season.
"""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._base.durations import DAY, HOUR, SECOND
from driftwise._base.errors import InputError
from driftwise._base.limits import KEYS
from driftwise._compiled.state import Doubles, Longs
from driftwise._io.parsing.times import as_datetime
from driftwise._io.parsing.zones import MICROSECOND, offsets_at, readings_of
from driftwise._tools.forecast.grid import TOLERANCE, Grid, grids_for
from driftwise._tools.forecast.rows import Rows

MOST_CELLS = 500 * KEYS  # series times steps; of a longer history, the latest
_MOST_COLUMNS = 100_000
_END_OF_DATES = 2_932_000 * DAY  # late in the year 9999


def counted(count: Any, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _misfit(grid: Grid, times: Longs) -> tuple[float, bool, int]:
    """Of grids that fit equally well, months come first, and then the longest step."""
    return float(grid.locate(times)[1].mean()), not grid.months, -grid.length


class Timeline:
    def __init__(self, rows: Rows, series: Longs) -> None:
        """Some row must have a value."""
        self._rows, valued = rows, ~np.isnan(rows.targets)
        clocks = [rows.local, rows.utc][: 1 + bool((rows.local != rows.utc).any())]
        choices = [(grid, one) for one in clocks for grid in grids_for(one, series, rows.are_dates)]
        self.grid, clock = min(choices, key=lambda one: _misfit(*one))
        self._is_local = clock is rows.local
        places = self.grid.locate(clock[valued])[0]
        kept = min(MOST_CELLS // (int(series.max()) + 1), _MOST_COLUMNS)
        self._first = max(int(places.min()), int(places.max()) - kept + 1)
        self.last = int(places.max()) - self._first
        latest = np.flatnonzero(valued)[np.argmax(rows.utc[valued])]
        self._last_offset = int(rows.local[latest] - rows.utc[latest])
        self._zone: Any = rows.zone
        if rows.has_offsets:
            self._zone = datetime.timezone(self._last_offset * MICROSECOND)
        self._are_days = self.grid.length >= DAY and not (rows.local % DAY).any()

    def columns_of(self, rows: Rows) -> tuple[Longs, Doubles]:
        """Each row's column, and how many steps its time lies from that column's."""
        places, distances = self.grid.locate(rows.local if self._is_local else rows.utc)
        return places - self._first, distances

    def check_regular(self, rows: Rows, distances: Doubles) -> list[str]:
        if (are_far := distances > TOLERANCE).any():
            first = int(np.argmax(are_far))
            raise InputError(
                f"row {rows.numbers[first]}: the usual step is {self.grid}, but "
                f"{self.text(rows.local[first])} falls between steps, as do {are_far.sum():,} of "
                f"{len(are_far):,} rows in all. Mend the times, or total the rows for each step"
            )
        if not (count := np.count_nonzero(distances)):
            return []
        first = int(np.argmax(distances > 0))
        return [
            f"the nearest step of {self.grid} is taken for {counted(count, 'time')} a little off "
            f"it. The first is row {rows.numbers[first]}, at {self.text(rows.local[first])}"
        ]

    def local_times(self, columns: Longs) -> Longs:
        times = self.grid.times_at(self._first + columns)
        return times if self._is_local else times + offsets_at(self._zone, times)

    def utc_times(self, columns: Longs) -> Longs:
        times = self.grid.times_at(self._first + columns)
        if self._zone is None or not self._is_local:
            return times
        return np.array([readings_of(self._zone, time)[0] for time in times.tolist()], np.int64)

    def coming(self, steps: int) -> tuple[Longs, Longs]:
        """The times to forecast, in UTC, and how many columns ahead each is."""
        grid, ahead = self.grid, 1 + np.arange(steps)
        end = int(grid.times_at(np.array(self._first + self.last)))
        if end + (steps + 1) * grid.length * grid.cycle // len(grid.open_ticks) > _END_OF_DATES:
            raise InputError(f"{steps:,} steps of {grid} reach too far. Check `steps` and `time`")
        if self._zone is None or not self._is_local or HOUR % grid.length or grid.cycle > 1:
            return self.utc_times(self.last + ahead), ahead
        # When the clocks change, an hour of columns is skipped, or serves twice.
        latest = int(self._rows.utc[~np.isnan(self._rows.targets)].max())
        start = int(grid.times_at(grid.locate(np.array(latest + self._last_offset))[0]))
        times = start - self._last_offset + ahead * grid.length
        places = grid.locate(times + offsets_at(self._zone, times))[0]
        return times, np.maximum(places - self._first - self.last, 1)

    def column(self, utc: Longs) -> pa.Array:
        """Typed as the table's times were, as far as they had a type."""
        kind = self._rows.time_type
        if not self.grid.are_dates:
            are_whole = not (self.grid.length % SECOND or self.grid.anchor % SECOND)
            return pa.array(utc // SECOND if are_whole else utc / SECOND)
        local = utc if self._zone is None else utc + offsets_at(self._zone, utc)
        if kind is not None and pa.types.is_timestamp(kind):
            if kind.tz or self._are_days or self._zone is None:
                return pa.array(utc if kind.tz else local, pa.timestamp("us", kind.tz)).cast(kind)
        elif self._are_days:
            return pa.array((local // DAY).astype("M8[D]"))
        # With its zone, or the hour that the clocks repeat would be ambiguous.
        stamps = pa.array(utc, pa.timestamp("us", self._zone))
        return stamps if (utc % SECOND).any() else stamps.cast(pa.timestamp("s", self._zone))

    def text(self, local: Any) -> str:
        if not self.grid.are_dates:
            return f"{local / SECOND:.15g}"
        moment = as_datetime(int(local)).replace(tzinfo=None)
        return str(moment.date() if self._are_days else moment)

    def text_at(self, column: int) -> str:
        return self.text(self.local_times(np.array([column]))[0])
