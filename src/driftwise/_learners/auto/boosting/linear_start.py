"""A ridge regression from which some of the trees start, since trees make slopes out of steps.

Inputs that are never negative enter by their logarithms. So where the target's logarithm is fitted,
as for a price, each has an elasticity. Each value of a category has an effect of its own.
"""

from typing import NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Floats2, Longs
from driftwise._learners.auto.boosting.categories import Categories, as_table, categories_in
from driftwise._learners.auto.boosting.forest import (
    CATEGORY_PARTS,
    CENTRE,
    EFFECT,
    HIGHEST,
    INPUT,
    LEAST_LOGGED,
    LOG_OFFSET,
    LOWEST,
    SHIFT,
    SLOPE,
    TERM_PARTS,
)
from driftwise._learners.auto.boosting.objectives import Objective
from driftwise._learners.gradient_trees.fitter import TrainingSet

# Tuned on the seven developed tables of docs/benchmarks/jobs.md.
_PENALTY = 10.0  # in examples, on the slopes of standardised inputs
_STEPS, _SWEEPS = 3, 3  # a sweep moves the slopes, and then each category's effects
MOST_EXAMPLES, _STUDIED_EXAMPLES = 8000, 1000
_TAIL = 0.002  # an input counts no further than this quantile on each side
_ZERO_SHIFT = 0.3  # of its mean; added to an input that may be 0


class LinearStart(NamedTuple):
    terms: Doubles2 = np.zeros((0, TERM_PARTS))
    constant: float = 0.0
    categories: Doubles2 = np.zeros((0, CATEGORY_PARTS))

    def scores(self, inputs: Floats2) -> Doubles:
        """Of inputs that have been recoded."""
        values = _values(self.terms, inputs)
        return np.asarray(self.constant + np.einsum("ti,t->i", values, self.terms[:, SLOPE]))


def _untrained(inputs: Floats2, is_logarithmic: bool) -> Doubles2:
    """How each input that varies is transformed and limited."""
    ordered = np.sort(inputs.T.astype(float))  # gaps come last
    counts = np.count_nonzero(~np.isnan(ordered), 1)
    tails, places = (_TAIL * counts).astype(int), np.arange(len(ordered))
    lows, highs = ordered[places, tails], ordered[places, counts - 1 - tails]
    varied = np.flatnonzero(highs > lows)
    ordered, lows, highs = ordered[varied], lows[varied, None], highs[varied, None]
    values = np.clip(ordered, lows, highs)
    are_excesses = is_logarithmic & (lows > -1 - LOG_OFFSET / 2)  # over a level, as the target is
    shifts = np.select(
        [lows > 0, lows == 0, are_excesses],
        [0.0, _ZERO_SHIFT * np.nanmean(values, 1, keepdims=True), 1 + LOG_OFFSET],
        np.nan,
    )
    values = _transformed(values, shifts)
    terms = np.zeros((len(varied), TERM_PARTS))
    terms[:, INPUT], terms[:, SHIFT], terms[:, CENTRE] = varied, shifts[:, 0], np.nanmean(values, 1)
    terms[:, LOWEST] = np.nanmin(values, 1) - terms[:, CENTRE]
    terms[:, HIGHEST] = np.nanmax(values, 1) - terms[:, CENTRE]
    return terms[terms[:, HIGHEST] > terms[:, LOWEST]]


def _transformed(values: Doubles2, shifts: Doubles2) -> Doubles2:
    return np.where(np.isnan(shifts), values, np.log(np.maximum(values + shifts, LEAST_LOGGED)))


def _values(terms: Doubles2, inputs: Floats2) -> Doubles2:
    """(term, example)"""
    values = _transformed(inputs.T[terms[:, INPUT].astype(int)], terms[:, [SHIFT]])
    values = np.clip(values - terms[:, [CENTRE]], terms[:, [LOWEST]], terms[:, [HIGHEST]])
    return np.ascontiguousarray(np.where(np.isnan(values), 0.0, values))


def _terms_of(categories: Doubles2) -> Doubles2:
    """Once recoded, an input is its own effect."""
    places = np.unique(categories[:, INPUT])
    terms = np.zeros((len(places), TERM_PARTS))
    terms[:, INPUT], terms[:, SHIFT], terms[:, SLOPE] = places, np.nan, 1.0
    terms[:, HIGHEST] = np.abs(categories[:, EFFECT]).max(initial=0.0)
    terms[:, LOWEST] = -terms[:, HIGHEST]
    return terms


def linear_start(objective: Objective, examples: TrainingSet, coded: Longs) -> LinearStart:
    """Of a quantity. The inputs at `coded` are categories.

    Sums are made by `einsum`, which unlike a product of matrices never uses threads.
    """
    assert examples.starts is not None and objective.gradients
    inputs = examples.inputs
    terms = _untrained(inputs[:: -(-len(inputs) // _STUDIED_EXAMPLES)], objective.is_logarithmic)
    terms, categories = terms[~np.isin(terms[:, INPUT], coded)], categories_in(inputs, coded)
    values = _values(terms, inputs)
    spreads = np.hypot(values.std(1), _TAIL * (terms[:, HIGHEST] - terms[:, LOWEST]))
    design = np.vstack([values / spreads[:, None], np.ones(len(inputs))])
    slopes, said = np.zeros(len(design)), examples.starts[:, 0].copy()
    lasting: list[Categories] = []
    for number in range(_STEPS):
        gradients, curvatures = objective.gradients(examples, said)
        products = np.einsum("ti,ui->tu", design * curvatures, design)
        products += _PENALTY * np.eye(len(design))
        for _ in range(_SWEEPS if lasting else 1):
            gradient = np.einsum("ti,i->t", design, gradients) + _PENALTY * slopes
            step = -np.linalg.solve(products, gradient)
            slopes, moved = slopes + step, np.einsum("ti,t->i", design, step)
            for one in lasting:
                moved += one.step(gradients + curvatures * moved, curvatures)
            said, gradients = said + moved, gradients + curvatures * moved
        if not number:
            lasting = [one for one in categories if one.carries_forward(gradients, curvatures)]
    terms[:, SLOPE] = slopes[:-1] / spreads
    table = as_table(lasting)
    return LinearStart(np.vstack([terms, _terms_of(table)]), float(slopes[-1]), table)
