"""Health, worked out in one place for the terminal, the JSON, the report and the service."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from driftwise._base.durations import NO_WAIT, wait_length
from driftwise._intake.gate.faults import Fault
from driftwise._intake.leaks.record import KEPT
from driftwise._learners.catalogue import OUTSIDE
from driftwise._results.figures import counted
from driftwise._results.findings import Findings
from driftwise._results.health.findings import FAILING, WARNING, Evidence, Finding
from driftwise._results.health.harm import harm_since, harm_words
from driftwise._results.health.inputs import (
    Alarm,
    current_alarms,
    input_findings,
    is_old,
)
from driftwise._results.health.record import whole_record
from driftwise._results.health.soundness import gate_findings, objections_in
from driftwise._results.health.verdict import findings_in, health_of
from driftwise._results.levels import loss_stays_high

_MANY_AT_ONE_TIME = 100  # rows


class Assessment(NamedTuple):
    health: dict[str, Any]
    objections: list[str]  # to saving the model, under `strict`


def _evidence(findings: Findings) -> Evidence | None:
    if (record := whole_record(findings.records, findings.by)) is None:
        return None
    if findings.accepted_tick is not None:
        record = record.from_bucket(int(np.searchsorted(record.starts, findings.accepted_tick)))
    roles, labels, code = findings.roles, findings.labels, findings.ranked_code
    learns, wait = findings.specs[0].name != OUTSIDE, wait_length(roles.after)
    levels = dict(zip(roles.quantile_columns, findings.task.quantiles, strict=False))
    return Evidence(
        record,
        task=findings.task,
        labels=labels,
        ranked=labels[code] if code < len(labels) else None,
        has_probabilities=learns or bool(roles.score or (roles.probability and roles.target)),
        learns=learns,
        holds_labels=findings.holds_labels,
        longest_wait=wait
        if wait != NO_WAIT and roles.labels_go_by_time == record.is_dated
        else None,
        predicts_a_tail=levels.get(roles.given or "", 0.5) != 0.5,
        keys=len(findings.records),
        groups=roles.groups,
        held=tuple((findings.rows - row, count) for row, count in findings.labels_at_the_gate),
    )


def _standing_rises(
    findings: Findings, alarms: list[Alarm], now: int | None, is_failing: bool
) -> list[Alarm]:
    """Each key's latest alarm on the loss, unless it has passed or become the usual state."""
    latest = {
        alarm.get("key", ""): alarm
        for alarm in sorted(alarms, key=lambda one: one["row"])
        if alarm["kind"] == "error" and not alarm["ended"]
    }
    return [
        alarm
        for key, alarm in latest.items()
        if (is_failing or not is_old(alarm, findings.rows, now))
        and loss_stays_high(alarm, findings.courses[key])
    ]


def _rise_words(rises: list[Alarm], is_regression: bool) -> str:
    if not rises:
        return ""
    noun, keys = "MAE" if is_regression else "error", counted(len(rises), "key")
    return f"An alarm stands for a rise in its {noun}" + (
        f", for {keys}" if "key" in rises[0] else ""
    )


def assess(
    findings: Findings, alarms: list[dict[str, Any]], accidents: Sequence[Fault]
) -> Assessment:
    """Each alarm gains `current`, and its `hurt` may be changed."""
    evidence = _evidence(findings)
    found = findings_in(evidence)
    now = findings.clock if evidence and evidence.record.is_dated else None
    if is_failing := any(one.severity == FAILING for one in found):
        # An alarm goes by the error rate, which can miss what skill shows.
        for alarm in alarms:
            is_current = bool(current_alarms([alarm | {"hurt": None}], findings.rows, now, bool))
            alarm["hurt"] = None if is_current and alarm["hurt"] is False else alarm["hurt"]
    found += _of_the_data(findings, accidents, evidence)
    told = {one.feature for one in found if one.kind == "input"}
    news = [one for one in alarms if not _is_ordinary(one, findings, evidence)]
    current = current_alarms(
        news,
        findings.rows,
        now,
        lambda one: is_failing or loss_stays_high(one, findings.courses[one.get("key", "")]),
    )
    rises = _standing_rises(findings, news, now, is_failing)
    latest = {
        one["feature"]: one for one in sorted(news, key=lambda one: one["row"]) if not one["ended"]
    }
    standing = set(map(id, current + rises + [latest[name] for name in told & latest.keys()]))
    for alarm in alarms:
        alarm["current"] = id(alarm) in standing
        if alarm["current"] and alarm["kind"] != "error" and not alarm["hurt"] and evidence:
            alarm |= harm_since(evidence, alarm["since"], alarm["hurt"])
    notices = {
        name: one for name, one in findings.notices.items() if one.last_row > findings.accepted_row
    }
    found += input_findings(
        [one for one in current if one["feature"] not in told], notices, findings.rows
    )
    health = health_of(evidence, found, _rise_words(rises, findings.task.is_regression))
    return Assessment(health, objections_in(found))


def _is_ordinary(alarm: Alarm, findings: Findings, evidence: Evidence | None) -> bool:
    """Accepted or retired; new customers; or only the order of the rows that share a time."""
    if alarm["row"] <= findings.accepted_row or alarm["feature"] in findings.roles.drop:
        return True
    if alarm["feature"] in findings.named_columns and alarm["change"] in ("new categories", "mix"):
        return not alarm["hurt"]
    if not (evidence and evidence.record.is_dated and alarm["time"]) or alarm["change"] not in (
        "higher",
        "lower",
        "wider",
        "narrower",
        "larger scale",
        "smaller scale",
        "mix",
    ):
        return False
    has_risen = alarm["kind"] == "error" and harm_since(evidence, alarm["since"], None).get("hurt")
    return (
        findings.rows_a_time > _MANY_AT_ONE_TIME
        and not has_risen
        and alarm["found_at_row"] - alarm["row"] < findings.rows_a_time
    )


def _of_the_data(
    findings: Findings, accidents: Sequence[Fault], evidence: Evidence | None
) -> list[Finding]:
    found = []
    for one in gate_findings(findings.faults, accidents):
        if one.kind == "input" and evidence:
            one = one._replace(message=f"{one.message}; {harm_words(evidence, one.since)}")
        found.append(one._replace(is_gross=True))
    remedy = "Mend the table. If this is how it now is, `driftwise accept MODEL` makes it the usual"
    found += [
        Finding("related", WARNING, None, fault, entry["table"], None, None, remedy, True, True)
        for entry in findings.related
        for fault in entry["faults"]
    ]
    return found + [
        Finding(
            "leak",
            WARNING,
            None,
            f"The {one.message()}",
            one.column,
            None,
            one.gain,
            one.remedy(),
            one.action == KEPT,
            True,
        )
        for one in findings.leaks
        if one.taints_figures
    ]
