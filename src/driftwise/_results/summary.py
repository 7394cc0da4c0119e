"""A run's results as one JSON-ready object."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from driftwise._base.errors import shown
from driftwise._compiled.state import Doubles2, Longs
from driftwise._config.risk import RiskOptions
from driftwise._config.roles import Roles
from driftwise._intake.model_set import ModelSet
from driftwise._intake.notices import Notice, added_up, notice_warnings, notices_of
from driftwise._io.parsing.labels import identity_of
from driftwise._learners.catalogue import BASELINES, Spec
from driftwise._monitor.alarms.watch import ModelWatch
from driftwise._monitor.metrics import timeline as column
from driftwise._results.alarms import alarms_of, ranked
from driftwise._results.audit import audit_of, outlook_of, ratio, unlabelled_of
from driftwise._results.changes import changes_of
from driftwise._results.course import Course, columns_of, course_of
from driftwise._results.rates import rates_of
from driftwise._results.tally import (
    Tally,
    alert_metrics,
    average_precision,
    combined,
    metrics_of,
    tally_of,
)

LISTED_CHANGES = 40
_TIE_SHARE, _TIE_ROWS = 0.01, 2.5
_DOUBTED_SHARE = 0.1
_FOLLOWED_FEATURES = 200  # the columns of so many of the most important can be charted


class Run(NamedTuple):
    """What is known of the run that a result ends, beyond the state of the models."""

    warnings: Sequence[str] = ()
    counts: Mapping[str, Any] = MappingProxyType({})  # more keys for the result
    notices_before: Mapping[str, Notice] = MappingProxyType({})


@dataclass
class Findings:
    """What one model set found, without its models, so that it can travel and be merged."""

    specs: list[Spec]
    task: str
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
    courses: dict[str, Course] = field(default_factory=dict)  # by key
    # Of the key with the most rows.
    largest_key: str = ""
    details: list[dict[str, Any]] = field(default_factory=list)
    changes: list[dict[str, Any]] = field(default_factory=list)
    paths: Doubles2 | None = None
    path_rows: Longs | None = None

    def size_of(self, key: str) -> tuple[float, str]:
        return self.tallies[key][0].totals[column.ROWS], key

    def totals(self) -> list[Tally]:
        keys = sorted(self.tallies)  # so that sums do not depend on how keys were shared out
        return [combined([self.tallies[key][i] for key in keys]) for i in range(len(self.specs))]


def findings_of(models: ModelSet) -> Findings:
    encoder, labels = models.encoder, models.encoder.labels
    encoder.finish_counting()
    engines = models.engines or {"": [models.new_engine(spec) for spec in models.specs]}
    tallies = {key: [tally_of(one, labels.values) for one in engines[key]] for key in engines}
    counts = {
        reader.name: reader.counts
        | {
            "example": next(iter(reader.texts.values()), None),
            "is_text": encoder.is_text(reader.name),
        }
        for reader in encoder.columns
    }
    code = encoder.positive_code()
    findings = Findings(
        models.specs, models.task, models.risk, encoder.roles.target, encoder.roles.by, models.rows,
        tallies, counts, labels.padded & labels.bare, encoder.unusable_targets, models.expired,
        encoder.roles, identity_of(labels.values[code]) if code >= 0 else None,
        models.gate.late_labels, notices_of(models),
    )  # fmt: skip
    for key in engines:
        watches = (one.machine.watch for one in engines[key])
        watch = next((one for one in watches if isinstance(one, ModelWatch)), None)
        findings.alarms[key] = alarms_of(watch, encoder.column_names()) if watch else []
        course = findings.courses[key] = course_of(engines[key], encoder, models.rows)
        if alarmed := [one["feature"] for one in findings.alarms[key] if one["kind"] != "error"]:
            course.columns = columns_of(engines[key][0].machine, encoder, alarmed)
    key = findings.largest_key = max(tallies, key=findings.size_of)
    for engine in engines[key]:
        memories = sorted(engine.machine.learner.memories(), key=lambda memory: -memory.share)
        listed = {"memories": [memory._asdict() for memory in memories]} if memories else {}
        if importance := engine.importance():
            listed["importance"] = importance
        if rates := rates_of(engine, encoder):
            listed["feature_rates"] = rates
        findings.details.append(engine.machine.learner.details() | listed)
    important = findings.details[0].get("importance", [])[:_FOLLOWED_FEATURES]
    names = dict.fromkeys(entry["column"] for entry in important)
    findings.courses[key].columns |= columns_of(engines[key][0].machine, encoder, names)
    watcher = next((one for one in engines[key] if one.machine.reads_features), None)
    if watcher:
        findings.changes, findings.paths = changes_of(watcher, encoder, LISTED_CHANGES)
        findings.path_rows = watcher.machine.tracks.first_rows.copy()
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
            whole.tallies |= part.tallies
            whole.alarms |= part.alarms
            whole.courses |= part.courses
            whole.padded_labels |= part.padded_labels
            for name, counts in part.column_counts.items():
                own = whole.column_counts.setdefault(name, dict.fromkeys(counts, 0))
                own["example"] = own["example"] or counts["example"]
                own["is_text"] = own["is_text"] or counts["is_text"]
                for kind in ("numbers", "texts", "unusable"):
                    own[kind] += counts[kind]
    return whole


def _model_entry(
    findings: Findings, index: int, tally: Tally, losses: dict[str, Any]
) -> dict[str, Any]:
    spec, totals, regress = findings.specs[index], tally.totals, findings.task == "regress"
    entry = {"name": spec.title} | metrics_of(tally, regress)
    loss = ratio(totals[column.LOSS], totals[column.WEIGHT])
    for name, baseline in losses.items():
        kappa = 1 - loss / baseline if loss is not None and baseline else None
        entry[f"kappa_{name.replace('-', '_')}"] = kappa
    if losses and spec.name not in BASELINES:
        best = min(other or 0 for other in losses.values())
        # Within a few mistakes, or a small share of the loss, chance decides.
        margin = max(_TIE_SHARE * best, 0 if regress else _TIE_ROWS / max(totals[column.ROWS], 1))
        entry["beats_baselines"] = loss is not None and bool(loss < best - margin)
        entry["ties_baselines"] = loss is not None and bool(abs(loss - best) <= margin)
    roles = findings.roles
    if roles.positive is not None or findings.positive:
        entry["average_precision"] = average_precision(tally, findings.positive or "")
    if roles.alerts or roles.cost_of_alert:
        entry |= alert_metrics(tally, bool(roles.cost_of_alert))
    if findings.risk.abstain_above is not None:
        answered = ratio(totals[column.ANSWERED], totals[column.WEIGHT])
        entry["abstained"] = None if answered is None else 1 - answered
        entry["loss_when_answered"] = ratio(totals[column.ANSWERED_LOSS], totals[column.ANSWERED])
    if totals[column.MISTAKE_BOUND]:
        entry["certified"] = ratio(totals[column.CERTIFIED], totals[column.ROWS])
        entry["mean_minimax_risk"] = ratio(totals[column.MINIMAX_RISK], totals[column.CERTIFIED])
    entry["outlook"] = outlook_of(tally.sums, tally.facts, findings.risk)
    entry["audit"] = audit_of(
        tally.timeline, tally.bucket_shift, tally.sums, tally.facts, tally.promises, findings.risk
    )
    return entry | findings.details[index]


def _is_mostly_numbers(counts: dict[str, Any]) -> bool:
    return bool(counts["numbers"] >= counts["texts"] > 0)


def _column_entry(name: str, counts: dict[str, Any], rows: int) -> dict[str, Any]:
    numbers, texts = counts["numbers"], counts["texts"]
    kind = (
        "mixed" if numbers and texts else "number" if numbers else "category" if texts else "empty"
    )
    if counts["is_text"] and not _is_mostly_numbers(counts):
        kind = "text"
    missing = rows - numbers - texts - counts["unusable"]
    return {"name": name, "type": kind, "missing": missing, "unusable": counts["unusable"]}


def _warnings(findings: Findings, lead: Tally, cells: dict[str, int]) -> list[str]:
    notes = [
        f"column {shown(name)} has {counts['texts']:,} cells of text, such as "
        f"{shown(counts['example'])}, among {counts['numbers']:,} numbers. They count as categories"
        for name, counts in findings.column_counts.items()
        if _is_mostly_numbers(counts)
    ][:20]
    is_binary, rows = len(lead.confusion) == 2, lead.totals[column.ROWS]
    if (
        is_binary
        and lead.sums["doubted"] > _DOUBTED_SHARE * rows
        and not findings.specs[0].options.has_score
    ):
        notes.append(
            f"`probability` is under 0.5 for the prediction in {lead.sums['doubted']:,} rows. "
            "If it is the probability of one fixed class, give it as `score`"
        )
    spellings = collections.defaultdict(list)
    for label, counts in lead.confusion.items():
        spellings["".join(label.split()).casefold()].append(
            f"{shown(label)} ({counts[column.ACTUAL]:,.0f})"
        )
        if label in findings.padded_labels:
            notes.append(
                f"the label {shown(label)} ({counts[column.ACTUAL]:,.0f} rows) comes both with and "
                "without spaces around it. They count as one class"
            )
    notes += [
        f"the labels {' and '.join(sorted(alike))} differ only in case or spaces, and count as "
        "different classes. If they mean one thing, make them alike"
        for alike in spellings.values()
        if len(alike) > 1
    ]
    roles = findings.roles
    wants_positive = roles.positive is not None or roles.alerts or roles.cost_of_alert
    if wants_positive and findings.positive is None and rows:
        named = "1, true or yes" if roles.positive is None else shown(roles.positive)
        notes.append(
            f"no label is {named}, so nothing is known of the positive class. The labels are "
            f"{shown(sorted(lead.confusion)[:10])}; `positive` names one"
        )
    if roles.alerts and findings.by:
        notes.append("with `by`, each key has the whole budget of `alerts`")
    if findings.expired:
        notes.append(
            f"{findings.expired:,} rows waited too long for their labels and expired, so they "
            "will never be learned. If no label means something, give `assume` and `after`"
        )
    if cells["unusable"] or cells["wild"] or cells["wild_targets"]:
        notes.append(
            f"{cells['unusable']:,} infinite or huge cells and {cells['wild']:,} wild cells "
            f"counted as missing, and {cells['wild_targets']:,} wild targets were not learned"
        )
    return notes


def summarise(findings: Findings, totals: list[Tally], run: Run) -> dict[str, Any]:
    losses = {
        spec.name: ratio(tally.totals[column.LOSS], tally.totals[column.WEIGHT])
        for spec, tally in zip(findings.specs, totals, strict=True)
        if spec.name in BASELINES
    }
    columns = [_column_entry(*item, findings.rows) for item in findings.column_counts.items()]
    cells = {
        "missing": sum(entry["missing"] for entry in columns),
        "unusable": sum(entry["unusable"] for entry in columns),
        "wild": int(max(tally.sums["wild_cells"] for tally in totals)),
        "wild_targets": int(totals[0].sums["wild_targets"]) + findings.unusable_targets,
    }
    summary = {
        "rows": findings.rows,
        "task": findings.task,
        "target": findings.target,
        "models": [
            _model_entry(findings, index, tally, losses) for index, tally in enumerate(totals)
        ],
        "pending": int(totals[0].sums["pending"]),
        "expired": findings.expired,
        "columns": columns,
        "cells": cells,
        "changes": findings.changes,
        "alarms": ranked(findings.alarms, bool(findings.by)),
        "unlabelled": unlabelled_of(totals[0].sums),
        "irregular": {name: notice.rows for name, notice in findings.notices.items()},
        "warnings": [
            *run.warnings,
            *notice_warnings(findings.notices, run.notices_before),
            *_warnings(findings, totals[0], cells),
        ],
    }
    if findings.positive:
        summary["positive"] = findings.positive
    if findings.roles.alerts:
        summary["alert_budget"] = findings.roles.alerts
    if findings.roles.assume is not None:
        summary |= {"assumed": int(totals[0].sums["assumed"]), "late_labels": findings.late_labels}
    if findings.by:
        summary |= {"by": findings.by, "largest_key": findings.largest_key}
        summary["keys"] = [
            {
                "key": key,
                "models": [
                    {"name": spec.title}
                    | metrics_of(tally, findings.task == "regress")
                    | {"outlook": outlook_of(tally.sums, tally.facts, findings.risk)}
                    for spec, tally in zip(findings.specs, findings.tallies[key], strict=True)
                ],
            }
            for key in sorted(findings.tallies)
        ]
    return summary | dict(run.counts)
