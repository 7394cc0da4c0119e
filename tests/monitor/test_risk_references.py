"""Risk, calibration, alarms and reasons against their plain versions."""

from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import task_for
from reference import alarms, linear_start, reasons, risk

import driftwise
from driftwise._learners.auto.boosting import fitting
from driftwise._learners.auto.boosting.forest import FittedTrees, attribute
from driftwise._monitor.reasons.effects import EFFECT, LABEL, SOURCE
from driftwise._monitor.reasons.wording import Wording

UNEVEN = None  # in place of a delay: labels overtake each other
FEEDS = [(0, False), (40, False), (UNEVEN, True)]  # the delay, and whether rows have weights
STATES = ["open", "firm", "ended", "taken back"]


def monitored(columns, inputs, delay, is_weighted, **options):
    """The product's result, and the same rows for a reference."""
    generator, frame = np.random.default_rng(1), pd.DataFrame(columns | inputs)
    count = len(frame)
    waits = generator.integers(0, 80, count) if delay is UNEVEN else np.full(count, delay)
    waits[:62] = 40 if delay is UNEVEN else delay  # first labels that overtook others would be held
    weights = np.ones(count)
    if is_weighted:
        weights = generator.lognormal(0, 0.7, count) * (np.arange(count) % 29 != 28)
        frame["weight"], options["weight"] = weights, "weight"
    if delay is UNEVEN:
        frame["at"] = 2 * np.arange(count)
        frame["told"] = frame["at"] + 2 * waits + 1
        options |= {"time": "at", "label_time": "told"}
    else:
        options["delay"] = delay
    options |= {name: name for name in ("prediction", "probability", "score") if name in columns}
    rows = [
        SimpleNamespace(**one | {"weight": weight}, wait=wait, x={n: one[n] for n in inputs})
        for one, wait, weight in zip(frame.to_dict("records"), waits, weights.tolist(), strict=True)
    ]
    return driftwise.monitor(frame, "truth", predictions=True, **options), rows


def some_inputs(generator, count):
    """With gaps, and a category that first appears mid-stream."""
    a, b = generator.uniform(-2, 2, (2, count))
    b[generator.random(count) < 0.1] = np.nan
    shop = generator.choice(["A", "B", "C"], count)
    shop[count // 2 :: 7] = "D"
    return {"a": a, "b": b, "shop": shop}


def class_stream(count, classes):
    """The model is sure and wrong for a spell, and the last class is rare and comes late."""
    generator, names = np.random.default_rng(0), np.array(list("pqrs"[:classes]))
    inputs = some_inputs(generator, count)
    said = np.digitize(inputs["a"] + (inputs["shop"] == "A"), [-0.5, 1][: classes - 1])
    probability = generator.uniform(0.5, 0.99, count)
    is_wrong = generator.random(count) > probability
    is_wrong[200:300], probability[200:300] = True, generator.uniform(0.99, 1, 100)
    truth = (said + is_wrong * generator.integers(1, 3, count)) % min(classes, 3)
    if classes == 4:
        truth[120::17] = said[103::34] = 3
    return {"truth": names[truth], "prediction": names[said], "probability": probability}, inputs


def quantity_stream(count, level):
    """Errors are skewed, follow the inputs, and grow for a spell."""
    generator = np.random.default_rng(0)
    inputs = some_inputs(generator, count)
    prediction = level + 2 * inputs["a"] + (inputs["shop"] == "A")
    sizes = (1 + (inputs["a"] > 0) + (inputs["shop"] == "B")) / 2
    sizes[200:300] *= 3
    truth = prediction + sizes * (generator.triangular(-1, -1, 3, count))
    return {"truth": np.maximum(truth, 0) if level else truth, "prediction": prediction}, inputs


@pytest.mark.parametrize(
    ("delay", "is_weighted", "each_class"),
    [(0, False, False), (0, False, True), (40, True, False), (UNEVEN, True, True)],
)
def test_risks_and_sets(delay, is_weighted, each_class):
    columns, _ = class_stream(420, 4)
    result, rows = monitored(
        columns, {}, delay, is_weighted, coverage=0.85, cover_each_class=each_class
    )
    risks, sets = zip(*risk.risks_and_sets(rows, 0.85, each_class), strict=True)
    found = result.predictions.to_pydict()
    np.testing.assert_allclose(found["risk"], risks, atol=1e-5)
    assert [set(one.split("|")) for one in found["set"]] == list(sets)
    assert {1, 4} <= set(map(len, sets))


# At a level of 4 no target is negative, so intervals stop at 0.
@pytest.mark.parametrize(
    ("delay", "is_weighted", "level"), [(0, False, 0), (40, False, 4), (UNEVEN, True, 0)]
)
def test_risks_and_intervals(delay, is_weighted, level):
    columns, inputs = quantity_stream(400, level)
    columns["truth"][340] = 1e5  # its error is capped
    result, rows = monitored(columns, inputs, delay, is_weighted, task="regress", coverage=0.8)
    found = result.predictions.to_pandas()[["risk", "lower", "upper"]]
    np.testing.assert_allclose(found, risk.risks_and_intervals(rows, 0.8), rtol=1e-6, atol=1e-6)
    assert (found.lower == 0).any() == bool(level)


@pytest.mark.parametrize(("delay", "is_weighted"), FEEDS)
def test_a_score_is_calibrated(delay, is_weighted):
    generator = np.random.default_rng(0)
    score = generator.beta(0.7, 1.2, 600)
    truth = 1 * (generator.random(600) < score ** np.linspace(0.5, 3, 600))
    score[[90, 250]] = 0, 1
    result, rows = monitored({"truth": truth, "score": score}, {}, delay, is_weighted)
    found = result.predictions["calibrated"].to_numpy()
    np.testing.assert_allclose(found, risk.calibrated(rows), rtol=1e-8)
    assert abs(found - score).max() > 0.1


def assert_logged(result, column, expected, tolerance):
    """The log also has each alarm's margin of evidence, and those that were taken back."""
    log = result.model._models.engines[""][0].pipeline.watch.log
    places = np.flatnonzero(log.columns[: log.count] == column)
    assert [(log.first_rows[p], log.found_rows[p], STATES[log.states[p]]) for p in places] == [
        (alarm.row, alarm.found, alarm.state) for alarm in expected
    ]
    margins = [alarm.margin for alarm in expected]
    np.testing.assert_allclose(log.margins[places], margins, atol=tolerance)


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize(
    ("delay", "is_weighted", "spell"), [(0, False, 1), (40, False, 2), (UNEVEN, True, 1)]
)
def test_error_alarms(delay, is_weighted, spell, task):
    generator, regress = np.random.default_rng(0), task == "regress"
    # A short rise, one that stays for a while, one that becomes usual, and one on top of that.
    sizes = np.repeat([1, 4, 1, 2.5, 1, 3, 7], [900, 150, 900, 700, 900, 2500, 500])
    prediction = generator.integers(0, 2, len(sizes))
    draws = generator.random(len(sizes) // spell).repeat(spell)  # a spell's losses are alike
    if regress:
        truth = prediction + sizes * (2 * draws - 1)
        truth[:45] = prediction[:45]  # the first labels have no scale, so errors would be capped
        truth[45:80] = prediction[45:80] + 0.9
    else:
        truth = prediction ^ (draws < 0.1 * sizes)
    columns = {"truth": truth, "prediction": prediction}
    result, rows = monitored(columns, {}, delay, is_weighted, task=task)
    expected = alarms.error_alarms(rows, regress)
    assert_logged(result, -1, expected, 1e-9)
    told = sorted(
        (one["row"], one["found_at_row"], one["loss_before"], one["loss_after"])
        for one in result.alarms
        if one["kind"] == "error"
    )
    kept = [(a.row, a.found, a.before, a.after) for a in expected if a.state != "taken back"]
    assert kept
    np.testing.assert_allclose(told, kept, rtol=1e-9)


def test_input_alarms():
    generator, count = np.random.default_rng(0), 6400
    amount = generator.normal(size=count)
    amount[700:] += 3
    amount[2560:2816] += 0.9  # mild, so that its margin shows the scale that was found anew
    amount[3900:] *= 6
    amount[5400:][generator.random(1000) < 0.4] = np.nan
    shop = generator.choice(list("ABCD"), count).astype(object)
    shop[1500:] = generator.choice(list("ABCD"), count - 1500, p=[0.03, 0.03, 0.04, 0.9])
    shop[4000:4700:2] = [f"new {index}" for index in range(350)]
    columns = {"truth": np.arange(count) % 2, "prediction": np.zeros(count, int)}
    inputs = {"amount": amount, "shop": shop}
    result, _ = monitored(columns, inputs, 0, False)
    # Three columns are watched, with the predictions. The inputs' numbers start from 2.
    for column, (name, cells) in enumerate(inputs.items(), 2):
        expected = alarms.input_alarms(cells.tolist(), column, 3)
        assert_logged(result, column, expected, 1e-4)
        told = [
            (one["row"], one["found_at_row"]) for one in result.alarms if one["feature"] == name
        ]
        assert sorted(told) == [(a.row, a.found) for a in expected if a.state != "taken back"]
        assert len(told) >= 2


@pytest.mark.parametrize(
    ("classes", "count", "delay", "is_weighted"),
    [(1, 300, 0, False), (1, 400, UNEVEN, True), (2, 2200, 40, False), (4, 400, UNEVEN, True)],
)
def test_reasons(classes, count, delay, is_weighted, monkeypatch):
    # The words are rounded, so the effects are read on their way there.
    listed, of_rows, regress = [], Wording.of_rows, classes == 1

    def noted(wording, lines):
        listed.extend((wording.columns, parts.copy()) for parts in lines)
        return of_rows(wording, lines)

    monkeypatch.setattr(Wording, "of_rows", noted)
    columns, inputs = quantity_stream(count, 0) if regress else class_stream(count, classes)
    task = "regress" if regress else "classify"
    result, rows = monitored(columns, inputs, delay, is_weighted, task=task, explain=3)
    effects, importance = reasons.explained(rows, regress)
    found, expected = np.zeros((2, count, 3))
    for index, ((names, parts), by_class) in enumerate(zip(listed, effects, strict=True)):
        for reason in parts[parts[:, EFFECT] != 0]:
            found[index, list(inputs).index(names[int(reason[SOURCE])])] = reason[EFFECT]
        expected[index] = by_class[int(parts[0, LABEL])] if by_class else 0
    assert expected.std(axis=0).min() > 0.02
    np.testing.assert_allclose(found, expected, atol=1e-5)
    shares = {one["feature"]: one["share"] for one in result.models[0]["importance"]}
    assert shares == pytest.approx(importance, abs=1e-6)


def leaves_under(node):
    """Each one's value, its weight, and how each split on the way there moved the mean."""
    if "leaf_value" in node:
        return {node.get("leaf_index", 0): (node["leaf_value"], node.get("leaf_weight", 1), [])}

    def mean(leaves):
        values, weights, _ = zip(*leaves.values(), strict=True)
        return np.average(values, weights=weights)

    left, right = leaves_under(node["left_child"]), leaves_under(node["right_child"])
    for side in (left, right):
        step = node["split_feature"], mean(side) - mean(left | right)
        for _, _, steps in side.values():
            steps.append(step)
    return left | right


@pytest.mark.parametrize("classes", [1, 2, 3])  # 1 is a quantity
def test_trees_credit_their_inputs_as_a_plain_walk_does(classes, monkeypatch):
    generator, count, fits = np.random.default_rng(0), 300, []
    inputs = generator.normal(size=(2 * count, 5)).round(1).astype(np.float32)  # some on thresholds
    gaps = generator.random(inputs.shape) < 0.15
    signal = inputs[:, 2] * inputs[:, 3] + inputs[:, 4] + 2 * gaps[:, 2] - 2 * gaps[:, 4]
    inputs[gaps] = np.nan
    inputs[:, 1] = 4  # a column that the fit leaves out, so that the others move
    outcomes = signal if classes == 1 else np.digitize(signal, [0, 1][: classes - 1])
    exported = fitting._exported
    monkeypatch.setattr(fitting, "_exported", lambda *fit: fits.append(fit) or exported(*fit))
    problem = fitting.Problem(
        inputs[:count], outcomes[:count].astype(np.float32), generator.uniform(0.3, 2, count),
        task_for(classes), np.ones(5), None, False, False, 0,
    )  # fmt: skip
    forest = FittedTrees()
    forest.adopt(fitting.fit(problem))
    # A model of an earlier test may still be fitting on its own thread.
    ((members, columns, _, _),) = (one for one in fits if one[2] is problem)
    found = np.ones((len(inputs), len(forest.intercepts), 5))
    for row, effects in zip(inputs, found, strict=True):
        attribute(forest, row, effects)
    expected = np.zeros(found.shape)
    for member in members:
        theirs = lightgbm.Booster(model_str=member.trees.text().decode())
        leaves = theirs.predict(inputs[:, columns], pred_leaf=True)
        expected[:, 0, columns] += linear_start.effects(member.start.terms, inputs[:, columns])
        for index, tree in enumerate(theirs.dump_model()["tree_info"]):
            for leaf, (_, _, steps) in leaves_under(tree["tree_structure"]).items():
                rows, output = leaves[:, index] == leaf, index % found.shape[1]
                for feature, change in steps:
                    expected[rows, output, columns[feature]] += change
    expected /= len(members)
    assert 1 not in columns and expected[:, :, 4].std() > 0.2
    np.testing.assert_allclose(found, expected, atol=1e-5)
