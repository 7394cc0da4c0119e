"""What questions about entities share, whose rows come in batches at cut-offs."""

import numpy as np

from . import measures, trees

# By what a question asks for: LightGBM's objective, and the measure.
_ESTIMATES = {
    "chance": (trees.CHANCE, measures.of_chances),
    "mean": (trees.MEAN_AMOUNT, measures.of_means),
    "median": (trees.MEDIAN, measures.of_medians),
}


def later_half(rows):
    """Whether each row belongs to the later half of the cut-offs."""
    return rows.time >= rows.time.unique()[rows.time.nunique() // 2]


def _labels(rows, estimate):
    return rows.target.map({"no": 0.0, "yes": 1.0}) if estimate == "chance" else rows.target


def answers(rows, inputs, estimate, batches, settings):
    """Each batch of cut-offs has one model, of the labels that are known at the first of them."""
    labels = _labels(rows, estimate)
    schedule = (
        (
            np.flatnonzero(labels.notna() & (rows.known <= cutoffs[0])),
            np.flatnonzero(rows.time.isin(cutoffs)),
        )
        for cutoffs in batches
    )
    objective, _ = _ESTIMATES[estimate]
    return trees.refitted(inputs, labels, schedule, settings | objective)[:, 0]


def score(rows, predicted, estimate, is_scored):
    _, measure = _ESTIMATES[estimate]
    actual = _labels(rows, estimate).to_numpy(float)
    return measure(actual[is_scored], np.asarray(predicted, float)[is_scored])
