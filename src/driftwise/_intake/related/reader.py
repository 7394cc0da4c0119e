"""A related table's columns as cells, by the same rules as the rows' own."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftwise._base.durations import DAY, HOUR
from driftwise._base.errors import InputError, shown
from driftwise._base.limits import RELATED_COLUMNS
from driftwise._base.zone_names import zone_named
from driftwise._compiled.state import Doubles, Doubles2, Flags, Longs
from driftwise._config.reading import ReadOptions
from driftwise._config.roles import Roles
from driftwise._contract.learner import NO_TIME
from driftwise._intake.related.entities import NO_ENTITY, Entities
from driftwise._io.encoder import placed_errors
from driftwise._io.parsing.ages import Ages, RowTimes
from driftwise._io.parsing.columns import ColumnReader, Reject
from driftwise._io.parsing.local_times import label_times
from driftwise._io.parsing.names import find_column, is_among, resolved_column
from driftwise._io.parsing.notation import Notation
from driftwise._io.parsing.remarks import Remarks
from driftwise._io.parsing.times import NO_ZONE, NOT_A_DATE, Written
from driftwise._io.parsing.timing import Timing, zone_of
from driftwise._io.parsing.zones import offsets_at

_LEFT_OUT = "the event is left out"

# How times are written. Of a single row, it may be known only that its time is a date.
STEPS, UNZONED, ZONED, DATES = "steps", "no zone", "zoned", "dates"


class Link(NamedTuple):
    """How a table is joined to the rows."""

    name: str
    on: str  # the rows' column
    key: str  # the table's own
    time: str | None


def writing_of(written: Written) -> str | None:
    """How some times are written. None if there are none."""
    offsets = written.offsets[written.times != NO_TIME]
    if not len(offsets):
        return None
    if 2 * (offsets == NOT_A_DATE).sum() > len(offsets):
        return STEPS
    if 2 * (offsets == NO_ZONE).sum() > len(offsets):
        return UNZONED
    return ZONED


def check_alike(own: str | None, other: str | None, whose: str, roles: Roles) -> None:
    if own and other and (own == STEPS) != (other == STEPS):
        kinds = ("plain numbers", "dates") if own == STEPS else ("dates", "plain numbers")
        raise InputError(
            f"its times are {kinds[0]}, and {whose} are {kinds[1]}. Write them alike, or "
            'give `date_format="excel"` for the days of a spreadsheet'
        )
    if {own, other} == {UNZONED, ZONED} and not roles.timezone:
        raise InputError(
            f"of its times and {whose}, only one has a zone or counts from 1970, so events could "
            "be seen hours early. Name the zone of the other with `timezone`, which may be UTC"
        )


class RelatedReader:
    def __init__(self, link: Link, read: ReadOptions) -> None:
        self.link, self.notation = link, Notation(read)
        self.timing = Timing(read.date_format, self.notation)
        self.ages = Ages(self.timing.reader)
        self.columns: list[ColumnReader] = []
        self.dates: dict[str, bool] = {}  # for each column of dates, whether they have no zone
        self.headings: list[str] = []  # of the latest table; not saved
        self.writing: str | None = None  # of the events' times

    def describe(self) -> dict[str, Any]:
        parts = self.timing.describe() | self.notation.describe() | self.ages.describe()
        columns = [column.describe() for column in self.columns]
        return parts | {"columns": columns, "dates": dict(self.dates), "writing": self.writing}

    def restore(self, saved: dict[str, Any]) -> None:
        for part in (self.timing, self.notation, self.ages):
            part.restore(saved)
        self.columns = [ColumnReader.restored(one, self.notation) for one in saved["columns"]]
        self.dates, self.writing = dict(saved["dates"]), saved["writing"]

    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def absence_warnings(self) -> list[str]:
        """Of the latest table."""
        if absent := [one for one in self.names() if not find_column(one, self.headings)]:
            return [f"the columns {shown(absent, 200)} are absent, and count as missing"]
        return []

    def set_notation(self, read: ReadOptions) -> None:
        """Before each table, which may write its numbers in its own way."""
        self.timing.reader.date_format = read.date_format or self.timing.reader.date_format
        self.notation.add_marks(read.missing, read.not_missing)
        for column in self.columns:
            column.decimal = read.decimal

    def _places(self, names: list[str], roles: Roles) -> tuple[list[ColumnReader], dict[int, str]]:
        """The columns with any new ones, and the name here of each that is present."""
        columns, places = list(self.columns), {}
        own = [resolved_column(one, names) for one in (self.link.key, self.link.time) if one]
        for name in names:
            if name in own or is_among(name, roles.drop):
                continue
            known = [column.name for column in columns]
            found = find_column(name, known)
            if found is None or (found != name and found in names):
                is_category = is_among(name, [*roles.category, *roles.text])
                columns.append(
                    ColumnReader(name, self.notation, self.notation.decimal, is_category)
                )
                places[len(known)] = name
            else:
                places[known.index(found)] = name
            if len(columns) > RELATED_COLUMNS:
                raise InputError(
                    f"it has more than the limit of {RELATED_COLUMNS} columns for a related table. "
                    "Leave some out with `drop`"
                )
        return columns, places

    def cells(self, table: pa.Table, numbers: Longs, roles: Roles) -> Doubles2:
        """A date is its days before 1970."""
        self.headings = table.column_names
        columns, places = self._places(table.column_names, roles)
        cells = np.full((table.num_rows, len(columns)), np.nan)
        for place, name in places.items():
            if place >= len(self.columns):
                columns[place].is_category |= pa.types.is_dictionary(table.column(name).type)
            with placed_errors(name, numbers):
                cells[:, place] = self._column_cells(columns[place], table.column(name))
        self.columns = columns
        return cells

    def _column_cells(self, reader: ColumnReader, column: pa.ChunkedArray) -> Doubles:
        column = self.notation.plain(column)
        if (numbers := reader.plain_numbers(column)) is not None:
            return numbers
        if reader.is_category:
            return reader.parsed(column, True)
        zeros = np.zeros(len(column), np.int64)
        are_dates, ages = self.ages.read(reader, column, RowTimes(zeros, zeros, zeros), True)
        if not len(ages):
            return reader.parsed(column, True)
        self._note_dates(reader, column[int(np.argmax(are_dates))])
        if self.link.time:  # an event's other dates are often written after it
            ages = np.full(len(ages), np.nan)
        cells = reader.parsed(column.take(pa.array(np.arange(len(column)), mask=are_dates)), True)
        cells[are_dates] = ages
        return cells

    def _note_dates(self, reader: ColumnReader, date: Any) -> None:
        if reader.name not in self.dates:
            # The age of a date with no zone moves with its row's local clock.
            ages = {self.ages.read_one(reader, date, 0, local, False) for local in (0, HOUR)}
            self.dates[reader.name] = len(ages) > 1

    def cells_of_one(self, row: Mapping[str, Any], roles: Roles) -> Doubles2:
        """A row that is refused leaves no column or text behind."""
        columns, places = self._places(list(row), roles)
        cells, dates = np.full((1, len(columns)), np.nan), {}
        for learns in (False, True):
            for place, name in places.items():
                reader, value = columns[place], row[name]
                try:
                    age = (
                        None
                        if reader.is_category
                        else self.ages.read_one(reader, value, 0, 0, learns)
                    )
                    cells[0, place] = reader.cell(value, learns) if age is None else age
                except InputError as error:
                    raise InputError(f"column {shown(name)}: {error}") from None
                if age is not None:
                    dates[place] = value
        for place, date in dates.items():
            self._note_dates(columns[place], date)
            cells[0, place] = math.nan if self.link.time else cells[0, place]
        self.columns = columns
        return cells

    def times(self, column: pa.ChunkedArray, roles: Roles, reject: Reject) -> Longs:
        return self._placed(self.timing.written([column], reject), roles)

    def time_of_one(self, value: Any, roles: Roles) -> Longs:
        return self._placed(Written.of(np.array(self.timing.reader.one(value))), roles)

    def _placed(self, written: Written, roles: Roles) -> Longs:
        """Events need have no order, so in a repeated hour the later reading is taken."""
        writing = writing_of(written)
        check_alike(writing, self.writing, "its earlier ones", roles)
        self.writing = self.writing or writing
        return label_times(written, zone_of(roles), np.full(len(written.times), NO_TIME))

    def place_events(
        self, table: pa.Table, numbers: Longs, entities: Entities, roles: Roles, remarks: Remarks
    ) -> tuple[Longs, Longs, Flags]:
        """Each event's entity and time, and whether it has both."""
        key, time = (resolved_column(str(one), table.column_names) for one in self.link[2:])
        with placed_errors(key, numbers):
            owners = entities.numbers_of(table.column(key), self.notation, True)
        remarks.add(key, _LEFT_OUT, False, numbers, owners == NO_ENTITY, "the key is missing")
        reject = functools.partial(remarks.add, time, "the time is skipped", True, numbers)
        with placed_errors(time, numbers):
            times = self.times(table.column(time), roles, reject)
        remarks.add(time, _LEFT_OUT, False, numbers, times == NO_TIME, "it has no time")
        return owners, times, (owners != NO_ENTITY) & (times != NO_TIME)

    def at_midnight(self, times: Longs, roles: Roles) -> Flags:
        if roles.timezone:
            times = times + offsets_at(zone_named(roles.timezone), times)
        return np.asarray((times % DAY == 0) & (self.writing != STEPS))
