"""The backtest's figures, and what they mean for the user."""

from typing import Any

import numpy as np

from driftwise._tools.forecast.backtest import Forecasts
from driftwise._tools.forecast.model import MEMBERS
from driftwise._tools.forecast.timeline import counted

_COVERAGE_SLACK = 0.05  # a backtest that falls shorter than this is worth a warning
_LEAST_ORIGINS = 10


def _mean(values: Any) -> float | None:
    return float(values.mean()) if len(values) else None


def _figures(said: Forecasts, chosen: Any) -> dict[str, Any]:
    actual, scale = said.actual[chosen], said.scale[chosen]
    errors, has_scale = np.abs(said.prediction[chosen] - actual), scale > 0
    naive_errors, tested = np.abs(said.naive[chosen] - actual), said.is_calibrated[chosen]
    covered = (said.lower[chosen] <= actual) & (actual <= said.upper[chosen])
    return {
        "forecasts": len(actual),
        "scaled_error": _mean(errors[has_scale] / scale[has_scale]),
        "naive_scaled_error": _mean(naive_errors[has_scale] / scale[has_scale]),
        "mae": _mean(errors),
        "mean_risk": _mean(said.risk[chosen][tested]),
        "intervals": int(tested.sum()),
        "coverage": _mean(covered[tested]),
    }


def backtest_summary(said: Forecasts, steps: int) -> dict[str, Any]:
    past = np.flatnonzero(~np.isnan(said.actual))  # in order of their steps
    by_step = np.split(past, np.searchsorted(said.cases.steps[past], np.arange(2, steps + 2)))
    return {
        "origins": len(np.unique(said.cases.origins[past])),
        "series": len(np.unique(said.cases.series[past])),
        **_figures(said, past),
        "blend": dict(zip(MEMBERS, said.blend.tolist(), strict=True)),
        "steps": [{"step": at + 1, **_figures(said, by_step[at])} for at in range(steps)],
    }


def backtest_warnings(backtest: dict[str, Any], calibrated: int, coverage: float) -> list[str]:
    """`calibrated` counts the steps whose intervals come from past errors."""
    warnings, steps = [], len(backtest["steps"])
    if backtest["origins"] < _LEAST_ORIGINS:
        warnings.append(
            f"the history is too short for a sound backtest: it has room for "
            f"{counted(backtest['origins'], 'origin')}. Treat the forecast and its figures as rough"
        )
    if calibrated < steps and (backtest["mae"] != 0 or backtest["origins"] < _LEAST_ORIGINS):
        warnings.append(
            f"the history is too short to calibrate intervals from step {calibrated + 1} on. They "
            "assume that the error grows as the root of the step"
        )
    if (backtest["scaled_error"] or 0) > (backtest["naive_scaled_error"] or 0) + 1e-6:
        warnings.append(
            f"in the backtest the forecast lost to the naive one, with a scaled error of "
            f"{backtest['scaled_error']:.3g} against {backtest['naive_scaled_error']:.3g}"
        )
    if backtest["intervals"] and backtest["coverage"] < coverage - _COVERAGE_SLACK:
        warnings.append(
            f"in the backtest the intervals held only {backtest['coverage']:.0%} of the values, "
            f"and not {100 * coverage:g}%. These may be too narrow as well"
        )
    return warnings
