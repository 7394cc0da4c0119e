"""The first model's figures by calendar period."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._contract.task import Task
from driftwise._engine.engine import Engine
from driftwise._monitor.metrics import days as part
from driftwise._monitor.metrics.outcome import SCORE_BINS
from driftwise._results.audit import ratio
from driftwise._results.tally import area_under_curve, quantile_figures

DaySums = tuple[Longs, Doubles2]
_MOST_DAYS, _MOST_WEEKS = 62, 60  # periods of a run, before the next longer kind is the default
_THURSDAY = 3  # the weekday of the first day of 1970


def day_sums(engine: Engine) -> DaySums:
    days = engine.machine.days
    return days.days[: days.count].copy(), days.sums[: days.count].copy()


def _starts(days: Longs, period: str) -> Any:
    if period == "month":
        return days.astype("M8[D]").astype("M8[M]").astype("M8[D]")
    return (days - (days + _THURSDAY) % 7 * (period == "week")).astype("M8[D]")


def _figures(sums: Doubles, task: Task, is_ranked: bool, has_alerts: bool) -> dict[str, Any]:
    weight = sums[part.WEIGHT]
    loss, squared = ratio(sums[part.LOSS], weight), ratio(sums[part.SQUARED_LOSS], weight)
    figures: dict[str, Any] = {"rows": int(sums[part.ROWS]), "labelled": int(sums[part.LABELLED])}
    if task.is_quantity:
        figures |= {"mae": loss, "rmse": squared and squared**0.5}
        figures["actual_total"] = float(sums[part.ACTUAL])
        figures["predicted_total"] = float(sums[part.PREDICTED])
        figures |= quantile_figures(task, sums[part.FIRST_BIN :])
    else:
        figures |= {"error": loss, "log_loss": ratio(sums[part.LOG_LOSS], weight)}
    if is_ranked and len(sums) > part.FIRST_BIN:
        others, own = sums[part.FIRST_BIN :].reshape(2, SCORE_BINS)
        figures["auc"] = area_under_curve(own, others) if own.any() and others.any() else None
    if has_alerts:
        figures["alerts"] = int(sums[part.ALERTS])
        figures["alert_precision"] = ratio(sums[part.HITS], sums[part.ALERT_WEIGHT])
        figures["alert_recall"] = ratio(sums[part.HITS], sums[part.ACTUAL])
    return figures | {
        "mean_risk": ratio(sums[part.RISK], sums[part.RISK_WEIGHT]),
        "coverage": ratio(sums[part.COVERED], weight),
    }


def periods_of(
    parts: Sequence[DaySums],
    period: str | None,
    task: Task,
    is_ranked: bool,
    has_alerts: bool,
) -> dict[str, Any]:
    """`parts` are the keys'. Rows with no dates have no periods."""
    if not (parts := [one for one in parts if len(one[0])]):
        return {"period": None, "periods": []}
    days = np.concatenate([days for days, _ in parts])
    span = days.max() - days.min()
    period = period or (
        "day" if span < _MOST_DAYS else "week" if span < 7 * _MOST_WEEKS else "month"
    )
    starts, places = np.unique(_starts(days, period), return_inverse=True)
    totals = np.zeros((len(starts), parts[0][1].shape[1]))
    np.add.at(totals, places, np.concatenate([sums for _, sums in parts]))
    entries = [
        {"start": str(start)} | _figures(sums, task, is_ranked, has_alerts)
        for start, sums in zip(starts, totals, strict=True)
    ]
    return {"period": period, "periods": entries}
