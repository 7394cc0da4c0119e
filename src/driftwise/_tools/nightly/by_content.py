"""Which rows are new, where rows have no ids. Those of the overlap are known by fingerprints."""

import base64
import collections
import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftwise._compiled.state import Flags, Longs
from driftwise._contract.learner import NO_TIME
from driftwise._intake.model_set import ModelSet
from driftwise._io.parsing.columns import overlook
from driftwise._io.parsing.keys import key_of_row
from driftwise._io.parsing.names import find_parts
from driftwise._io.parsing.timing import no_time
from driftwise._io.parsing.values import values_in
from driftwise._io.reader import Reader
from driftwise._results.figures import counted
from driftwise._tools.nightly.by_id import Selection
from driftwise._tools.nightly.cursor import Cursor, DayCounts
from driftwise._tools.nightly.fetching import Fetched, Part

Mark = tuple[int, int]  # a row's time, and the fingerprint of its cells


def _marks(part: Part, chosen: Flags) -> list[Mark]:
    columns = map(values_in, part.piece.table.filter(chosen).columns)
    digests = (
        hashlib.blake2b(repr(row).encode(), digest_size=7).digest()
        for row in zip(*columns, strict=True)
    )
    return list(zip(part.times[chosen].tolist(), map(int.from_bytes, digests), strict=True))


def _packed(marks: list[Mark]) -> str:
    return base64.b64encode(np.array(sorted(marks), "<i8").tobytes()).decode()


def _unpacked(text: str) -> list[Mark]:
    pairs = np.frombuffer(base64.b64decode(text), "<i8").reshape(-1, 2)
    return [(time, digest) for time, digest in pairs.tolist()]


def _are_watched(times: Longs, start: int | None) -> Flags:
    return np.asarray((times == NO_TIME) | (times >= (NO_TIME if start is None else start)))


class ContentFeed:
    def __init__(self, fetched: Fetched, cursor: Cursor, gains: DayCounts | None) -> None:
        """`gains` are of the days before the cursor's start, if a database has counted them."""
        self.fetched, self.cursor, self._gains = fetched, cursor, gains
        self._absent: list[Mark] = []  # seen before, and not in tonight's file

    def _parts(self, models: ModelSet) -> Iterator[Part]:
        return self.fetched.parts(models.schema, models.schema.roles.time)

    def _follow_the_clock(self, models: ModelSet, part: Part) -> Flags:
        """For a model that has had rows by another way than this job."""
        timing, table = Reader(models.schema, part.reading).timing, part.piece.table
        parts = table.select(find_parts(models.schema.roles.time, table.column_names)).columns
        times, _ = timing.of_rows(timing.written(parts, overlook), key_of_row(None), False, no_time)
        return np.asarray(times > models.clock)

    def _are_unseen(self, models: ModelSet) -> Flags:
        """Of the rows that are watched. A row that was changed stands for the one that has gone."""
        marks, earliest = [], np.inf
        for part in self._parts(models):
            marks += _marks(part, _are_watched(part.times, self.cursor.start))
            earliest = part.times[part.times != NO_TIME].astype(float).min(initial=earliest)
        left, are_new = collections.Counter(_unpacked(self.cursor.seen)), np.ones(len(marks), bool)
        for place, mark in enumerate(marks):
            if left[mark]:
                left[mark] -= 1
                are_new[place] = False
        gone = collections.defaultdict(list)
        for mark in left.elements():
            gone[mark[0]].append(mark)
        for place in np.flatnonzero(are_new).tolist():
            time = marks[place][0]
            # A file that begins at this time may hold only the night's own rows.
            if gone[time] and (time > earliest or not self.fetched.is_file):
                gone[time].pop()
                are_new[place] = False
        self._absent = [mark for own in gone.values() for mark in own]
        return are_new

    def select(self, models: ModelSet) -> Selection:
        chosen, rows, done, old = self.fetched.new_spool(), 0, 0, 0
        are_unseen = self._are_unseen(models) if self.cursor.rows == models.rows else None
        for part in self._parts(models):
            if are_unseen is None:
                are_new = self._follow_the_clock(models, part)
            else:
                places = np.flatnonzero(are_new := _are_watched(part.times, self.cursor.start))
                old += len(are_new) - len(places)
                are_new[places], done = are_unseen[done : done + len(places)], done + len(places)
            if are_new.any():
                chosen.add(part.piece.table.filter(are_new))
                rows += int(are_new.sum())
        gains = self.cursor.gains(self._counts(self.cursor)) if self._gains is None else self._gains
        # A file that repeats no row holds only what is new, however few its old rows are.
        is_all_new = self.fetched.is_file and self.cursor.seen and 0 < rows == done
        if are_unseen is None or not (late := old if is_all_new else gains.total()):
            return Selection(chosen, rows, 0)
        loss = (
            f"{counted(late, 'row')} came later than `overlap`, and got no answer. "
            "To have such rows taken, start a new model with `id`, or with a longer `overlap`"
        )
        return Selection(chosen, rows, 0, loss)

    def _counts(self, cursor: Cursor) -> DayCounts:
        """Of the rows that were read, in whole days before its start."""
        first = -np.inf if cursor.first_day is None else cursor.first_day
        end = -np.inf if cursor.start is None else cursor.start // cursor.day
        return DayCounts(
            {day: n for day, n in self.fetched.window.rows.items() if first <= day < end}
        )

    def actuals(self, models: ModelSet) -> Iterator[pa.Table]:
        """No label can find an earlier row."""
        return iter(())

    def moved_on(self, models: ModelSet, overlap: int) -> Cursor:
        """After the run."""
        collections.deque(self._parts(models), 0)
        before = self.cursor
        cursor = self.fetched.window.moved_on(before, overlap)
        start, cursor.first_day = cursor.start, before.first_day
        seen = [one for one in self._absent if one[0] == NO_TIME or one[0] >= (start or NO_TIME)]
        for part in self._parts(models):
            seen += _marks(part, _are_watched(part.times, start))
        cursor.seen, cursor.rows = _packed(seen), models.rows
        # A file may hold only the night's rows, so the days that it lacks keep their counts.
        earlier = DayCounts(
            time // cursor.day for time, _ in _unpacked(before.seen) if time != NO_TIME
        )
        counts = before.counted | earlier | self._counts(cursor)
        return cursor.with_counts(counts, before.first_day)
