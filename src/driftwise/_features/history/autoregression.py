"""A linear model of a quantity's excess over its level, on its lags and seasonal means.

Trees cannot go beyond what they have seen, and need many rows. This needs few, and carries a peak
of any size over from last week or last year. A Kalman filter tracks its coefficients.

Two are kept. The cautious one suits noisy series, whose next value is near a mean. The bold one
suits smooth ones, whose next value is a step from the last, and it heeds large series most.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip, fill
from driftwise._compiled.state import Doubles, Doubles2, Floats, Ints, State

MOST_TERMS = 72
_CONSTANT_PRIOR = 0.02
_DRIFT = 3e-5  # the share of the prior variance that returns with each label
_LARGEST_TERM = 10.0
_ERROR_LABELS = 500
_SETTLED_LABELS = 20
# Errors beyond this many typical ones count by their size, not their square. That suits a mean too,
# since a holiday would otherwise upset the coefficients for long.
_SMOOTHING = 0.5
# Rows that wait for labels together also err together, so each counts as a fraction of a row.
_LEAST_INFLATION, _MOST_INFLATION, _INFLATION_A_LAG = 3.0, 20.0, 0.5


class Autoregression(State):
    features: Ints  # of each term but the constant, which comes first
    priors: Doubles  # each coefficient's variance before any label
    count: int
    coefficients: Doubles
    covariances: Doubles2
    typical_error: float
    labels: int
    typical_weight: float
    _size_power: float  # a row's weight is its series' scale to this power
    _terms: Doubles
    _gains: Doubles

    def __init__(self, is_used: bool, size_power: float) -> None:
        self._size_power = size_power
        size = MOST_TERMS * is_used
        self.features = np.zeros(size, np.int32)
        self.coefficients, self._terms, self._gains = np.zeros((3, size))
        self.covariances = np.zeros((size, size))
        self.priors = np.full(size, _CONSTANT_PRIOR)
        self.count = 1
        self.forget()

    def forget(self) -> None:
        self.coefficients[:] = self.typical_error = self.labels = 0
        self.covariances[:] = np.diag(self.priors)

    def add_term(self, feature: int, prior: float) -> None:
        if self.count < len(self.features):
            self.features[self.count] = feature
            self.priors[self.count] = self.covariances[self.count, self.count] = prior
            self.count += 1


@kernel
def predict_excess(model: Autoregression, derived: Floats) -> float:
    terms = model._terms
    terms[0] = 1
    total = model.coefficients[0]
    for term in range(1, model.count):
        value = derived[model.features[term]]
        terms[term] = 0.0 if np.isnan(value) else clip(value, -_LARGEST_TERM, _LARGEST_TERM)
        total += model.coefficients[term] * terms[term]
    return float(total)


@inlined
def learn_excess(
    model: Autoregression, derived: Floats, excess: float, lag: float, scale: float
) -> None:
    error = excess - predict_excess(model, derived)
    size, typical = abs(error), model.typical_error
    if model.labels > _SETTLED_LABELS and typical > 0:
        size = min(size, _LARGEST_TERM * typical)
    model.labels += 1
    typical = model.typical_error = typical + (size - typical) / min(model.labels, _ERROR_LABELS)
    inflation = min(_LEAST_INFLATION + _INFLATION_A_LAG * lag, _MOST_INFLATION)
    spread = inflation * typical * max(_SMOOTHING * typical, abs(error)) + 1e-12
    weight = scale**model._size_power
    model.typical_weight += (weight - model.typical_weight) / min(model.labels, _ERROR_LABELS)
    spread *= model.typical_weight / weight
    count, terms, gains, covariances = model.count, model._terms, model._gains, model.covariances
    fill(gains, 0)
    for first in range(count):
        line = covariances[first]
        for second in range(count):
            gains[second] += line[second] * terms[first]
    for term in range(count):
        spread += gains[term] * terms[term]
    if not spread > 0:  # rounding has spoilt the covariances, which the drift will mend
        spread = np.inf
    for first in range(count):
        model.coefficients[first] += gains[first] * error / spread
        line, shrink = covariances[first], (1 - _DRIFT) / spread
        for second in range(count):
            line[second] = (1 - _DRIFT) * line[second] - shrink * (gains[first] * gains[second])
        line[first] += _DRIFT * model.priors[first]
