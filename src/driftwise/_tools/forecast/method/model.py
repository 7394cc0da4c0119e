"""One model for all series and steps: a linear mix of the simple forecasts, then boosted trees.

Both work in each case's own unit, so series of all sizes share them. They minimise absolute error
for a median, and squared error for a mean. Further trees then give the size of the error.
"""

from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._learners.gradient_trees.fitter import Lesson, Trees
from driftwise._tools.forecast.method.cases import Aim, Cases
from driftwise._tools.forecast.method.features import Described
from driftwise._tools.forecast.method.smoothing import quotient

MEMBERS = ("simple", "linear", "trees", "seasonal_naive")
_RIDGE = 100.0  # in cases: a mix fitted to fewer stays near the reference
_REWEIGHTINGS = 5  # of least squares, to approach the loss
# Units; within these the loss is quadratic. That gives a median a slope to follow, and keeps one
# wild value from moving every mean.
_SMOOTHING, _MEAN_SMOOTHING = 0.3, 20.0
_HEAVIEST = 3.0  # cases are weighted to give scaled error, but a tiny scale must not rule the fit
_LEAST_FOR_TREES = 60  # distinct values to learn from
_SIZE_ROUNDS = 12
_HEAVIEST_UNITS, _LIGHTEST = 0.9, 0.1  # a quantile of the units, and a share of it
_TRUSTED_ORIGINS = 20  # with fewer, the last origin is unlike any that the trees have met
_HELD_SHARE = 0.08
_CHECKS, _CHECK_ROUNDS, _PATIENCE = 18, 5, 3
_LEAST_SIZE = 0.3  # of the unit; a long calm must not promise that there is no error
_SIZE_CASES = 12_000
_SETTINGS = {
    "num_leaves": 40,
    "max_depth": 7,
    "learning_rate": 0.2,
    "min_sum_hessian_in_leaf": 20,
    "lambda_l2": 20,
    "feature_fraction": 0.3,
    "max_bin": 63,
}
_MEAN_RATE, _MEAN_LEAF = 0.1, 40
_SIZE_SETTINGS = {"num_leaves": 10, "learning_rate": 0.3, "min_sum_hessian_in_leaf": 100}


class Said(NamedTuple):
    members: Doubles2  # a column for each of MEMBERS
    unit: Doubles  # the size of the error, up to a factor that the backtest gives


def _bands(steps: Longs) -> Longs:
    """1, 2 to 3, 4 to 7, and so on."""
    return np.log2(steps).astype(np.int64)


class Model:
    def __init__(self, cases: Described, drawn: Cases, actual: Doubles, aim: Aim) -> None:
        # Each value may serve at several steps.
        distinct = len(np.unique(drawn.series << 32 | drawn.targets))
        self._smoothing = _MEAN_SMOOTHING if aim.fits_means else _SMOOTHING
        are_usable = cases.unit > 0
        cases, steps = cases.take(are_usable), drawn.steps[are_usable]
        outcomes = (actual[are_usable] - cases.reference) / cases.unit
        weights = np.minimum(quotient(cases.unit, cases.scale, 1), _HEAVIEST)
        if aim.fits_means and len(weights):  # so that the means add up, large series count more
            weights = (cases.unit / np.quantile(cases.unit, _HEAVIEST_UNITS)).clip(_LIGHTEST, 1)
        weights /= weights.mean() if len(weights) else 1
        bands = _bands(steps)
        self._mixes = np.zeros((bands.max(initial=0) + 1, cases.departures.shape[1]))
        for band in np.unique(bands):
            own = bands == band
            share = min(distinct / own.sum(), 1)
            self._mixes[band] = self._mix(
                cases.departures[own], outcomes[own], share * weights[own]
            )
        self._trees: Trees | None = None
        self._sizes: Trees | None = None
        if min(distinct, len(steps)) >= _LEAST_FOR_TREES:
            linear = self._linear(cases, steps)
            weights /= np.sqrt(max(len(steps) / distinct, 1))
            lesson = Lesson(_features(cases, linear), outcomes - linear, weights)
            self._trees, self._rounds = self._boosted(lesson, drawn.take(are_usable), aim)
            self._trust = min(len(np.unique(drawn.origins)) / _TRUSTED_ORIGINS, 1)
            self._sizes = _error_sizes(lesson._replace(inputs=cases.context), aim)

    def _influence(self, errors: Doubles) -> Doubles:
        """The loss's slope over the error."""
        return max(self._smoothing, 1) / np.sqrt(errors**2 + self._smoothing**2)

    def _mix(self, inputs: Any, outcomes: Doubles, weights: Doubles) -> Doubles:
        inputs, mix = np.nan_to_num(inputs).astype(float), np.zeros(inputs.shape[1])
        for _ in range(_REWEIGHTINGS):
            weighted = inputs.T * (weights * self._influence(outcomes - inputs @ mix))
            mix = np.linalg.solve(
                weighted @ inputs + _RIDGE * np.eye(len(mix)), weighted @ outcomes
            )
        return mix

    def _boosted(self, lesson: Lesson, drawn: Cases, aim: Aim) -> tuple[Trees, int]:
        """And how many rounds helped some values that were held out. Noise soon stops them."""
        places = np.unique(drawn.series << 32 | drawn.targets, return_inverse=True)[1]
        are_held = np.random.default_rng(aim.seed).random(places.max() + 1)[places] < _HELD_SHARE
        weights = lesson.weights * ~are_held

        def gradients(said: Doubles) -> tuple[Doubles, Doubles]:
            errors = said - lesson.outcomes
            return weights * errors * self._influence(errors), weights

        settings = _SETTINGS | _seeded(aim)
        if aim.fits_means:  # a mean of errors with long tails needs more of them
            sizes = np.abs(lesson.outcomes).clip(1e-9, _MEAN_SMOOTHING)
            leaf = _MEAN_LEAF * (np.mean(sizes**2) / np.mean(sizes) ** 2) ** 2
            settings |= {"learning_rate": _MEAN_RATE, "min_sum_hessian_in_leaf": leaf}
        trees, losses = Trees(lesson, settings, gradients), list[float]()
        while len(losses) < _CHECKS and np.argmin([*losses, np.inf]) >= len(losses) - _PATIENCE:
            errors = (trees.grow(_CHECK_ROUNDS).scores() - lesson.outcomes)[are_held]
            losses.append(lesson.weights[are_held] @ np.hypot(errors, self._smoothing))
        return trees, _CHECK_ROUNDS * (1 + int(np.argmin(losses)))

    def _linear(self, cases: Described, steps: Longs) -> Doubles:
        mixes = self._mixes[np.minimum(_bands(steps), len(self._mixes) - 1)]
        return np.asarray(np.nansum(cases.departures * mixes, axis=1))

    def predict(self, cases: Described, steps: Longs) -> Said:
        linear = trees = self._linear(cases, steps)
        unit = cases.unit
        if self._trees and self._sizes:
            features = _features(cases, linear)
            trees = linear + self._trust * self._trees.predict(features, self._rounds)
            unit = unit * np.exp(self._sizes.predict(cases.context)).clip(_LEAST_SIZE)
        said = [cases.reference + cases.unit * moved for moved in (0, linear, trees)]
        said.append(np.where(cases.unit > 0, cases.naive, cases.reference))
        return Said(np.maximum(np.column_stack(said), cases.floor[:, None]), unit)


def _seeded(aim: Aim) -> dict[str, int]:
    return {"seed": aim.seed % 2**31}


def _features(cases: Described, linear: Doubles) -> Any:
    return np.hstack([cases.departures - linear[:, None], cases.context], dtype=np.float32)


def _error_sizes(lesson: Lesson, aim: Aim) -> Trees:
    """The logarithm of the error's size, against the usual one."""
    lesson = Lesson(*(part[:_SIZE_CASES] for part in lesson[:3]))
    sizes = np.abs(lesson.outcomes)
    sizes = quotient(sizes, np.minimum(sizes, np.quantile(sizes, 0.99)).mean(), 1)

    def gradients(said: Doubles) -> tuple[Doubles, Doubles]:
        """Of the gamma deviance."""
        return lesson.weights * (1 - np.minimum(sizes * np.exp(-said), 6)), lesson.weights

    return Trees(lesson, _SETTINGS | _SIZE_SETTINGS | _seeded(aim), gradients).grow(_SIZE_ROUNDS)
