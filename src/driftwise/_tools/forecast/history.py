"""The rows of the past, laid out as one row of values for each series."""

import numpy as np
from numpy.typing import NDArray

from driftwise._base.durations import DAY
from driftwise._base.errors import InputError, shown
from driftwise._base.limits import KEYS
from driftwise._compiled.state import Doubles2, Longs
from driftwise._io.parsing.labels import joined_key
from driftwise._tools.forecast.rows import Rows, series_of
from driftwise._tools.forecast.smoothing import are_wild, latest_places
from driftwise._tools.forecast.timeline import Timeline, counted

_NOTABLE_GAPS = 0.02  # of the steps; fewer change little, whatever they stand for
_FEW_VALUES = 8


def check_distinct(
    rows: Rows, series: Longs, columns: Longs, timeline: Timeline, hint: str
) -> None:
    """Two rows share a column only in the hour that the clocks repeat."""
    order = np.lexsort((rows.utc, columns, series))
    are_tied = (np.diff(series[order]) == 0) & (np.diff(columns[order]) == 0)
    are_tied &= np.diff((rows.utc - rows.local)[order]) == 0
    if not are_tied.any():
        return
    at = np.flatnonzero(are_tied)[np.argmin(order[1:][are_tied])]
    first, second = sorted(order[at : at + 2])
    name = joined_key([one.names[one.indices[first]] for one in rows.keys])
    is_night = 0 < rows.local[first] % DAY <= DAY // 6
    if rows.are_dates and rows.zone is None and is_night and are_tied.mean() < 0.05:
        hint = f"If the clocks went back for daylight saving, give `timezone`. {hint}"
    raise InputError(
        f"rows {rows.numbers[first]} and {rows.numbers[second]} are both for "
        f"{timeline.text(rows.local[first])}{f' in series {shown(name)}' if rows.keys else ''}, "
        f"and {are_tied.sum():,} of {len(order):,} rows repeat a time in this way. {hint}"
    )


class SeriesHistory:
    """`series` and `columns` place each row; a series that is left out is -1."""

    def __init__(self, rows: Rows, target: str) -> None:
        self.rows, has_value = rows, ~np.isnan(rows.targets)
        if not has_value.any():
            raise InputError(f"column {shown(target)} has no numbers to forecast from")
        series, firsts = series_of(rows.keys, len(rows.numbers))
        if len(firsts) > KEYS:
            raise InputError(
                f"there are {len(firsts):,} series, and the limit is {KEYS:,}. Check `series`, or "
                "forecast them in groups"
            )
        self.timeline = timeline = Timeline(rows, series)
        self.columns, distances = timeline.columns_of(rows)
        self.warnings = timeline.check_regular(rows, distances)
        hint = "Name each column that tells series apart with `series`, or total the repeated rows"
        check_distinct(rows, series, self.columns, timeline, hint)

        used = has_value & (self.columns >= 0)
        if (count := (has_value & ~used).sum()) > 0:
            self.warnings.append(
                f"only the last {timeline.last + 1:,} steps are used, from {timeline.text_at(0)}. "
                f"That leaves out {counted(count, 'value')}"
            )
        are_kept = np.bincount(series[used], minlength=len(firsts)) > 0
        self.series = np.where(are_kept, np.cumsum(are_kept) - 1, -1)[series]
        self.first_rows = firsts[are_kept]
        if not are_kept.all():
            self.warnings.append(
                f"no forecast is made for {(~are_kept).sum():,} series with no values, such as "
                f"{self._name_in(firsts[~are_kept][0])}"
            )
        self.values = self._values(used)
        self._note_shapes()

    def _name_in(self, row: int) -> str:
        return shown(joined_key([one.names[one.indices[row]] for one in self.rows.keys]))

    def name_of(self, series: int) -> str:
        return self._name_in(self.first_rows[series])

    def _values(self, used: NDArray[np.bool_]) -> Doubles2:
        """An hour that the clocks repeat has the mean of its two values."""
        shape = len(self.first_rows), self.timeline.last + 1
        cells = np.ravel_multi_index((self.series[used], self.columns[used]), shape)
        counts = np.bincount(cells, minlength=shape[0] * shape[1])
        sums = np.bincount(cells, self.rows.targets[used], len(counts))
        return np.asarray(sums / np.where(counts > 0, counts, np.nan)).reshape(shape)

    def _note_shapes(self) -> None:
        timeline, are_known = self.timeline, ~np.isnan(self.values)
        counts, ends = are_known.sum(1), latest_places(self.values)[:, -1]
        spans = ends - are_known.argmax(1) + 1
        self.gaps = int((spans - counts).sum())
        if self.gaps > _NOTABLE_GAPS * spans.sum():
            self.warnings.append(
                f"{self.gaps / spans.sum():.0%} of the steps within the series have no value. They "
                "count as unknown; if they stand for 0, add those rows"
            )
        filled = np.flatnonzero(are_known.any(0))
        if len(filled) > _FEW_VALUES and (jumps := np.diff(filled)).max() > timeline.last / 2:
            before, after = filled[jumps.argmax() :][:2].tolist()
            self.warnings.append(
                f"there is no value between {timeline.text_at(before)} and "
                f"{timeline.text_at(after)}. Check for a mistyped time"
            )
        if (count := (self.columns > timeline.last).sum()) > 0:
            self.warnings.append(
                f"the forecast starts after {timeline.text_at(timeline.last)}, since there is no "
                f"value in {counted(count, 'later row')}. Their inputs are read only from `future`"
            )
        if (early := ends < timeline.last).any():
            first = int(ends.argmin())
            self.warnings.append(
                f"{early.sum():,} series stopped before {timeline.text_at(timeline.last)}, such as "
                f"{self.name_of(first)} at {timeline.text_at(ends[first])}. Each is forecast for "
                "the same times as the others, with a wider interval"
            )
        if len(wild := np.argwhere(are_wild(self.values))):
            series, column = wild[0].tolist()
            self.warnings.append(
                f"nothing is forecast from {counted(len(wild), 'value')} far outside all before, "
                f"such as {self.values[series, column]:g} at {timeline.text_at(column)}"
                + f" in series {self.name_of(series)}"
                * bool(self.rows.keys)
            )
        are_flat = np.nanmin(self.values, axis=1) == np.nanmax(self.values, axis=1)
        for found, trait in (
            (counts < _FEW_VALUES, f"fewer than {_FEW_VALUES} values, so the interval is a guess"),
            (are_flat & (counts >= _FEW_VALUES), "never varied, so the interval allows no change"),
        ):
            if found.any() and self.rows.keys:
                name, verb = self.name_of(int(found.argmax())), "have" if found.sum() > 1 else "has"
                self.warnings.append(f"{found.sum():,} series, such as {name}, {verb} {trait}")
            elif found.any():
                self.warnings.append(f"the series has {trait}")
