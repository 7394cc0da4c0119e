"""The simple learners, slowly. Each takes prepared features, and yields its answer to each row."""

import numpy as np
from scipy.special import softmax


def sgd(inputs, labels, rate=0.1):
    weights = np.zeros((2, inputs.shape[1] + 1))
    for x, label in zip(np.column_stack([inputs, np.ones(len(inputs))]), labels, strict=True):
        yield (chances := softmax(weights @ x))
        weights += rate / (x @ x) * np.outer(np.eye(2)[label] - chances, x)


def projectron(inputs, labels, threshold, budget):
    support, coefficients = np.zeros((0, inputs.shape[1])), np.zeros((2, 0))

    def similarities(x):
        return np.exp(-0.5 * ((support - x) ** 2).sum(1) / inputs.shape[1])

    for x, label in zip(inputs, labels, strict=True):
        scores = coefficients @ similarities(x)
        yield softmax(scores)
        if scores[label] <= scores[1 - label]:
            gram = np.array([similarities(one) for one in support]).reshape(
                len(support), len(support)
            )
            projection, signs = np.linalg.solve(gram, similarities(x)), 2 * np.eye(2)[label] - 1
            if 1 - projection @ similarities(x) <= threshold**2 or len(support) == budget:
                coefficients += np.outer(signs, projection)
            else:
                support, coefficients = (
                    np.vstack([support, x]),
                    np.column_stack([coefficients, signs]),
                )


def _naive_bayes(inputs, labels, x):
    scores = np.full(2, -np.inf)
    for label in set(labels):
        rows = inputs[labels == label]
        variances = (rows.var(0) * len(rows) + 1) / (len(rows) + 1) + 0.05
        scores[label] = (
            np.log(len(rows))
            - 0.5 * (np.log(variances) + (x - rows.mean(0)) ** 2 / variances).sum()
        )
    return scores.argmax()


def dwm(inputs, labels, period):
    weights = {0: 1.0}  # by the row at which the expert began
    for index, (x, label) in enumerate(zip(inputs, labels, strict=True)):
        votes = {
            start: _naive_bayes(inputs[start:index], labels[start:index], x) for start in weights
        }
        tally = np.bincount(list(votes.values()), list(weights.values()), 2) + 0.05
        yield tally / tally.sum()
        if index and index % period == 0:
            weights = {
                start: weight * (1 if votes[start] == label else 0.5)
                for start, weight in weights.items()
            }
            wrong = np.bincount(list(votes.values()), list(weights.values()), 2).argmax() != label
            heaviest = max(weights.values())
            weights = {
                start: weight / heaviest
                for start, weight in weights.items()
                if weight / heaviest >= 0.01
            }
            if wrong:
                weights[index] = 1.0
