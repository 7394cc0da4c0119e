"""A table as rows of a series, a time, a value and inputs, in whatever order they come.

It is read once, a batch at a time. A large one's batches wait in a temporary file.
"""

import datetime
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftwise._base.durations import SECOND
from driftwise._base.errors import InputError, shown
from driftwise._base.spill import LARGE_BYTES
from driftwise._base.zone_names import zone_named
from driftwise._compiled.state import Doubles, Longs
from driftwise._config.roles import Roles
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._contract.learner import NO_TIME
from driftwise._intake.keys import NO_KEY
from driftwise._io.doubts import reading_doubts
from driftwise._io.encoder import Encoder, placed_errors
from driftwise._io.parsing.columns import BadCellError, map_distinct
from driftwise._io.parsing.labels import name_of
from driftwise._io.parsing.local_times import times_to_sort_by
from driftwise._io.parsing.names import find_parts
from driftwise._io.parsing.remarks import SAMPLE_ROWS, Remarks
from driftwise._io.parsing.role_columns import read_numbers
from driftwise._io.parsing.times import NO_ZONE, NOT_A_DATE, Written
from driftwise._io.parsing.values import plain
from driftwise._io.parsing.zones import MICROSECOND, offsets_at
from driftwise._io.sources.frames import joined_tables
from driftwise._io.sources.source import Source
from driftwise._tools.forecast.tables.names import SeriesNames
from driftwise._tools.forecast.tables.periods import NumberedPeriods

_TARGET_RULE = "the target must be a finite number. Mend it, or name it with `missing`"
_LEFT_OUT = "the row is left out"
_BATCH_CELLS = 3_000_000
_MINUTE = 60 * SECOND
_TRUTHS = dict.fromkeys(["1", "true", "yes", "y", "t", "x"], True) | dict.fromkeys(
    ["0", "false", "no", "n", "f", ""], False
)


class Batch(NamedTuple):
    """Rows that have a time. Without a zone or an offset, `utc` is the same as `local`."""

    numbers: Longs  # in the file, from 1
    series: Longs
    utc: Longs
    local: Longs
    targets: Doubles
    are_out_of_stock: Any
    inputs: Any  # a column for each

    def take(self, chosen: Any) -> "Batch":
        return Batch(*(part[chosen] for part in self))


class Moments(NamedTuple):
    """The distinct times, in order."""

    utc: Longs
    local: Longs
    counts: Longs  # of rows
    valued: Longs  # of rows with a value

    def merged(self) -> "Moments":
        coded = pa.array(self.utc).dictionary_encode()
        places, order = coded.indices.to_numpy(), np.argsort(coded.dictionary.to_numpy())
        rows = np.zeros(len(order), np.int64)
        rows[places] = np.arange(len(places))
        sums = (np.bincount(places, one).astype(np.int64)[order] for one in self[2:])
        return Moments(self.utc[rows[order]], self.local[rows[order]], *sums)


def large_tables(source: Source) -> Iterator[pa.Table]:
    tables: list[pa.Table] = []
    for table in source.tables():
        if sum(len(one) * one.num_columns for one in tables) >= _BATCH_CELLS:
            yield joined_tables(tables)
            tables.clear()
        tables.append(table)
    yield joined_tables(tables)


class Columns(NamedTuple):
    """Those to read, besides the ones that have roles."""

    inputs: list[str]
    out_of_stock: str | None = None


class Rows:
    """`like` is a table that has settled the zone, the order of dates and the decimal mark."""

    def __init__(
        self, source: Source, first: pa.Table, roles: Roles, columns: Columns, like: "Rows | None"
    ) -> None:
        self._source, self._roles, self.columns, self._like = source, roles, columns, like
        self.encoder = encoder = Encoder(roles, source.options, True, False, False)
        if like:
            encoder.timing.reader.day_first = like.encoder.timing.reader.day_first
        encoder.notation.origin, encoder.remarks = source.origin, Remarks()
        self._times = find_parts(roles.time, first.column_names)
        parts = first.select(self._times).columns
        self._periods = None if source.options.date_format else NumberedPeriods(parts, self._times)
        encoder.study(first)
        if like and not encoder.notation.decimal:
            encoder.notation.decimal = like.encoder.notation.decimal
        kind = plain(parts[0]).type
        if pa.types.is_duration(kind):
            raise InputError(
                f"column {shown(roles.time)} holds durations. Add them to a date, or make them "
                "step numbers"
            )
        self.time_type = kind if len(parts) == 1 and pa.types.is_temporal(kind) else None
        self.series = SeriesNames(find_parts(roles.by, first.column_names), encoder)
        self.warnings = list(self._periods.warnings if self._periods else ())
        self.zone: datetime.tzinfo | None = like.zone if like else None
        self.are_dates = False
        self.latest = np.zeros(0, np.int64)  # for each series, of its rows that have values
        self._offsets: set[int] = set()
        self._batches = 0

    def read(self, tables: Iterator[pa.Table], stack: ExitStack, to_minutes: bool) -> None:
        """`to_minutes` makes the distinct times few, where nothing finer matters."""
        self._file = stack.enter_context(tempfile.SpooledTemporaryFile(LARGE_BYTES))  # noqa: SIM115
        remarks, moments = self.encoder.remarks, []
        assert remarks
        for table in tables:
            batch = self._batch(table, remarks.rows + 1 + np.arange(len(table)))
            remarks.rows += len(table)
            if to_minutes:
                utc, local = (one - one % _MINUTE for one in (batch.utc, batch.local))
                batch = batch._replace(utc=utc, local=local)
            has_value = ~np.isnan(batch.targets) | (self._roles.target is None)
            moments.append(
                Moments(batch.utc, batch.local, np.ones_like(batch.utc), 1 * has_value).merged()
            )
            self.latest = np.append(
                self.latest, np.full(len(self.series) - len(self.latest), NO_TIME)
            )
            np.maximum.at(self.latest, batch.series[has_value], batch.utc[has_value])
            self._keep(batch)
        self.moments = Moments(*map(np.concatenate, zip(*moments, strict=True))).merged()
        if not len(self.moments.utc):
            raise InputError(
                f"column {shown(self._roles.time)}: the time is missing in every row. Check `time`"
            )
        self.warnings += [*self._source.warnings, *remarks.conclude()]
        if (
            not (self.zone or self._like)
            and len(self._offsets) == 1
            and NO_ZONE not in self._offsets
        ):
            self.zone = datetime.timezone(self._offsets.pop() * MICROSECOND)

    @property
    def has_offsets(self) -> bool:
        """That vary, in a zone that is not named."""
        return self.zone is None and bool((self.moments.utc != self.moments.local).any())

    def _keep(self, batch: Batch) -> None:
        batch = batch._replace(series=batch.series.astype(np.int32))
        try:
            pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise InputError(
                f"its rows cannot be kept in {tempfile.gettempdir()} ({error.strerror}). Set "
                "TMPDIR to a folder with more room"
            ) from None
        self._batches += 1

    def __iter__(self) -> Iterator[Batch]:
        place = 0
        for _ in range(self._batches):
            self._file.seek(place)
            batch, place = pickle.load(self._file), self._file.tell()
            yield batch

    def _batch(self, table: pa.Table, numbers: Longs) -> Batch:
        encoder, roles, inputs = self.encoder, self._roles, self.columns.inputs
        for name in (*roles.named, *inputs, self.columns.out_of_stock):  # JSON may leave one out
            if name and not find_parts(name, table.column_names):
                table = table.append_column(name, pa.nulls(len(table)))
        series = self.series.of(table, numbers)
        with placed_errors(str(roles.time), numbers):
            written = self._written_times(table, numbers)
            utc, local = self._placed(written, series)
        has_time = written.times != NO_TIME

        targets, are_out = np.full(len(table), np.nan), np.zeros(len(table), bool)
        if roles.target:
            reject = encoder.rejecter(roles.target, numbers, "the value is skipped")
            column = table.column(roles.target)
            if not has_time.all():
                column = column.take(pa.array(np.arange(len(table)), mask=~has_time))
            reader, limits = encoder.role_reader(roles.target), (-LARGEST_NUMBER, LARGEST_NUMBER)
            with placed_errors(roles.target, numbers):
                targets = read_numbers(reader, column, reject, _TARGET_RULE, limits)
        if name := self.columns.out_of_stock:
            with placed_errors(name, numbers):
                are_out = map_distinct(plain(table.column(name)), self._is_true, bool)
        encoded = encoder.encode(table.select(inputs), numbers, numbers, lambda _: NO_KEY, True)
        encoder.count_cells(encoded.cells)
        if not self._batches:
            local_times = np.where(written.offsets != NOT_A_DATE, local, NO_TIME)
            sample = encoded._replace(targets=targets, times=utc, local_times=local_times)
            doubted = table.drop_columns(self._times) if self._periods else table
            self.warnings += reading_doubts(
                encoder, doubted[:SAMPLE_ROWS], sample.take(slice(SAMPLE_ROWS))
            )
        cells = encoded.cells[:, [encoder.column_names().index(name) for name in inputs]]
        batch = Batch(numbers, series, utc, local, targets, are_out, cells)
        return batch if has_time.all() else batch.take(has_time)

    def _is_true(self, value: Any) -> bool:
        if (truth := _TRUTHS.get(name_of(value, self.encoder.notation).lower())) is None:
            raise BadCellError(f"{shown(value)} is not true or false, as `out_of_stock` needs")
        return truth

    def _written_times(self, table: pa.Table, numbers: Longs) -> Written:
        encoder, name, are_bad = self.encoder, str(self._roles.time), np.zeros(len(numbers), bool)
        reject, parts = (
            encoder.rejecter(name, numbers, _LEFT_OUT),
            table.select(self._times).columns,
        )

        def reject_and_keep(wrong: Any, problem: str) -> None:
            are_bad[wrong] = True
            reject(wrong, problem)

        parts = self._periods.spelled_out(parts) if self._periods else parts
        times, offsets = encoder.timing.written(parts, reject_and_keep)
        note = encoder.rejecter(name, numbers, f"there is no time, so {_LEFT_OUT}", is_fault=False)
        note((times == NO_TIME) & ~are_bad, "the time is missing")
        self._offsets |= set(pa.array(offsets).unique().to_pylist()) - {NOT_A_DATE}
        self.are_dates = bool(self._offsets)
        if self.are_dates:
            are_steps = (offsets == NOT_A_DATE) & (times != NO_TIME)
            reject(are_steps, "it is not a date, and other times are")
            times = np.where(are_steps, NO_TIME, times)
        return Written(times, offsets)

    def _placed(self, written: Written, series: Longs) -> tuple[Longs, Longs]:
        if self.are_dates and self._roles.timezone:
            self.zone = zone_named(self._roles.timezone)
        elif not self._like and (name := getattr(self.time_type, "tz", None)):
            self.zone = pa.scalar(0, pa.timestamp("s", name)).as_py().tzinfo
        zone: Any = self.zone
        times, has_offset = written.times, written.offsets < NO_ZONE
        if zone is None:
            return times, times + written.offsets * has_offset
        utc = times_to_sort_by(written, zone, lambda row: str(series[row]))
        return utc, np.where(has_offset, utc + offsets_at(zone, utc), times)
