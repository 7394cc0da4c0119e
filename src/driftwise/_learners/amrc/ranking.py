"""The minimax problem whose features are another model's first two choices, in closed form.

Component 0 of Φ(x, y) is 1 if y is the first choice, and else −1. Component 1 + j is the gain from
overruling class j: where j comes first, it is 1 if y is the second choice and −1 if y is j. The
set limits each mean from below. docs/amrc.md derives the solution.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip, fill
from driftwise._compiled.state import Doubles, Floats, State, floats
from driftwise._learners.amrc.bank import Bank, doubt_ahead, drift_ahead, observe

# Standard errors. The solver takes up any gain whose limit is above 0, so errors cannot cancel.
_GAIN_WIDTH = 3.0


class RankingProblem(State):
    bank: Bank
    observed: int
    widened: int  # how many problems needed a lower limit on the accuracy
    accuracy: float  # τ, as the chance that the first choice is right
    least_accuracy: float  # τ − λ, likewise
    least_gains: Doubles  # τ − λ, by class
    sure_gain: float  # the sum of those above 0
    _features: Floats

    def __init__(self, classes: int, order: int, is_pooled: bool) -> None:
        """With no classes it never overrules, and bounds the first choice itself."""
        self.bank = Bank(1 + classes, order, is_pooled)
        self.least_gains = np.zeros(classes)
        self._features = floats(1 + classes)


@kernel
def track_choices(
    problem: RankingProblem, first: int, second: int, label: int, classes: int, lag: float
) -> None:
    """Take in a row. The choices must be those that were made before its label came."""
    features = problem._features
    fill(features, 0)
    features[0] = 1 if label == first else -1
    if classes:
        features[1 + first] = int(label == second) - int(label == first)
    # Unweighted, since the bound counts mistakes.
    observe(problem.bank, features, 1 + classes, 1.0, lag)
    problem.observed += 1
    _set_limits(problem, classes, lag)


@inlined
def _set_limits(problem: RankingProblem, classes: int, lag: float) -> None:
    bank = problem.bank
    gain = loss = 0.0
    for label in range(classes):
        doubt = _GAIN_WIDTH**2 * (bank.variances[1 + label] + drift_ahead(bank, 1 + label, lag))
        least = problem.least_gains[label] = min(bank.means[1 + label], 1.0) - np.sqrt(doubt)
        gain += max(least, 0.0)
        loss += max(-least, 0.0)
    problem.sure_gain = gain
    problem.accuracy = clip(0.5 * (1 + bank.means[0]), 0.0, 1.0)
    tracked = problem.accuracy - 0.5 * np.sqrt(doubt_ahead(bank, 0, lag))
    # Above this, the first and second choices would need chances that add up to more than 1.
    possible = min(1 - gain, 0.5 * (1 - gain + loss)) if classes else 1.0
    problem.widened += tracked > possible
    problem.least_accuracy = max(min(tracked, possible), 0.0)


@inlined
def risk_of_following(problem: RankingProblem, overrules: bool) -> float:
    """The bound on taking the first choice, or the second wherever that surely gains."""
    risk = 1 - problem.least_accuracy - overrules * problem.sure_gain
    return risk if problem.observed and risk >= 0 else np.nan


@inlined
def risk_of_guessing(problem: RankingProblem, classes: int) -> float:
    """The bound on a uniform draw in which an overruled class passes its chance to the second."""
    return 1 - (1 + problem.sure_gain) / classes


@inlined
def should_guess(problem: RankingProblem, classes: int) -> bool:
    """Only if the tracked means say so. A set that is merely wide is no reason to toss a coin."""
    expected_risk = 1 - problem.accuracy - problem.sure_gain
    is_certified = not np.isnan(risk_of_following(problem, True))
    return is_certified and classes > 1 and expected_risk > risk_of_guessing(problem, classes)
