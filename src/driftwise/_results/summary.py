"""A run's results as one JSON-ready object."""

import collections
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from driftwise._base.errors import shown
from driftwise._contract.task import Task
from driftwise._contract.versions import version_text
from driftwise._intake.gate.faults import Fault
from driftwise._intake.notices import Notice, notice_warnings
from driftwise._learners.catalogue import BASELINES, OUTSIDE
from driftwise._monitor.metrics import columns as column
from driftwise._results.alarms import current_first
from driftwise._results.audit import audit_of, outlook_of, quantile_entries, ratio, unlabelled_of
from driftwise._results.comparison import challenge, on_same_rows
from driftwise._results.dating import dated_alarms, dated_changes, note_states
from driftwise._results.figures import counted
from driftwise._results.findings import Findings
from driftwise._results.groups import group_entries
from driftwise._results.health.assessment import assess
from driftwise._results.health.findings import number
from driftwise._results.health.record import whole_record
from driftwise._results.health.soundness import accident_warning, breaks_expectation, fault_since
from driftwise._results.health.totals import segment_totals
from driftwise._results.key_states import note_key_states
from driftwise._results.lately import day_shares, lately_of
from driftwise._results.measures import period_measure, rare_class
from driftwise._results.minimax import bounded_rule
from driftwise._results.periods import all_days, periods_of, worst_periods
from driftwise._results.review import review_of
from driftwise._results.rows.kept import RowSource
from driftwise._results.tally import (
    Tally,
    alert_metrics,
    average_precision,
    measured,
    metrics_of,
)

_TIE_SHARE, _TIE_ROWS = 0.01, 2.5
_DOUBTED_SHARE = 0.1
_FAR_TOTAL, _CLEAR_TOTAL = 0.15, 3.0  # a share of the actual total, and standard errors


class Run(NamedTuple):
    """What is known of the run that a result ends, beyond the state of the models."""

    warnings: Sequence[str] = ()
    counts: Mapping[str, Any] = MappingProxyType({})  # more keys for the result
    notices_before: Mapping[str, Notice] = MappingProxyType({})
    accidents: Sequence[Fault] = ()  # that its rows or labels had
    period: str | None = None
    no_rows: bool = False  # its report is to show none
    single_rows: RowSource | None = None


def _against_baselines(tally: Tally, baselines: dict[str, Tally], task: Task) -> dict[str, Any]:
    """On the rows that both answered. Its last two keys do not apply to a baseline."""
    kappas, leads = {}, []
    for name, baseline in baselines.items():
        own, other = (sums.sum(0) for sums in on_same_rows(tally, baseline))
        loss, base = (measured(task.measure, sums) for sums in (own, other))
        kappas[f"kappa_{name.replace('-', '_')}"] = (
            1 - loss / base if loss is not None and base else None
        )
        if loss is not None and base is not None:
            # Within a few mistakes, or a small share of the loss, chance decides.
            margin = max(
                _TIE_SHARE * base, 0 if task.is_regression else _TIE_ROWS / own[column.LABELLED]
            )
            leads.append((base - loss, margin))
    lead, margin = min(leads, default=(math.nan, 0))
    return kappas | {
        "beats_baselines": bool(lead > margin),
        "ties_baselines": bool(abs(lead) <= margin),
    }


def _model_entry(
    findings: Findings, index: int, tally: Tally, baselines: dict[str, Tally]
) -> dict[str, Any]:
    spec, totals, task = findings.specs[index], tally.totals, findings.task
    entry: dict[str, Any] = {"name": spec.title} | metrics_of(tally, task)
    entry |= _against_baselines(tally, baselines, task)
    if not baselines or spec.name in BASELINES:
        del entry["beats_baselines"], entry["ties_baselines"]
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
        entry["certified"] = ratio(
            totals[column.CERTIFIED], totals[column.LABELLED] - totals[column.COLD_LABELS]
        )
        entry["mean_minimax_risk"] = ratio(totals[column.MINIMAX_RISK], totals[column.CERTIFIED])
    entry["outlook"] = outlook_of(tally.sums, tally.facts, findings.risk)
    entry["audit"] = audit_of(
        tally.timeline, tally.bucket_shift, tally.sums, tally.facts, tally.promises, findings.risk
    )
    for bound in entry["audit"]:
        if bound["bound"] == "minimax":
            bound |= bounded_rule(spec)
    entry["audit"] += quantile_entries(task.quantiles, tally.quantiles["promises"])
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


def _far_totals(lead: Tally) -> list[str]:
    actual, predicted = lead.sums["actual_total"], lead.sums["predicted_total"]
    chance = _CLEAR_TOTAL * math.sqrt(lead.totals[column.SQUARED_LOSS])
    if abs(predicted - actual) <= max(_FAR_TOTAL * abs(actual), chance):
        return []
    return [
        f"the predictions add up to {number(predicted)}, and the actual values to "
        f'{number(actual)}. Medians cannot be added up: for totals, use `estimate="mean"`'
    ]


def _budgets_of_keys(budget: str, keys: int) -> str:
    """Keys have their own clocks, and may be on other machines, so they cannot share one."""
    count, period = budget.replace("/1d", "/d").split("/")
    return (
        "with `by`, each key has the whole budget of `alerts`, which makes "
        f"{float(count) * keys:,.10g}/{period} for {keys:,} keys. For {count}/{period} in all, "
        f"leave out `by`, or divide the budget by {keys:,}"
    )


def _warnings(findings: Findings, lead: Tally, cells: dict[str, int]) -> list[str]:
    notes = [
        f"column {shown(name)} has {counted(counts['texts'], 'cell')} of text, such as "
        f"{shown(counts['example'])}, among {counted(counts['numbers'], 'number')}. They count as "
        "categories"
        for name, counts in findings.column_counts.items()
        if _is_mostly_numbers(counts)
    ][:20]
    if not findings.specs[0].options.watch:
        notes.append(
            "with watch=false no input is watched, so health shows a fault only once labels do"
        )
    is_binary, rows = (
        len(lead.confusion) == 2,
        lead.totals[column.LABELLED] - lead.totals[column.COLD_LABELS],
    )
    if (
        is_binary
        and lead.sums["doubted"] > _DOUBTED_SHARE * rows
        and not findings.specs[0].options.has_score
    ):
        notes.append(
            f"`probability` is under 0.5 for the prediction in "
            f"{counted(lead.sums['doubted'], 'row')}. If it is the probability of one fixed class, "
            "give it as `score`"
        )
    spellings = collections.defaultdict(list)
    for label, count in lead.label_weights().items():
        spellings["".join(label.split()).casefold()].append(f"{shown(label)} ({count:,.0f})")
        if label in findings.padded_labels:
            notes.append(
                f"the label {shown(label)} ({counted(count, 'row')}) comes both with and "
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
    if findings.task.estimate == "median" and roles.given not in roles.quantile_columns:
        notes += _far_totals(lead)
    if roles.alerts and len(findings.tallies) > 1:
        notes.append(_budgets_of_keys(roles.alerts, len(findings.tallies)))
    if findings.expired:
        notes.append(
            f"{counted(findings.expired, 'row')} waited too long for a label and expired, and "
            "will never be learned. If no label means something, give `assume` and `after`"
        )
    kinds = {"unusable": "infinite or huge cell", "wild": "wild cell"}
    if odd := [counted(cells[kind], name) for kind, name in kinds.items() if cells[kind]]:
        notes.append(f"{' and '.join(odd)} counted as missing")
    if targets := cells["wild_targets"]:
        notes.append(f"{counted(targets, 'wild target was', 'wild targets were')} not learned")
    return notes


def summarise(
    findings: Findings, totals: list[Tally], run: Run
) -> tuple[dict[str, Any], list[str]]:
    """With any objections to saving the model."""
    pairs = zip(findings.specs, totals, strict=True)
    baselines = {spec.name: tally for spec, tally in pairs if spec.name in BASELINES}
    columns = [_column_entry(*item, findings.rows) for item in findings.column_counts.items()]
    cells = {
        "missing": sum(entry["missing"] for entry in columns),
        "unusable": sum(entry["unusable"] for entry in columns),
        "wild": int(max(tally.sums["wild_cells"] for tally in totals)),
        "wild_targets": int(totals[0].sums["wild_targets"]) + findings.unusable_targets,
    }
    roles, alarms = findings.roles, dated_alarms(findings)
    health, objections = assess(findings, alarms, run.accidents)
    note_states(alarms, findings)
    task, days = findings.task, all_days([findings.days[key] for key in sorted(findings.days)])
    has_alerts = bool(roles.alerts or roles.cost_of_alert)
    is_ranked = len(findings.labels) == 2 or findings.positive is not None
    summary = {
        "health": health,
        "leaks": [one.to_dict() for one in findings.leaks],
        "rows": findings.rows,
        "model_version": version_text(findings.rows, sum(findings.digests)),
        "task": task.name,
        "target": findings.target,
        "models": [
            _model_entry(findings, index, tally, baselines) for index, tally in enumerate(totals)
        ],
        "held": [
            {"what": one.mark, "since": fault_since(one), "values": len(one.held)}
            for one in findings.faults
            if one.held
        ],
        "pending": int(totals[0].sums["pending"]),
        "expired": findings.expired,
        "columns": columns,
        "cells": cells,
        "changes": dated_changes(findings, alarms),
        "alarms": current_first(alarms),
        **periods_of(days, day_shares(findings, days), run.period, task, is_ranked, has_alerts),
        "unlabelled": unlabelled_of(totals[0].sums),
        "irregular": {name: notice.rows for name, notice in findings.notices.items()},
        "warnings": [
            *(one.message() for one in findings.leaks if one.taints_figures),
            *(accident_warning(one) for one in run.accidents if findings.specs[0].name != OUTSIDE),
            *findings.upgrade_warnings,
            *findings.doubts,
            *run.warnings,
            *notice_warnings(findings.notices, run.notices_before),
            *_warnings(findings, totals[0], cells),
        ],
    }
    if findings.specs[0].name == OUTSIDE and not roles.given:  # it watches inputs alone
        summary["unlabelled"]["expected_loss"] = None
    elif breaks_expectation(health):
        summary["unlabelled"] |= {"expected_loss": None, "is_not_known": True}
    if held := min(findings.held_labels, summary["unlabelled"]["rows"]):
        summary["unlabelled"]["held"] = held
    if task.is_regression:
        summary["estimate"] = task.estimate
    if task.is_additive:
        summary["segments"] = segment_totals(whole_record(findings.records, findings.by))
    if roles.groups:
        ranked_class = findings.labels[findings.ranked_code] if is_ranked else None
        summary["groups"] = group_entries(
            findings.groups, roles.groups, task.is_regression, ranked_class
        )
    if roles.constrained:
        summary |= {"increasing": list(roles.increasing), "decreasing": list(roles.decreasing)}
    if findings.related:
        summary["related"] = findings.related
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
                    | metrics_of(tally, task)
                    | (alert_metrics(tally, bool(roles.cost_of_alert)) if has_alerts else {})
                    | {"outlook": outlook_of(tally.sums, tally.facts, findings.risk)}
                    for spec, tally in zip(findings.specs, findings.tallies[key], strict=True)
                ],
            }
            for key in sorted(findings.tallies)
        ]
        note_key_states(summary, lately_of(findings, days))
    models = list(zip(findings.specs, totals, strict=True))[1:]
    if challengers := [(spec, tally) for spec, tally in models if spec.name not in BASELINES]:
        summary["challengers"] = [
            challenge(spec.title, tally, totals[0], task) for spec, tally in challengers
        ]
    if len(days[0]):
        summary["worst"] = worst_periods(
            days, run.period, period_measure(summary), task.is_regression
        )
    if sought := summary.get("positive") or rare_class(summary):
        review = review_of(summary, findings, totals[0], sought, days)
        summary |= {"review": review} if review else {}
    return summary | dict(run.counts), objections
