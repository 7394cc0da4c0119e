"""Alerts as a reviewer counts them, in words and tables, for the terminal and the report."""

from typing import Any

from driftwise._report.grids import Grid
from driftwise._report.sentences import days_words, rate_words
from driftwise._results.figures import figure

_BASES = {"budget": "the budget", "alerts": "the alerts raised", "positives": "the {} rows"}
_TIMES = {0.5: "half ", 1.0: "", 2.0: "twice "}


def _share(part: float, whole: float) -> str:
    return figure(part / whole if whole else None, True)


def raised_grid(summary: dict[str, Any]) -> Grid:
    review = summary.get("review", {})
    if "all" not in review:
        return Grid("", [], [])
    spans = [("in all", review["all"])]
    if latest := review.get("lately"):
        spans.insert(0, (f"lately, {days_words(latest['start'], latest['end'])}", latest))
    rows = [
        [
            name,
            rate_words(span["rate"]),
            *(f"{span[key]:,.0f}" for key in ("alerts", "labelled", "real")),
            _share(span["real"], span["labelled"]),
            f"{span['positives']:,.0f}",
            _share(span["real"], span["positives"]),
        ]
        for name, span in spans
    ]
    header = ["when", f"alerts {per_words(review)}", "alerts", "with labels", "real", "share real"]
    return Grid("The alerts raised", [*header, f"{review['class']} rows", "share caught"], rows)


def per_words(review: dict[str, Any]) -> str:
    return "a day" if review["per"] == "day" else f"in {review['per']}"


def budget_grid(summary: dict[str, Any]) -> Grid:
    if not (review := summary.get("review")):
        return Grid("", [], [])
    basis, per = _BASES[review["basis"]].format(review["class"]), per_words(review)
    rows = [
        [
            f"{_TIMES[one['times']]}{basis}",
            rate_words(one["alerts"]),
            rate_words(one["alerts"] * one["precision"]),
            figure(one["precision"], True),
            figure(one["recall"], True),
        ]
        for one in review["budgets"]
    ]
    header = ["as many alerts as", f"alerts {per}", f"real {per}", "share real", "share caught"]
    return Grid("What more or fewer alerts would have caught, with hindsight", header, rows)


def recall_notes(summary: dict[str, Any]) -> list[str]:
    """Why the shares caught differ, where more than one is shown."""
    review, lead = summary.get("review", {}), summary["models"][0]
    if "all" not in review or lead["alert_recall"] is None:
        return []
    name, same = review["class"], review["budgets"][1]["recall"]
    own = lead["classes"][name]["recall"]
    scope = " for all keys" * ("keys" in summary)
    return [
        f"Three figures tell how many {name} rows are found. The alerts caught "
        f"{figure(lead['alert_recall'], True)}: that is what happened, with a threshold set as the "
        f"rows came. Hindsight gives {figure(same, True)}, with one threshold{scope} over the "
        f"whole run. The recall of {figure(own, True)} in the table of classes is not of alerts: "
        f"it counts the rows whose prediction was {name}."
    ]
