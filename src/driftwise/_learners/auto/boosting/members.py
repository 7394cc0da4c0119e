"""The models of one fit. They do not depend on each other, so each can have a core."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np

from driftwise._base.threads import Workers
from driftwise._compiled.state import Floats2, Longs
from driftwise._learners.auto.boosting.categories import recode_examples
from driftwise._learners.auto.boosting.linear_start import MOST_EXAMPLES, LinearStart, linear_start
from driftwise._learners.auto.boosting.objectives import Objective, Problem
from driftwise._learners.gradient_trees.fitter import BoostedTrees, TrainingSet

_BIN_SAMPLE = "bin_construct_sample_cnt"
# Tuned by the loss on the six jobs and the seven developed tables of docs/benchmarks/jobs.md.
_SETTINGS: dict[str, Any] = {
    "max_depth": 5,
    "num_leaves": 32,
    "max_bin": 63,
    "lambda_l2": 10.0,
    "feature_fraction": 0.3,
    _BIN_SAMPLE: 2000,
}
_SHARED_EXAMPLES = 20_000  # with more, two members share out the examples; else the rounds
_SMALL_FEATURE_FRACTION = 0.4
# A split on history counts for less among few examples, as it often blurs a cell.
_HISTORY_GAIN, _CLASS_HISTORY_GAIN = 0.67, 0.4
# Splits at random places make smoother trees, which then need more inputs to choose from.
_RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "feature_fraction": 0.8}
_RANDOM_ROUNDS = 1.5  # times as many, for classes
_COPIED_ROWS = 256


class Recipe(NamedTuple):
    rows: slice  # of the objective's examples
    rounds: int
    settings: dict[str, Any]
    score: int | None = None  # the only one that it fits
    start: LinearStart = LinearStart()


class Member(NamedTuple):
    trees: BoostedTrees
    start: LinearStart


def _chosen(inputs: Floats2, rows: Longs, columns: Longs) -> Floats2:
    """A few rows at a time, since a copy of them all with every column would be large."""
    chosen = np.empty((len(rows), len(columns)), np.float32)
    for start in range(0, len(rows), _COPIED_ROWS):
        part = slice(start, start + _COPIED_ROWS)
        inputs[rows[part]].take(columns, 1, chosen[part], "clip")
    return chosen


class Trainer(NamedTuple):
    """No member depends on how many threads there are."""

    problem: Problem
    objective: Objective
    while_alive: threading.Thread | None
    threads: int

    def _stride(self, most: int) -> int:
        return -(-len(self.objective.rows) // most)

    def quantiles(self, columns: Longs, examples: int, rate: float, rounds: int) -> list[Member]:
        """One for each level."""
        rows = slice(0, None, self._stride(examples))
        recipes = [
            Recipe(rows, rounds, {"learning_rate": rate, "alpha": level}, score)
            for score, level in enumerate(self.problem.levels)
        ]
        return self._grown(columns, recipes)

    def trial(self, columns: Longs, examples: int, rate: float, rounds: int) -> list[Member]:
        """Two to be averaged, which share out at most so many examples."""
        step = self._stride(examples)
        recipes = [
            Recipe(slice(half * step, None, 2 * step), rounds, self._of_half(half, rate))
            for half in range(2)
        ]
        return self._grown(columns, recipes)

    def final(self, columns: Longs, rate: float, rounds: int) -> list[Member]:
        """Mostly two, to be averaged. For a quantity, the second starts from a linear model."""
        objective, every_row = self.objective, slice(0, None, 1)
        are_few = len(objective.rows) <= _SHARED_EXAMPLES
        if objective.is_sparse:  # half the rows would find too little
            return self._grown(columns, [Recipe(every_row, rounds, {"learning_rate": rate})])
        if are_few and len(objective.classes):  # they suffer from longer steps
            settings = self._favouring_cells(columns) | _RANDOM_SPLITS
            recipe = Recipe(
                every_row, round(_RANDOM_ROUNDS * rounds), settings | {"learning_rate": rate}
            )
            return self._grown(columns, [recipe])
        recipes = [Recipe(slice(n, None, 2), rounds, self._of_half(n, rate)) for n in range(2)]
        if are_few:
            settings = self._favouring_cells(columns) | {"learning_rate": 2 * rate}
            recipes = [
                Recipe(every_row, -(-rounds // 2), settings | own)
                for own in ({"feature_fraction": _SMALL_FEATURE_FRACTION}, _RANDOM_SPLITS)
            ]
        if not len(objective.classes):
            start = self._linear_start(columns)
            recipes = [
                recipes[0]._replace(start=LinearStart(categories=start.categories)),
                recipes[1]._replace(start=start),
            ]
        return self._grown(columns, recipes)

    def _favouring_cells(self, columns: Longs) -> dict[str, Any]:
        of_history = _CLASS_HISTORY_GAIN if len(self.objective.classes) else _HISTORY_GAIN
        gains = np.where(self.problem.are_own[columns], 1.0, of_history)
        return {"feature_contri": ",".join(map(str, gains))}

    def _linear_start(self, columns: Longs) -> LinearStart:
        step, are_categories = self._stride(MOST_EXAMPLES), self.problem.are_categories
        sample = self._examples(columns, slice(0, None, step))
        coded = np.flatnonzero([] if are_categories is None else are_categories[columns])
        return linear_start(self.objective, sample._replace(weights=step * sample.weights), coded)

    def _of_half(self, half: int, rate: float) -> dict[str, Any]:
        usual = _SETTINGS | self.objective.settings
        own = {"learning_rate": rate, "seed": self.problem.seed ^ half}
        return own | {"lambda_l2": usual["lambda_l2"] / 2, _BIN_SAMPLE: usual[_BIN_SAMPLE] // 2}

    def _grown(self, columns: Longs, recipes: list[Recipe]) -> list[Member]:
        with Workers(self.threads) as workers:
            return workers.run_all(functools.partial(self._member, columns), recipes)

    def _examples(self, columns: Longs, rows: slice, score: int | None = None) -> TrainingSet:
        objective = self.objective
        starts = np.tile(objective.intercepts, (len(objective.rows[rows]), 1))
        starts += 0.0 if objective.offsets is None else objective.offsets[rows, None]
        return TrainingSet(
            _chosen(self.problem.inputs, objective.rows[rows], columns),
            objective.outcomes[rows],
            objective.weights[rows],
            starts if score is None else starts[:, [score]],
        )

    def _member(self, columns: Longs, recipe: Recipe) -> Member:
        objective, start = self.objective, recipe.start
        settings = _SETTINGS | objective.settings | {"seed": self.problem.seed} | recipe.settings
        settings["min_sum_hessian_in_leaf"] /= recipe.rows.step
        examples = self._examples(columns, recipe.rows, recipe.score)
        recode_examples(start.categories, examples.inputs)
        if len(start.terms) and examples.starts is not None:
            examples.starts[:, 0] += start.scores(examples.inputs)
        gradients = objective.gradients and functools.partial(objective.gradients, examples)
        trees = BoostedTrees(examples, settings, gradients)
        for _ in range(recipe.rounds):
            if self.while_alive and not self.while_alive.is_alive():
                raise InterruptedError  # the program is ending
            trees.grow(1)
        return Member(trees, start)
