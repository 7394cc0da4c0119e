"""The labels as an input: how many come, their mix, and how late."""

from collections.abc import Iterator

import numpy as np

from driftwise._base.durations import DAY, HOUR
from driftwise._base.errors import shown
from driftwise._compiled.state import Doubles
from driftwise._monitor.metrics import recent as part
from driftwise._results.figures import counted
from driftwise._results.health.findings import WARNING, Evidence, Finding, number, odds_ratio, share
from driftwise._results.health.shifts import Series, Shift, find_shift

_DELAY_SPREADS = 2.0  # beyond the mean delay, by when most labels have come
# Where labels have always come with their rows, the rest get this long: days, or a share of rows.
_PATIENCE, _PATIENT_SHARE = 3 * DAY, 0.1
_RATE_SHARE, _WAITS_SEEN = 0.7, 2.5
_ODDS_FACTOR, _GROSS_ODDS_FACTOR = 2.0, 8.0
_OFFSET, _GROSS_OFFSET = 0.8, 2.0  # in asinh of about a standard deviation
_DELAY_FACTOR = 2.0
_NEARLY_ALL = 0.995


def usual_wait(evidence: Evidence) -> float:
    """In ticks: by then a row's label has usually come."""
    record = evidence.record
    reports, span = record.column(part.REPORTS), record.latest - record.starts[0]
    # The later half, for a model whose history came with its labels.
    later = slice(int(np.searchsorted(np.cumsum(reports), reports.sum() / 2)), None)
    waits = []
    for stretches in (slice(None), later):
        count = reports[stretches].sum() or 1.0
        mean = record.sums[stretches, part.DELAY].sum() / count
        variance = max(record.sums[stretches, part.SQUARED_DELAY].sum() / count - mean**2, 0)
        waits.append(mean + _DELAY_SPREADS * np.sqrt(variance))
    if max(waits) > 0:
        return float(max(waits))
    patience = _PATIENT_SHARE * span
    return evidence.longest_wait or (min(_PATIENCE, 3 * patience) if record.is_dated else patience)


def due_rows(evidence: Evidence) -> Doubles:
    """Each stretch's rows, or none if its labels may be yet to come."""
    record = evidence.record
    are_due = record.starts + record.width <= record.latest - usual_wait(evidence)
    return np.asarray(record.column(part.ROWS) * are_due)


def _length(ticks: float, is_dated: bool) -> str:
    if not is_dated:
        return counted(ticks, "row")
    size, unit = (DAY, "days") if ticks >= 2 * DAY else (HOUR, "hours")
    length = number(ticks / size)
    return f"{length} {unit.removesuffix('s') if length == '1' else unit}"


def _is_a_missing_night(evidence: Evidence, series: Series, shift: Shift) -> bool:
    """A night on which nothing came took its labels with it, and no more are lacking than those."""
    rows = evidence.record.column(part.ROWS)
    empty = np.count_nonzero(rows[shift.start : -1] == 0) - np.mean(rows[: shift.start] == 0) * len(
        rows[shift.start :]
    )
    lacking = (shift.usual - shift.now) * series.weights[shift.start :].sum()
    return bool(
        evidence.record.is_dated
        and lacking <= 1.5 * empty * shift.usual * rows[: shift.start].mean()
    )


def _with_held(evidence: Evidence, series: Series, shift: Shift) -> Shift | None:
    """A label that the gate holds has come, though the record lacks it."""
    rows = evidence.record.column(part.ROWS)[shift.start :].sum()
    if not (held := sum(count for age, count in evidence.held if age < rows)):
        return shift
    now = shift.now + held / series.weights[shift.start :].sum()
    return shift._replace(now=now) if now < _RATE_SHARE * shift.usual else None


def _rate(evidence: Evidence) -> Iterator[Finding]:
    record, rows = evidence.record, due_rows(evidence)
    series = Series.of_shares(record.column(part.REPORTS) * (rows > 0), rows)
    # Labels that have stopped never become the usual thing.
    shift = find_shift(series, -1, lambda usual, now: now < _RATE_SHARE * usual)
    shift = shift or find_shift(series, -1, lambda usual, now: now < usual / 10, longest=1)
    shift = shift and _with_held(evidence, series, shift)
    # Labels may come in lumps, and one lump does not show how far apart they are.
    if (
        shift
        and not _is_a_missing_night(evidence, series, shift)
        and record.latest - record.starts[0] > _WAITS_SEEN * usual_wait(evidence)
    ):
        words = (
            f"Labels have {'dropped' if shift.now else 'stopped'}: {share(shift.now)} of the "
            f"rows that should have one by now do, where {share(shift.usual)} is usual"
        )
        yield Finding(
            "label_rate", WARNING, record.since(shift.start), words, size=shift.now / shift.usual
        )


def _mix_finding(since: str | int, words: str, size: float, is_gross: bool) -> Finding:
    return Finding(
        "label_mix", WARNING, since, words, size=size, is_gross=is_gross, is_mild=not is_gross
    )


def _class_mix(evidence: Evidence) -> Iterator[Finding]:
    record, reports = evidence.record, evidence.record.column(part.REPORTS)
    whole, noun = reports, "labels"
    if evidence.holds_labels:  # the other outcomes of young rows have not come yet
        has_come = np.arange(len(reports)) <= np.flatnonzero(reports).max(initial=-1)
        whole, noun = record.column(part.ROWS) * has_come, "rows"
    found = []
    for code, label in enumerate(evidence.labels[: part.COUNTED_CLASSES - 1]):
        series = Series.of_shares(record.column(part.FIRST_CLASS + code), whole)
        rise = find_shift(series, 1, lambda usual, now: odds_ratio(usual, now) >= _ODDS_FACTOR)
        # One class alone never becomes the usual thing.
        rise = rise or find_shift(
            series, 1, lambda usual, now: (now == 1) & (usual < _NEARLY_ALL), longest=1
        )
        # Many classes come and go by themselves, unless one takes over.
        if rise and (len(evidence.labels) < part.COUNTED_CLASSES or rise.now > 0.9):
            found.append((rise.score, label, rise))
    for _, label, rise in sorted(found)[-1:]:
        now, usual = share(rise.now), share(rise.usual)
        words = f"{now} of the {noun} are {shown(label)}, where {usual} is usual"
        is_gross = odds_ratio(rise.usual, rise.now) >= _GROSS_ODDS_FACTOR
        yield _mix_finding(
            record.since(rise.start), words, rise.now / (rise.usual or rise.now), bool(is_gross)
        )


def _value_mix(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    reports = record.column(part.REPORTS)
    if evidence.holds_labels:
        reports = reports * (due_rows(evidence) > 0)
    sums, squares = (
        record.column(one) * (reports > 0) for one in (part.OFFSET, part.SQUARED_OFFSET)
    )
    series = Series.of_values(sums, squares, reports)
    for side, word in ((1, "higher"), (-1, "lower")):
        if shift := find_shift(series, side, lambda usual, now: np.abs(now - usual) >= _OFFSET):
            is_gross = bool(abs(shift.now - shift.usual) >= _GROSS_OFFSET)
            words = f"The labels are {'far ' * is_gross}{word} than they were"
            yield _mix_finding(
                record.since(shift.start), words, abs(shift.now - shift.usual), is_gross
            )


def _delay(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    delays = record.column(part.DELAY)
    reports = record.column(part.REPORTS) * (
        delays > 0
    )  # those that came with their rows say nothing
    series = Series.of_values(delays, record.column(part.SQUARED_DELAY), reports)
    if shift := find_shift(
        series, 1, lambda usual, now: now > _DELAY_FACTOR * usual + record.width
    ):
        now, usual = (_length(one, record.is_dated) for one in (shift.now, shift.usual))
        words = f"Labels take {now} to come, where {usual} is usual"
        yield Finding(
            "label_delay", WARNING, record.since(shift.start), words, size=shift.now / shift.usual
        )


def feed_findings(evidence: Evidence) -> list[Finding]:
    mix = _value_mix if evidence.is_regression else _class_mix
    return [*_rate(evidence), *mix(evidence), *_delay(evidence)]
