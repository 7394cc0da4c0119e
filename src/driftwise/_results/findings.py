"""What a model set has found, as plain data that can travel and be merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._config.risk import RiskOptions
from driftwise._config.roles import Roles
from driftwise._contract.learner import NO_TIME
from driftwise._contract.task import Task
from driftwise._intake import clock as clocks
from driftwise._intake.gate.faults import Fault
from driftwise._intake.leaks.audit import standing_leaks
from driftwise._intake.leaks.record import Leak
from driftwise._intake.model_set import ModelSet
from driftwise._intake.notices import Notice, added_up, notices_of
from driftwise._io.constraints import idle_constraints
from driftwise._io.parsing.labels import identity_of
from driftwise._learners.catalogue import Spec
from driftwise._monitor.alarms.watch import ModelWatch
from driftwise._monitor.metrics import columns as column
from driftwise._monitor.metrics.outcome import RANKED_CODE
from driftwise._results.alarms import alarms_of
from driftwise._results.changes import changes_of
from driftwise._results.course import MetricSeries, columns_of, course_of
from driftwise._results.groups import group_totals
from driftwise._results.health.record import Record, record_of
from driftwise._results.levels import input_levels
from driftwise._results.local_clock import LocalClock
from driftwise._results.periods import DaySums, day_sums
from driftwise._results.rates import rates_of
from driftwise._results.tally import (
    Tally,
    combined,
    tally_of,
)

LISTED_CHANGES = 40
_MANY_NAMES = 100
_FOLLOWED_FEATURES = 200  # the columns of so many of the most important can be charted


class Response(NamedTuple):
    """How the answer moves with one input."""

    column: str
    values: list[Any]  # numbers in order, or categories, commonest first
    answers: list[float]  # the mean prediction, or chance of the ranked class, at each


@dataclass
class Findings:
    """What one model set found, without its models, so that it can travel and be merged."""

    specs: list[Spec]
    task: Task
    risk: RiskOptions
    target: str | None
    by: str | None
    rows: int
    tallies: dict[str, list[Tally]]  # by key, then by model
    column_counts: dict[str, dict[str, Any]]
    padded_labels: set[str]
    unusable_targets: int
    expired: int
    roles: Roles
    positive: str | None  # as the classes are named
    late_labels: int
    notices: dict[str, Notice]
    alarms: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by key
    faults: list[Fault] = field(default_factory=list)
    rows_a_time: float = 1.0  # that share one, on average
    accepted_row: int = 0
    accepted_tick: float | None = None
    named_columns: frozenset[str] = frozenset()  # of ids and other many names, where new is usual
    courses: dict[str, MetricSeries] = field(default_factory=dict)  # by key
    records: dict[str, Record] = field(default_factory=dict)  # by key
    days: dict[str, DaySums] = field(default_factory=dict)  # by key
    challengers_days: dict[str, dict[int, DaySums]] = field(default_factory=dict)  # key, model
    upgrade_warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # of the estimators and the constraints
    groups: dict[str, dict[str, Doubles]] = field(default_factory=dict)  # by key, then by group
    digests: list[int] = field(default_factory=list)  # of each key, for the version
    labels: list[str] = field(default_factory=list)  # by code
    ranked_code: int = RANKED_CODE
    holds_labels: bool = False
    clock: int = NO_TIME
    related: list[dict[str, Any]] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    offset: int = 0  # of the local clock, at that time
    # Of the key with the most rows.
    largest_key: str = ""
    details: list[dict[str, Any]] = field(default_factory=list)
    changes: list[dict[str, Any]] = field(default_factory=list)
    paths: Doubles2 | None = None
    path_rows: Longs | None = None
    responses: list[Response] = field(default_factory=list)  # made only for a report

    @property
    def local_clock(self) -> LocalClock:
        return LocalClock(self.roles.timezone, self.offset)

    @property
    def labels_at_the_gate(self) -> list[tuple[int, int]]:
        """For each fault, its latest row, and how many of the labels that it holds have come."""
        faults = [fault for fault in self.faults if fault.holds_labels]
        bits = (np.array([one.bits for one in fault.held], np.int64) for fault in faults)
        return [
            (fault.last_row, int(np.isfinite(own.view(np.float64)).sum()))
            for fault, own in zip(faults, bits, strict=True)
        ]

    @property
    def held_labels(self) -> int:
        """Those that have come, and that the gate holds or that are not yet mature."""
        at_the_gate = sum(count for _, count in self.labels_at_the_gate)
        return at_the_gate + sum(one.immature for one in self.courses.values())

    def size_of(self, key: str) -> tuple[float, str]:
        return self.tallies[key][0].totals[column.LABELLED], key

    def totals(self) -> list[Tally]:
        keys = sorted(self.tallies)  # so that sums do not depend on how keys were shared out
        return [combined([self.tallies[key][i] for key in keys]) for i in range(len(self.specs))]


def findings_of(models: ModelSet) -> Findings:
    schema, labels = models.schema, models.schema.labels
    schema.finish_counting()
    engines = models.engines or {"": [models.new_engine(spec) for spec in models.specs]}
    tallies = {key: [tally_of(one, labels.values) for one in engines[key]] for key in engines}
    counts = {
        reader.name: reader.counts
        | {
            "example": next(iter(reader.texts.values()), None),
            "is_text": schema.is_text(reader.name),
        }
        for reader in schema.columns
    }
    code = schema.positive_code()
    findings = Findings(
        models.specs, models.task, models.risk, schema.roles.target, schema.roles.by, models.rows,
        tallies, counts, labels.padded & labels.bare, schema.unusable_targets, models.expired,
        schema.roles, identity_of(labels.values[code]) if code >= 0 else None,
        models.watermark.late_labels, notices_of(models),
    )  # fmt: skip
    findings.labels = [identity_of(label) for label in labels.values]
    findings.upgrade_warnings = models.upgrade_warnings
    findings.doubts = models.estimator_doubts() + (idle_constraints(schema) if models.rows else [])
    findings.digests = models.digests()
    findings.related = models.related.entries(models.clock)
    findings.leaks = standing_leaks(models)
    findings.faults = [one for one in models.gate.faults if one.column not in schema.roles.drop]
    findings.accepted_row, findings.accepted_tick = (
        models.gate.accepted_row,
        models.gate.accepted_tick,
    )
    findings.named_columns = frozenset(
        one.name
        for one in schema.columns
        if schema.is_id(one.name) or len(one.texts) >= _MANY_NAMES
    )
    rows, gaps = models.watermark.clocks[:, [clocks.ROWS, clocks.GAPS]].sum(0).tolist()
    findings.rows_a_time = rows / (gaps + max(len(models.watermark.keys), 1))
    findings.ranked_code = code if code >= 0 else RANKED_CODE
    for key in engines:
        lead = engines[key][0]
        findings.days[key] = day_sums(lead)
        findings.groups[key] = group_totals(lead, schema)
        findings.holds_labels |= lead.pipeline.maturity.is_holding()
        findings.challengers_days[key] = {
            place: day_sums(one)
            for place, one in enumerate(engines[key])
            if place and one.pipeline.metrics.by_day.count
        }
        now, local_now = models.watermark.latest(key)
        clock = now, 0 if local_now == NO_TIME else local_now - now
        findings.clock, findings.offset = max((findings.clock, findings.offset), clock)
        if record := record_of(lead, schema):
            findings.records[key] = record
        watches = (one.pipeline.watch for one in engines[key])
        watch = next((one for one in watches if isinstance(one, ModelWatch)), None)
        findings.alarms[key] = alarms_of(watch, schema.column_names()) if watch else []
        course = findings.courses[key] = course_of(engines[key], schema)
        if alarmed := [one["feature"] for one in findings.alarms[key] if one["kind"] != "error"]:
            course.columns = columns_of(engines[key][0].pipeline, schema, alarmed)
        for alarm in findings.alarms[key]:
            alarm |= input_levels(alarm, course)
    key = findings.largest_key = max(tallies, key=findings.size_of)
    for engine in engines[key]:
        memories = sorted(engine.pipeline.learner.memories(), key=lambda memory: -memory.share)
        listed = {"memories": [memory._asdict() for memory in memories]} if memories else {}
        if importance := engine.importance():
            listed["importance"] = importance
        if rates := rates_of(engine, schema):
            listed["feature_rates"] = rates
        findings.details.append(engine.pipeline.learner.details() | listed)
    important = findings.details[0].get("importance", [])[:_FOLLOWED_FEATURES]
    faulty = [one.column for one in findings.faults if one.column]
    names = dict.fromkeys([*(entry["column"] for entry in important), *faulty])
    findings.courses[key].columns |= columns_of(engines[key][0].pipeline, schema, names)
    watcher = next((one for one in engines[key] if one.pipeline.watch._is_on), None)
    if watcher:
        findings.changes, findings.paths = changes_of(watcher, schema, LISTED_CHANGES)
        findings.path_rows = watcher.pipeline.tracks.first_rows.copy()
    return findings


def merged(parts: Sequence[Findings]) -> Findings:
    """Of model sets that had different keys."""
    whole = max(parts, key=lambda part: part.size_of(part.largest_key))
    for part in parts:
        if part is not whole:
            whole.rows += part.rows
            whole.unusable_targets += part.unusable_targets
            whole.late_labels += part.late_labels
            whole.notices = added_up([*whole.notices.items(), *part.notices.items()])
            whole.positive = whole.positive or part.positive
            whole.leaks = list({one.name: one for one in part.leaks + whole.leaks}.values())
            whole.tallies |= part.tallies
            whole.alarms |= part.alarms
            whole.faults += part.faults
            whole.courses |= part.courses
            whole.records |= part.records
            whole.days |= part.days
            whole.groups |= part.groups
            whole.digests += part.digests
            whole.doubts = list(dict.fromkeys(whole.doubts + part.doubts))
            whole.challengers_days |= part.challengers_days
            whole.labels = max(whole.labels, part.labels, key=len)
            whole.holds_labels |= part.holds_labels
            whole.related = part.related if part.clock > whole.clock else whole.related
            whole.clock, whole.offset = max((whole.clock, whole.offset), (part.clock, part.offset))
            whole.padded_labels |= part.padded_labels
            for name, counts in part.column_counts.items():
                own = whole.column_counts.setdefault(name, dict.fromkeys(counts, 0))
                own["example"] = own["example"] or counts["example"]
                own["is_text"] = own["is_text"] or counts["is_text"]
                for kind in ("numbers", "texts", "unusable"):
                    own[kind] += counts[kind]
    return whole
