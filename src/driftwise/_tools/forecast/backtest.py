"""Forecasts from many past origins, and then from the last, all made in one way.

Each uses only what was known at its origin: its features, its model, its blend and its interval.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._tools.forecast.calibration import best_blend, calibrate
from driftwise._tools.forecast.cases import Cases, Panel
from driftwise._tools.forecast.features import Described, describe
from driftwise._tools.forecast.model import MEMBERS, Model

_BACKTEST_FITS = 2  # a third cost a quarter more time, and gained nothing
_TRAINING_CASES = 12_000  # for each fit; twice as many gained under 1%
_NEAR_BIAS = 1.5  # the first steps differ most from each other, so they are drawn more often
_MOST_REPEATS = 6  # of one value, at different steps
_BACKTEST_CASES = 40_000  # past this, the series are sampled
_CELLS_FOR_A_CASE = 10  # a large panel can afford more
_FEWEST_ORIGINS = 40  # for many series
_MOST_ORIGINS = 400  # for one
_FEWEST_SERIES = 10
_CALIBRATIONS = 16  # times that the blend and the intervals are renewed in the backtest


class Forecasts(NamedTuple):
    """The backtest's cases, and those from the last origin, whose `actual` is NaN."""

    cases: Cases
    actual: Doubles
    prediction: Doubles
    lower: Doubles
    upper: Doubles
    risk: Doubles
    is_calibrated: NDArray[np.bool_]
    naive: Doubles
    scale: Doubles
    blend: Doubles  # the last one


def first_origin(last: int) -> int:
    """No backtest begins sooner."""
    return last // 2


def _backtest_cases(panel: Panel, steps: int, seed: int) -> Cases:
    count, budget = len(panel.values), max(_BACKTEST_CASES, panel.values.size // _CELLS_FOR_A_CASE)
    wanted = int(np.clip(budget // (count * steps), _FEWEST_ORIGINS, _MOST_ORIGINS))
    # Far enough apart to differ, and never in step with a season.
    room = panel.last - first_origin(panel.last)
    stride = max(min(steps // 2, room // wanted), 1)
    while any(math.gcd(stride, season) > 1 for season in panel.seasons):
        stride -= 1
    origins = np.arange(panel.last - 1, first_origin(panel.last) - 1, -stride)[:wanted][::-1]
    kept = max(budget // (max(len(origins), 1) * steps), _FEWEST_SERIES)
    series = np.random.default_rng(seed).permutation(count)[:kept]
    cases = Cases.crossed(np.sort(series), origins, steps)
    cases = cases.take(cases.targets <= panel.last)
    return cases.take(~np.isnan(panel.values[cases.series, cases.targets]))


def _training_cases(panel: Panel, cut: int, steps: int, seed: int) -> Cases:
    """Values up to `cut`, each forecast from a random number of steps before it."""
    generator = np.random.default_rng([seed, cut])
    series, targets = np.nonzero(~np.isnan(panel.values[:, : cut + 1]))
    count = min(_TRAINING_CASES, len(series) * min(steps, _MOST_REPEATS))
    chosen = generator.choice(max(count, len(series)), count, replace=False) % max(len(series), 1)
    ahead = 1 + (steps * generator.random(count) ** _NEAR_BIAS).astype(np.int64)
    return Cases(series[chosen], targets[chosen] - ahead, ahead)


def _starts_of_parts(origins: Longs, parts: int) -> list[int]:
    return [int(part[0]) for part in np.array_split(origins, parts) if len(part)]


def _members(
    panel: Panel, tests: Cases, steps: int, starts: Longs, seed: int
) -> tuple[Described, Doubles2]:
    """What each of MEMBERS says of each test, by the latest model fitted before its origin."""
    cuts = [*_starts_of_parts(np.unique(tests.origins)[:-1], _BACKTEST_FITS), panel.last]
    lessons = [_training_cases(panel, cut, steps, seed) for cut in cuts]
    lessons = [cases.take(cases.origins >= starts[cases.series]) for cases in lessons]
    every = Cases(*map(np.concatenate, zip(tests, *lessons, strict=True)))
    described = describe(panel, every, steps)
    ends = np.cumsum([len(cases.steps) for cases in (tests, *lessons)])
    fit_of_test = np.searchsorted(cuts, tests.origins, side="right") - 1
    members = np.empty((len(tests.steps), len(MEMBERS)))
    for index, cases in enumerate(lessons):
        actual = panel.values[cases.series, cases.targets]
        distinct = len(np.unique(cases.series * (panel.last + 1) + cases.targets))
        own = described.take(slice(ends[index], ends[index + 1]))
        model = Model(own, cases.steps, actual, distinct, seed)
        chosen = np.flatnonzero(fit_of_test == index)
        members[chosen] = model.predict(described.take(chosen), tests.steps[chosen])
    return described.take(slice(ends[0])), members


def forecast_panel(panel: Panel, steps: int, coverage: float, seed: int) -> Forecasts:
    """Every series must have a value."""
    starts = np.argmax(~np.isnan(panel.values), axis=1)
    past = _backtest_cases(panel, steps, seed)
    past = past.take(past.origins >= starts[past.series])
    past = past.take(np.argsort(past.steps, kind="stable"))
    coming = Cases.crossed(np.arange(len(starts)), np.array([panel.last]), steps)
    cases = Cases(*map(np.concatenate, zip(past, coming, strict=True)))
    actual = np.append(panel.values[past.series, past.targets], np.full(len(coming.steps), np.nan))
    described, members = _members(panel, cases, steps, starts, seed)

    origins, unit = np.unique(past.origins), described.unit
    renewals = [*_starts_of_parts(origins, _CALIBRATIONS), panel.last]
    prediction, width, risk = np.full((3, len(actual)), np.nan)
    is_calibrated = np.zeros(len(actual), bool)
    for origin, end in itertools.pairwise([*renewals, panel.last + 1]):
        known = np.flatnonzero((cases.targets <= origin) & (unit > 0))
        blend = best_blend(
            members[known], actual[known], described.scale[known], int((origins < origin).sum())
        )
        errors = np.abs(members[known] @ blend - actual[known]) / unit[known]
        calibration = calibrate(errors, unit[known], cases.steps[known], steps, coverage)
        own = np.flatnonzero((cases.origins >= origin) & (cases.origins < end))
        prediction[own] = members[own] @ blend
        width[own] = unit[own] * calibration.widths[cases.steps[own] - 1]
        risk[own] = unit[own] * calibration.risks[cases.steps[own] - 1]
        is_calibrated[own] = cases.steps[own] <= calibration.reach
    lower, upper = np.maximum(prediction - width, described.floor), prediction + width
    return Forecasts(
        cases, actual, prediction, lower, upper, risk, is_calibrated, described.naive,
        described.scale, blend,
    )  # fmt: skip
