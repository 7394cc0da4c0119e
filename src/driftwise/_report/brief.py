"""A result in a few lines: is it all right, what needs doing, and how good is it lately."""

from typing import Any

from driftwise._report.challengers import PROMOTE, challenger_advice
from driftwise._report.screen import (
    ANSWER,
    DETAIL,
    FAILURE,
    FINDING,
    TROUBLE,
    VERDICT,
    WORST,
    Line,
    troubles,
)
from driftwise._report.sentences import (
    alarm_lines,
    alert_lines,
    bounds,
    finding_words,
    label_notes,
    standing_lines,
    totals_and_shares,
    worse_keys,
)
from driftwise._report.terminal import list_lines, size_line
from driftwise._results.figures import counted
from driftwise._results.health.findings import FAILING
from driftwise._results.measures import ranked_keys

_TOLD_KEYS = 3
_BAD_ENDINGS = {"refused": "was refused", "unfinished": "has not finished"}


def health_brief(summary: dict[str, Any]) -> list[Line]:
    """The status, each finding with its remedy, and any trouble of the job that runs the model."""
    health = summary["health"]
    lines, remedies = [Line(f"Health: {health['status']}. {health['message']}.", VERDICT)], set()
    findings = sorted(health["findings"], key=lambda one: one["severity"] != FAILING)
    for place, one in enumerate(findings):
        text = f"  {one['severity']}: {finding_words(one)}"
        # A leak's message has its remedy. Any other stays with the first finding that it settles.
        if one["kind"] != "leak" and one["remedy"] not in remedies:
            text += f" {one['remedy']}."
            remedies.add(one["remedy"])
        kind = FAILURE if one["severity"] == FAILING else FINDING
        lines.append(Line(text, TROUBLE + place if place else WORST, kind))
    if (runs := summary.get("runs")) and runs[-1]["error"]:
        lines.append(Line(f"The job's latest run failed: {runs[-1]['error']}", WORST, FAILURE))
    elif runs and (ending := _BAD_ENDINGS.get(runs[-1]["outcome"])):
        lines.append(Line(f"The job's latest run {ending}.", WORST, FAILURE))
    if unsent := summary.get("unsent"):
        text = f"{counted(unsent, 'message is', 'messages are')} yet to be sent."
        lines.append(Line(text, TROUBLE, FINDING))
    return lines


def _lately(health: dict[str, Any]) -> list[Line]:
    """Health's own message has this only while all is well."""
    words = health["lately"]
    return [Line(f"Lately, {words}.", ANSWER)] if words and words not in health["message"] else []


def _other_troubles(summary: dict[str, Any]) -> list[str]:
    """What is wrong, and yet is no finding of health."""
    told = {one["feature"] for one in summary["health"]["findings"] if one["feature"]}
    standing = [one for one in summary["alarms"] if one["current"] and one["feature"] not in told]
    failed = [
        model | {"audit": [one for one in model["audit"] if not one["held"]]}
        for model in summary["models"]
    ]
    return [
        *(line for one in standing for line in alarm_lines(summary | {"alarms": [one]})),
        *worse_keys(summary),
        *bounds(summary | {"models": failed}),
    ]


def _held(summary: dict[str, Any], rank: float) -> list[Line]:
    if not (count := sum(one["values"] for one in summary["held"])):
        return []
    return [
        Line(f"{counted(count, 'value is', 'values are')} held, and not learned.", rank, FINDING)
    ]


def _challengers(summary: dict[str, Any]) -> list[Line]:
    return [
        Line(one.words, TROUBLE, FINDING) if one.action == PROMOTE else Line(one.words)
        for one in challenger_advice(summary)
    ]


def _keys(summary: dict[str, Any]) -> list[str]:
    if len(keys := ranked_keys(summary)) < 2:
        return []
    worst = ", ".join(one["key"][:40] for one in keys[:_TOLD_KEYS])
    return [f"Of {len(keys):,} keys, the worst first: {worst}{', …' * (len(keys) > _TOLD_KEYS)}"]


def result_brief(summary: dict[str, Any]) -> list[Line]:
    lead, question = summary["models"][0], list(list_lines(summary.get("question")))
    held = [one for one in lead["audit"] if one["held"] and one["bound"] == "minimax"]
    found, lately = len(summary["health"]["findings"]), _lately(summary["health"])
    # A good past gives way to a bad present.
    is_old_news = found and lately and lead.get("beats_baselines")
    return [
        *health_brief(summary),
        *troubles(_other_troubles(summary), FINDING, after=found),
        *_held(summary, TROUBLE + found),
        Line(""),
        Line(size_line(summary)),
        *lately,
        *(Line(text, DETAIL if is_old_news else ANSWER) for text in standing_lines(summary)[:1]),
        *(Line(text, TROUBLE + found) for text in alert_lines(summary)),
        *map(Line, question),
        *_challengers(summary),
        *map(Line, totals_and_shares(summary)),
        *map(Line, label_notes(summary)),
        *map(Line, _keys(summary)),
        *map(Line, bounds(summary | {"models": [lead | {"audit": held}]})),
    ]
