"""The Projectron (Orabona, Keshet and Caputo, 2008): a kernel perceptron of bounded size.

On a mistake, a row that the support set nearly spans is projected onto it. Any other row joins
the set. All classes share the one set, and once it is full every row is projected.
"""

from dataclasses import dataclass

import numpy as np

from driftwise._compiled.kernel import kernel
from driftwise._compiled.lanes import LANES, load, spread, total
from driftwise._compiled.numerics import argmax, copy, softmax
from driftwise._compiled.state import Doubles, Doubles2, Floats2, compiled, floats
from driftwise._config.model_options import ModelOptions, option
from driftwise._contract.learner import DENSE_FEATURES, Learner, Row, Setup


@dataclass(frozen=True)
class ProjectronOptions(ModelOptions):
    threshold: float = option(
        0.3, float, "rows this near the span are projected", bounds="[0.01, 1)"
    )
    budget: int = option(300, int, "the most support rows", bounds="[1, 4096]")


class Projectron(Learner):
    reads = DENSE_FEATURES
    threshold: float
    size: int
    support: Floats2  # (budget, dense)
    coefficients: Doubles2  # (class, budget)
    inverse_gram: Doubles2
    _similarities: Doubles
    _projection: Doubles

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        budget = setup.options.budget
        self.threshold = setup.options.threshold
        self.support = floats(budget, setup.shape.dense)
        self.coefficients = np.zeros((setup.shape.classes, budget))
        self.inverse_gram = np.zeros((budget, budget))
        self._similarities, self._projection = np.zeros((2, budget))

    @compiled
    def predict(self, row: Row) -> None:
        _score(self, row)
        softmax(row.answer, row.classes)

    @compiled
    def learn(self, row: Row) -> None:
        _score(self, row)
        own = row.answer[row.label]
        row.answer[row.label] = -np.inf
        rival = argmax(row.answer, row.classes)
        if own > row.answer[rival]:
            return
        size = self.size
        projection = self._projection
        inverse = self.inverse_gram
        residual = 1.0  # the squared distance from the span
        for first in range(size):
            projection[first] = 0
            for second in range(size):
                projection[first] += inverse[first, second] * self._similarities[second]
            residual -= projection[first] * self._similarities[first]
        if residual <= self.threshold**2 or size == len(projection):
            for index in range(size):
                self.coefficients[row.label, index] += row.weight * projection[index]
                self.coefficients[rival, index] -= row.weight * projection[index]
            return
        copy(row.dense, self.support[size])
        self.coefficients[row.label, size] = row.weight
        self.coefficients[rival, size] = -row.weight
        projection[size] = -1
        self.size += 1
        for first in range(size + 1):
            for second in range(size + 1):
                inverse[first, second] += projection[first] * projection[second] / residual


@kernel
def _score(model: Projectron, row: Row) -> None:
    """A Gaussian kernel whose width suits standardised features of any number."""
    for index in range(model.size):
        squares = spread(0)
        for start in range(0, len(row.dense), LANES):
            gap = load(row.dense, start) - load(model.support, (index, start))
            squares += gap * gap
        columns = max(row.number_count + row.category_count, 1)
        model._similarities[index] = np.exp(-0.5 * total(squares) / columns)
    for label in range(row.classes):
        score = 0.0
        for index in range(model.size):
            score += model.coefficients[label, index] * model._similarities[index]
        row.answer[label] = score
