"""One fit: a quick trial on every input, and then the real fit on those that earned a place."""

import threading
from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles, Longs
from driftwise._learners.auto.boosting.export import flat_trees
from driftwise._learners.auto.boosting.forest import INPUT, SLOPE, Fitted
from driftwise._learners.auto.boosting.members import Member, Trainer
from driftwise._learners.auto.boosting.objectives import Objective, Problem, objective_of

# Tuned by the loss on the six jobs of docs/benchmarks/jobs.md.
_FEWEST_EXAMPLES = 64
_TRIAL_EXAMPLES = 10_000
_TRIAL_RATE, _TRIAL_ROUNDS = 0.25, 20
_QUANTILE_EXAMPLES, _QUANTILE_RATE = 16_000, 0.2
_QUANTILE_TRIAL_ROUNDS, _QUANTILE_INPUTS = 5, 24
_MOST_INPUTS, _WIDEST_INPUTS = 44, 96
_OWN_BONUS = 0.004
_RATE = 0.12
_FULL_EXAMPLES = 2000  # with fewer, the rounds fall as the square root
_MOST_WORK = 2.5e6  # examples times trees; past it the rounds are fewer, and each goes further


class Fit:
    """Its result is the same whether it ran beside the stream, or runs when it is asked for."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._results: list[Fitted | None] = []
        self._thread: threading.Thread | None = None

    def start(self, threads: int = 1) -> None:
        if not self._results and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(
                target=self._run_beside, args=(threads,), name="driftwise-fit"
            )
            self._thread.start()

    def _run_beside(self, threads: int) -> None:
        try:
            self._results.append(fit(self.problem, threading.main_thread(), threads))
        except Exception:  # `result` fits again, and raises this where it can be seen
            return

    def result(self) -> Fitted | None:
        """Always from a new thread: after a fork, OpenMP hangs on one that has used it before."""
        self.start()
        if self._thread:
            self._thread.join()
        return self._results[0] if self._results else fit(self.problem)

    def __reduce__(self) -> Any:
        return type(None), ()  # a copy of the model makes its own


def fit(
    problem: Problem, while_alive: threading.Thread | None = None, threads: int = 1
) -> Fitted | None:
    """None if the examples are too few or too alike."""
    if len(problem.outcomes) < _FEWEST_EXAMPLES:
        return None
    objective = objective_of(problem)
    if objective is None:
        return None
    trainer = Trainer(problem, objective, while_alive, threads)
    width = problem.inputs.shape[1]
    newest = problem.inputs[-_TRIAL_EXAMPLES:]
    columns = np.flatnonzero(np.fmax.reduce(newest) > np.fmin.reduce(newest))
    if not len(columns):
        return None

    def best(gains: Doubles, count: int) -> Any:
        """A short trial misses small effects, which the row's own columns often have."""
        ranks = np.argsort(-(gains + _OWN_BONUS * problem.are_own)[columns], kind="stable")
        return np.sort(columns[ranks[:count]])

    if problem.levels:
        trial = trainer.quantiles(columns, _QUANTILE_EXAMPLES // 4, 0.5, _QUANTILE_TRIAL_ROUNDS)
        columns = best(_gains(trial, columns, width), _QUANTILE_INPUTS)
        members = trainer.quantiles(columns, _QUANTILE_EXAMPLES, _QUANTILE_RATE, objective.rounds)
        return _exported(members, columns, problem, objective)
    if problem.gains is None:
        trial = trainer.trial(columns, _TRIAL_EXAMPLES, _TRIAL_RATE, _TRIAL_ROUNDS)
        gains = _gains(trial, columns, width)
        if problem.is_light or not gains.any():
            return _exported(trial, columns, problem, objective)
    else:
        gains = np.pad(problem.gains, (0, width - len(problem.gains)))
    # A wide table's own columns must not crowd out each other, or their history.
    own = np.count_nonzero(problem.are_own[columns])
    columns = best(gains, int(np.clip(own + _MOST_INPUTS // 2, _MOST_INPUTS, _WIDEST_INPUTS)))
    wished = objective.rounds * min(np.sqrt(len(objective.rows) / _FULL_EXAMPLES), 1.0)
    rounds = max(
        min(wished, _MOST_WORK / len(objective.rows) / len(objective.intercepts)), wished / 3
    )
    members = trainer.final(columns, _RATE * np.sqrt(wished / rounds), round(rounds))
    return _exported(members, columns, problem, objective)


def _gains(members: list[Member], columns: Longs, width: int) -> Doubles:
    """A member that starts from a linear model does not show what that has gained."""
    gains = np.zeros(width)
    gains[columns] = sum(one.trees.gains() for one in members if not len(one.start.terms))
    return np.asarray(gains / (gains.sum() or 1.0))


def _exported(
    members: list[Member], columns: Longs, problem: Problem, objective: Objective
) -> Fitted | None:
    if not (gains := _gains(members, columns, problem.inputs.shape[1])).any():
        return None
    nodes = flat_trees([one.trees.text() for one in members], are_averaged=not problem.levels)
    terms = np.vstack([one.start.terms for one in members])
    categories = members[0].start.categories.copy()  # which all members share
    for table in (terms, categories):
        table[:, INPUT] = columns[table[:, INPUT].astype(int)]
    terms[:, SLOPE] /= len(members)
    return Fitted(
        **nodes._replace(features=columns[nodes.features].astype(np.int32))._asdict(),
        terms=terms,
        categories=categories,
        intercepts=objective.intercepts + np.mean([one.start.constant for one in members]),
        classes=objective.classes,
        base_share=objective.base_share,
        is_logarithmic=objective.is_logarithmic,
        gains=gains,
    )
