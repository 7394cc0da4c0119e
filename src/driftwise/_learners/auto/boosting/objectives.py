"""What the trees minimise, for each task."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Floats, Floats2, Ints, Longs
from driftwise._contract.task import Task
from driftwise._learners.auto.boosting.forest import LOG_OFFSET
from driftwise._learners.auto.stage import OFTEN_ZERO, REFUNDS
from driftwise._learners.gradient_trees.fitter import TrainingSet

MOST_CLASSES = 8  # the commonest get a score; each costs a tree a round
_FEWEST_OF_A_CLASS = 8
_BASE_SHARE = 0.6  # of the answer so far, from which the trees start
_CLASS_ROUNDS, _VALUE_ROUNDS = 60, 140
_LEAF_SHARE = 0.002  # of the loss's curvature over all examples: the least that a leaf holds
_CLASS_LEAF_EXAMPLES = 15.0  # but no fewer, or a small table's trees fit its noise
_LEAF_EXAMPLES = 8.0  # the least for a quantity
_RARE_SHARE, _FINE_BINS = 0.03, 255  # a rare class can hide within one ordinary bin
_FINE_BIN_EXAMPLES = 10_000
_SMOOTHING = 1.0  # the absolute error is rounded off within this many typical errors
LEVEL_INPUT = 1  # for a mean: the series' level over its scale
_MEAN_ROUNDS, _QUANTILE_ROUNDS = 140, 50
_NOISY_LEAF_EXAMPLES = 50.0  # more, where a mean's errors are as large as its values
_AMPLE_EXAMPLES = (10_000, 50_000)
_TAIL_EXAMPLES = 5.0  # beyond its quantile, that a leaf must hold
_NO_CLASSES = np.zeros(0, np.int32)


class Problem(NamedTuple):
    """Oldest example first."""

    inputs: Floats2
    outcomes: Floats
    weights: Doubles
    task: Task
    are_own: Any  # for each input: it is a cell or the calendar, and no history
    gains: Doubles | None  # of the last fit, if they are to stand in for a trial
    is_relative: bool  # a quantity is its excess over a level, in units of a scale
    is_light: bool  # the trial's trees are the result
    seed: int
    levels: tuple[float, ...] = ()  # of quantiles, which are then fitted in place of the answer
    are_categories: Any = None  # for each input


class Objective(NamedTuple):
    """A problem as the fitter takes it."""

    rows: Longs  # the examples to use
    outcomes: Any
    weights: Doubles
    classes: Ints
    intercepts: Doubles
    is_logarithmic: bool
    rounds: int
    settings: dict[str, Any]
    gradients: Callable[..., Any] | None
    base_share: float = 0.0
    offsets: Doubles | None = None  # that each example's score starts from
    is_sparse: bool = False  # a few examples hold most of what there is to learn


def _for_classes(problem: Problem) -> Objective | None:
    counts = np.bincount(problem.outcomes.astype(int))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    classes = np.sort(commonest[counts[commonest] >= _FEWEST_OF_A_CLASS]).astype(np.int32)
    if len(classes) < 2:
        return None
    rows = np.flatnonzero(np.isin(problem.outcomes, classes))
    outcomes, weights = np.searchsorted(classes, problem.outcomes[rows]), problem.weights[rows]
    shares = np.bincount(outcomes, weights) / weights.sum() + 1e-12
    settings: dict[str, Any] = {"objective": "multiclass", "num_class": len(classes)}
    if len(classes) == 2:
        settings = {"objective": "binary"}
    leaf_examples = max(_LEAF_SHARE * weights.sum(), _CLASS_LEAF_EXAMPLES)
    settings["min_sum_hessian_in_leaf"] = 1 + leaf_examples * np.mean(shares * (1 - shares))
    if is_sparse := bool(shares.min() < _RARE_SHARE):
        settings |= {"max_bin": _FINE_BINS, "bin_construct_sample_cnt": _FINE_BIN_EXAMPLES}
    intercepts = np.log(shares / shares[0])[len(classes) == 2 :]
    return Objective(
        rows, outcomes, weights, classes, intercepts, False, _CLASS_ROUNDS, settings, None,
        is_sparse=is_sparse,
    )  # fmt: skip


def _base_share(expected: Doubles, outcomes: Doubles) -> float:
    """None where it would leave the trees more to learn. Small series count as large ones do."""
    left = [outcomes - share * expected for share in (_BASE_SHARE, 0.0)]
    with_it, without = (np.mean(np.abs(one - np.median(one))) for one in left)
    return _BASE_SHARE * bool(with_it < without)


def _for_median(problem: Problem) -> Objective | None:
    """The absolute error is least at the median, which a logarithm does not move.

    So a quantity that is never negative is fitted by its logarithm, where effects that multiply it
    add up. Each example is weighted by its expected size, to keep the loss in the target's units.
    """
    outcomes, weights = problem.outcomes.astype(float), problem.weights
    expected = np.nan_to_num(problem.inputs[:, 0]).astype(float) * problem.is_relative
    is_logarithmic = problem.is_relative and outcomes.min() > -1 - 1e-5
    if is_logarithmic:
        sizes = np.maximum(1 + expected, 0) + LOG_OFFSET
        outcomes, expected = np.log(1 + outcomes + LOG_OFFSET), np.log(sizes)
        sizes = np.minimum(sizes, np.quantile(sizes, 0.999))
        weights = weights * sizes / np.mean(sizes)
    errors = np.abs(outcomes - expected)
    base_share = _base_share(expected, outcomes)
    outcomes -= base_share * expected
    typical = float(np.median(errors) or np.mean(errors))
    if not typical or not np.ptp(outcomes):
        return None

    def gradients(training_set: TrainingSet, said: Doubles) -> tuple[Any, Any]:
        """Iteratively reweighted least squares; an example with a typical error weighs 1."""
        misses = np.clip((said - training_set.outcomes) / typical, -1e6, 1e6)
        curvatures = training_set.weights * np.sqrt(
            (_SMOOTHING**2 + 1) / (_SMOOTHING**2 + misses**2)
        )
        return misses * curvatures * typical, curvatures

    rows, intercepts = np.arange(len(outcomes)), np.array([np.median(outcomes)])
    settings = {"min_sum_hessian_in_leaf": _LEAF_EXAMPLES}
    return Objective(
        rows,
        outcomes,
        weights,
        _NO_CLASSES,
        intercepts,
        is_logarithmic,
        _VALUE_ROUNDS,
        settings,
        gradients,
        base_share,
    )


def _for_mean(problem: Problem) -> Objective | None:
    """Poisson's deviance if the quantity is seldom negative, so effects multiply; else squares."""
    outcomes, weights = problem.outcomes.astype(float), problem.weights
    expected = np.nan_to_num(problem.inputs[:, 0]).astype(float) * problem.is_relative
    if not np.ptp(outcomes):
        return None
    levels = np.nan_to_num(problem.inputs[:, LEVEL_INPUT])
    ratios = np.where(np.abs(outcomes + levels) < 1e-5, 0, outcomes + levels)
    are_amounts = np.mean(ratios == 0) > OFTEN_ZERO
    refunds = weights @ np.maximum(-ratios, 0)
    if problem.is_relative and refunds <= are_amounts * REFUNDS * (weights @ ratios):
        return _for_rate(ratios, expected + levels, weights)
    base_share = _base_share(expected, outcomes)
    outcomes -= base_share * expected
    mean = np.average(outcomes, weights=weights)
    variance = np.average((outcomes - mean) ** 2, weights=weights)
    reach = problem.task.loss.constants.leeway * np.sqrt(variance)

    def gradients(training_set: TrainingSet, said: Doubles) -> tuple[Any, Any]:
        misses = np.clip(said - training_set.outcomes, -reach, reach)
        return misses * training_set.weights, training_set.weights

    tails = np.mean(outcomes**2) / (np.mean(np.abs(outcomes)) ** 2 or 1.0)  # 1.6 for a Gaussian
    settings = {"min_sum_hessian_in_leaf": _LEAF_EXAMPLES * tails}
    rows, intercepts = np.arange(len(outcomes)), np.array([mean])
    return Objective(
        rows, outcomes, weights, _NO_CLASSES, intercepts, False, _MEAN_ROUNDS, settings, gradients,
        base_share,
    )  # fmt: skip


def _for_rate(ratios: Doubles, expected: Doubles, weights: Doubles) -> Objective | None:
    """The ratios are the targets over their scales."""
    if not (total := weights @ ratios):
        return None
    noise = float(weights @ np.abs(ratios - expected) / total)
    # Where its errors are as large as the values, the answer so far would bring only its swings.
    base_share = _BASE_SHARE * max(1 - noise**2, 0)
    offsets = base_share * np.log(np.maximum(expected, 0) + LOG_OFFSET)
    intercepts = np.log([total / (weights @ np.exp(offsets))])
    weights = weights * weights.sum() / total  # so that a typical example's curvature is 1

    def gradients(training_set: TrainingSet, said: Doubles) -> tuple[Any, Any]:
        """With the target in the curvature, one far value cannot take a leaf far."""
        means, targets = np.exp(np.minimum(said, 40)), training_set.outcomes
        curvatures = training_set.weights * (means + np.abs(targets)) / 2
        return training_set.weights * (means - targets), curvatures

    # Noise calls for caution, but less of it once there are many examples.
    caution = noise**2 * float(np.interp(len(ratios), _AMPLE_EXAMPLES, (1.0, 0.27)))
    leaf = _LEAF_EXAMPLES + _NOISY_LEAF_EXAMPLES * caution
    settings = {"min_sum_hessian_in_leaf": leaf, "lambda_l2": leaf}
    if noise > 1:  # a few rows hold much of the total, and could hide within one ordinary bin
        settings |= {"max_bin": _FINE_BINS, "bin_construct_sample_cnt": _FINE_BIN_EXAMPLES}
    rounds = round(_MEAN_ROUNDS / (1 + 2 * caution))
    return Objective(
        np.arange(len(ratios)), ratios, weights, _NO_CLASSES, intercepts, True, rounds, settings,
        gradients, base_share, offsets, noise > 1,
    )  # fmt: skip


def _for_quantiles(problem: Problem) -> Objective | None:
    outcomes, levels = problem.outcomes.astype(float), np.array(problem.levels)
    if not np.ptp(outcomes):
        return None
    settings: dict[str, Any] = {"objective": "quantile"}
    settings |= {"max_depth": 4, "feature_fraction": 0.6}
    settings["min_sum_hessian_in_leaf"] = _TAIL_EXAMPLES / np.minimum(levels, 1 - levels).min()
    rows, intercepts = np.arange(len(outcomes)), np.quantile(outcomes, levels)
    return Objective(
        rows, outcomes, problem.weights, _NO_CLASSES, intercepts, False, _QUANTILE_ROUNDS, settings,
        None,
    )  # fmt: skip


_BY_ESTIMATE = {None: _for_classes, "median": _for_median, "mean": _for_mean}


def objective_of(problem: Problem) -> Objective | None:
    """None if the examples are too alike."""
    return (_for_quantiles if problem.levels else _BY_ESTIMATE[problem.task.estimate])(problem)
