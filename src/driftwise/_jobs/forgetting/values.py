"""Single values, wherever a model remembers one apart from its row."""

import numpy as np

from driftwise._compiled.numerics import scramble
from driftwise._compiled.state import Doubles, Doubles2, Flags, Longs
from driftwise._contract.cells import CATEGORY_MARK, HASH_MASK, are_categories
from driftwise._engine.monotone import Monotone
from driftwise._engine.pipeline import Pipeline
from driftwise._features.history.layout import GRID_COLUMNS
from driftwise._features.history.stage import HistoryStage
from driftwise._features.history.steps import CATEGORY_CODES
from driftwise._intake.gate.screen import Screen
from driftwise._jobs.forgetting.traces import (
    NOBODY_CELL,
    NOBODY_HASH,
    SINGLE_VALUES,
    Traces,
    are_among,
    bits_of,
)
from driftwise._learners.auto.boosting.booster import FIRST_DERIVED, Booster
from driftwise._learners.auto.boosting.forest import CODE, EFFECT, INPUT
from driftwise._monitor.alarms.inputs import InputWatch
from driftwise._monitor.alarms.watch import ModelWatch
from driftwise._monitor.metrics.history import FIRST_INPUT, NUMBERS, TOTAL


def _hashes(values: Longs) -> list[int]:
    return list((values[values & ~HASH_MASK == CATEGORY_MARK] & HASH_MASK).tolist())


def _replace(cells: Doubles, values: Longs, number: float, traces: Traces) -> None:
    """A category by nobody's, and a number by this one. An unused place holds 0."""
    are_own = are_among(cells, values) & (cells != 0)
    cells[are_own] = np.where(are_categories(cells[are_own]), NOBODY_CELL, number)
    traces.count(SINGLE_VALUES, are_own.sum())


def _rename(identities: Doubles | Longs, are_own: Flags, traces: Traces) -> None:
    identities[are_own] = NOBODY_HASH
    traces.count(SINGLE_VALUES, are_own.sum())


def _from_watch(watch: InputWatch, column: int, values: Longs, traces: Traces) -> None:
    """The watch's columns begin with the model's own answers."""
    if column >= len(watch.centres):
        return
    _replace(watch.first_values[column], values, watch.centres[column], traces)
    _replace(watch.last_cells[column : column + 1], values, watch.centres[column], traces)
    for identity in _hashes(values):
        bits = scramble(identity + column)
        if watch.fingerprints[place := bits % len(watch.fingerprints)] == bits >> 16 & 0x7FFFFFFF:
            watch.fingerprints[place] = 0
            traces.count(SINGLE_VALUES, 1)


def _from_sums(sums: Doubles2, counts: Doubles2, number: float, traces: Traces) -> None:
    """A bucket that has had no other number spells this one out."""
    are_own = (counts > 0) & (sums == counts * number)
    sums[are_own] = counts[are_own] = 0
    traces.count(SINGLE_VALUES, are_own.sum())


def remove_number(pipeline: Pipeline, column: int, number: float, traces: Traces) -> None:
    """Of a column that says whose a row is, but is read as numbers and so is summed."""
    details, tracks = pipeline.metrics.by_row.details, pipeline.tracks
    if (subject := FIRST_INPUT + column) < details.shape[1]:
        own = details[:, subject : subject + 1]
        _from_sums(own[..., TOTAL], own[..., NUMBERS], number, traces)
    if (place := pipeline.features.number_of_column[column]) >= 0:
        _from_sums(tracks.sums[..., place], tracks.counts[..., place], number, traces)
        scaler = pipeline.features.scaler
        middle = 0.0 if scaler.centres[place] == number else scaler.centres[place]
        _replace(scaler.first_values[place], bits_of(np.array([number])), middle, traces)


def _from_trees(pipeline: Pipeline, column: int, hashes: list[int], traces: Traces) -> None:
    """A category's effect. Its line stays, so that the input is still recoded."""
    for _, part in pipeline.learner._parts():
        if isinstance(part, Booster) and isinstance(history := pipeline.history, HistoryStage):
            inputs = FIRST_DERIVED + np.flatnonzero(
                history.store.plan.places == GRID_COLUMNS + column
            )
            table = part.forest.categories
            are_own = np.isin(table[:, INPUT], inputs) & np.isin(
                table[:, CODE], [one % CATEGORY_CODES for one in hashes]
            )
            table[are_own, CODE], table[are_own, EFFECT] = -1, 0
            table[:] = table[np.lexsort((table[:, CODE], table[:, INPUT]))]
            traces.count(SINGLE_VALUES, are_own.sum())


def remove_values(pipeline: Pipeline, column: int, values: Longs, traces: Traces) -> None:
    """If such a value comes again, it is new."""
    features, recent, hashes = pipeline.features, pipeline.recent, _hashes(values)
    are_own = (features.column_of_slot == column) & np.isin(features.slot_identities, hashes)
    _rename(features.slot_identities, are_own, traces)
    pipeline.tracks.slot_rows[:, :, are_own[: pipeline.tracks.slot_rows.shape[2]]] = 0
    are_own = (recent.segment_columns == column) & np.isin(recent.segment_hashes, hashes)
    _rename(recent.segment_hashes, are_own, traces)
    recent.timeline.details[:, np.flatnonzero(are_own)] = 0
    if FIRST_INPUT + column < (samples := pipeline.metrics.by_row.samples).shape[1]:
        _replace(samples[:, FIRST_INPUT + column], values, np.nan, traces)
    _from_trees(pipeline, column, hashes, traces)
    if isinstance(watch := pipeline.watch, ModelWatch):
        _from_watch(watch.inputs, FIRST_INPUT + column, values, traces)
    if isinstance(constraint := pipeline.constraint, Monotone):
        for line in np.flatnonzero(constraint._columns == column).tolist():
            recent_values = constraint.recent[line]
            count = min(recent_values.count, len(recent_values.latest))
            others = recent_values.ordered[:count][
                ~are_among(recent_values.ordered[:count], values)
            ]
            middle = others[len(others) // 2] if len(others) else 0.0
            _replace(recent_values.latest, values, middle, traces)
            recent_values.ordered[:count] = np.sort(recent_values.latest[:count])
            knots = constraint.knots[line, : constraint.knot_counts[line]]
            knots = knots[~are_among(knots, values)]
            constraint.knots[line], constraint.knot_counts[line] = 0, len(knots)
            constraint.knots[line, : len(knots)] = knots


def remove_from_gate(screen: Screen, column: int, values: Longs, traces: Traces) -> None:
    if (line := column + 1) < len(screen.kinds):  # the first is of whole rows
        middle, last, identities = screen.remembered(line)
        _replace(screen.samples[line], values, middle, traces)
        _replace(last, values, np.nan, traces)
        _rename(identities, np.isin(identities, _hashes(values)), traces)
