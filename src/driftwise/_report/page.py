"""The HTML report of a replay, a monitor or a live model."""

import datetime
from typing import Any

from driftwise._config.spelling import in_flags
from driftwise._learners.catalogue import BASELINES
from driftwise._monitor.metrics import trail
from driftwise._report import curves, grids, overview, sections, views
from driftwise._report.document import document
from driftwise._report.sentences import (
    bounds,
    challengers,
    label_notes,
    moment,
    neglected_classes,
    rare_class,
    totals_and_shares,
)
from driftwise._report.stretches import Stretches, are_dated, overlaid
from driftwise._results.course import Course
from driftwise._results.findings import Findings
from driftwise._results.tally import Tally

_LISTED_PERIODS = 14
_LISTED_ALARMS = 100  # each brings the data of its charts


def _subject(alarm: dict[str, Any], course: Course) -> str | int | None:
    """Which of the course's columns shows the alarm."""
    if alarm["kind"] != "score":
        return alarm["feature"] if alarm["feature"] in course.columns else None
    if trail.SCORES not in course.columns:
        return None
    has_scores = course.columns[trail.SCORES].parts[:, trail.NUMBERS].any()
    is_of_classes = alarm["change"] in ("mix", "new categories")
    return trail.SCORES if has_scores and not is_of_classes else trail.PREDICTIONS


def _alarms_and_columns(
    summary: dict[str, Any], findings: Findings, groups: list[sections.Group], is_dated: bool
) -> dict[str, Any]:
    """The alarms and the inputs that can be opened, and the values that they point to."""
    places: dict[tuple[str, str | int], int] = {}

    def place_of(key: str, subject: str | int | None) -> int | None:
        if subject is None or subject not in findings.courses[key].columns:
            return None
        return places.setdefault((key, subject), len(places))

    alarms = []
    for alarm in summary["alarms"][:_LISTED_ALARMS]:
        key = alarm.get("key", findings.largest_key)
        place = alarm["row"]
        if is_dated and alarm["time"]:
            place = datetime.datetime.fromisoformat(alarm["time"]).timestamp()
        alarms.append(
            {
                "at": place,
                "kind": alarm["kind"],
                "words": overview.alarm_title(alarm, summary),
                "key": alarm.get("key"),
                "before": alarm["loss_before"],
                "after": alarm["loss_after"],
                "hurt": alarm["hurt"],
                "ended": alarm["ended"],
                "column": place_of(key, _subject(alarm, findings.courses[key])),
            }
        )
    inputs = [place_of(findings.largest_key, group.column) for group in groups]
    outputs: dict[str | int, str] = {
        trail.PREDICTIONS: "the model's predictions",
        trail.SCORES: "the model's probability",
    }
    columns = []
    for key, subject in places:
        course = findings.courses[key]
        view = views.column_view(
            course.columns[subject], Stretches.of(course, is_dated), len(places)
        )
        columns.append(view | {"name": outputs.get(subject, subject)})
    return {"alarms": alarms, "inputs": inputs, "columns": columns}


def render_page(summary: dict[str, Any], findings: Findings, totals: list[Tally], name: str) -> str:
    courses, lead = dict(sorted(findings.courses.items())), summary["models"][0]
    is_quantity, rare = summary["task"] == "regress", rare_class(summary)
    is_dated = are_dated(list(courses.values()))
    whole = overlaid([Stretches.of(course, is_dated) for course in courses.values()])
    only, sought = None if findings.by else courses[findings.largest_key], summary.get("positive")
    sought, groups = sought or rare, sections.importance_groups(lead)
    data = {
        "axis": "time" if is_dated else "row",
        "regress": is_quantity,
        "target": summary["target"] or "the target",
        "sought": sought,
        "coverage": findings.risk.coverage,
        "models": [
            {"name": overview.model_name(summary, model), "rule": model["name"] in BASELINES}
            for model in summary["models"]
        ],
        "whole": views.whole_view(whole, only, is_dated, is_quantity, bool(rare)),
        "calibration": curves.calibration(totals[0], sought),
        "budget": sought and curves.budget_curve(summary, totals[0], sought, whole, is_dated),
        "reliability": curves.reliability(totals[0], is_quantity),
        "accumulated": curves.accumulated(summary, findings, totals[0], is_dated),
        "drift": curves.drift(findings, is_dated),
    } | _alarms_and_columns(summary, findings, groups, is_dated)
    if findings.by and findings.rows:
        alarmed = {alarm["key"] for alarm in summary["alarms"][:_LISTED_ALARMS]}
        by_key = views.key_views(courses, alarmed, is_dated, is_quantity, bool(rare))
        data["keys"] = sections.key_table(summary, courses)
        data["keys"]["views"] = [by_key[entry["key"]] for entry in summary["keys"]]
    cards = overview.cards(summary)
    period = [whole.starts.min(), whole.ends.max()] if is_dated else []
    return document(
        "result.html",
        ("over-time.js", "curves.js", "result.js"),
        data,
        name=name,
        summary=summary,
        lead=lead,
        shown=data,
        period=[overview.place_words(place, whole, is_dated) for place in period],
        cards=cards,
        headline=overview.headline(cards),
        concerns=overview.concerns(summary, list(map(in_flags, neglected_classes(summary)))),
        alarms=[
            alarm
            | {
                "words": overview.alarm_title(alarm, summary),
                "when": moment(alarm),
                "harm": overview.harm_words(alarm, not is_quantity),
            }
            for alarm in summary["alarms"][:_LISTED_ALARMS]
        ],
        groups=groups,
        confusion=sections.confusion(summary, courses),
        notes=label_notes(summary),
        promises=totals_and_shares(summary),
        challengers=challengers(summary),
        bounds=bounds(summary),
        grids={
            "models": grids.model_grid(summary),
            "periods": grids.period_grid(summary, _LISTED_PERIODS),
            "segments": grids.segment_grid(summary),
            "classes": grids.class_grid(summary),
            "audit": grids.audit_grid(summary),
            "changes": grids.change_grid(summary),
            "memories": grids.memory_grid(summary),
        },
    )
