"""One fit by XGBoost: a quick trial on every input, and then the real fit on those that earned."""

import json
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Floats, Floats2, Ints, Longs
from driftwise._learners.auto.boosting.forest import LOG_OFFSET, Fitted

MOST_CLASSES = 8  # the commonest get a score; each costs a tree a round
_FEWEST_OF_A_CLASS = 8
_FEWEST_EXAMPLES = 64
_TRIAL_EXAMPLES = 10_000
_TRIAL_RATE, _TRIAL_ROUNDS = 0.25, 20
_MOST_INPUTS = 44
_OWN_BONUS = 0.004
_BASE_SHARE = 0.6  # of the answer so far, from which the trees start
_RATE = 0.07
_CLASS_ROUNDS, _VALUE_ROUNDS = 120, 280
_FULL_EXAMPLES = 2000  # with fewer, the rounds fall as the square root
_MOST_WORK = 6e6  # examples times trees; past it the rounds are fewer, and each goes further
_LEAF_SHARE = 0.002  # of the loss's curvature over all examples: the least that a leaf holds
_LEAF_EXAMPLES = 8.0  # the same for a quantity
_RARE_SHARE, _FINE_BINS = 0.03, 256  # a rare class can hide within one ordinary bin
_SMOOTHING = 1.0  # the absolute error is rounded off within this many typical errors
_SETTINGS: dict[str, Any] = {
    "tree_method": "hist",
    "max_depth": 5,
    "max_bin": 64,
    "subsample": 0.7,
    "lambda": 10.0,
    "base_score": 0.5,  # unused, since margins are given, but so it is not estimated
    "colsample_bynode": 0.3,
    "nthread": 1,  # more would change the sums' order
    "verbosity": 0,
}


class Problem(NamedTuple):
    """Oldest example first."""

    inputs: Floats2
    outcomes: Floats
    weights: Doubles
    regress: bool
    are_own: Any  # for each input: it is a cell or the calendar, and no history
    gains: Doubles | None  # of the last fit, if they are to stand in for a trial
    is_relative: bool  # a quantity is its excess over a level, in units of a scale
    is_light: bool  # the trial's trees are the result
    seed: int


class Fit:
    """Its result is the same whether it ran beside the stream, or runs when it is asked for."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._results: list[Fitted | None] = []
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if not self._results and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._run_beside, name="driftwise-fit")
            self._thread.start()

    def _run_beside(self) -> None:
        try:
            import xgboost

            xgboost.set_config(nthread=1)  # for this thread alone
            self._results.append(fit(self._problem, threading.main_thread()))
        except Exception:  # `result` fits again, and raises this where it can be seen
            return

    def result(self) -> Fitted | None:
        """Always from a new thread: after a fork, OpenMP hangs on one that has used it before."""
        self.start()
        if self._thread:
            self._thread.join()
        return self._results[0] if self._results else fit(self._problem)

    def __reduce__(self) -> Any:
        return type(None), ()  # a copy of the model makes its own


class _Task(NamedTuple):
    """A problem as XGBoost takes it."""

    rows: Longs  # the examples to use
    outcomes: Any
    weights: Doubles
    classes: Ints
    intercepts: Doubles
    is_logarithmic: bool
    rounds: int
    settings: dict[str, Any]
    objective: Callable[..., Any] | None
    base_share: float = 0.0


def _class_task(problem: Problem) -> _Task | None:
    counts = np.bincount(problem.outcomes.astype(int))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    classes = np.sort(commonest[counts[commonest] >= _FEWEST_OF_A_CLASS]).astype(np.int32)
    if len(classes) < 2:
        return None
    rows = np.flatnonzero(np.isin(problem.outcomes, classes))
    outcomes, weights = np.searchsorted(classes, problem.outcomes[rows]), problem.weights[rows]
    shares = np.bincount(outcomes, weights) / weights.sum() + 1e-12
    settings: dict[str, Any] = {"objective": "multi:softprob", "num_class": len(classes)}
    if len(classes) == 2:
        settings = {"objective": "binary:logistic"}
    settings["min_child_weight"] = 1 + _LEAF_SHARE * weights.sum() * np.mean(shares * (1 - shares))
    if shares.min() < _RARE_SHARE:
        settings["max_bin"] = _FINE_BINS
    intercepts = np.log(shares / shares[0])[len(classes) == 2 :]
    return _Task(rows, outcomes, weights, classes, intercepts, False, _CLASS_ROUNDS, settings, None)


def _base_share(expected: Doubles, outcomes: Doubles) -> float:
    """None where it would leave the trees more to learn. Small series count as large ones do."""
    left = [outcomes - share * expected for share in (_BASE_SHARE, 0.0)]
    with_it, without = (np.mean(np.abs(one - np.median(one))) for one in left)
    return _BASE_SHARE * bool(with_it < without)


def _value_task(problem: Problem) -> _Task | None:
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

    def objective(said: Any, data: Any) -> tuple[Any, Any]:
        """Iteratively reweighted least squares; an example with a typical error weighs 1."""
        misses = np.clip((said.ravel() - data.get_label()) / typical, -1e6, 1e6)
        curvatures = data.get_weight() * np.sqrt((_SMOOTHING**2 + 1) / (_SMOOTHING**2 + misses**2))
        return misses * curvatures * typical, curvatures

    rows, intercepts = np.arange(len(outcomes)), np.array([np.median(outcomes)])
    settings = {"min_child_weight": _LEAF_EXAMPLES, "disable_default_eval_metric": True}
    no_classes = np.zeros(0, np.int32)
    return _Task(
        rows,
        outcomes,
        weights,
        no_classes,
        intercepts,
        is_logarithmic,
        _VALUE_ROUNDS,
        settings,
        objective,
        base_share,
    )


def fit(problem: Problem, while_alive: threading.Thread | None = None) -> Fitted | None:
    """None if the examples are too few or too alike."""
    if len(problem.outcomes) < _FEWEST_EXAMPLES:
        return None
    task = _value_task(problem) if problem.regress else _class_task(problem)
    if task is None:
        return None
    import xgboost

    def trained(step: int, columns: Any, rate: float, rounds: int) -> Any:
        rows = task.rows[::step]
        settings = _SETTINGS | task.settings | {"eta": rate, "seed": problem.seed}
        settings["min_child_weight"] /= step
        data = xgboost.QuantileDMatrix(
            problem.inputs[np.ix_(rows, columns)],
            task.outcomes[::step],
            weight=task.weights[::step],
            base_margin=np.tile(task.intercepts, (len(rows), 1)),
            max_bin=settings["max_bin"],
            nthread=1,
        )
        model = xgboost.Booster(settings, [data])
        for index in range(rounds):
            if while_alive and not while_alive.is_alive():
                raise InterruptedError  # the program is ending
            model.update(data, index, task.objective)
        return model

    width = problem.inputs.shape[1]
    newest = problem.inputs[-_TRIAL_EXAMPLES:]
    columns = np.flatnonzero(np.fmax.reduce(newest) > np.fmin.reduce(newest))
    if not len(columns):
        return None
    if problem.gains is None:
        trial = trained(-(-len(task.rows) // _TRIAL_EXAMPLES), columns, _TRIAL_RATE, _TRIAL_ROUNDS)
        gains = _gains(trial, columns, width)
        if problem.is_light or not gains.any():
            return _exported(trial, columns, width, task)
    else:
        gains = np.pad(problem.gains, (0, width - len(problem.gains)))
    # A short trial misses small effects, and the row's own columns are the likeliest to have them.
    ranks = np.argsort(-(gains + _OWN_BONUS * problem.are_own)[columns], kind="stable")
    columns = np.sort(columns[ranks[:_MOST_INPUTS]])
    wished = task.rounds * min(np.sqrt(len(task.rows) / _FULL_EXAMPLES), 1.0)
    rounds = max(min(wished, _MOST_WORK / len(task.rows) / len(task.intercepts)), wished / 3)
    model = trained(1, columns, _RATE * np.sqrt(wished / rounds), round(rounds))
    return _exported(model, columns, width, task)


def _gains(model: Any, columns: Any, width: int) -> Doubles:
    gains = np.zeros(width)
    for name, gain in model.get_score(importance_type="total_gain").items():
        gains[columns[int(name.removeprefix("f"))]] = gain
    return np.asarray(gains / (gains.sum() or 1.0))


def _exported(model: Any, columns: Any, width: int, task: _Task) -> Fitted:
    """From XGBoost's documented JSON, in which a leaf's value stands in place of its threshold."""
    saved = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]

    def joined(name: str, dtype: Any) -> Any:
        return np.concatenate([np.array(tree[name], dtype) for tree in saved["trees"]])

    sizes = [len(tree["left_children"]) for tree in saved["trees"]]
    roots = np.cumsum([0, *sizes[:-1]])
    left = joined("left_children", np.int32)
    conditions = joined("split_conditions", np.float32)
    is_leaf = left < 0
    if (joined("right_children", np.int32) != left + 1)[~is_leaf].any():
        raise RuntimeError("this version of XGBoost numbers its nodes in an unknown way")
    children = np.where(is_leaf, np.arange(len(left)), left + np.repeat(roots, sizes))
    values, weights = np.where(is_leaf, conditions, 0.0), joined("sum_hessian", float) + 1e-12
    inner, first = ~is_leaf, children[~is_leaf]
    for _ in range(_SETTINGS["max_depth"]):
        mass = values * weights
        values[inner] = (mass[first] + mass[first + 1]) / (weights[first] + weights[first + 1])
    return Fitted(
        roots=roots.astype(np.int32),
        outputs=np.array(saved["tree_info"], np.int32),
        depth=int(_SETTINGS["max_depth"]),
        features=columns[joined("split_indices", np.int32)].astype(np.int32),
        thresholds=np.where(is_leaf, np.float32(np.nan), conditions),
        children=children.astype(np.int32),
        gaps_go_right=(~is_leaf & ~joined("default_left", bool)).astype(np.int32),
        values=values.astype(np.float32),
        intercepts=task.intercepts,
        classes=task.classes,
        base_share=task.base_share,
        is_logarithmic=task.is_logarithmic,
        gains=_gains(model, columns, width),
    )
