"""What is known in advance, for past and coming steps: the calendar, and the future's columns."""

import numpy as np

from driftwise._base.durations import DAY
from driftwise._base.errors import InputError, shown
from driftwise._base.public_holidays import days_to_holiday
from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._contract.cells import LARGEST_NUMBER, are_categories
from driftwise._tools.forecast.cases import Input
from driftwise._tools.forecast.grid import TOLERANCE, weekdays_of
from driftwise._tools.forecast.history import SeriesHistory, check_distinct
from driftwise._tools.forecast.rows import Rows, series_of
from driftwise._tools.forecast.smoothing import fading_mean
from driftwise._tools.forecast.timeline import Timeline

_USUAL_MEMORY = 30  # steps, of the mean that stands in for a missing input


def calendar_inputs(timeline: Timeline, width: int, region: str | None) -> list[Input]:
    if not timeline.grid.are_dates:
        return []
    times = timeline.local_times(np.arange(width))
    dates = (times // DAY).astype("M8[D]")
    parts = {
        "time of day": times % DAY / DAY,
        "weekday": weekdays_of(times) * (timeline.grid.length <= DAY),
        "day of month": dates - dates.astype("M8[M]"),
        "day of year": dates - dates.astype("M8[Y]"),
    }
    if region and not timeline.grid.months:
        days, places = np.unique(times // DAY, return_inverse=True)
        distances = np.array([days_to_holiday(region, day) for day in days.tolist()], float)
        parts["days to holiday"] = distances[places]
        parts["holiday"] = distances[places] == 0
    cells = {name: part.astype(float)[None] for name, part in parts.items()}
    return [Input(name, one) for name, one in cells.items() if (one != one[0, 0]).any()]


def _groups(history: SeriesHistory, future: Rows, shared: list[int]) -> tuple[Longs, Longs]:
    """Numbers for the future's rows and for the series, equal where their names agree."""
    keys, count = [], len(future.numbers)
    for own, place in zip(future.keys, shared, strict=True):
        past = history.rows.keys[place]
        codes = {name: code for code, name in enumerate(dict.fromkeys(own.names + past.names))}
        of_series = np.array([codes[name] for name in past.names])[past.indices[history.first_rows]]
        keys.append(own._replace(names=list(codes), indices=np.append(own.indices, of_series)))
    groups, _ = series_of(keys, count + len(history.first_rows))
    return groups[:count], groups[count:]


def future_inputs(
    history: SeriesHistory,
    future: Rows,
    shared: list[int],
    names: dict[str, str | None],
    ahead: Longs,
) -> tuple[list[Input], list[str]]:
    """And warnings.

    `shared` are the places, among the columns that name a series, of those that the future has.
    `names` gives each of its inputs' name in the history, if it is there.
    """
    timeline, last = history.timeline, history.timeline.last
    if future.are_dates != timeline.grid.are_dates:
        raise InputError("one table's times are dates, and the other's are not. Write them alike")
    columns, distances = timeline.columns_of(future)
    groups, group_of_series = _groups(history, future, shared)
    # Rows between steps, such as the weekends of a full calendar, each count as their own.
    are_regular = distances <= TOLERANCE
    apart = np.where(are_regular, groups, -future.numbers)
    check_distinct(future, apart, columns, timeline, "Give one row for each series and time")

    width = last + int(ahead.max()) + 1
    wanted, own_groups = np.unique(group_of_series, return_inverse=True)
    usable = are_regular & (columns >= 0) & (columns < width) & np.isin(groups, wanted)
    if not (usable & (columns > last)).any():
        raise InputError(
            f"it has no row for these series from {timeline.text_at(last + 1)} to "
            f"{timeline.text_at(width - 1)}, the times to forecast. Check its names and times"
        )
    past = (history.series >= 0) & (history.columns >= 0) & (history.columns <= last)
    inputs, warnings = [], []
    for name, past_name in names.items():
        cells = np.full((len(wanted), width), np.nan)
        cells[np.searchsorted(wanted, groups[usable]), columns[usable]] = future.inputs[name][
            usable
        ]
        cells = cells[own_groups]
        if past_name:
            cells[history.series[past], history.columns[past]] = history.rows.inputs[past_name][
                past
            ]
        if (one := _as_input(past_name or name, cells, last)) is None:
            warnings.append(f"column {shown(name)} is left out, since it has no past values")
            continue
        if (are_absent := np.isnan(one.cells[:, last + ahead])).any():
            series, step = np.argwhere(are_absent)[0].tolist()
            where = f" in series {history.name_of(series)}" if history.rows.keys else ""
            warnings.append(
                f"column {shown(name)} is missing, or unlike any past value, for "
                f"{are_absent.sum():,} of the {are_absent.size:,} forecasts, first at "
                f"{timeline.text_at(last + ahead[step])}{where}. "
                + ("It counts as unknown" if one.is_category else "Its recent mean stands in")
            )
        if not one.is_category and np.isnan(one.cells).any():
            usual = fading_mean(one.cells, _USUAL_MEMORY)
            one = one._replace(cells=np.where(np.isnan(one.cells), usual, one.cells))
        inputs.append(one._replace(cells=one.cells.astype(np.float32)))
    return inputs, warnings


def _as_input(name: str, cells: Doubles2, last: int) -> Input | None:
    """Numbers, or else categories numbered in order of time. None if the past has neither."""
    are_texts, are_numbers = are_categories(cells), np.abs(cells) <= LARGEST_NUMBER
    texts, numbers = are_texts[:, : last + 1].sum(), are_numbers[:, : last + 1].sum()
    if not texts + numbers:
        return None
    if numbers > 10 * texts:  # a stray word does not make categories of a column of prices
        return Input(name, np.where(are_numbers, cells, np.nan).clip(-1e30, 1e30))
    are_known = (are_texts | are_numbers).T
    _, firsts, kinds = np.unique(cells.T[are_known].view(np.int64), True, True)
    ranks: Doubles = np.argsort(np.argsort(firsts)).astype(float)
    codes = np.full(are_known.shape, np.nan)
    codes[are_known] = np.where(firsts < texts + numbers, ranks, np.nan)[kinds]
    return Input(name, codes.T, is_category=True)
