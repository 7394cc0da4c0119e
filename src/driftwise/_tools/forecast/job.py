"""From the user's tables and options to a panel that is ready to forecast."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from driftwise._base.durations import SECOND
from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Longs
from driftwise._config.checks import one_name
from driftwise._config.reading import ReadOptions
from driftwise._config.roles import LISTED_ROLES, Roles
from driftwise._intake.pieces import named_errors
from driftwise._io.parsing.labels import natural
from driftwise._io.parsing.names import find_column, find_parts, resolved
from driftwise._io.parsing.notation import Origin
from driftwise._io.parsing.values import plain
from driftwise._io.sources.frames import joined_tables
from driftwise._io.sources.source import Source
from driftwise._tools.forecast.backtest import first_origin
from driftwise._tools.forecast.cases import Input, Panel
from driftwise._tools.forecast.history import SeriesHistory
from driftwise._tools.forecast.inputs import calendar_inputs, future_inputs
from driftwise._tools.forecast.rows import read_rows
from driftwise._tools.forecast.seasons import detected_seasons

_MOST_FORECASTS = 1_000_000  # series times steps
_MOST_INPUTS = 50
_OWN_COLUMNS = ("time", "step", "prediction", "lower", "upper", "risk", "actual")
_SPREADSHEET_DAYS = (25_000, 60_000)  # 1968 to 2064


@dataclass
class Job:
    target: str
    history: SeriesHistory
    panel: Panel
    names: dict[str, pa.Array]  # of each series, by column
    times: Longs  # to forecast, in UTC
    ahead: Longs  # how many of the panel's columns ahead each of those is
    left_out: list[str]
    warnings: list[str]


class _Future:
    """The table of what is known in advance, and how its columns match those of the history."""

    def __init__(self, data: Any, read: ReadOptions, roles: Roles, past: pa.Table) -> None:
        self.source = Source(data, read, roles.mentioned)
        self.name = self.source.name if self.source.path else "the future"
        with named_errors(self.name):
            self.table = joined_tables(list(self.source.tables()))
            self._match(roles, past)

    def _match(self, roles: Roles, past: pa.Table) -> None:
        names, past_names = self.table.column_names, past.column_names
        if not (times := find_parts(roles.time, names) or find_parts("time", names)):
            raise InputError(f"it needs the column {shown(roles.time)}, but has {shown(names)}")
        found = [find_column(name, names) for name in find_parts(roles.by, past_names)]
        self.shared = [place for place, name in enumerate(found) if name]
        series = list(filter(None, found))
        unused = [find_column(name, names) for name in (str(roles.target), *roles.drop)]
        self.inputs = {
            name: find_column(name, past_names)
            for name in names
            if name not in (*times, *series, *unused)
        }
        if len(self.inputs) > _MOST_INPUTS:
            raise InputError(
                f"it has {len(self.inputs):,} inputs, and the limit is {_MOST_INPUTS}. Leave some "
                "out with `drop`"
            )
        # A column that is categorical in either table is so in both.
        typed = [
            one.name
            for one in (*past.schema, *self.table.schema)
            if pa.types.is_dictionary(one.type)
        ]
        self.roles = Roles(
            None, one_name(times), by=one_name(series), category=[*roles.category, *typed]
        )

    def inputs_for(self, history: SeriesHistory, ahead: Longs) -> tuple[list[Input], list[str]]:
        with named_errors(self.name):
            rows = read_rows(self.source, self.table, self.roles, list(self.inputs), history.rows)
            inputs, warnings = future_inputs(history, rows, self.shared, self.inputs, ahead)
        if not self.inputs:
            warnings.append("it has no column besides the series and the time, so it adds nothing")
        return inputs, [f"{self.name}: {warning}" for warning in rows.warnings + warnings]


def load_job(data: Any, future: Any, asked: Roles, read: ReadOptions, steps: int) -> Job:
    source = Source(data, read, asked.mentioned)
    with named_errors(source.name):
        table = joined_tables(list(source.tables()))
        roles = resolved(asked, table.column_names, () if future is None else LISTED_ROLES)
    known = None if future is None else _Future(future, read, roles, table)
    with named_errors(source.name):
        if known:  # a listed column may be in either table
            resolved(roles, list(dict.fromkeys(table.column_names + known.table.column_names)))
            roles = dataclasses.replace(roles, category=known.roles.category)
        series, times = (find_parts(one, table.column_names) for one in (roles.by, roles.time))
        _check_series(series, times)
        used = list(filter(None, known.inputs.values())) if known else []
        history = SeriesHistory(read_rows(source, table, roles, used), str(roles.target))
        if len(history.values) * steps > _MOST_FORECASTS:
            raise InputError(
                f"{steps:,} steps of {len(history.values):,} series pass the limit of "
                f"{_MOST_FORECASTS:,} forecasts. Forecast the series in groups"
            )
        coming, ahead = history.timeline.coming(steps)
    inputs, warnings = known.inputs_for(history, ahead) if known else ([], [])
    width = history.timeline.last + int(ahead.max()) + 1
    calendar = calendar_inputs(history.timeline, width, roles.holidays)
    accounted = (*series, *times, *used, *roles.drop, roles.target)
    return Job(
        str(roles.target),
        history,
        Panel(history.values, _seasons(history), inputs, calendar),
        {name: _names(table[name], history, place, source) for place, name in enumerate(series)},
        coming,
        ahead,
        [name for name in table.column_names if name not in accounted],
        [*history.rows.warnings, *history.warnings, *_time_warnings(history, roles), *warnings],
    )


def _check_series(series: list[str], times: list[str]) -> None:
    for name in series:
        if name in times:
            raise InputError(f"`series` and `time` both name {shown(name)}: give one")
        if name in _OWN_COLUMNS:
            raise InputError(f"the forecast has its own column {shown(name)}. Rename the table's")


def _seasons(history: SeriesHistory) -> tuple[int, ...]:
    timeline = history.timeline
    if timeline.grid.are_dates:
        return tuple(season for season in timeline.grid.seasons if season <= timeline.last + 1)
    return detected_seasons(history.values[:, : first_origin(timeline.last) + 1])


def _names(column: pa.ChunkedArray, history: SeriesHistory, place: int, source: Source) -> pa.Array:
    """As the table has them, so that the forecast can be joined to it."""
    own = plain(column.take(history.rows.numbers[history.first_rows] - 1)).combine_chunks()
    if pa.types.is_integer(own.type) or pa.types.is_floating(own.type) or own.type == pa.bool_():
        return own
    keys = history.rows.keys[place]
    texts = [keys.names[index] or None for index in keys.indices[history.first_rows].tolist()]
    if own.type == pa.string():
        texts = [text and written for text, written in zip(texts, own.to_pylist(), strict=True)]
    values = [natural(text, source.origin != Origin.TYPED) for text in texts]
    return (
        pa.array(values)
        if all(isinstance(one, int) for one in values)
        else pa.array(texts, pa.string())
    )


def _time_warnings(history: SeriesHistory, roles: Roles) -> list[str]:
    rows, grid, name, warnings = history.rows, history.timeline.grid, shown(roles.time), []
    low, high = _SPREADSHEET_DAYS
    if not rows.are_dates and low < rows.utc.min() / SECOND and rows.utc.max() / SECOND < high:
        warnings.append(
            f"column {name} is read as a count of steps. If it holds a spreadsheet's dates, give "
            '`date_format="excel"`'
        )
    if not rows.are_dates and (roles.timezone or roles.holidays):
        warnings.append(f"column {name} holds no dates, so `timezone` and `holidays` do nothing")
    if grid.months and roles.holidays:
        warnings.append(f"`holidays` does nothing for steps of {grid}")
    if rows.has_offsets:
        warnings.append(
            f"column {name} has several offsets from UTC, and the forecast keeps the latest. To "
            "follow daylight saving, give `timezone`"
        )
    if rows.are_dates and grid.seasons and grid.seasons[0] > history.timeline.last + 1:
        warnings.append(
            f"the history is shorter than a season of {grid.seasons[0]:,} steps, so the forecast "
            "has no seasonal pattern"
        )
    return warnings
