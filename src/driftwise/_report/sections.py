"""The parts of the report that are lists and tables: inputs, classes and keys."""

import collections
from typing import Any, NamedTuple

from driftwise._contract.task import MEASURE_TITLES
from driftwise._learners.catalogue import BASELINES
from driftwise._report.document import listed
from driftwise._report.sentences import loss_name
from driftwise._report.views import latest_loss
from driftwise._results.course import Course

_LISTED_COLUMNS = 12
_LISTED_FEATURES = 8  # under one column
_CONFUSED_CLASSES = 10  # as many as fit across a page


class Group(NamedTuple):
    """A column, with the features that were made from it."""

    column: str
    share: float
    features: list[dict[str, Any]]
    unlisted: int


def importance_groups(model: dict[str, Any]) -> list[Group]:
    features = collections.defaultdict(list)
    for entry in model.get("importance", []):
        features[entry["column"]].append(entry)
    groups = [
        Group(
            column,
            sum(entry["share"] for entry in entries),
            entries[:_LISTED_FEATURES],
            max(len(entries) - _LISTED_FEATURES, 0),
        )
        for column, entries in features.items()
    ]
    return sorted(groups, key=lambda group: -group.share)[:_LISTED_COLUMNS]


def confusion(summary: dict[str, Any], courses: dict[str, Course]) -> dict[str, Any] | None:
    """Of the commonest classes. A row's shares are of all its answers, listed or not."""
    pairs: dict[tuple[str, str], float] = collections.defaultdict(float)
    totals: dict[str, float] = collections.defaultdict(float)
    for key in sorted(courses):
        for pair, weight in courses[key].pairs.items():
            pairs[pair] += weight
            totals[pair[0]] += weight
    if not pairs:
        return None
    classes = summary["models"][0]["classes"]
    names = sorted(classes, key=lambda name: -classes[name]["support"])[:_CONFUSED_CLASSES]
    rows = [
        (actual, [(pairs[actual, said], pairs[actual, said] / totals[actual]) for said in names])
        for actual in names
        if totals[actual]
    ]
    return {"names": names, "rows": rows, "total": sum(totals.values()), "classes": len(classes)}


def key_table(summary: dict[str, Any], courses: dict[str, Course]) -> dict[str, Any]:
    name, unit = loss_name(summary), "share" if summary["task"] == "classify" else "number"
    noun = MEASURE_TITLES[name]
    alarms, rows = collections.Counter(alarm["key"] for alarm in summary["alarms"]), []
    for entry in summary["keys"]:
        key, (lead, *others) = entry["key"], entry["models"]
        rules = [one[name] for one in others if one["name"] in BASELINES and one[name] is not None]
        best, loss = min(rules, default=None), lead[name]
        gain = 1 - loss / best if best and loss is not None else None
        figures = listed([loss, latest_loss(courses[key]), best, gain], 6)
        rows.append([key, lead["scored"], *figures, alarms[key]])
    columns = [
        (summary["by"], "text"),
        ("labelled rows", "count"),
        (noun, unit),
        ("error lately" if name == "error" else "MAE lately", unit),
        ("simple rule", unit),
        ("gain on it", "change"),
        ("alarms", "count"),
    ]
    return {"columns": columns, "rows": rows}
