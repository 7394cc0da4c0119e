"""A table as rows of a series, a time, a value and inputs, in whatever order they come."""

import dataclasses
import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError, shown
from driftwise._base.zone_names import zone_named
from driftwise._compiled.state import Doubles, Longs
from driftwise._config.roles import Roles
from driftwise._config.run import ModelChoice
from driftwise._config.settings import Settings
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._contract.learner import NO_TIME
from driftwise._intake.keys import NO_KEY, Keys, keys_of
from driftwise._intake.model_set import ModelSet
from driftwise._intake.pieces import Piece
from driftwise._io.doubts import reading_doubts
from driftwise._io.encoder import Encoder, placed_errors
from driftwise._io.parsing.local_times import times_to_sort_by
from driftwise._io.parsing.names import find_parts
from driftwise._io.parsing.remarks import SAMPLE_ROWS
from driftwise._io.parsing.role_columns import note_marks, read_numbers
from driftwise._io.parsing.times import NO_ZONE, NOT_A_DATE, Written
from driftwise._io.parsing.values import plain
from driftwise._io.parsing.zones import MICROSECOND, offsets_at
from driftwise._io.sources.source import Source
from driftwise._jobs.reading import finish_reading, set_reading
from driftwise._learners.catalogue import parse_spec

_TARGET_RULE = "the target must be a finite number. Mend it, or name it with `missing`"
_LEFT_OUT = "the row is left out"


@dataclass
class Rows:
    """Those that have a time. Without a zone or an offset, `utc` is the same as `local`."""

    numbers: Longs  # in the file, from 1
    keys: list[Keys]  # for each column that names the series
    utc: Longs
    local: Longs
    are_dates: bool
    zone: datetime.tzinfo | None
    has_offsets: bool  # that vary, in a zone that is not named
    time_type: pa.DataType | None  # if the times were typed
    targets: Doubles
    inputs: dict[str, Doubles]
    encoder: Encoder
    warnings: list[str]


def read_rows(
    source: Source, table: pa.Table, roles: Roles, inputs: list[str], like: Rows | None = None
) -> Rows:
    """`like` is a table that has settled the zone, the order of dates and the decimal mark."""
    models = ModelSet(
        [parse_spec("majority")], Settings(roles, ModelChoice(task="regress"), read=source.options)
    )
    encoder, numbers = models.encoder, 1 + np.arange(len(table))
    if like:
        encoder.timing.reader.day_first = like.encoder.timing.reader.day_first
    set_reading(models, source, table)
    if like and not encoder.notation.decimal:
        encoder.notation.decimal = like.encoder.notation.decimal
    keys = _keys(models, Piece(table, numbers))

    name, parts = str(roles.time), table.select(find_parts(roles.time, table.column_names)).columns
    time_type = plain(parts[0]).type
    if pa.types.is_duration(time_type):
        raise InputError(
            f"column {shown(name)} holds durations. Add them to a date, or make them step numbers"
        )
    with placed_errors(name, numbers):
        written = _written_times(encoder, parts, numbers)
        zone = like.zone if like else _zone_of(roles, time_type, written)
        utc, local = _placed(written, zone, keys)
    has_time, are_dates = written.times != NO_TIME, written.offsets != NOT_A_DATE

    targets = np.full(len(table), np.nan)
    if roles.target:
        reject = encoder.rejecter(roles.target, numbers, "the value is skipped")
        column = table.column(roles.target).take(pa.array(numbers - 1, mask=~has_time))
        reader, limits = encoder.role_reader(roles.target), (-LARGEST_NUMBER, LARGEST_NUMBER)
        with placed_errors(roles.target, numbers):
            targets = read_numbers(reader, column, reject, _TARGET_RULE, limits)
    encoded = encoder.encode(table.select(inputs), numbers, numbers, lambda _: NO_KEY, True)
    encoder.count_cells(encoded.cells)
    encoded = encoded._replace(
        targets=targets, times=utc, local_times=np.where(are_dates, local, NO_TIME)
    )
    warnings = reading_doubts(encoder, table[:SAMPLE_ROWS], encoded.take(slice(SAMPLE_ROWS)))
    assert encoder.remarks
    encoder.remarks.rows = len(table)
    warnings += finish_reading(models, source)
    cells = dict(zip(encoder.column_names(), encoded.cells.T, strict=True))
    return Rows(
        numbers[has_time],
        [one._replace(indices=one.indices[has_time]) for one in keys],
        utc[has_time],
        local[has_time],
        bool(are_dates.any()),
        zone,
        zone is None and bool((utc != local).any()),
        time_type if len(parts) == 1 and pa.types.is_temporal(time_type) else None,
        targets[has_time],
        {name: cells[name][has_time] for name in inputs},
        encoder,
        warnings,
    )


def _keys(models: ModelSet, piece: Piece) -> list[Keys]:
    """Column by column, since the future's table may have only some of them."""
    encoder, keys = models.encoder, []
    roles = encoder.roles
    for name in find_parts(roles.by, piece.table.column_names):
        encoder.roles = dataclasses.replace(roles, by=name)
        own = keys_of(models.encoder, *piece)
        assert own
        keys.append(own)
        note = encoder.rejecter(name, piece.numbers, "the series is in doubt", is_fault=False)
        note_marks(encoder.notation, piece.table.column(name), note)
        if NO_KEY in own.names:
            note = encoder.rejecter(name, piece.numbers, "the name is missing", is_fault=False)
            note(own.indices == own.names.index(NO_KEY), "such rows form a series of their own")
    encoder.roles = roles
    return keys


def series_of(keys: list[Keys], count: int) -> tuple[Longs, Longs]:
    """Each row's series, numbered in order of their names, and each series' first row."""
    series, firsts = np.zeros(count, np.int64), np.zeros(1, np.int64)
    for one in keys:
        padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in one.names]
        ranks = np.argsort(np.lexsort((one.names, padded)))
        _, firsts, series = np.unique(series * len(ranks) + ranks[one.indices], True, True)
    return series, firsts


def _written_times(encoder: Encoder, parts: list[pa.ChunkedArray], numbers: Longs) -> Written:
    name, are_bad = str(encoder.roles.time), np.zeros(len(numbers), bool)
    reject = encoder.rejecter(name, numbers, _LEFT_OUT)

    def reject_and_keep(wrong: Any, problem: str) -> None:
        are_bad[wrong] = True
        reject(wrong, problem)

    times, offsets = encoder.timing.written(parts, reject_and_keep)
    if (times == NO_TIME).all():
        raise InputError(f"column {shown(name)}: the time is missing in every row. Check `time`")
    note = encoder.rejecter(name, numbers, f"there is no time, so {_LEFT_OUT}", is_fault=False)
    note((times == NO_TIME) & ~are_bad, "the time is missing")
    are_steps = (offsets == NOT_A_DATE) & (times != NO_TIME)
    if (offsets != NOT_A_DATE).any():
        reject(are_steps, "it is not a date, and other times are")
        times = np.where(are_steps, NO_TIME, times)
    return Written(times, offsets)


def _zone_of(roles: Roles, time_type: pa.DataType, written: Written) -> Any:
    offsets = np.unique(written.offsets[written.offsets != NOT_A_DATE])
    if len(offsets) and roles.timezone:
        return zone_named(roles.timezone)
    if getattr(time_type, "tz", None):
        return pa.scalar(0, pa.timestamp("s", time_type.tz)).as_py().tzinfo
    if len(offsets) == 1 and offsets[0] != NO_ZONE:
        return datetime.timezone(int(offsets[0]) * MICROSECOND)
    return None


def _placed(written: Written, zone: Any, keys: list[Keys]) -> tuple[Longs, Longs]:
    times, has_offset = written.times, written.offsets < NO_ZONE
    if zone is None:
        return times, times + written.offsets * has_offset
    series, _ = series_of(keys, len(times))
    utc = times_to_sort_by(written, zone, lambda row: str(series[row]))
    return utc, np.where(has_offset, utc + offsets_at(zone, utc), times)
