"""From past forecasts whose outcomes are known: the blend, and each step's interval and risk."""

import itertools
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._tools.forecast.model import MEMBERS

_PARTS = 4  # blends are tried in quarters
_BLENDS = (
    np.array(
        [
            parts
            for parts in itertools.product(range(_PARTS + 1), repeat=len(MEMBERS))
            if sum(parts) == _PARTS
        ]
    )
    / _PARTS
)
_FIRST_BLEND = np.array([0.0, 0.25, 0.75, 0.0])  # until the backtest shows a better one
_FIRST_BLEND_WEIGHT = 10  # in origins
_BLEND_CASES = 4000  # enough to choose among so few
_TIE = 0.005  # blends within about this share of the least error are averaged
_ENOUGH_ERRORS = 400  # for a coverage within 1.5 points; a step with fewer borrows from neighbours
_MOST_KNOTS = 64  # steps that are calibrated; those between are interpolated
_HEAVIEST_UNITS = 0.9  # a quantile; so that one large series does not set the risk of all
_LARGEST_ERROR = 100  # units; so that one wild value cannot set the risk of every series


class Calibration(NamedTuple):
    """`widths` and `risks` are in units, for each step. Beyond `reach` they are extrapolated."""

    widths: Doubles
    risks: Doubles
    reach: int


def best_blend(members: Doubles2, actual: Doubles, scale: Doubles, origins: int) -> Doubles:
    """Weights for MEMBERS, by their scaled error."""
    usable = np.flatnonzero(scale > 0)
    if not len(usable):
        return _FIRST_BLEND
    if len(usable) > _BLEND_CASES:
        usable = np.random.default_rng(0).choice(usable, _BLEND_CASES, replace=False)
    errors = (members[usable] - actual[usable, None]) / scale[usable, None]
    losses = np.minimum(np.abs(errors @ _BLENDS.T), _LARGEST_ERROR).mean(0)
    likelihoods = np.exp((losses.min() - losses) / (_TIE * losses.min() + 1e-12))
    trust = origins / (origins + _FIRST_BLEND_WEIGHT)
    return np.asarray(
        trust * likelihoods @ _BLENDS / likelihoods.sum() + (1 - trust) * _FIRST_BLEND
    )


def calibrate(
    errors: Doubles, units: Doubles, steps: Longs, horizon: int, coverage: float
) -> Calibration:
    """From absolute errors in units, in order of their steps."""
    longest = int(steps.max(initial=0))
    knots = np.arange(1, longest + 1)
    if longest > _MOST_KNOTS:
        knots = np.unique(np.geomspace(1, longest, _MOST_KNOTS).round().astype(int))
    ends = np.searchsorted(steps, np.arange(2 * horizon + 1), side="right")
    # So that risks add up to the errors in the target's own terms.
    weights = np.minimum(units, np.quantile(units, _HEAVIEST_UNITS)) if len(units) else units
    found: list[Any] = []
    for step in knots.tolist():
        radii = np.arange(step // 2 + 1)
        counts = ends[step + radii] - ends[step - radii - 1]
        radius = radii[min(int(np.searchsorted(counts, _ENOUGH_ERRORS)), len(radii) - 1)]
        span = slice(ends[step - radius - 1], ends[step + radius])
        own = np.minimum(errors[span], _LARGEST_ERROR)
        rank = math.ceil((len(own) + 1) * coverage)  # as in split conformal prediction
        if rank > len(own):
            break
        width = np.partition(own, rank - 1)[rank - 1]
        found.append((step, width, np.average(own, weights=weights[span])))
    normal_width = NormalDist().inv_cdf((1 + coverage) / 2) * math.sqrt(math.pi / 2)
    places, widths, risks = np.array(found or [(1, normal_width, 1)]).T
    every = np.arange(1, horizon + 1)
    growth = np.sqrt(np.maximum(every / places[-1], 1))  # as a random walk's error grows
    return Calibration(
        np.interp(every, places, widths) * growth,
        np.interp(every, places, risks) * growth,
        int(places[-1]) if found else 0,
    )
