"""Dynamic weighted majority (Kolter and Maloof, 2007) over Gaussian naive Bayes experts."""

from dataclasses import dataclass

import numpy as np

from driftwise._compiled.kernel import kernel
from driftwise._compiled.lanes import LANES, load, log, spread, store, total
from driftwise._compiled.numerics import argmax, fill
from driftwise._compiled.state import Doubles, Doubles2, Floats3, compiled, floats
from driftwise._config.model_options import ModelOptions, option
from driftwise._contract.learner import DENSE_FEATURES, Learner, Row, Setup

_VARIANCE_FLOOR = 0.05  # features are standardised
_PRIOR_VOTE = 0.05  # for each class, so that a unanimous vote has a finite log loss


@dataclass(frozen=True)
class DWMOptions(ModelOptions):
    penalty: float = option(0.5, float, "factor on a wrong expert's weight", bounds="(0, 1)")
    threshold: float = option(0.01, float, "experts lighter than this go", bounds="(0, 1)")
    period: int = option(10, int, "rows between changes of weights and experts", bounds="[1, 1e9]")
    experts: int = option(16, int, "at most this many; the lightest makes way", bounds="[1, 256]")


class DWM(Learner):
    reads = DENSE_FEATURES
    penalty: float
    threshold: float
    period: int
    weights: Doubles  # 0 where there is no expert
    counts: Doubles2  # (expert, class)
    means: Floats3  # (expert, class, dense)
    variances: Floats3
    _scores: Doubles

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        options = setup.options
        shape = setup.shape
        self.penalty = options.penalty
        self.threshold = options.threshold
        self.period = options.period
        self.memo_width = options.experts  # each expert's vote plus one, or 0
        self.weights = np.zeros(options.experts)
        self.weights[0] = 1
        self.counts = np.zeros((options.experts, shape.classes))
        self.means = floats(options.experts, shape.classes, shape.dense)
        self.variances = floats(options.experts, shape.classes, shape.dense)
        self._scores = np.zeros(shape.classes)

    @compiled
    def predict(self, row: Row) -> None:
        fill(row.answer, _PRIOR_VOTE)
        fill(row.memo[0], 0)
        mass = _PRIOR_VOTE * row.classes
        for expert in range(len(self.weights)):
            if self.weights[expert]:
                vote = _vote(self, expert, row)
                row.memo[0, expert] = vote + 1
                row.answer[vote] += self.weights[expert]
                mass += self.weights[expert]
        for label in range(row.classes):
            row.answer[label] /= mass

    @compiled
    def learn(self, row: Row) -> None:
        if row.learned and row.learned % self.period == 0:
            _update_experts(self, row)
        for expert in range(len(self.weights)):
            if self.weights[expert]:
                self.counts[expert, row.label] += row.weight
                rate = row.weight / self.counts[expert, row.label]
                means = self.means[expert, row.label]
                variances = self.variances[expert, row.label]
                for start in range(0, len(means), LANES):
                    deviation = load(row.dense, start) - load(means, start)
                    store(means, start, load(means, start) + rate * deviation)
                    widened = load(variances, start) + rate * deviation * deviation
                    store(variances, start, (1 - rate) * widened)


@kernel
def _vote(model: DWM, expert: int, row: Row) -> int:
    for label in range(row.classes):
        count = model.counts[expert, label]
        cost = spread(0)
        for start in range(0, len(row.dense), LANES):
            # One imagined row of unit variance steadies a young class.
            variance = (load(model.variances, (expert, label, start)) * count + 1) / (count + 1)
            deviation = load(row.dense, start) - load(model.means, (expert, label, start))
            variance += _VARIANCE_FLOOR
            cost += log(variance) + deviation * deviation / variance
        padding = (len(row.dense) - row.dense_count) * np.log(1 / (count + 1) + _VARIANCE_FLOOR)
        model._scores[label] = np.log(count) - 0.5 * (total(cost) - padding)
    return argmax(model._scores, row.classes)


@kernel
def _update_experts(model: DWM, row: Row) -> None:
    """Penalise the wrong experts, drop the light ones, and add one if the vote was wrong."""
    weights = model.weights
    votes = row.memo[0]
    tally = model._scores
    fill(tally, 0)
    for expert in range(len(weights)):
        if votes[expert] and weights[expert]:
            if votes[expert] - 1 != row.label:
                weights[expert] *= model.penalty
            tally[int(votes[expert]) - 1] += weights[expert]
    heaviest = weights[argmax(weights, len(weights))]
    lightest = 0
    for expert in range(len(weights)):
        weights[expert] /= heaviest
        if weights[expert] < model.threshold:
            weights[expert] = 0
        if weights[expert] < weights[lightest]:
            lightest = expert
    if argmax(tally, row.classes) != row.label:
        weights[lightest] = 1
        fill(model.counts[lightest], 0)
