"""The stacking stages: boosted trees, the words model, and the blend of each with the answer."""

import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import learner_of, new_model, replayed, task_for
from reference import linear_start
from reference import stages as reference

import driftwise
from driftwise._contract.learner import WARM_UP, Row, Setup, Shape
from driftwise._intake import model_set
from driftwise._learners.auto import words
from driftwise._learners.auto.boosting import booster, fitting, members
from driftwise._learners.auto.boosting.forest import INPUT, SHIFT, SLOPE, FittedTrees, score
from driftwise._learners.auto.ensemble import AutoOptions
from driftwise._learners.auto.family import ExpertInputs
from driftwise._learners.auto.stage import WORD_NOTES, Blend, mix_in, update_blend
from driftwise._learners.gradient_trees import library

QUANTITY = 1  # in place of a count of classes


@pytest.mark.parametrize("is_light", [False, True])
@pytest.mark.parametrize("classes", [QUANTITY, 2, 3])
def test_flat_trees_score_as_lightgbm_does(classes, is_light, monkeypatch):
    generator, rows, fits = np.random.default_rng(0), 600, []
    inputs = generator.normal(size=(2 * rows, 7)).round(1).astype(np.float32)  # many on a threshold
    signal = inputs[:, 2] * inputs[:, 3] + inputs[:, 5]
    gaps = generator.random(inputs.shape) < 0.15
    signal += 2 * gaps[:, 2] - 2 * gaps[:, 5]
    gaps[:rows, 3] = False  # its gaps are first met after the fit
    inputs[gaps] = np.nan
    inputs[:, 1] = 4  # a column that the fit leaves out, so that the others move
    inputs[:, 0] = np.exp(inputs[:, 0])  # it enters by its logarithm
    outcomes = signal if classes == QUANTITY else np.digitize(signal, [0, 1][: classes - 1])
    if classes == 3:  # so that classes have two members too
        monkeypatch.setattr(members, "_SHARED_EXAMPLES", 100)
    exported = fitting._exported
    monkeypatch.setattr(fitting, "_exported", lambda *fit: fits.append(fit) or exported(*fit))
    problem = fitting.Problem(
        inputs[:rows], outcomes[:rows].astype(np.float32), np.ones(rows), task_for(classes),
        np.ones(7), None, False, is_light, 0,
    )  # fmt: skip
    forest = FittedTrees()
    forest.adopt(fitting.fit(problem))
    # A model of an earlier test may still be fitting on its own thread.
    ((fitted, columns, _, task),) = (one for one in fits if one[2] is problem)
    assert 1 not in columns and forest.gaps_go_right.any()
    margins = np.tile(task.intercepts, (len(inputs), 1))
    found = np.zeros(margins.shape)
    for row, scores in zip(inputs, found, strict=True):
        score(forest, row, scores)
    expected = margins
    for member in fitted:
        theirs = lightgbm.Booster(model_str=member.trees.text().decode())
        scores = theirs.predict(inputs[:, columns], raw_score=True).reshape(found.shape)
        start = member.start
        linear = linear_start.effects(start.terms, inputs[:, columns]).sum(1) + start.constant
        expected = expected + (scores + linear[:, None]) / len(fitted)
    assert bool(len(forest.terms)) == (classes == QUANTITY and not is_light)
    assert expected.std(axis=0).min() > 0.3
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_a_missing_tree_library_is_named_at_the_start_and_blames_no_folder(tmp_path, monkeypatch):
    def unloadable():
        raise OSError("libgomp.so.1: cannot open shared object file")

    with driftwise.Stream(tmp_path) as stream:
        stream.process({"id": 1, "x": {"a": 1}, "y": 0})
    monkeypatch.setattr(library, "_opened", unloadable)
    library.library.cache_clear()
    table = {"a": [1, 2, 3], "y": [0, 1, 0]}
    for start in (lambda: driftwise.Stream(tmp_path), lambda: driftwise.evaluate(table, "y")):
        with pytest.raises(driftwise.InputError, match=r"LightGBM.*libgomp") as caught:
            start()
        assert "damaged" not in str(caught.value)
    assert driftwise.evaluate(table, "y", model="fast").rows == 3


def test_a_recovery_with_another_tree_library_is_told(tmp_path, monkeypatch):
    with driftwise.Stream(tmp_path / "live") as stream:
        stream.process({"id": 1, "x": {"a": 1}, "y": 0})
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    monkeypatch.setattr(model_set, "library_version", lambda: "LightGBM 99")
    with driftwise.Stream(tmp_path / "crashed") as stream:
        assert any("LightGBM 99" in warning for warning in stream.result().warnings)


def test_an_unwatched_model_answers_alike_and_says_what_it_lacks(tmp_path):
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=3000) + 50 * (np.arange(3000) > 2500)
    table = {"a": inputs, "y": generator.random(3000) < 0.3 + 0.4 * (inputs % 2 > 1)}
    watched, bare = (
        driftwise.evaluate(table, "y", model=spec, predictions=True, report=tmp_path / "r.html")
        for spec in ("fast", "fast:watch=false")
    )
    assert bare.predictions == watched.predictions
    assert watched.to_dict()["alarms"] and not bare.to_dict()["alarms"]
    assert any("watch=false" in warning for warning in bare.warnings)
    with pytest.raises(driftwise.InputError, match="watch=false"):
        driftwise.evaluate(table, "y", model="fast:watch=false", explain=2, predictions=True)


def two_sides(classes, noises, rows):
    """Two answers for each row, and its outcome."""
    generator = np.random.default_rng(0)
    truth = 2 * generator.normal(size=(rows, classes))
    sides = [
        truth + np.reshape(one, (-1, 1)) * generator.normal(size=truth.shape) for one in noises
    ]
    if classes == QUANTITY:
        return *sides, truth[:, 0] + generator.laplace(0, 0.5, rows)
    outcomes = (truth + generator.gumbel(size=truth.shape)).argmax(1)
    return *(np.exp(side) / np.exp(side).sum(1, keepdims=True) for side in sides), outcomes


def blended(mets, saids, outcomes, row_weights, doubt):
    """The answers, and the weight after each label."""
    classes = mets.shape[1]
    setup = Setup(Shape(classes=classes), AutoOptions(), task_for(classes), 0, None)
    blend, inputs, row = Blend(setup, 0, doubt), ExpertInputs(setup), Row(setup.shape, 0, 2)
    inputs.row, row.classes, row.learned, row.spread = row, classes, WARM_UP, 2.0
    answers, weights = [], []
    for met, said, outcome, row.weight in zip(mets, saids, outcomes, row_weights, strict=True):
        row.answer[:] = met
        mix_in(blend, inputs, said)
        answers.append(row.answer.copy())
        row.label, row.target = 0 if classes == QUANTITY else outcome, outcome
        update_blend(blend, inputs)
        weights.append(blend.weight)
    return np.array(answers), weights


@pytest.mark.parametrize("classes", [QUANTITY, 2, 4])
def test_the_blend_equals_its_reference(classes):
    mets, saids, outcomes = two_sides(classes, (1.0, 0.8), 150)
    regress, row_weights = classes == QUANTITY, np.tile([0.5, 1.0, 1.5], 50)
    if regress:
        saids[100] = outcomes[120] = 1e6
    answers, weights = blended(mets, saids, outcomes, row_weights, 3.0)
    for rows in (1, 2, 10, 50, 100, 101, 149):
        past = (part[:rows] for part in (mets, saids, outcomes, row_weights))
        weight = reference.blend_weight(*past, 3.0, 2.0 if regress else None)
        assert weights[rows - 1] == pytest.approx(weight, abs=1e-7)
        expected = reference.pooled(mets[rows], saids[rows], weight, regress)
        np.testing.assert_allclose(answers[rows], expected, rtol=1e-5)
    assert np.ptp(weights) > 0.2


@pytest.mark.parametrize("noises", [(0.1, 2.0), (2.0, 0.1)])
@pytest.mark.parametrize("classes", [QUANTITY, 3])
def test_the_blend_does_about_as_well_as_its_better_side(classes, noises):
    mets, saids, outcomes = two_sides(classes, noises, 2000)
    answers, _ = blended(mets, saids, outcomes, np.ones(2000), 4.0)

    def loss(side):
        if classes == QUANTITY:
            return abs(side[:, 0] - outcomes).mean()
        return -np.log(side[np.arange(2000), outcomes]).mean()

    better, worse = sorted([loss(mets), loss(saids)])
    assert loss(answers) < 1.02 * better < 0.7 * worse


def messages(classes, rows):
    """The first rows have no text, and bring every class."""
    generator = np.random.default_rng(0)
    vocabulary = np.array(["free", "prize", "lunch", "at", "a", "привет", "免费", "午饭吗"])
    for index in range(rows):
        chosen = generator.integers(0, len(vocabulary), generator.integers(1, 5))
        texts = {"body": " ".join(vocabulary[chosen]), "title": " ".join(vocabulary[chosen[2:]])}
        outcome = int(chosen[0] % classes if index >= 20 else index % classes)
        if classes == QUANTITY:
            outcome = chosen[0] + generator.normal()
        yield texts if index >= 20 else {}, outcome


@pytest.mark.parametrize("classes", [QUANTITY, 2, 3])
def test_the_words_model_equals_its_reference(classes, monkeypatch):
    monkeypatch.setattr(words, "_FIRST_WEIGHTS", 2**21)  # so that no two tokens collide
    regress, plain, gains = classes == QUANTITY, reference.Words(classes), []
    task = "regress" if regress else "classify"
    model = new_model("auto", task, text=["body", "title"])
    for texts, outcome in messages(classes, 200):
        model.forecast_one(texts, id=0)
        row = learner_of(model)._inputs.row
        if texts:
            met, said = row.notes[:classes, WORD_NOTES : WORD_NOTES + 2].T.copy()
            expected = plain.answer(texts, met, row.spread if regress else None)
            expected = expected if regress else np.maximum(expected, np.log(1e-7))
            np.testing.assert_allclose(said, expected, rtol=1e-4, atol=1e-4)
            gains.append(abs(said - met).max())
        model.label_one(0, outcome)
        if texts:
            plain.learn(
                texts, met, outcome, learner_of(model)._inputs.row.spread if regress else None
            )
    assert max(gains) > 1


def test_the_table_of_words_keeps_its_answers_as_it_grows():
    model, rows = new_model("auto", "classify", text=["body", "title"]), list(messages(2, 60))
    for texts, outcome in rows:
        model.learn_one(texts, outcome)
    before = [model.predict_proba_one(texts) for texts, _ in rows]
    (stage,) = (one for one in learner_of(model).stages if one.name == "words")
    size = len(stage.table)
    stage.refit(60)
    assert len(stage.table) == 2 * size and stage.table.any()
    assert [model.predict_proba_one(texts) for texts, _ in rows] == before


def test_trees_that_a_reversal_has_made_wrong_are_soon_set_aside(monkeypatch):
    monkeypatch.setattr(booster, "FIRST_FIT", 500)
    generator, rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame(generator.normal(size=(rows, 2)), columns=["a", "b"]).assign(kind="plain")
    frame["y"] = (frame.a > 0) ^ (frame.index >= 2000)
    errors = []
    for spec in ("auto", "auto:families=linear+statistics+kalman+neighbours+trees"):
        late = replayed(frame, spec)[2000:]
        errors.append((late.prediction != late.actual).mean())
    assert errors[0] < errors[1] + 0.02


def card_payments(rows, generator):
    card, terminal = generator.integers(0, 150, rows), generator.integers(0, 60, rows)
    usual = generator.lognormal(3, 1.2, 150)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=rows, freq="10min"),
            "card": [f"c{one}" for one in card],
            "terminal": [f"t{one}" for one in terminal],
            "amount": usual[card] * generator.lognormal(0, 0.2, rows),
        }
    )


@pytest.fixture
def few_fits(monkeypatch):
    monkeypatch.setattr(booster, "_SHORTEST_GAP", 1800)


def late_precision(frame, spec):
    """The share of frauds among as many of the likeliest rows, over the last third."""
    late = replayed(frame, spec, time="at", delay="12h")[-len(frame) // 3 :]
    return late.nlargest(late.actual.sum(), "p_1").actual.mean()


def test_a_cards_habit_is_found_from_raw_columns(few_fits):
    generator = np.random.default_rng(0)
    frame = card_payments(4500, generator)
    frame["y"] = (generator.random(len(frame)) < 0.04).astype(int)
    frame["amount"] *= 1 + 3 * frame.y
    assert late_precision(frame, "auto") > 0.85
    assert late_precision(frame, "auto:history=false") < 0.6


def test_a_compromised_terminal_is_found_from_raw_columns(few_fits):
    generator = np.random.default_rng(0)
    frame = card_payments(4500, generator)
    terminal, starts = frame.terminal.str[1:].astype(int), generator.uniform(-1000, 4500, 60)
    age = frame.index - starts[terminal]
    frame["y"] = ((terminal % 2 == 0) & (age > 0) & (age < 1000)).astype(int)
    assert late_precision(frame, "auto") > 0.8 > late_precision(frame, "auto:history=false") + 0.1


def prices(rows=1500):
    generator = np.random.default_rng(0)
    sizes = generator.lognormal(0, 0.5, (rows, 12)).astype(np.float32)
    price = np.exp(np.log(sizes) @ np.linspace(-0.4, 0.4, 12) + generator.normal(0, 0.02, rows))
    inputs = np.column_stack([np.zeros(rows, np.float32), sizes])
    problem = fitting.Problem(
        inputs, (price - 1).astype(np.float32), np.ones(rows), task_for(QUANTITY), np.ones(13),
        None, True, False, 0,
    )  # fmt: skip
    return problem


def test_the_linear_start_finds_the_elasticities_of_a_price():
    terms = fitting.fit(prices()).terms
    assert terms[:, INPUT].tolist() == list(range(1, 13)) and not terms[:, SHIFT].any()
    # It is one member of two, and the offset in the target's logarithm takes about a tenth.
    np.testing.assert_allclose(2 * terms[:, SLOPE], 0.9 * np.linspace(-0.4, 0.4, 12), atol=0.03)


@pytest.mark.parametrize("shared_from", [100, 20_000])
def test_a_fit_is_the_same_on_any_number_of_threads(shared_from, monkeypatch):
    monkeypatch.setattr(members, "_SHARED_EXAMPLES", shared_from)
    problem = prices(600)
    for alone, together in zip(fitting.fit(problem), fitting.fit(problem, None, 4), strict=True):
        np.testing.assert_array_equal(alone, together)
