"""One fit by XGBoost: a quick trial on every input, and then the real fit on those that earned."""

import json
import threading
from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles
from driftwise._learners.auto.boosting.forest import Fitted
from driftwise._learners.auto.boosting.objectives import Objective, Problem, objective_of

_FEWEST_EXAMPLES = 64
_TRIAL_EXAMPLES = 10_000
_TRIAL_RATE, _TRIAL_ROUNDS = 0.25, 20
_QUANTILE_EXAMPLES, _QUANTILE_RATE = 16_000, 0.2
_QUANTILE_TRIAL_ROUNDS, _QUANTILE_INPUTS = 5, 24
_MOST_INPUTS = 44
_OWN_BONUS = 0.004
_RATE = 0.07
_FULL_EXAMPLES = 2000  # with fewer, the rounds fall as the square root
_MOST_WORK = 6e6  # examples times trees; past it the rounds are fewer, and each goes further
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


def fit(problem: Problem, while_alive: threading.Thread | None = None) -> Fitted | None:
    """None if the examples are too few or too alike."""
    if len(problem.outcomes) < _FEWEST_EXAMPLES:
        return None
    objective = objective_of(problem)
    if objective is None:
        return None
    import xgboost

    offsets = np.zeros(len(objective.rows)) if objective.offsets is None else objective.offsets

    def trained(step: int, columns: Any, rate: float, rounds: int) -> Any:
        rows = objective.rows[::step]
        settings = _SETTINGS | objective.settings | {"eta": rate, "seed": problem.seed}
        settings["min_child_weight"] /= step
        data = xgboost.QuantileDMatrix(
            problem.inputs[np.ix_(rows, columns)],
            objective.outcomes[::step],
            weight=objective.weights[::step],
            base_margin=objective.intercepts + offsets[::step, None],
            max_bin=settings["max_bin"],
            nthread=1,
        )
        model = xgboost.Booster(settings, [data])
        for index in range(rounds):
            if while_alive and not while_alive.is_alive():
                raise InterruptedError  # the program is ending
            model.update(data, index, objective.gradients)
        return model

    width = problem.inputs.shape[1]
    newest = problem.inputs[-_TRIAL_EXAMPLES:]
    columns = np.flatnonzero(np.fmax.reduce(newest) > np.fmin.reduce(newest))
    if not len(columns):
        return None

    def stride(most: int) -> int:
        return -(-len(objective.rows) // most)

    def best(gains: Doubles, count: int) -> Any:
        """A short trial misses small effects, which the row's own columns often have."""
        ranks = np.argsort(-(gains + _OWN_BONUS * problem.are_own)[columns], kind="stable")
        return np.sort(columns[ranks[:count]])

    if problem.levels:
        trial = trained(stride(_QUANTILE_EXAMPLES // 4), columns, 0.5, _QUANTILE_TRIAL_ROUNDS)
        columns = best(_gains(trial, columns, width), _QUANTILE_INPUTS)
        model = trained(stride(_QUANTILE_EXAMPLES), columns, _QUANTILE_RATE, objective.rounds)
        return _exported(model, columns, width, objective)
    if problem.gains is None:
        trial = trained(stride(_TRIAL_EXAMPLES), columns, _TRIAL_RATE, _TRIAL_ROUNDS)
        gains = _gains(trial, columns, width)
        if problem.is_light or not gains.any():
            return _exported(trial, columns, width, objective)
    else:
        gains = np.pad(problem.gains, (0, width - len(problem.gains)))
    columns = best(gains, _MOST_INPUTS)
    wished = objective.rounds * min(np.sqrt(len(objective.rows) / _FULL_EXAMPLES), 1.0)
    rounds = max(
        min(wished, _MOST_WORK / len(objective.rows) / len(objective.intercepts)), wished / 3
    )
    model = trained(1, columns, _RATE * np.sqrt(wished / rounds), round(rounds))
    return _exported(model, columns, width, objective)


def _gains(model: Any, columns: Any, width: int) -> Doubles:
    gains = np.zeros(width)
    for name, gain in model.get_score(importance_type="total_gain").items():
        gains[columns[int(name.removeprefix("f"))]] = gain
    return np.asarray(gains / (gains.sum() or 1.0))


def _exported(model: Any, columns: Any, width: int, objective: Objective) -> Fitted:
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
        intercepts=objective.intercepts,
        classes=objective.classes,
        base_share=objective.base_share,
        is_logarithmic=objective.is_logarithmic,
        gains=_gains(model, columns, width),
    )
