"""The data behind the charts over time: of the whole run, of each key, and of single columns."""

import collections
from collections.abc import Collection
from typing import Any

import numpy as np

from driftwise._contract.cells import LARGEST_NUMBER, are_categories
from driftwise._monitor.metrics import trail
from driftwise._report.document import listed
from driftwise._report.stretches import Stretches, group_starts
from driftwise._results.course import BLIND_ROWS, ColumnCourse, Course

# These three keep a page under 8 MB, whatever the numbers of keys and alarms.
_POINTS_OF_ALL_KEYS = 64_000
_POINTS_OF_ALL_COLUMNS = 24_000
_KEYS_WITH_LATEST_ROWS = 300
_AXIS_DIGITS = 13  # milliseconds
_VALUE_DIGITS = 7  # a quantity may vary little beside its size
_NAMED_CATEGORIES = 5  # as many as can be told apart by colour and pattern
_LATELY = 5  # a key's latest figure is of the last of so many parts of its labelled rows
OTHER, MISSING = -1, -2  # in place of a category's number


def means(parts: Any, wholes: Any) -> Any:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _view(
    stretches: Stretches, is_quantity: bool, is_rare: bool, digits: int = 5
) -> dict[str, Any]:
    """Means, beside the weights by which the page merges them. What is all absent is left out."""
    sums, others = stretches.sums.T, stretches.losses.transpose(1, 2, 0)

    def mean(part: int, whole: int = trail.WEIGHT, digits: int = digits) -> list[float | None]:
        return listed(means(sums[part], sums[whole]), digits)

    def of_models(part: int) -> list[list[float | None]]:
        return [listed(means(one[part], one[trail.WEIGHT]), digits) for one in (sums, *others)]

    view = {
        "from": listed(stretches.starts, _AXIS_DIGITS),
        "to": listed(stretches.ends, _AXIS_DIGITS),
        "rows": listed(sums[trail.ROWS], _AXIS_DIGITS),
        "weight": listed(sums[trail.WEIGHT], _VALUE_DIGITS),
        "loss": of_models(trail.LOSS),
        "risk": mean(trail.RISK, trail.RISK_WEIGHT),
    }
    if sums[BLIND_ROWS].any() and not is_quantity:
        view["blind"] = listed(sums[BLIND_ROWS], _AXIS_DIGITS)
    if sums[trail.WAITING_ROWS].any():
        view["waiting"] = listed(sums[trail.WAITING_ROWS], _AXIS_DIGITS)
        view["waitingWeight"] = listed(sums[trail.WAITING_WEIGHT], _VALUE_DIGITS)
        view["expected"] = mean(trail.WAITING_RISK, trail.WAITING_WEIGHT)
    if is_quantity and np.isfinite(sums[trail.ACTUAL]).any():
        view["actual"] = mean(trail.ACTUAL, digits=_VALUE_DIGITS)
        view["predicted"] = mean(trail.PREDICTED, digits=_VALUE_DIGITS)
        view["lower"] = mean(trail.LOWER, trail.INTERVAL_WEIGHT, _VALUE_DIGITS)
        view["upper"] = mean(trail.UPPER, trail.INTERVAL_WEIGHT, _VALUE_DIGITS)
    if is_rare:
        view["logLoss"] = of_models(trail.LOG_LOSS)
    if sums[trail.ALERTS].any():
        for name in ("alerts", "alert_weight", "hits", "positives"):
            view[name] = listed(sums[trail.SUM_NAMES.index(name)], _VALUE_DIGITS)
    return view


def _latest(course: Course, is_dated: bool) -> dict[str, Any]:
    if not len(course.latest):
        return {}
    columns = dict(zip(trail.LATEST_NAMES, course.latest.T, strict=True))
    times = columns.pop("time") / 1e6
    rows = {name: listed(values, _VALUE_DIGITS) for name, values in columns.items()}
    rows["row"] = listed(columns["row"], _AXIS_DIGITS)
    return {"latest": rows | ({"time": listed(times, _AXIS_DIGITS)} if is_dated else {})}


def whole_view(
    whole: Stretches, only: Course | None, is_dated: bool, is_quantity: bool, is_rare: bool
) -> dict[str, Any]:
    """Single rows are shown only where there is one course, since keys' rows would be mixed."""
    return _view(whole, is_quantity, is_rare) | (_latest(only, is_dated) if only else {})


def key_views(
    courses: dict[str, Course],
    alarmed: Collection[str],
    is_dated: bool,
    is_quantity: bool,
    is_rare: bool,
) -> dict[str, dict[str, Any]]:
    """With many keys each has fewer points, but for those with an alarm on the page."""
    points, views = max(_POINTS_OF_ALL_KEYS // len(courses), 1), {}
    has_few_keys = len(courses) <= _KEYS_WITH_LATEST_ROWS
    for key, course in courses.items():
        stretches = Stretches.of(course, is_dated)
        if key not in alarmed:
            stretches = stretches.at_most(points)
        views[key] = _view(stretches, is_quantity, is_rare, 5 if has_few_keys else 4)
        if has_few_keys or key in alarmed:
            views[key] |= _latest(course, is_dated)
    return views


def latest_loss(course: Course) -> float:
    labelled = course.sums[course.sums[:, trail.WEIGHT] > 0]
    sums = labelled[-max(len(labelled) // _LATELY, 1) :].sum(0)
    return float(means(sums[trail.LOSS], sums[trail.WEIGHT]))


def column_view(column: ColumnCourse, stretches: Stretches, columns: int) -> dict[str, Any]:
    """`columns` is how many the page shows."""
    count = len(column.parts)
    firsts = group_starts(count, max(_POINTS_OF_ALL_COLUMNS // columns, 1))
    rows = np.add.reduceat(stretches.sums[-count:, trail.ROWS], firsts)
    parts = np.add.reduceat(column.parts[:, : trail.SAMPLE], firsts).T
    samples = column.parts[firsts, trail.SAMPLE]
    view: dict[str, Any] = {
        "from": listed(stretches.starts[-count:][firsts], _AXIS_DIGITS),
        "to": listed(np.maximum.reduceat(stretches.ends[-count:], firsts), _AXIS_DIGITS),
        "rows": listed(rows, _AXIS_DIGITS),
        "missing": listed(1 - (parts[trail.NUMBERS] + parts[trail.CATEGORIES]) / rows),
    }
    if parts[trail.NUMBERS].sum() >= parts[trail.CATEGORIES].sum():
        numbers = np.where(np.abs(samples) <= LARGEST_NUMBER, samples, np.nan)
        return view | {
            "numbers": listed(parts[trail.NUMBERS], _AXIS_DIGITS),
            "mean": listed(means(parts[trail.TOTAL], parts[trail.NUMBERS]), _VALUE_DIGITS),
            "sample": listed(numbers, _VALUE_DIGITS),
        }
    texts = [column.texts[place] for place in firsts]
    commonest = collections.Counter(filter(None, texts)).most_common(_NAMED_CATEGORIES)
    names = [text for text, _ in commonest]
    are_missing = np.isnan(samples) & ~are_categories(samples)
    return view | {
        "names": names,
        "sample": [
            MISSING if is_missing else names.index(text) if text in names else OTHER
            for text, is_missing in zip(texts, are_missing, strict=True)
        ],
    }
