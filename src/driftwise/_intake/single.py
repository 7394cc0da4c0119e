"""Single rows, through the watermark and the loop of batches, with as little Python as can be."""

import itertools
import math
import struct
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from driftwise._base.errors import InputError, shown
from driftwise._compiled.state import Longs
from driftwise._config.run import check_explain
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._contract.encoded import TEXT_CHARACTERS, Encoded
from driftwise._contract.forecast import AT_ONCE, FORECAST_FIELDS, REASON_PARTS
from driftwise._contract.learner import NO_TIME
from driftwise._contract.versions import version_text
from driftwise._engine.engine import Engine
from driftwise._engine.rows import DIGEST, rows_for
from driftwise._intake import clock as clocks
from driftwise._intake.absences import (
    AGREEING_ROWS,
    absence_warning,
    absent_columns,
    is_foreign,
    unexpectedly_absent,
)
from driftwise._intake.forecast import Forecast
from driftwise._intake.gate.gate import Gate, Moments
from driftwise._intake.gate.holding import hold_brought, hold_cells, hold_labels
from driftwise._intake.id_index import ROW, STATE, WAITING
from driftwise._intake.intake import Intake
from driftwise._intake.leaks.audit import audit_related
from driftwise._intake.model_set import ModelSet
from driftwise._intake.notices import ROW_WARNINGS
from driftwise._intake.watermark import Arrivals
from driftwise._io.encoder import Encoder
from driftwise._io.parsing.columns import Column, ColumnReader
from driftwise._io.parsing.free_text import is_free_text
from driftwise._io.parsing.keys import NO_KEY
from driftwise._io.parsing.labels import joined_key, name_of
from driftwise._io.parsing.names import find_parts
from driftwise._io.parsing.role_columns import WEIGHT_RULE
from driftwise._io.sources.headings import renamed_row
from driftwise._io.sources.jsonl import flattened
from driftwise._monitor.reasons.wording import reasons_text

Features = Mapping[Any, Any]
_PREDICTION = FORECAST_FIELDS.index("prediction")
_CACHED_LABEL_TYPES = (str, int, bool)
_AUDITED_ROWS = 512
_MOST_CACHED_LABELS = 10_000
_NUMBER_TYPES = frozenset([float, int, bool, np.float64, np.float32, np.int64])
_TARGET, _WEIGHT = range(2)
_NUMBER, _TIME, _CLOCK, _DUE, _LOCAL_TIME = range(5)


class Label(NamedTuple):
    """One that has been read, and is yet to be given to its row."""

    target: float  # NaN if it is set aside as a one-off
    encoder: Encoder  # whose schema has any new class


class Receipt(NamedTuple):
    """What became of a row with an id."""

    forecast: Forecast
    is_repeat: bool
    label: str | None  # what became of its own label or an early one, as `Intake.bring` says


class SingleRows(Intake):
    """Holds one row's buffers. After each call, `warning` says what was odd about the row."""

    def __init__(self, models: ModelSet, is_guarded: bool = False) -> None:
        super().__init__(models, Gate(models, is_history=not is_guarded, is_live=True))
        self.suspect: str | None = None  # what the gate found wrong with the row
        self._shifts: Longs | None = None
        self.schema = models.schema
        self.warning: str | None = None
        self.absent: list[str] = []  # the columns that the row was expected to have
        self._key = NO_KEY
        self._names: tuple[Any, ...] | None = None  # of a dict whose values are the cells, in order
        self._codes_by_label: dict[tuple[type, Any], float] = {}
        self._is_foreign = False
        self._explain = 0
        self._plain_row: Features | None = None
        # Of such a dict's values, for asking and for learning, and the columns that they read.
        self._column_readers: tuple[list[ColumnReader], list[ColumnReader]] = [], []
        self._columns_read: list[Column] = []
        self._allocate(len(self.schema.columns))

    def _allocate(self, width: int) -> None:
        self._width, self._codes = width, self.schema.codes
        numbers, counters = np.array([np.nan, 1.0]), np.array([0, NO_TIME, 0, 0, NO_TIME])
        roles, levels = self.schema.roles, len(self.models.task.quantiles)
        side_inputs = np.zeros((1 if roles.given else 0, 2 + len(roles.quantile_columns)))
        position, time, clock, due, local_time = counters[:, None]
        batch = Encoded(
            np.zeros((1, self._width)), numbers[:1], numbers[1:], side_inputs, position, time,
            clock, due, local_time, np.zeros((1, 2), np.int64), np.zeros(TEXT_CHARACTERS, np.int32),
            np.zeros(1, bool), np.full(1, np.nan),
            groups=np.zeros(int(bool(roles.groups)), np.int64),
        )  # fmt: skip
        self._batch = batch
        self._rows, self._answers = rows_for(batch, self._codes, levels, True, False, self._explain)
        self._arrivals = Arrivals(self.watermark, self._rows)
        self._arrivals.is_live = True
        self._verdicts, self._keys = self._arrivals.verdicts.data, self._arrivals.keys.data
        self._numbers: Any = numbers.data
        self._cells: Any = batch.cells
        self._counters = counters.data
        self._text_span, self._text = batch.text_spans[0].data, batch.text
        self._values = self._rows.forecasts[0].view(np.float64).data
        self._predict_only, self._delivers = map(self._rows.word_of, ("predict_only", "delivers"))
        self._has_ids = self._arrivals.word_of("has_ids")
        self._plain_values: tuple[Any, ...] | None = None  # the numbers that the cells hold
        self._pack = struct.Struct(f"{self._width}d").pack_into
        self._ready: dict[str, list[Engine]] = {}  # engines known to have room

    @property
    def is_new_key(self) -> bool:
        return self._key not in self.models.engines

    def explain(self, count: int) -> None:
        """How many reasons the next forecasts give."""
        if count != self._explain:
            self.models.check_explain(check_explain(count))
            self._explain = count
            self._rows.reasons = np.zeros((min(count, 1), count, REASON_PARTS))

    def _load_plainly(self, x: Features, learns: bool) -> bool:
        """False unless the row has just the model's columns, and needs nothing more."""
        self.warning, self.absent, self._is_foreign = None, [], False
        self.suspect = self._shifts = None
        if (
            type(x) is not dict
            or tuple(x) != self._names
            or self._width != len(self.schema.columns)
        ):
            return False
        values, held, self._plain_values = tuple(x.values()), self._plain_values, None
        try:
            if x is self._plain_row and values == held:  # as when `learn_one` follows `predict_one`
                self._plain_values = values
                return True
            if _NUMBER_TYPES.issuperset(map(type, values)):
                self._pack(self._cells, 0, *values)
                self._plain_row, self._plain_values = x, values
                return True
        except (struct.error, OverflowError, TypeError, ValueError):  # or it cannot be compared
            pass
        if any(map(is_free_text, x.values())):
            return False
        if self._columns_read is not self.schema.columns:
            return False
        try:
            cells = [
                value if type(value) is float else reader.cell(value)
                for reader, value in zip(self._column_readers[learns], values, strict=True)
            ]
        except InputError:  # nested, or bad: the general way deals with both
            return False
        if learns or self.schema.is_watched:
            self._columns_read[:] = [reader.column for reader in self._column_readers[True]]
        self._pack(self._cells, 0, *cells)
        return True

    def _load_generally(
        self, encoder: Encoder, x: Features, learns: bool, is_asked: bool = True
    ) -> None:
        """`is_asked` says that the caller wants an answer, and so is told of absent columns.

        The caller commits the encoder's schema, or drops it.
        """
        if not isinstance(x, Mapping):
            raise InputError(f"a row must be a dict of features, not a {type(x).__name__}")
        models, schema, roles = self.models, self.schema, self.schema.roles
        self._names = self._plain_values = None
        x = whole = renamed_row(flattened(x), schema.notation.renames)
        key, names = NO_KEY, list(x)
        if roles.by:
            key = joined_key([name_of(one, schema.notation) for one in _role_values(x, roles.by)])
        if is_asked and not schema.gives_labels:
            self.absent = unexpectedly_absent(schema, models.rows, names)
        if is_foreign(schema, models.rows, names):
            self.absent = absent_columns(schema, names)
            if learns and is_asked and models.foreign.run < AGREEING_ROWS:
                self._is_foreign = True
                x = {name: one for name, one in x.items() if schema.has_a_role(name, names)}
        models.check_room_for([key] if learns else ())
        cells, time, local_time, text = encoder.encode_row(x, key, learns, self.watermark.latest)
        if models.related.tables:
            cells = models.related.join_one(encoder, whole, cells, time, local_time, learns)
        side_inputs = None
        if roles.given:
            said = _role_values(x, roles.given)[0], x.get(roles.probability or "")
            quantiles = [_role_values(x, name)[0] for name in roles.quantile_columns]
            side_inputs = encoder.encode_side_inputs(*said, quantiles)
        if len(cells) != self._width:
            self._allocate(len(cells))
        if roles.groups and learns:
            self._rows.groups[0] = encoder.group_of_row(whole)
        self._key = key
        self._pack(self._cells, 0, *cells)
        self._counters[_TIME], self._counters[_LOCAL_TIME] = time, local_time
        self._text_span[1] = size = len(text) // self._text.itemsize
        if size:
            self._text[:size] = np.frombuffer(text, "<i4")
        if side_inputs:
            self._rows.side_inputs[0] = side_inputs
        if models.related.tables and is_asked:
            self.warning = models.related.silence_warning(time)
        if self.absent:
            self.warning = absence_warning(self.absent)
            if self._is_foreign:
                self.warning += ". The row is not learned"

    def _note_plain_form(self, x: Features) -> None:
        """If the row in hand needed no rule of the general way, others like it go the plain one."""
        schema, roles = self.schema, self.schema.roles
        has_rules = roles.time or roles.by or roles.given or self.models.related.tables
        if (
            has_rules
            or roles.groups
            or roles.constrained
            or self._text_span[1]
            or schema.text_starts
            or schema.notation.missing_numbers
        ):
            return
        is_alike = list(map(str, x)) == schema.column_names() and not schema.notation.renames
        if not is_alike or any(column.is_category for column in schema.columns):
            return
        self._names, self._columns_read = tuple(x), schema.columns
        learning = [ColumnReader(one, schema.notation) for one in schema.columns]
        asking = [ColumnReader(one, schema.notation, False) for one in schema.columns]
        self._column_readers = learning if schema.is_watched else asking, learning

    def _load_to_learn(self, x: Features, encoder: Encoder | None, is_asked: bool) -> None:
        """With an `encoder` that has read the row's label, both are committed or neither."""
        if self._load_plainly(x, True):
            if encoder:
                self.schema.labels = encoder.schema.labels
            return
        encoder = encoder or Encoder(self.schema)
        encoder.gate = self.gate if is_asked else None
        self._load_generally(encoder, x, True, is_asked)
        self._shifts = encoder.shifts
        self.schema.commit(encoder.schema)
        self._note_plain_form(x)

    def _make_room(self) -> None:
        """After new labels: the loaded row moves to wider buffers."""
        old = self._rows
        self._allocate(self._width)
        self._rows.cells[:], self._rows.side_inputs[:] = old.cells, old.side_inputs
        self._rows.times[:], self._rows.local_times[:] = old.times, old.local_times
        self._rows.text_spans[:], self._rows.text[:] = old.text_spans, old.text
        self._rows.groups[:] = old.groups

    def _engines(self) -> list[Engine]:
        if len(self.schema.labels.values) != self._codes:
            self._make_room()
        engines = self._ready.get(self._key)
        if engines is None:
            engines = self._ready[self._key] = self.models.engines_of(self._key)
            for engine in engines:
                engine.make_room(self._width, self._codes)
        return engines

    def _load_as_question(self, x: Features) -> AbstractContextManager[None]:
        """Gives the block in which to answer it."""
        encoder = Encoder(self.schema)
        self._load_generally(encoder, x, False)
        self.warning = self.warning or self.models.new_key_warning([self._key])
        if self.schema.is_watched:  # the user's own code must see every column, from now on
            self.schema.commit(encoder.schema)
        self._note_plain_form(x)
        has_new_class = encoder.schema.codes > self.schema.codes  # as a monitored model predicted
        return self.schema.lent(encoder.schema) if has_new_class else nullcontext()

    def ask(self, x: Features) -> Any:
        """The first model's prediction. Nothing changes.

        A lone regressor that has learned nothing gives 0, which River's protocol expects.
        """
        if self._load_plainly(x, False):
            self._answer()
        else:
            with self._load_as_question(x):
                if not (self.models.engines or self.schema.gives_labels):
                    is_number = self.models.is_regression and not self.schema.roles.by
                    return 0.0 if is_number else None  # it has learned nothing
                self._answer()
        value = self._values[_PREDICTION]
        if self.models.is_regression:
            is_blank = self.schema.roles.by and not self._answers.forecasts["classes"][0]
            return None if is_blank else value
        return self.schema.labels.values[int(value)] if value == value else None

    def ask_in_full(self, x: Features) -> Forecast:
        if self._load_plainly(x, False):
            return self.forecast(self._answer(), self.models.rows)
        with self._load_as_question(x):
            return self.forecast(self._answer(), self.models.rows)

    def _answer(self) -> Engine:
        if self._counters[_TIME] == NO_TIME and not self.schema.roles.by:
            lead = self._engines()[0]
        else:
            if self.schema.codes != self._codes:
                self._make_room()
            lead = self.lead_at(self._key, self._counters[_TIME], self._counters[_TIME])
            lead.make_room(self._width, self._codes)
        self._predict_only[0], self._delivers[0] = True, False
        if not self.gate.is_history:
            self._screen_question()
        lead.run(self._rows)
        return lead

    def _screen_question(self) -> None:
        """So that it is answered as it would be if it were learned."""
        for fault in self.gate.doubts_about(self._cells[0], self._counters[_TIME]):
            self._mark(self.suspect or fault.mark)
            if self.gate.holds and fault.column and fault.holds_cells:
                self._cells[0, self.schema.place_of(fault.column)] = math.nan
                self._plain_values = None

    def _mark(self, suspect: str) -> None:
        self.suspect = suspect
        self.warning = self.warning or f"this looks like an accident ({suspect})"

    def _arrive(self, target: float, weight: float, identity: int | None = None) -> Engine:
        """The loaded row goes through the watermark, and then every model. Gives the first."""
        models = self.models
        if self.schema.roles.assume is not None:
            self.schema.assumed_code()  # it may be a new label, which needs room
        engines = self._engines()
        arrivals, rows = self._arrivals, self._rows
        if identity is not None or self._has_ids[0]:
            arrivals.has_ids, arrivals.identities[0] = identity is not None, identity or 0
            arrivals.is_live = identity is None or not self.schema.roles.id
            arrivals.outcomes[:] = rows.are_assumed[0] = 0
        if self._is_foreign or models.foreign.run:
            models.foreign.note(self._is_foreign, models.rows + 1)
        self._keys[0] = self.watermark.number_of(self._key)
        self._numbers[_TARGET], self._numbers[_WEIGHT] = target, 0.0 if self._is_foreign else weight
        self._counters[_NUMBER], self._counters[_DUE] = models.rows + 1, AT_ONCE
        self.schema.count_row(self._cells.tobytes())
        if identity is not None and not self._is_foreign:
            self._screen_row(arrivals)
            weight = self._numbers[_WEIGHT]
        self.admit(arrivals, identity is not None)
        models.rows += 1
        if models.related.tables:
            models.related.count_latest()
        if self._counters[_LOCAL_TIME] != NO_TIME:
            models.gate.volume.add(rows.times, self.watermark.latest(self._key)[0])
        if verdict := self._verdicts[0]:
            self.warning = self.warning or ROW_WARNINGS.get(verdict)
        if self._numbers[_WEIGHT] != weight and not self._is_foreign:
            self.warning = "the weight is far above any before, and counts as the heaviest of those"
        self._predict_only[0], self._delivers[0] = False, True
        for engine in reversed(engines):  # the first's answer stays
            if not engine.helpers:
                engine.go_live()
            if verdict == clocks.SET_BACK:
                engine.rewind(self._counters[_TIME], self._counters[_LOCAL_TIME])
            engine.run(rows)
        if self.suspect:
            rows.written_cells = self._batch.written_cells
        if not models.rows % _AUDITED_ROWS:
            audit_related(models)
        return engines[0]

    def _screen_row(self, arrivals: Arrivals) -> None:
        gate, batch, keys, target = self.gate, self._batch, arrivals.keys, self._numbers[_TARGET]
        moments, marked = Moments(batch.numbers, batch.times, batch.local_times), []
        marked += gate.note_shifts(self._shifts, moments)
        runs = [gate.screen_row(self._cells[0], self._counters[_TIME], self._keys[0])]
        runs += [] if math.isnan(target) else [gate.screen_label(target, self._counters[_NUMBER])]
        marked += [one for run in runs if run for one in gate.conclude(run, moments)]
        if marked:
            held, self._plain_values = marked if self.gate.holds else [], None
            self._rows.written_cells = hold_cells(self.models, batch, keys, held).written_cells
            hold_labels(self.models, batch, keys, arrivals.identities, held)
            self._mark(marked[0].fault.mark)
        self.release(self.gate.take_lasting())

    def learn(self, x: Features, y: Any, weight: Any) -> None:
        """A row with no id, whose label has come."""
        weight = 1.0 if weight == 1.0 else checked_weight(weight)
        schema, encoder = self.schema, None
        is_cached = type(y) in _CACHED_LABEL_TYPES and (type(y), y) in self._codes_by_label
        if schema.is_regression and type(y) in _NUMBER_TYPES and not schema.notation.missing:
            target = float(y) if abs(y) <= LARGEST_NUMBER else math.nan
        elif is_cached:
            target = self._codes_by_label[type(y), y]
        else:
            encoder = Encoder(schema)
            target = encoder.encode_outcome(y, None)
        self._load_to_learn(x, encoder, is_asked=False)
        if is_cached:
            schema.labels.taken += 1
        elif not schema.is_regression and type(y) in _CACHED_LABEL_TYPES:
            has_room = len(self._codes_by_label) < _MOST_CACHED_LABELS
            if has_room and schema.labels.is_established(y, schema.notation):
                self._codes_by_label[type(y), y] = target
        self._arrive(target, weight)

    def hold(
        self, x: Features, identifier: Hashable, weight: Any, label: Label | None = None
    ) -> Receipt:
        """Answer a row with an id, which then waits for its label unless that has come."""
        target, encoder = label or (math.nan, None)
        weight, identity = checked_weight(weight), self.identity_of(identifier)
        entries = self.entries_of(np.array([identity]))
        if entries[0, STATE] and self.are_repeats(entries)[0]:
            forecast = self.ask_in_full(x)
            if self.are_other_rows(entries, self._rows.times)[0]:
                raise InputError(
                    f"a row of another time has had the id {shown(identifier)}. Give each its own"
                )
            self.warning = "a row with this id has come before, so this one is not learned"
            return Receipt(forecast, True, self.give(identifier, label) if label else None)
        self._load_to_learn(x, encoder, is_asked=True)
        lead = self._arrive(math.nan if self._is_foreign else target, weight, identity)
        forecast = self.forecast(lead, self.models.rows - 1)
        if self._is_foreign and self.state_of(identity) == WAITING:
            self.give_up(int(self.id_index.entries_of(np.array([identity]), 0)[0]))
        has_label = not math.isnan(self._numbers[_TARGET]) and not self._rows.are_assumed[0]
        was_brought = not math.isnan(target) or entries[0, STATE]
        self.settle([self._key])
        self.expire()
        outcome = "foreign" if self._is_foreign else "matched" if has_label else "late"
        outcome = "suspect" if self.suspect and outcome == "late" else outcome
        return Receipt(forecast, False, outcome if was_brought else None)

    def relate(self, name: Any, x: Features) -> bool:
        """A row of a related table. False if it had come before."""
        table = self.models.related.named(name)
        is_new = table.take_one(flattened(x))
        if table.changes:
            table.begin_changes(self.models.clock)
        if table.has_grown:
            table.tidy(self.models.clock)
        return is_new

    def read_label(self, y: Any, as_sent: str, identifier: Hashable) -> Label:
        encoder = Encoder(self.schema)
        target = encoder.encode_outcome(y, str(identifier))
        is_set_aside = (
            encoder.schema.labels.newcomers.aside_count > self.schema.labels.newcomers.aside_count
        )
        if math.isnan(target) and not is_set_aside:
            raise InputError(f"the label {as_sent} is missing or unusable")
        return Label(target, encoder)

    def _holds_label(self, identity: int, target: float) -> bool:
        gate, identities = self.gate, np.array([identity])
        state, number = self.entries_of(identities)[0, [STATE, ROW]].tolist()
        if state and state != WAITING:
            return False
        if gate.record.faults and gate.are_held_already(identities, np.array([target]))[0]:
            return True
        if not (run := gate.screen_label(target, int(number) if state else None)):
            return False
        now = np.array([gate.record.volume.latest])
        marked = gate.conclude(run, Moments(np.array([int(number) or self.models.rows]), now, now))
        if is_held := bool(marked and gate.holds):
            hold_brought(
                marked[0].fault, identities, np.array([target], float), np.array([AT_ONCE])
            )
        self.release(gate.take_lasting())
        return is_held

    def give(self, identifier: Hashable, label: Label) -> str | None:
        """It is learned at once. Gives what `bring` says, or None for a one-off."""
        known, self.schema.labels = self.schema.labels, label.encoder.schema.labels
        if math.isnan(label.target):
            return None
        identity = self.identity_of(identifier)
        if self._holds_label(identity, label.target):
            return "suspect"
        outcome = self.bring_now(identity, label.target)
        if outcome == "conflicting":
            self.schema.labels = known  # a label that is not taken makes no class
        return outcome

    def is_waiting(self, identifier: Hashable) -> bool:
        return self.state_of(self.identity_of(identifier)) == WAITING

    def probabilities(self) -> dict[Any, float]:
        pairs = zip(
            self.schema.labels.values, self._answers.probabilities[0].tolist(), strict=False
        )
        return {label: chance for label, chance in pairs if chance == chance}

    def forecast(self, lead: Engine, rows_before: int) -> Forecast:
        """Of the row that was run last."""
        record = dict(zip(FORECAST_FIELDS, self._answers.forecasts.item(0), strict=True))
        known = {name: value if math.isfinite(value) else None for name, value in record.items()}
        limit, prediction = self.models.risk.abstain_above, known["prediction"]
        abstained = limit is not None and not record["risk"] <= limit
        roles = self.schema.roles
        extra: dict[str, Any] = {"untrained": not (record["classes"] or self.schema.gives_labels)}
        if known["stride"]:
            extra |= {"window": int(record["memory"]), "stride": int(record["stride"])}
        if roles.alerts or roles.cost_of_alert:
            extra["alert"] = bool(record["alert"])
        if self._explain:
            reasons = list(filter(None, lead.wording().of_rows(self._rows.reasons)[0]))
            extra["reasons"] = reasons_text(reasons)
            extra["effects"] = [
                {"column": one.column, "value": one.value, "effect": one.effect} for one in reasons
            ]
        digest = self._answers.versions.item(DIGEST) ^ self.models.version_salt()
        extra["model_version"] = version_text(rows_before, digest)
        if self.models.is_regression:
            prediction = prediction if record["classes"] else None
            extra |= {"lower": record["lower"], "upper": record["upper"]}
            if levels := self.models.task.quantiles:
                values = (
                    None if math.isnan(one) else one for one in self._answers.quantiles[0].tolist()
                )
                extra["quantiles"] = dict(zip(levels, values, strict=True))
        else:
            chances = self.probabilities()
            prediction = None if prediction is None else self.schema.label_of(int(prediction))
            members = itertools.compress(self.schema.labels.values, self._answers.members[0])
            likeliest = sorted(members, key=lambda label: -chances[label])
            labels = None if prediction is None else tuple(dict.fromkeys([prediction, *likeliest]))
            extra |= {
                "probabilities": chances,
                "set": labels,
                "minimax_risk": known["minimax_risk"],
            }
        return Forecast(None if abstained else prediction, known["risk"], abstained, **extra)


def _role_values(x: dict[str, Any], name: str) -> list[Any]:
    if not (parts := find_parts(name, list(x))):
        raise InputError(f"the row needs {shown(name)}, which the model was set up to read")
    return [x[part] for part in parts]


def checked_weight(weight: Any) -> float:
    try:
        if 0 <= float(weight) <= LARGEST_NUMBER:
            return float(weight)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{WEIGHT_RULE}; got {shown(weight)}")
