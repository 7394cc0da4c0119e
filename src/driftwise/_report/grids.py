"""The tables of a result, as text cells, for both the terminal and the report."""

from typing import Any, NamedTuple

from driftwise._report.sentences import figure, loss_name, moment

LISTED, _LISTED_SEGMENTS = 12, 6


_OF_MEANS = [
    ("RMSE", "rmse", figure),
    ("predicted total", "predicted_total", figure),
    ("actual total", "actual_total", figure),
]


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def _fixed(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _share(value: float | None) -> str:
    return figure(value, True)


def model_grid(summary: dict[str, Any]) -> Grid:
    columns: list[tuple[str, str, Any]] = [
        ("MAE", "mae", figure),
        ("RMSE", "rmse", figure),
        ("mean risk", "mean_risk", figure),
    ]
    if summary["task"] == "classify":
        columns = [
            ("error", "error", _share),
            ("balanced error", "balanced_error", _share),
            ("mean risk", "mean_risk", _share),
            ("log loss", "log_loss", _fixed),
            ("AUC", "auc", _fixed),
        ]
    if "average_precision" in summary["models"][0]:
        columns.append(("average precision", "average_precision", _fixed))
    columns += [
        ("κ vs majority", "kappa_majority", _fixed),
        ("κ vs no-change", "kappa_no_change", _fixed),
    ]
    columns += [("seconds", "seconds", lambda seconds: f"{seconds:.2f}")]
    rows = [
        [model["name"], *(show(model.get(key)) for _, key, show in columns)]
        for model in summary["models"]
    ]
    return Grid("Models, over all rows", ["model", *(title for title, _, _ in columns)], rows)


def period_grid(summary: dict[str, Any], most: int) -> Grid:
    """The latest periods. If none of them has labels yet, those that last had any come first."""
    periods, is_share = summary["periods"], summary["task"] == "classify"
    last = max(
        (place for place, one in enumerate(periods) if one["labelled"]), default=len(periods)
    )
    shown = periods[-most:]
    if last < len(periods) - most // 2:
        shown = [*periods[: last + 1][-(most // 2 + 1) :], *periods[last + 1 :][-(most // 2) :]]
    columns: list[tuple[str, str, Any]] = [
        ("rows", "rows", "{:,}".format), ("labelled", "labelled", "{:,}".format),
        ("error", "error", _share), ("log loss", "log_loss", _fixed), ("AUC", "auc", _fixed),
        *(_OF_MEANS if summary.get("estimate") == "mean" else [("MAE", "mae", figure)]),
        ("mean risk", "mean_risk", _share if is_share else figure),
        ("alerts", "alerts", "{:,}".format), ("right", "alert_precision", _share),
    ]  # fmt: skip
    columns = [one for one in columns if periods and one[1] in periods[0]]
    rows = [[one["start"], *(show(one[key]) for _, key, show in columns)] for one in shown]
    cut = f", {len(shown)} of {len(periods):,}" if len(shown) < len(periods) else ""
    title = f"Lately, by {summary['period']}{cut}"
    return Grid(title, [f"{summary['period']} from", *(name for name, _, _ in columns)], rows)


def segment_grid(summary: dict[str, Any]) -> Grid:
    """Those whose totals are furthest apart."""
    segments = sorted(
        summary.get("segments", []),
        key=lambda one: -abs(one["predicted_total"] - one["actual_total"]),
    )
    rows = [
        [
            one["segment"],
            f"{one['labelled']:,}",
            *(show(one[key]) for _, key, show in _OF_MEANS[1:]),
        ]
        for one in segments[:_LISTED_SEGMENTS]
    ]
    cut = f", the {len(rows)} furthest off of {len(segments)}" * (len(rows) < len(segments))
    header = ["segment", "labelled", *(title for title, _, _ in _OF_MEANS[1:])]
    return Grid(f"Recent totals by segment{cut}", header, rows)


def class_grid(summary: dict[str, Any]) -> Grid:
    classes = sorted(
        summary["models"][0].get("classes", {}).items(), key=lambda item: -item[1]["support"]
    )
    rows = [
        [
            name,
            figure(one["support"]),
            figure(one["precision"], True),
            figure(one["recall"], True),
            figure(one["coverage"], True),
        ]
        for name, one in classes[:LISTED]
    ]
    title = (
        "Classes" if len(classes) <= LISTED else f"The {LISTED} commonest of {len(classes)} classes"
    )
    return Grid(title, ["class", "rows", "precision", "recall", "in its set"], rows)


def key_grid(summary: dict[str, Any]) -> Grid:
    keys, name = (
        sorted(summary.get("keys", []), key=lambda entry: -entry["models"][0]["scored"]),
        loss_name(summary),
    )
    rows = [
        [
            entry["key"],
            f"{entry['models'][0]['scored']:,}",
            *(figure(model[name], name == "error") for model in entry["models"]),
        ]
        for entry in keys[:LISTED]
    ]
    title = f"{name.capitalize() if name == 'error' else name.upper()} by key" + (
        f", the {LISTED} largest of {len(keys):,}" if len(keys) > LISTED else ""
    )
    return Grid(
        title,
        [summary.get("by", ""), "scored", *(model["name"] for model in summary["models"])],
        rows,
    )


def audit_grid(summary: dict[str, Any]) -> Grid:
    names = {
        "risk": "widest gap between summed loss and summed risk",
        "coverage": "truths outside their set or interval",
        "class_coverage": "truths outside their set, in the class",
        "outlook": "blocks above their limit",
        "quantile": "values too many or too few under the quantile",
        "minimax": "mistakes (minimax bound)",
    }
    rows = [
        [
            f"{names[entry['bound']]} {entry.get('class', entry.get('level', ''))}".rstrip(),
            figure(entry["promised"]),
            figure(entry["observed"]),
            ("held" if entry["informative"] else "says little") if entry["held"] else "broke",
            entry["assumes"],
            ", ".join(
                f"{first:,}–{min(last, summary['rows']):,}" for first, last in entry["where"][-3:]
            )
            or "–",
        ]
        for entry in summary["models"][0]["audit"]
    ]
    return Grid(
        "Audit", ["bound", "at most", "observed", "verdict", "assumes", "latest weak rows"], rows
    )


def change_grid(summary: dict[str, Any]) -> Grid:
    rows = [
        [
            change["feature"],
            change["class"],
            f"{change['moved']:+.3g}",
            f"{change['distance']:.2f}",
            f"{change['speed']:.2g}",
            moment(change),
            "yes" if change["announced"] else "no",
        ]
        for change in summary["changes"][:LISTED]
    ]
    header = [
        "feature",
        "class" if summary["task"] == "classify" else "rows with",
        "mean moved",
        "in spreads",
        "top speed a 1,000 rows",
        "around",
        "beyond chance",
    ]
    return Grid("What changed", header, rows)


def memory_grid(summary: dict[str, Any]) -> Grid:
    memories = summary["models"][0].get("memories", [])[:6]
    rows = [[one["name"], f"{one['rows']:,}", figure(one["share"], True)] for one in memories]
    return Grid("Memories relied on now", ["expert", "rows", "share"], rows)
