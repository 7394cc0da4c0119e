"""Compiled learners against their plain versions, on the features that the loop prepared."""

import numba
import numpy as np
import pytest
from helpers import learner_of
from reference import experts, learners

import driftwise
from driftwise._compiled import lanes
from driftwise._learners.auto.trees import FORESTS


def stream(rows):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(rows, 3)).astype(np.float32).astype(float)
    labels = (
        x[:, 0] * np.cos(np.arange(rows) / 60) + x[:, 1] ** 2 + generator.normal(0, 0.5, rows) > 1
    ).astype(int)
    labels[:2] = 0, 1
    return x, labels


def traced(spec, rows=200):
    """The standardised inputs, the labels, the answers, and the last family's votes."""
    model, (raw, labels), inputs, answers, votes = (
        driftwise.Classifier(spec),
        stream(rows),
        [],
        [],
        [],
    )
    for x, label in zip(raw, labels, strict=True):
        chances = model.predict_proba_one(dict(enumerate(x)))
        answers.append([chances.get(0, 0), chances.get(1, 0)])
        votes.append(learner_of(model)._ballot.votes.copy() if spec.startswith("auto") else None)
        model.learn_one(dict(enumerate(x)), label)
        inputs.append(model._fleet.engines[""][0].machine._row.numbers[:3].astype(float))
    return np.array(inputs), labels, np.array(answers), votes


def test_sgd():
    inputs, labels, answers, _ = traced("sgd")
    # While there is one class, there is nothing to learn.
    np.testing.assert_allclose(
        answers[2:], list(learners.sgd(inputs[1:], labels[1:]))[1:], atol=1e-4
    )


@pytest.mark.parametrize("budget", [8, 300])
def test_projectron(budget):
    inputs, labels, answers, _ = traced(f"projectron:budget={budget}")
    np.testing.assert_allclose(
        answers[2:], list(learners.projectron(inputs[1:], labels[1:], 0.3, budget))[1:], atol=1e-3
    )


def test_dwm():
    inputs, labels, answers, _ = traced("dwm:period=5,experts=64")
    np.testing.assert_allclose(answers[2:], list(learners.dwm(inputs, labels, 5))[2:], atol=1e-6)


@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        ("auto:label_history=false,families=linear", experts.linear_votes),
        ("auto:label_history=false,families=kalman", experts.kalman_votes),
        ("auto:label_history=false,families=statistics", experts.statistics_votes),
        ("auto:families=linear", experts.label_votes),
    ],
)
def test_expert_families(spec, reference):
    # The quickest Kalman filter magnifies rounding, so a long run would part from its reference.
    inputs, labels, _, votes = traced(spec, 60 if "kalman" in spec else 200)
    np.testing.assert_allclose(votes[2:], list(reference(inputs, labels))[2:], atol=3e-3)


def test_the_mixer():
    _, labels, answers, votes = traced("auto:label_history=false,families=linear")
    np.testing.assert_allclose(answers[2:], list(experts.mixed(votes, labels)), atol=3e-3)


@pytest.mark.parametrize("rows", [13, 300, 2051, 4500])
def test_neighbours(rows):
    (raw, labels), model = (
        stream(rows + 1),
        driftwise.Classifier("auto:label_history=false,families=neighbours"),
    )
    model.learn_many(raw[:-1], labels[:-1])
    model.predict_one(dict(enumerate(raw[-1])))
    ballot, family = learner_of(model)._ballot, learner_of(model).families[0]
    agreeing, disagreeing = family.number_gaps[:, :3] / (family.pair_mass[:, None] + 1e-9) + 0.05
    relevances = 0.3 + np.maximum(disagreeing / agreeing - 1, 0)
    expected = experts.neighbour_votes(
        raw[:-1], labels[:-1], raw[-1], ballot.row.inverse_spreads[:3], relevances
    )
    np.testing.assert_allclose(ballot.votes, expected, atol=1e-3)


@pytest.mark.parametrize("rows", [150, 4700])
def test_trees(rows):
    (raw, labels), model = (
        stream(rows + 20),
        driftwise.Classifier("auto:label_history=false,families=trees"),
    )
    model.learn_many(raw[:rows], labels[:rows])
    for x in raw[rows:]:
        model.predict_one(dict(enumerate(x)))
        for index, (forest, plan) in enumerate(
            zip(learner_of(model).families[0].forests, FORESTS, strict=True)
        ):
            moments = [1]
            while moments[-1] <= rows:
                moments.append(
                    moments[-1]
                    + max(min(moments[-1], plan.window) // (plan.trees * plan.refits_a_window), 1)
                )
            grown_at = [moments[:-1][tree :: plan.trees][-1] for tree in range(plan.trees)]
            expected = experts.forest_vote(forest, plan, raw[:rows], labels[:rows], grown_at, x)
            np.testing.assert_allclose(
                learner_of(model)._ballot.votes[:, index], expected, atol=5e-3
            )


def test_vector_exp_and_log():
    def apply(values, results):
        for start in range(0, len(values), 8):
            lanes.store(results, (0, start), lanes.exp(lanes.load(values, start)))
            lanes.store(results, (1, start), lanes.log(lanes.absolute(lanes.load(values, start))))

    values, results = np.linspace(-50, 50, 4000, dtype=np.float32), np.zeros((2, 4000), np.float32)
    numba.njit(apply)(values, results)
    np.testing.assert_allclose(results[0], np.exp(values), rtol=2e-5)
    np.testing.assert_allclose(results[1], np.log(np.abs(values)), atol=1e-5)
