"""AMRC on a ranking of the classes, slowly: plain filters, and a linear programme."""

import itertools

import numpy as np
from scipy.optimize import linprog

from reference.learned_rates import SPEEDS, Mean


def features(first, second, label, classes):
    values = np.zeros(1 + classes)
    values[0] = 1 if label == first else -1
    values[1 + first] = int(label == second) - int(label == first)
    return values


def _estimate(one, steps):
    """The mean, its variance, and what that gains in so many steps."""
    weights = np.exp(one.regrets().min() - one.regrets() - 0.3 * np.arange(8))
    weights /= weights.sum()
    noise = one.squared_errors.min() / one.mass
    mean, slope = weights @ one.states
    own = noise * np.array([matrix[0, 0] for matrix in one.covariances])
    drift = steps * noise * (weights @ SPEEDS**2) + (steps * slope) ** 2
    return mean, weights @ (own + (one.states[:, 0] - mean) ** 2), drift


def lower_limits(rows, classes, lag):
    """τ − λ after each block of rows, before any widening."""
    size = max(int(np.ceil(lag / 4)), 1)
    values = np.array([features(*row, classes) for row in rows])
    blocks = values[: len(rows) // size * size].reshape(-1, size, 1 + classes).mean(1)
    origin = np.r_[blocks[0, 0] * (1 - 1 / size), np.zeros(classes)]
    filters = [Mean(1) for _ in origin]
    for block in blocks - origin:
        for one, value in zip(filters, block, strict=True):
            one.observe(value, 1, lag / size)
        means, variances, drifts = np.array([_estimate(one, lag / size) for one in filters]).T
        widths = 3 * np.sqrt(variances + drifts)
        widths[0] = min(np.sqrt(0.3**2 * variances[0] + drifts[0]), 1)
        limits = np.minimum(means + origin, 1) - widths
        yield np.r_[max(limits[0], -1), limits[1:]]


def exact_minimax_risk(limits):
    """The most that the best rule can err, over distributions whose means reach the limits.

    The unknowns are the chance of each (first, second, label), and the largest for each ranking.
    None if there is no such distribution.
    """
    classes = len(limits) - 1
    rankings = list(itertools.permutations(range(classes), 2))
    means = np.array([features(*one, y, classes) for one in rankings for y in range(classes)]).T
    outcomes = means.shape[1]
    largest = np.c_[np.eye(outcomes), -np.repeat(np.eye(len(rankings)), classes, axis=0)]
    reached = np.c_[-means, np.zeros((1 + classes, len(rankings)))]
    is_chance = np.r_[np.ones(outcomes), np.zeros(len(rankings))]
    bounds = np.r_[np.zeros(outcomes), -limits + 1e-9]
    solution = linprog(1 - is_chance, np.r_[largest, reached], bounds, [is_chance], [1])
    return 1 - solution.fun if solution.status == 0 else None
