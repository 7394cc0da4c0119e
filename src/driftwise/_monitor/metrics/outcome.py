"""A scored row as the days and the recent record count it."""

import numpy as np

from driftwise._compiled.kernel import inlined
from driftwise._compiled.state import Doubles, State

SCORE_BINS = 64
RANKED_CODE = 1  # unless a class is positive: the second to be met, which is usually the rarer
_WIDEST = 2.7  # the bins are even in asinh of half the log-odds, and reach odds of three million


class Outcome(State):
    """Scalars of the row in hand. For classes, `actual` and `predicted` are of the ranked class."""

    _weight: float
    _loss: float  # a mistake, or the absolute error
    _log_loss: float
    _actual: float
    _predicted: float
    _is_covered: bool
    _is_hit: bool  # it was an alert, and is positive
    _bin: int  # of its probability; -1 for a quantity


@inlined
def bin_of(chance: float) -> int:
    log_odds = np.log((chance + 1e-12) / (1 - chance + 1e-12))
    place = (np.arcsinh(log_odds / 2) / _WIDEST + 1) * SCORE_BINS / 2
    return int(min(max(place, 0.0), SCORE_BINS - 1.0))


@inlined
def add_score(bins: Doubles, outcome: Outcome) -> None:
    """`bins` has those of the other classes, then those of the ranked one; or is empty."""
    if len(bins) and outcome._bin >= 0:
        bins[SCORE_BINS * int(outcome._actual) + outcome._bin] += outcome._weight
