"""One model for all series and steps: a linear mix of the simple forecasts, then boosted trees.

Both minimise absolute error, in each case's own unit, so series of all sizes share them.
"""

from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._tools.forecast.features import Described

MEMBERS = ("simple", "linear", "trees", "seasonal_naive")
_RIDGE = 100.0  # in cases: a mix fitted to fewer stays near the reference
_REWEIGHTINGS = 5  # of least squares, to approach least absolute error
_SMOOTHING = 0.3  # units; within this the loss is quadratic, which gives it a gradient to follow
_HEAVIEST = 3.0  # cases are weighted to give scaled error, but a tiny scale must not rule the fit
_LEAST_FOR_TREES = 60  # distinct values to learn from
_BINNED_CASES = 2000  # they come in random order, and finding bins in them all is slow
_ROUNDS = 50  # few, since the trees only correct the mix
_SETTINGS = {
    "max_depth": 6,
    "eta": 0.25,
    "min_child_weight": 20,
    "lambda": 20,
    "colsample_bytree": 0.6,
    "max_bin": 64,
    "base_score": 0,
    "nthread": 1,  # so that the result is the same on any machine
}


def _bands(steps: Longs) -> Longs:
    """1, 2 to 3, 4 to 7, and so on."""
    return np.log2(steps).astype(np.int64)


def _least_absolute(inputs: Any, outcomes: Doubles, weights: Doubles) -> Doubles:
    inputs, mix = np.nan_to_num(inputs).astype(float), np.zeros(inputs.shape[1])
    for _ in range(_REWEIGHTINGS):
        weighted = inputs.T * (weights / np.hypot(outcomes - inputs @ mix, _SMOOTHING))
        mix = np.linalg.solve(weighted @ inputs + _RIDGE * np.eye(len(mix)), weighted @ outcomes)
    return mix


class Model:
    def __init__(
        self, cases: Described, steps: Longs, actual: Doubles, distinct: int, seed: int
    ) -> None:
        """`distinct` counts the values behind the cases, since each serves at several steps."""
        are_usable = cases.unit > 0
        cases, steps = cases.take(are_usable), steps[are_usable]
        outcomes = (actual[are_usable] - cases.reference) / cases.unit
        weights = np.minimum(
            cases.unit / np.where(cases.scale > 0, cases.scale, cases.unit), _HEAVIEST
        )
        weights /= weights.mean() if len(weights) else 1
        bands = _bands(steps)
        self._mixes = np.zeros((bands.max(initial=0) + 1, cases.departures.shape[1]))
        for band in np.unique(bands):
            own = bands == band
            share = min(distinct / own.sum(), 1)
            self._mixes[band] = _least_absolute(
                cases.departures[own], outcomes[own], share * weights[own]
            )
        self._trees = None
        if min(distinct, len(steps)) >= _LEAST_FOR_TREES:
            linear = self._linear(cases, steps)
            repeats = max(len(steps) / distinct, 1)
            self._trees = _boosted(
                _features(cases, linear), outcomes - linear, weights / np.sqrt(repeats), seed
            )

    def _linear(self, cases: Described, steps: Longs) -> Doubles:
        mixes = self._mixes[np.minimum(_bands(steps), len(self._mixes) - 1)]
        return np.asarray(np.nansum(cases.departures * mixes, axis=1))

    def predict(self, cases: Described, steps: Longs) -> Doubles2:
        """A column for each of MEMBERS."""
        linear = trees = self._linear(cases, steps)
        if self._trees is not None and len(steps):
            trees = linear + self._trees.inplace_predict(_features(cases, linear))
        said = [cases.reference + cases.unit * moved for moved in (0, linear, trees)]
        return np.asarray(np.maximum(np.column_stack([*said, cases.naive]), cases.floor[:, None]))


def _features(cases: Described, linear: Doubles) -> Any:
    return np.hstack([cases.departures - linear[:, None], cases.context], dtype=np.float32)


def _boosted(features: Any, outcomes: Doubles, weights: Doubles, seed: int) -> Any:
    import xgboost

    def slopes(said: Any, _: Any) -> tuple[Doubles, Doubles]:
        errors = said - outcomes
        return weights * errors / np.sqrt(errors**2 + _SMOOTHING**2), weights

    bins = _SETTINGS["max_bin"]
    sample = xgboost.QuantileDMatrix(features[:_BINNED_CASES], max_bin=bins, nthread=1)
    data = xgboost.QuantileDMatrix(features, ref=sample, max_bin=bins, nthread=1)
    trees = xgboost.Booster(_SETTINGS | {"seed": seed}, [data])
    for index in range(_ROUNDS):
        trees.update(data, index, slopes)
    return trees
