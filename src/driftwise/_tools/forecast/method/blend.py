"""The blend of a model's members, from past forecasts whose outcomes are known."""

import itertools

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2
from driftwise._tools.forecast.method.model import MEMBERS

_PARTS = 4  # blends are tried in quarters
_SHARES = itertools.product(range(_PARTS + 1), repeat=len(MEMBERS))
_BLENDS = np.array([parts for parts in _SHARES if sum(parts) == _PARTS]) / _PARTS
_FIRST_BLEND = np.array([0.0, 0.25, 0.75, 0.0])  # until the backtest shows a better one
_FIRST_BLEND_WEIGHT = 10  # in origins
_BLEND_CASES = 8000  # enough to choose among so few
_TIE = 0.005  # blends within about this share of the least error are averaged
_LARGEST_ERROR = 100  # scales; so that one wild value cannot choose for every series


def best_blend(
    members: Doubles2, actual: Doubles, scale: Doubles, origins: int, is_mean: bool
) -> Doubles:
    """Weights for MEMBERS, by their scaled error."""
    usable = np.flatnonzero(scale > 0)
    if not len(usable):
        return _FIRST_BLEND
    if len(usable) > _BLEND_CASES:
        usable = np.random.default_rng(0).choice(usable, _BLEND_CASES, replace=False)
    errors = (members[usable] - actual[usable, None]) / scale[usable, None]
    errors = np.minimum(np.abs(errors @ _BLENDS.T), _LARGEST_ERROR)
    losses = np.sqrt(np.mean(errors**2, 0)) if is_mean else errors.mean(0)
    likelihoods = np.exp((losses.min() - losses) / (_TIE * losses.min() + 1e-12))
    trust = origins / (origins + _FIRST_BLEND_WEIGHT)
    return np.asarray(
        trust * likelihoods @ _BLENDS / likelihoods.sum() + (1 - trust) * _FIRST_BLEND
    )
