"""What needs attention: each finding once, with its size and its chart. The rest are notes."""

from collections.abc import Collection
from typing import Any

import numpy as np

from driftwise._contract.task import MEASURE_TITLES
from driftwise._learners.catalogue import BASELINES
from driftwise._monitor.metrics import columns as column
from driftwise._report.alarm_list import LISTED_ALARMS, Alarm
from driftwise._report.overview import (
    FEW_LABELS,
    Concern,
    best_baseline,
    harm_words,
    judged_rows,
)
from driftwise._report.sentences import finding_words, moment, roughly, worse_keys
from driftwise._results.course import MetricSeries
from driftwise._results.figures import apart, counted
from driftwise._results.lately import LATEST_PARTS
from driftwise._results.measures import loss_name, rare_class

_TOLD_NOTES, _TOLD_KEYS = 40, 3
# These are all sides of one thing: the model as a whole does worse.
_OF_THE_WHOLE = ("skill", "ranking", "calibration", "loss", "alerts")
_SECTIONS = {
    "related": ("related",),
    "leak": ("leaks",),
    "group": ("groups",),
    "quantile": ("quantiles",),
    "segment": ("segments", "keys", "over-time"),
    "total": ("totals", "over-time"),
    "label_mix": ("mix", "over-time"),
    "calibration": ("mix", "over-time"),
    "score": ("mix", "over-time"),
    **dict.fromkeys(("skill", "ranking", "loss", "alerts"), ("over-time",)),
}


def _size(finding: dict[str, Any], alarm: Alarm | None, summary: dict[str, Any]) -> str:
    """For the few whose words have none. A fault's words count its rows."""
    if alarm and alarm.get("mean_before") is None and "rows" not in finding["message"]:
        return f" It has lasted {counted(summary['rows'] - alarm['row'] + 1, 'row')}."
    if finding["kind"] == "label_mix" and summary["task"] == "regress":
        return f" They moved by about {roughly(finding['size'])} times their spread."
    return ""


def _topic(finding: dict[str, Any], place: int) -> object:
    if finding["kind"] in _OF_THE_WHOLE:
        return "whole"
    return (finding["kind"], finding["feature"]) if finding["kind"] in ("input", "score") else place


def _findings(
    summary: dict[str, Any],
    standing: list[Alarm],
    sections: Collection[str],
    inputs: dict[str, str],
) -> dict[object, Concern]:
    found: dict[object, Concern] = {}
    for place, one in enumerate(summary["health"]["findings"]):
        topic, subject = _topic(one, place), (one["kind"], one["feature"])
        if first := found.get(topic):
            # The other keys' alarms on an input are counted in the first.
            more = f" {one['message']}." if topic == "whole" else ""
            found[topic] = first._replace(text=first.text + more)
            continue
        own = [alarm for alarm in standing if (alarm["kind"], alarm["feature"]) == subject]
        alarm = next((alarm for alarm in own if alarm["since"] == one["since"]), None)
        alarm = alarm or next(iter(own), None)
        text = finding_words(one) + _size(one, alarm, summary)
        if (keys := len({key for alarm in own for key in alarm["keys"]})) > 1:
            text += f" It concerns {counted(keys, 'key')}."
        places = [f"alarm-{alarm['number']}"] if alarm else []
        places += (
            [inputs[one["feature"]]] if one["kind"] == "input" and subject[1] in inputs else []
        )
        places += [name for name in _SECTIONS.get(one["kind"], ()) if name in sections]
        found[topic] = Concern(text, [*places, "feed"][0], one["severity"])
    return found


def _rises(summary: dict[str, Any], rises: list[Alarm]) -> list[Concern]:
    found = [
        Concern(
            f"{one['words']} (since {moment(one)}). "
            f"{harm_words(one, summary['task'] == 'classify')}",
            f"alarm-{one['number']}",
            "alarm",
        )
        for one in rises[:_TOLD_KEYS]
    ]
    if (more := len(rises) - _TOLD_KEYS) > 0:
        text = f"{found[-1].text} Not listed: {counted(more, 'more such alarm')}."
        found[-1] = found[-1]._replace(text=text)
    return found


def _is_beaten_lately(summary: dict[str, Any], course: MetricSeries) -> bool:
    """Simple rules have sums only by stretches, so this goes by the latest of those."""
    labelled = np.flatnonzero(course.sums[:, column.WEIGHT] > 0)
    latest = labelled[-max(len(labelled) // LATEST_PARTS, 1) :]
    rules = [at for at, one in enumerate(summary["models"][1:]) if one["name"] in BASELINES]
    losses = course.losses[latest][:, rules, column.LOSS].sum(0)
    return bool(course.sums[latest, column.LOSS].sum() > losses.min())


def _beaten_keys(summary: dict[str, Any], courses: dict[str, MetricSeries]) -> list[Concern]:
    """Over all their rows, and still."""
    name, losers = loss_name(summary), []
    for entry in [] if rare_class(summary) else summary.get("keys", []):
        lead, best = entry["models"][0], best_baseline(summary, entry["models"])
        if not best or lead["scored"] < FEW_LABELS or (lead[name] or 0) <= best[name]:
            continue
        if _is_beaten_lately(summary, courses[entry["key"]]):
            own, other = apart([lead[name], best[name]], name == "error")
            words = f"{entry['key']} ({MEASURE_TITLES[name]} {own}, against {other})"
            losers.append((best[name] - lead[name], words))
    if not losers:
        return []
    worst = ", ".join(words for _, words in sorted(losers)[:_TOLD_KEYS])
    count = f"{len(losers):,} of {counted(len(summary['keys']), 'key')}"
    lead_in = ", most of all" if len(losers) > _TOLD_KEYS else ":"
    return [Concern(f"A simple rule does better for {count}{lead_in} {worst}.", "keys")]


def concerns(
    summary: dict[str, Any],
    alarms: list[Alarm],
    courses: dict[str, MetricSeries],
    sections: Collection[str],
    inputs: dict[str, str],
) -> list[Concern]:
    """By severity, and then the latest first. `inputs` gives the id of each column's chart."""
    standing = [one for one in alarms[:LISTED_ALARMS] if one["current"]]
    rises = [one for one in standing if one["kind"] == "error"]
    told = {key for one in rises for key in one["keys"]}
    findings = _findings(summary, standing, sections, inputs)
    if rises and "by" not in summary and (whole := findings.get("whole")):
        rise = rises.pop()
        harm = harm_words(rise, summary["task"] == "classify")
        findings["whole"] = Concern(
            f"{whole.text} {harm}", f"alarm-{rise['number']}", whole.severity
        )
    for place, one in enumerate(summary["health"]["findings"]):
        if one["kind"] == "segment" and one["feature"] == summary.get("by"):
            key = one["segment"].removeprefix(f"{one['feature']} = ")
            if key in told:
                del findings[place]
            told.add(key)
    found = list(findings.values())
    failing = sum(one.severity == "failing" for one in found)
    return [
        *found[:failing],
        *_rises(summary, rises),
        *found[failing:],
        *(Concern(text, "keys") for text in worse_keys(summary, told)),
        *_beaten_keys(summary, courses),
    ]


def notes(summary: dict[str, Any]) -> list[str]:
    """Doubts about the data and the options, but for those that a finding tells."""
    lead, found = summary["models"][0], []
    if 0 < judged_rows(lead) < FEW_LABELS:
        found.append(f"With {counted(lead['scored'], 'labelled row')}, every figure is rough.")
    told = [one["message"].lower() for one in summary["health"]["findings"]]
    for text in summary["warnings"]:
        plain = text.removeprefix("this looks like an accident: ").lower()
        if not any(plain in message for message in told):
            found.append(f"Warning: {text}.")
    if (more := len(found) - _TOLD_NOTES) > 0:
        return [*found[:_TOLD_NOTES], f"Not listed: {counted(more, 'more warning')}."]
    return found
