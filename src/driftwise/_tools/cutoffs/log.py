"""A log's entities, times and amounts, in order of time."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._base.durations import DAY
from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Doubles, Ints, Longs
from driftwise._config.settings import Settings
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._intake.notices import time_words
from driftwise._intake.pieces import numbered
from driftwise._intake.related.entities import Entities
from driftwise._intake.related.reader import STEPS, UNZONED, Link, RelatedReader
from driftwise._io.encoder import placed_errors
from driftwise._io.parsing.columns import ColumnReader
from driftwise._io.parsing.names import resolved_column
from driftwise._io.parsing.notation import AS_NUMBER
from driftwise._io.parsing.remarks import Remarks
from driftwise._io.parsing.role_columns import read_numbers
from driftwise._io.sources.source import Source

_STRAY_SHARE, _STRAY_EVENTS = 0.02, (3, 200)  # so many at either end may have mistyped times
_STRAY_GAPS, _SHORTEST_STRAY = 4, 14 * DAY  # if a gap so much longer than any other parts them


@dataclass
class Log:
    title: str  # of the entities' column
    keys: pa.Array  # by number; the first is no entity
    entities: Ints
    times: Longs
    amounts: Doubles | None
    has_zone: bool
    warnings: list[str]


def _believed(times: Longs) -> slice:
    """Without a few times far from the rest. A late one would close windows that are open."""
    few = int(np.clip(_STRAY_SHARE * len(times), *_STRAY_EVENTS))
    if len(times) < 10 * few:
        return slice(0, len(times))
    gaps = np.diff(times)
    are_wide = gaps > max(_STRAY_GAPS * int(gaps[few:-few].max()), _SHORTEST_STRAY)
    start = np.flatnonzero(are_wide[:few]).max(initial=-1) + 1
    end = np.flatnonzero(are_wide[-few:]).min(initial=few) + len(times) - few
    return slice(int(start), int(end))


def _keys(entities: Entities, kind: Any) -> pa.Array:
    """Whole numbers stay so, or the rows could not be joined to the user's other tables."""
    keys = pa.array([None, *entities.keys()], pa.string())
    return keys.cast(kind) if kind and pa.types.is_integer(kind) else keys


def read_log(source: Source, asked: Settings) -> Log:
    run, roles, remarks, entities = asked.run, asked.roles, Remarks(), Entities()
    reader = RelatedReader(Link("", "", str(run.entity), roles.time), asked.read)
    summed = ColumnReader(run.sum or "", reader.notation, asked.read.decimal, use=AS_NUMBER)
    parts: tuple[list[Any], ...] = [], [], []
    kinds = set()
    for table, numbers in numbered(source.tables()):
        reader.notation.origin, names = source.origin, table.column_names
        title = resolved_column(str(run.entity), names)
        owners, times, kept = reader.place_events(table, numbers, entities, roles, remarks)
        kinds.add(table.column(title).type)
        parts[0].append(owners[kept].astype(np.int32))
        parts[1].append(times[kept])
        if run.sum:
            name = resolved_column(run.sum, names)
            reject = functools.partial(remarks.add, name, "the amount is skipped", True, numbers)
            with placed_errors(name, numbers):
                amounts = read_numbers(summed, table.column(name), reject, "`sum` needs numbers")
            are_missing = ~(np.abs(amounts) <= LARGEST_NUMBER)
            remarks.add(
                name, "the amount counts as 0", False, numbers, are_missing, "it is missing"
            )
            parts[2].append(np.where(are_missing, 0.0, amounts)[kept])
        remarks.rows += len(numbers)
    warnings, times = [*source.warnings, *remarks.conclude()], np.concatenate(parts[1])
    if not len(times):
        raise InputError("no event has both an entity and a time. Check `entity` and `time`")
    if reader.writing == STEPS:
        raise InputError(
            f"column {shown(roles.time)} holds no dates. If it does, give `date_format`"
        )
    order = np.argsort(times, kind="stable")
    believed = _believed(times[order])
    if strays := len(times) - (believed.stop - believed.start):
        example = time_words(times[order[0 if believed.start else -1]])
        warnings.append(
            f"{strays:,} events have times far from all others, such as {example}, and are left out"
        )
    order = order[believed]
    return Log(
        title,
        _keys(entities, kinds.pop() if len(kinds) == 1 else None),
        np.concatenate(parts[0])[order],
        times[order],
        np.concatenate(parts[2])[order] if run.sum else None,
        reader.writing != UNZONED,
        warnings,
    )
