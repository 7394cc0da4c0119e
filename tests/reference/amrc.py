"""AMRC's mathematics, slowly."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog


class Filter:
    def __init__(self, order):
        size = order + 1
        self.transition = np.array(
            [[1 / math.factorial(b - a) if b >= a else 0 for b in range(size)] for a in range(size)]
        )
        self.state, self.covariance = np.zeros(size), np.eye(size)
        self.process_noise, self.noise, self.residual = 0.001 * np.eye(size), 0.001, 0.0

    def gain(self):
        self.noise = max(0.3 * self.noise + 0.7 * (self.residual**2 + self.covariance[0, 0]), 1e-6)
        return self.covariance[:, 0] / (self.covariance[0, 0] + self.noise)

    def condition(self, value, gain):
        innovation = value - self.state[0]
        self.state = self.state + gain * innovation
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        observed = innovation**2 * np.outer(gain, gain) + 1e-12 * np.eye(len(gain))
        self.process_noise = 0.3 * self.process_noise + 0.7 * observed
        self.residual = value - self.state[0]

    def advance(self):
        if self.covariance[0, 0] < 100:
            self.state = self.transition @ self.state
            self.covariance = (
                self.transition @ self.covariance @ self.transition.T + self.process_noise
            )


def track(features, labels, classes, order, unidimensional):
    """τ and λ after each row."""
    filters = [[Filter(order) for _ in features[0]] for _ in range(classes)]
    shares = []
    for index, (values, label) in enumerate(zip(features, labels, strict=True)):
        gains = [one.gain() for one in filters[label]]
        for one, value, gain in zip(filters[label], values, gains, strict=True):
            one.condition(value, np.mean(gains, axis=0) if unidimensional else gain)
        for one in itertools.chain(*filters):
            one.advance()
        recent = labels[: index + 1][-200:]
        shares.append(np.bincount(recent, minlength=classes) / len(recent))
        p, s = shares[-1][:, None], np.std(shares[-200:], axis=0)[:, None]
        means = np.clip([[one.state[0] for one in line] for line in filters], -1, 1)
        variances = np.array([[one.covariance[0, 0] for one in line] for line in filters])
        yield p * means, np.sqrt((variances + means**2) * (s**2 + p**2) - means**2 * p**2)


def subsets(count):
    return [
        list(chosen)
        for size in range(1, count + 1)
        for chosen in itertools.combinations(range(count), size)
    ]


def best_subset_value(scores):
    return max((scores[chosen].sum() - 1) / len(chosen) for chosen in subsets(len(scores)))


def objective(parameters, centres, half_widths, pool):
    phi = max(best_subset_value(parameters @ instance) for instance in pool)
    return 1 - (centres * parameters).sum() + phi + (half_widths * np.abs(parameters)).sum()


def exact_minimax_risk(centres, half_widths, pool):
    """The linear programme in μ⁺, μ⁻ and φ. None if it is unbounded: the set is empty."""
    lines, limits = [], []
    for instance, chosen in itertools.product(pool, subsets(len(centres))):
        line = np.zeros(centres.shape)
        line[chosen] = instance / len(chosen)
        lines.append([*line.ravel(), *-line.ravel(), -1])
        limits.append(1 / len(chosen))
    costs = [*(half_widths - centres).ravel(), *(half_widths + centres).ravel(), 1]
    solution = linprog(
        costs, lines, limits, bounds=[(0, None)] * (2 * centres.size) + [(None, None)]
    )
    return 1 + solution.fun if solution.status == 0 else None


def problem_of(learner, classes):
    """The last problem that a compiled learner solved, and its μ."""
    solver = learner.solver
    parts = (
        solver.parameters[:classes],
        learner.tracker.centres[:classes],
        solver.half_widths[:classes],
        solver.pool[: solver.pool_size],
    )
    return [part.astype(float) for part in parts]
