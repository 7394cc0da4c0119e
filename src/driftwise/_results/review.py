"""A search for rare rows in a reviewer's terms: alerts a day, and how many of them were real."""

from typing import Any

import numpy as np

from driftwise._base.durations import DAY
from driftwise._compiled.state import Doubles, Doubles2
from driftwise._config.budgets import budget_in
from driftwise._monitor.metrics import days as part
from driftwise._results.audit import ratio
from driftwise._results.periods import DaySums, date_of, lately
from driftwise._results.tally import Tally, ranked_weights

_MULTIPLES = (0.5, 1.0, 2.0)
_ROWS_A_UNIT = 1000  # in place of a day, for rows with no dates


def catches(lead: Tally, name: str) -> Doubles2 | None:
    """For each threshold, highest first: the weight of the rows above it, and of the class's."""
    if (weights := ranked_weights(lead, name)) is None:
        return None
    positives, negatives = weights[0][::-1], weights[1][::-1]
    return np.cumsum([positives + negatives, positives], 1)[:, positives + negatives > 0]


def _open_days(days: DaySums) -> DaySums:
    """From the first on which an alert was possible. Before any label, a model can raise none."""
    numbers, sums = days
    for column in (part.ALERTS, part.WEIGHT):
        if sums[:, column].any():
            first = np.flatnonzero(sums[:, column])[0]
            return numbers[first:], sums[first:]
    return numbers[:0], sums[:0]


def _lately(days: DaySums) -> dict[str, Any]:
    numbers, sums = days[0], days[1].sum(0)
    return {
        "start": date_of(numbers[0]),
        "end": date_of(numbers[-1]),
        "rate": float(sums[part.ALERTS] / len(numbers)),
        "alerts": int(sums[part.ALERTS]),
        "labelled": float(sums[part.ALERT_WEIGHT]),
        "real": float(sums[part.HITS]),
        "positives": float(sums[part.ACTUAL]),
    }


def _in_all(lead: Tally, rate: float) -> dict[str, Any]:
    hits, wrong, misses = (lead.sums[f"alerts_{one}"] for one in ("hits", "false_alerts", "misses"))
    return {
        "rate": rate,
        "alerts": int(lead.sums["alerts_raised"]),
        "labelled": float(hits + wrong),
        "real": float(hits),
        "positives": float(hits + misses),
    }


def _with_hindsight(curve: Doubles2, alerts: float, rows: float) -> dict[str, float | None]:
    """If so many of so many rows had been alerts, by one threshold."""
    raised: Doubles = np.append(0, curve[0])
    taken = min(alerts / rows, 1) * raised[-1]
    real = float(np.interp(taken, raised, np.append(0, curve[1])))
    return {
        "alerts": min(alerts, rows),
        "precision": ratio(real, taken),
        "recall": ratio(real, curve[1, -1]),
    }


def review_of(
    summary: dict[str, Any], lead: Tally, name: str, days: DaySums
) -> dict[str, Any] | None:
    if (curve := catches(lead, name)) is None:
        return None
    model, days = summary["models"][0], _open_days(days)
    review: dict[str, Any] = {"class": name, "per": "day", "days": len(days[0])}
    if review["days"]:
        rows, rate = (float(days[1][:, one].mean()) for one in (part.ROWS, part.ALERTS))
    else:
        review["per"], rows = f"{_ROWS_A_UNIT:,} rows", _ROWS_A_UNIT
        rate = rows * model.get("alerts", 0) / max(summary["rows"] - model["before_any_label"], 1)
    if "alerts" in model:
        review["all"] = _in_all(lead, rate)
        if len((latest := lately(days))[0]):
            review["lately"] = _lately(latest)
    basis, usual = "alerts", rate
    if not rate:
        basis, usual = "positives", float(rows * curve[1, -1] / curve[0, -1])
    if "alert_budget" in summary and review["per"] == "day":
        count, period = budget_in(summary["alert_budget"])
        basis, usual = "budget", count * DAY / period * max(len(summary.get("keys", ())), 1)
    budgets = [{"times": one} | _with_hindsight(curve, one * usual, rows) for one in _MULTIPLES]
    return review | {"rows": rows, "basis": basis, "budgets": budgets}
