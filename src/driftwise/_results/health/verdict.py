"""The status, from all the findings."""

from typing import Any

import numpy as np

from driftwise._base.durations import DAY
from driftwise._monitor.metrics import recent as part
from driftwise._results.alarms import beginning
from driftwise._results.figures import counted
from driftwise._results.health.feed import due_rows, feed_findings, usual_wait
from driftwise._results.health.findings import (
    FAILING,
    OK,
    STATUSES,
    UNKNOWN,
    WARNING,
    Evidence,
    Finding,
    number,
)
from driftwise._results.health.gaps import gap_findings
from driftwise._results.health.performance import (
    against_baseline,
    loss_name,
    performance_findings,
    plain_loss,
    relative_loss,
    without_warm_up,
)
from driftwise._results.health.shifts import FEWEST_STRETCHES
from driftwise._results.health.totals import promise_findings

_FEWEST_LABELS, _FEWEST_LATELY = 300, 50
_SHORTFALLS = ("skill", "total", "quantile")
_FEWEST_OF_A_CLASS = 10  # other than the commonest
_LATELY_SHARE = 0.25  # of the rows whose labels are due
_OF_SPELLS, _YOUNG = ("skill", "ranking", "loss", "segment", "score"), (4 * DAY, 21 * DAY)
_AS_USUAL = "It does as well as usual"
_WEEK, _FIRST_SATURDAY = 7 * DAY, 2 * DAY  # of 1970


def findings_in(evidence: Evidence | None) -> list[Finding]:
    if evidence is None:
        return []
    settled = without_warm_up(evidence)
    found = [*performance_findings(settled), *promise_findings(settled), *gap_findings(settled)]
    return [*found, *feed_findings(evidence)]


def _lately(evidence: Evidence) -> slice:
    """From the last quarter of the rows that should have been scored by now."""
    record = evidence.record
    rows = due_rows(evidence)
    if evidence.holds_labels:
        rows = rows * (
            np.arange(len(rows)) <= np.flatnonzero(record.column(part.LABELLED)).max(initial=-1)
        )
    total = np.cumsum(rows)
    return slice(int(np.searchsorted(total, (1 - _LATELY_SHARE) * total[-1])), None)


def _have_labels(count: float, noun: str) -> str:
    return (
        f"{counted(count, noun)} {'has had its label' if count == 1 else 'have had their labels'}"
    )


def _why_unknown(evidence: Evidence | None) -> str | None:
    if evidence is None or not (labels := evidence.record.column(part.LABELLED)).any():
        return "no answer has had its label yet"
    if labels.sum() < _FEWEST_LABELS:
        return f"only {_have_labels(labels.sum(), 'answer')}, and it takes {_FEWEST_LABELS}"
    if np.count_nonzero(labels) <= FEWEST_STRETCHES + 1:
        return "the labelled rows cover too few times to show what is usual"
    if (count := labels[_lately(evidence)].sum()) < _FEWEST_LATELY:
        return f"only {_have_labels(count, 'recent answer')}"
    actual, weight = (evidence.record.column(one).sum() for one in (part.ACTUAL, part.WEIGHT))
    is_binary = not evidence.is_regression and len(evidence.labels) <= 2
    if is_binary and min(actual, weight - actual) * labels.sum() < _FEWEST_OF_A_CLASS * weight:
        return "too few of the labels are of the rarer class"
    return None


def _may_be_first_weekend(evidence: Evidence | None, finding: Finding) -> bool:
    """No record shows yet what a weekend does, and this began with one and has not outlasted it."""
    if not (evidence and evidence.record.is_dated and isinstance(finding.since, str)):
        return False
    record, began = evidence.record, int(np.datetime64(finding.since, "us").astype(np.int64))
    # A change is dated only roughly, so Friday counts too.
    saturday = (began + DAY - _FIRST_SATURDAY) // _WEEK * _WEEK + _FIRST_SATURDAY
    is_first = began < saturday + 2 * DAY and record.starts[0] > saturday - 6 * DAY
    wait = 0 if finding.kind in ("input", "score") else usual_wait(evidence)
    return bool(is_first and record.latest < saturday + 3.5 * DAY + wait)


def _may_be_a_first_spell(evidence: Evidence | None, finding: Finding) -> bool:
    """In its first weeks, a record has shown little of how far the model's spells can go."""
    if not (evidence and evidence.record.is_dated and finding.kind in _OF_SPELLS):
        return False
    is_slight = finding.is_mild or (
        finding.severity == WARNING and finding.kind in ("ranking", "segment")
    )
    return is_slight and _YOUNG[0] < evidence.record.latest - evidence.record.starts[0] < _YOUNG[1]


def _how_it_does(evidence: Evidence) -> str:
    record, span = evidence.record, _lately(evidence)
    labels = record.column(part.LABELLED)
    last = int(np.flatnonzero(labels)[-1])
    is_old = record.is_dated and record.latest - record.starts[last] > 2 * DAY
    until = f", up to {str(record.since(last))[:10]}" if is_old else ""
    return (
        f"on the last {labels[span].sum():,.0f} labels{until}, its {loss_name(evidence)} is "
        f"{number(evidence.in_units(plain_loss(record).mean(span)))}, "
        f"{against_baseline(evidence, relative_loss(record).mean(span))} a simple baseline's"
        # Repeating the last value, the other simple rule, may do far better than this one.
        + f" (the recent {evidence.task.estimate})"
        * evidence.is_regression
    )


def _urgency(finding: Finding) -> tuple[int, bool, float]:
    """By severity, and then the latest first. A leak leads, and then a loss of skill."""
    is_skill = finding.kind == "skill"
    began = -np.inf if is_skill and finding.severity != FAILING else beginning(finding.since)
    leads = is_skill and finding.severity == FAILING
    return -1 if finding.kind == "leak" else STATUSES.index(finding.severity), not leads, -began


def health_of(evidence: Evidence | None, findings: list[Finding], rise: str = "") -> dict[str, Any]:
    """`rise` tells of an alarm on the loss that still stands."""
    findings = sorted(findings, key=_urgency)
    unknown = _why_unknown(evidence)
    lately = _how_it_does(evidence) if evidence and not unknown else None
    if (
        findings
        and not any(one.is_gross for one in findings)
        and all(_may_be_first_weekend(evidence, one) for one in findings)
    ):
        findings = [one._replace(severity=WARNING) for one in findings if not one.is_mild]
        unknown = "a mild change came with its first weekend, and may pass with it"
    if findings and all(_may_be_a_first_spell(evidence, one) for one in findings):
        findings, unknown = [], "a mild change came in its first three weeks, and may be a spell"
    status = min(
        (one.severity for one in findings), key=STATUSES.index, default=UNKNOWN if unknown else OK
    )
    if status == WARNING and any(one.kind == "leak" for one in findings):
        message = "Its figures may be false, since an input seems to know the outcome"
    elif status == OK and lately and rise:
        message = f"{rise}. Its lead over a baseline has not clearly fallen: {lately}"
    elif status == WARNING and rise:
        message = f"{rise}, and its findings need a look"
    elif status == UNKNOWN and rise:
        message = f"{rise}. More cannot be said, because {unknown}"
    elif status == OK and lately:
        message = f"{_AS_USUAL}: {lately}"
    elif status == WARNING and all(one.kind in _SHORTFALLS for one in findings):
        message = "It falls short, though it may always have done so"
    else:
        message = {
            FAILING: "Recent labels show that it does clearly worse than it did",
            WARNING: "Something has changed, and harm to the whole is not shown, or not yet",
            UNKNOWN: f"Nothing is seen to be broken, but {unknown}",
        }[status]
    listed = [one.to_dict() for one in findings]
    return {"status": status, "message": message, "lately": lately, "findings": listed}


def note_worse_keys(health: dict[str, Any], count: int) -> None:
    """The whole can do as usual while a key has clearly got worse."""
    if count:
        exception = f"{_AS_USUAL}, but for {counted(count, 'key')}"
        health["message"] = health["message"].replace(_AS_USUAL, exception, 1)
