"""Means that are each tracked at their own rate, by eight Kalman filters, one to a lane.

The filters expect different speeds of drift, and are averaged by how well each has predicted.
Variances are in units of a component's own noise, so one covariance serves all components.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.lanes import LANES, exp, largest, load, minimum, spread, store, total
from driftwise._compiled.state import Doubles, Floats, Floats2, Floats3, State, floats

# How far a mean moves with each observation, in standard deviations of the noise; at order 0 this
# is also the filter's gain. The first filter is the plain average, and the rest are a factor of
# about 2.5 apart.
SPEEDS = (0.0, 0.002, 0.005, 0.012, 0.03, 0.08, 0.2, 0.5)
_TREND = 0.3  # each derivative drifts at this times the speed, in units of the one before
_HANDICAP = 0.3  # nats for each step up in speed, so that a tie goes to the slower filter
_ERROR_MEMORY = 300  # observations; enough to tell neighbouring speeds apart
_SNAPSHOT_SPACING = 2 / 3  # of the lag; the older of two snapshots is then a lag old on average
_LEAST_WEIGHT = 1e-6  # of an observation, so that its share of the errors is not 0 in float32
_WIDTH = 0.3  # standard errors in a half width; more gave higher errors and looser bounds
_START_VARIANCE = 4.0  # so that a mean starts a little towards 0
_LARGEST_REGRET = 30.0  # nats; keeps a filter's share clear of subnormal numbers
_LEAST_NOISE = 1e-6  # a component may be constant
_AGREEMENT = 1e-3  # filters this close have had no noise to tell them apart
_FLUSH = 1e-11  # adding and subtracting this turns what would become subnormal into 0


class Bank(State):
    is_pooled: bool  # all components share one set of weights
    mass: float  # the discounted weight of the observations
    covariances: Floats3  # (derivative, derivative, filter), one observation ahead
    states: Floats3  # (component, derivative, filter), likewise
    errors: Floats2  # (component, filter): the discounted mean squared error of prediction
    # With late labels, a filter is judged on what it said about a lag ago.
    older_levels: Floats2
    newer_levels: Floats2
    snapshot_age: int  # of the newer, in observations
    # The average of the filters.
    means: Floats
    noises: Floats  # the variance of an observation about its mean
    variances: Floats  # of the mean
    diffusions: Floats  # the variance that the mean gains with each observation
    slopes: Floats
    rates: Floats  # the gain: the newest observation's share of the mean
    _process_noises: Floats2  # (derivative, filter)
    _handicaps: Floats
    _gains: Floats2

    def __init__(self, size: int, order: int, is_pooled: bool) -> None:
        self.is_pooled = is_pooled
        speeds = np.array(SPEEDS)
        self._process_noises = floats(order + 1, LANES)
        self.covariances = floats(order + 1, order + 1, LANES)
        for derivative in range(order + 1):
            scale = (_TREND * speeds) ** (2 * derivative)
            self._process_noises[derivative] = speeds**2 * scale
            self.covariances[derivative, derivative] = speeds * scale
        self.covariances[0, 0] = _START_VARIANCE
        self._handicaps = floats(LANES)
        self._handicaps[:] = _HANDICAP * np.arange(LANES)
        self._gains = floats(order + 1, LANES)
        self.states = floats(size, order + 1, LANES)
        self.errors, self.older_levels, self.newer_levels = floats(3, size, LANES)
        self.means, self.noises, self.variances = floats(3, size)
        self.diffusions, self.slopes, self.rates = floats(3, size)

    def needed_rates(self) -> Doubles:
        """Any filter suits a constant. It gets the plain average's rate, or it would seem fast."""
        is_constant = np.ptp(self.states[:, 0], axis=1) < _AGREEMENT
        plain_rate = min(self.covariances[0, 0, 0], 1.0)
        return np.where(is_constant & (not self.is_pooled), plain_rate, self.rates).astype(float)


@kernel
def observe(bank: Bank, values: Floats, size: int, weight: float, lag: float) -> None:
    """Take in the first `size` values, and look one observation ahead. `lag` is in observations."""
    weight = max(weight, _LEAST_WEIGHT)
    _update_covariances(bank, weight)
    bank.mass = (1 - 1 / _ERROR_MEMORY) * bank.mass + weight
    newest = weight / bank.mass
    states = bank.states
    count = states.shape[1]
    if bank.snapshot_age >= _SNAPSHOT_SPACING * lag:
        _take_snapshot(bank, size)
    bank.snapshot_age += 1
    judged = bank.older_levels if lag >= 1 else bank.newer_levels
    for component in range(size):
        miss = values[component] - load(judged, (component, 0)) + _FLUSH - _FLUSH
        errors = load(bank.errors, (component, 0))
        store(bank.errors, (component, 0), errors + newest * (miss * miss + _LEAST_NOISE - errors))
        innovation = values[component] - load(states, (component, 0, 0))
        for a in range(count):
            state = load(states, (component, a, 0)) + load(bank._gains, (a, 0)) * innovation
            store(states, (component, a, 0), state)
        for a in range(count):
            state = load(states, (component, a, 0))
            for b in range(a + 1, count):  # up to order 2, (b − a)! is b − a
                state += load(states, (component, b, 0)) * (1 / (b - a))
            store(states, (component, a, 0), state + _FLUSH - _FLUSH)
    _average(bank, size)


@inlined
def _take_snapshot(bank: Bank, size: int) -> None:
    bank.snapshot_age = 0
    for component in range(size):
        store(bank.older_levels, (component, 0), load(bank.newer_levels, (component, 0)))
        store(bank.newer_levels, (component, 0), load(bank.states, (component, 0, 0)))


@inlined
def _update_covariances(bank: Bank, weight: float) -> None:
    covariances = bank.covariances
    gains = bank._gains
    count = len(gains)
    innovation_variance = load(covariances, (0, 0, 0)) + 1 / weight
    for a in range(count):
        store(gains, (a, 0), load(covariances, (a, 0, 0)) / innovation_variance)
    for a in range(count):
        for b in range(count):
            explained = load(gains, (a, 0)) * load(gains, (b, 0)) * innovation_variance
            store(covariances, (a, b, 0), load(covariances, (a, b, 0)) - explained)
    # Each entry of the product needs only entries that come later, so it can be made in place.
    for a in range(count):
        for b in range(a, count):
            entry = load(bank._process_noises, (a, 0)) * (1.0 if a == b else 0.0)
            for c in range(a, count):
                for d in range(b, count):
                    entry += load(covariances, (c, d, 0)) * (1 / (max(c - a, 1) * max(d - b, 1)))
            store(covariances, (a, b, 0), entry)
    for a in range(count):
        for b in range(a):
            store(covariances, (a, b, 0), load(covariances, (b, a, 0)))


@inlined
def _average(bank: Bank, size: int) -> None:
    pooled = spread(0)
    if bank.is_pooled:
        for component in range(size):
            errors = load(bank.errors, (component, 0))
            pooled += errors / -largest(0 - errors) - 1
    for component in range(size):
        errors = load(bank.errors, (component, 0))
        noise = -largest(0 - errors)
        excess = pooled if bank.is_pooled else errors / noise - 1
        # To first order, the Gaussian log likelihood by which each filter trails the best.
        regrets = 0.5 * bank.mass * excess + load(bank._handicaps, 0)
        weights = exp(0 - minimum(regrets + largest(0 - regrets), _LARGEST_REGRET))
        weights /= total(weights)
        levels = load(bank.states, (component, 0, 0))
        mean = total(weights * levels)
        spreads = noise * load(bank.covariances, (0, 0, 0)) + (levels - mean) * (levels - mean)
        bank.means[component] = mean
        bank.noises[component] = noise
        bank.variances[component] = total(weights * spreads)
        bank.diffusions[component] = noise * total(weights * load(bank._process_noises, (0, 0)))
        bank.rates[component] = total(weights * load(bank._gains, (0, 0)))
        if bank.states.shape[1] > 1:
            bank.slopes[component] = total(weights * load(bank.states, (component, 1, 0)))


@inlined
def drift_ahead(bank: Bank, component: int, steps: float) -> float:
    """The variance that a mean gains in that many observations.

    A trend is not followed, but counts as drift.
    """
    return float(steps * bank.diffusions[component] + (steps * bank.slopes[component]) ** 2)


@inlined
def doubt_ahead(bank: Bank, component: int, steps: float) -> float:
    """The square of a mean's half width, that many observations on. All the drift counts."""
    drift = drift_ahead(bank, component, steps)
    return float(min(_WIDTH**2 * bank.variances[component] + drift, 1.0))  # values lie within ±1
