"""The expert families and the mixer, slowly, for two classes and complete rows of numbers.

Each generator yields (class, expert) votes for a row before it learns that row.
"""

import numpy as np
from scipy.special import softmax

from driftwise._learners.auto import kalman, labels, linear, mixer, neighbours, statistics, trees


def _priors(seen):
    weights = (
        np.array(
            [
                ((seen == label) * (1 - 1 / 20_000) ** np.arange(len(seen))[::-1]).sum()
                for label in (0, 1)
            ]
        )
        + 1
    )
    return weights / weights.sum()


def linear_votes(inputs, outcomes):
    width = inputs.shape[1]
    biases, weights, bin_weights = (
        np.zeros((2, 8)),
        np.zeros((2, width, 8)),
        np.zeros((2, width, 16, 8)),
    )
    for index, (x, label) in enumerate(zip(inputs, outcomes, strict=True)):
        bins = np.clip(x * 3 + 7.5, 0, 14).astype(int)
        chances = softmax(biases + x @ weights + bin_weights[:, range(width), bins].sum(1), axis=0)
        yield chances
        floor = 1 / np.sqrt(index + 16)
        error = (np.eye(2)[label][:, None] - chances * (index > 0)) * (index > 0) * (1 + 20 * floor)
        biases += error * linear.BIAS_RATES
        weights += (error * (np.array(linear.RATES) + floor) / (1 + x @ x))[:, None] * x[:, None]
        bin_weights[:, range(width), bins] += (error * linear.BIN_RATES / (1 + width))[:, None]


def kalman_votes(inputs, outcomes):
    size = 1 + inputs.shape[1]
    weights, covariances = np.zeros((8, 2, size)), [prior * np.eye(size) for prior in kalman.PRIORS]
    for index, (x, label) in enumerate(
        zip(np.column_stack([np.ones(len(inputs)), inputs]), outcomes, strict=True)
    ):
        chances = softmax(weights @ x, axis=1) if index else np.tile(np.eye(2)[0], (8, 1))
        yield chances.T
        for lane, (drift, prior) in enumerate(zip(kalman.DRIFTS, kalman.PRIORS, strict=True)):
            curvature = 2 * chances[lane, label] * (1 - chances[lane, label]) + 0.02 * (
                1 if index else 1e-4
            )
            posterior = np.linalg.inv(np.linalg.inv(covariances[lane]) + curvature * np.outer(x, x))
            weights[lane] += np.outer(np.eye(2)[label] - chances[lane], posterior @ x)
            covariances[lane] = (1 - drift) * posterior + drift * prior * np.eye(size)


def statistics_votes(inputs, outcomes):
    means, variances, shares = (
        np.zeros((2, inputs.shape[1], 8)),
        np.ones((inputs.shape[1], 8)),
        np.zeros((2, 8)),
    )
    for index, (x, label) in enumerate(zip(inputs[:, :, None], outcomes, strict=True)):
        evidence = -((x - means) ** 2 / (2 * (variances + 0.0025))).sum(1)
        yield softmax(np.log(shares + 0.1 * _priors(outcomes[:index])[:, None]) + evidence, axis=0)
        shares += np.maximum(statistics.SHARE_RATES, 1 / (index + 2)) * (
            np.eye(2)[label][:, None] - shares
        )
        deviations = x - means[label]
        means[label] += (
            np.maximum(statistics.MEAN_RATES, 1 / (outcomes[: index + 1] == label).sum())
            * deviations
        )
        variances += np.maximum(statistics.VARIANCE_RATES, 1 / (index + 3)) * (
            deviations**2 - variances
        )


def label_votes(_, outcomes):
    shares, followers = np.zeros((2, 4)), {}
    for index, label in enumerate(outcomes):
        past, priors = (0,) * 7 + tuple(outcomes[:index]), _priors(outcomes[:index])
        contexts = [past[-length:] for length in labels.CONTEXT_LENGTHS]
        known = [followers.get(context, (0, np.zeros(2))) for context in contexts]
        yield np.column_stack(
            [0.9 * shares + 0.1 * priors[:, None], *((n * p + priors) / (n + 1) for n, p in known)]
        )
        shares += np.array(labels.CLASS_RATES) * (np.eye(2)[label][:, None] - shares)
        for context, (visits, chances) in zip(contexts, known, strict=True):
            visits = min(visits, 50) + 1
            followers[context] = visits, chances + (np.eye(2)[label] - chances) / visits


def neighbour_votes(past, outcomes, x, inverse_spreads, relevances):
    """For one row, given each feature's learned relevance."""
    distances = (np.minimum(np.abs(past - x) * inverse_spreads, 6) * relevances).sum(1)[::-1]
    votes = []
    for window in neighbours.WINDOWS:
        nearest = np.argsort(distances[:window], kind="stable")[:10]
        closeness = (distances[nearest[0]] + 1e-6) / (distances[nearest] + 1e-6)
        for weights, pull in ((closeness**4 / np.arange(1, 11), 0.1), (closeness, 1.0)):
            sums = np.bincount(outcomes[::-1][nearest], weights, 2) + pull * _priors(outcomes)
            votes.append(sums / sums.sum())
    return np.array(votes).T


def forest_vote(forest, plan, past, outcomes, grown_at, x):
    """From the trees' splits alone: every node's counts are made again from the rows."""
    votes = []
    for tree, moment in enumerate(grown_at):
        rows = np.arange(max(moment - plan.window, 0), len(past))
        node, chances = 0, _priors(outcomes)
        while True:
            counts = np.bincount(outcomes[rows], (1 - 1 / plan.memory) ** (len(past) - 1 - rows), 2)
            chances = (counts + trees._SHRINK * chances) / (counts.sum() + trees._SHRINK)
            if not forest.children[tree, node]:
                break
            feature, threshold = forest.features[tree, node], forest.thresholds[tree, node]
            rows = rows[(past[rows, feature] > threshold) == (x[feature] > threshold)]
            node = forest.children[tree, node] + (x[feature] > threshold)
        votes.append(chances)
    return np.mean(votes, axis=0)


def mixed(all_votes, outcomes):
    """The mixer's answers. It first judges row 2, since row 1 brings the second class."""
    experts, leanings = 8, np.array(linear.Linear.memory_rows)[:, None] ** mixer.LEANINGS
    weights, biases, losses, size = (
        leanings / leanings.sum(0),
        np.zeros((2, 8)),
        np.zeros(8),
        0,
    )
    for index in range(2, len(outcomes)):
        priors, label, updates = _priors(outcomes[:index])[:, None], outcomes[index], index - 1
        evidence = np.log(all_votes[index] / priors + 0.08)
        chances = softmax(np.log(priors) + biases + evidence @ weights, axis=0)
        yield chances @ softmax(-losses)
        losses = 0.995 * losses - 0.5 * np.log(chances[label] + 1e-6)
        rates = mixer.RATES + np.array(mixer.YOUTH) / np.sqrt(updates + 10)
        error = np.eye(2)[label][:, None] - chances
        biases += (1.2 * rates + 0.5 / (10 + updates * priors * (1 - priors))) * error
        squares = ((gradients := evidence.T @ error) ** 2).sum(0)
        size += max(1 / updates, 0.001) * (squares - size)
        steps = rates / np.sqrt(size + 0.01 * squares) * (np.minimum(weights, 0.3) * experts + 0.06)
        weights = np.clip(weights + steps * gradients, 0, 10)
