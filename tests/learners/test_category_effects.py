"""Categories in the trees' fits, and a month that has not been learned."""

import numpy as np
import pandas as pd
import pytest
from helpers import learner_of, task_for
from reference import linear_start as reference

import driftwise
from driftwise._contract.cells import category_hash
from driftwise._features.history.steps import CATEGORY_CODES
from driftwise._learners.auto.boosting import fitting
from driftwise._learners.auto.boosting.categories import recode_examples
from driftwise._learners.auto.boosting.forest import CODE, EFFECT, INPUT, FittedTrees, recode

GRADES = np.linspace(-1, 1, 12)


def graded(rows=1200):
    """Inputs 1 to 3: a grade that goes with the size, the size, and a visitor who soon leaves."""
    generator = np.random.default_rng(0)
    grades, visitors = generator.integers(0, len(GRADES), rows), np.arange(rows) // 20
    codes = generator.permutation(2**20)[:100]
    sizes = generator.normal(-GRADES[grades], 1)
    outcomes = GRADES[grades] + sizes + generator.normal(0, 0.3, 100)[visitors]
    inputs = np.column_stack([np.zeros(rows), codes[grades], sizes, codes[visitors]])
    problem = fitting.Problem(
        inputs.astype(np.float32), outcomes.astype(np.float32), np.ones(rows), task_for(1),
        np.ones(4, bool), None, False, False, 0, (), np.array([False, True, False, True]),
    )  # fmt: skip
    return problem, codes


def test_a_lasting_category_gets_its_effect_beside_the_numbers_and_a_passing_one_gets_none():
    problem, codes = graded()
    table = fitting.fit(problem).categories
    assert set(table[:, INPUT]) == {1}
    found = pd.Series(table[:, EFFECT], table[:, CODE])[codes[: len(GRADES)]]
    np.testing.assert_allclose(found - found.mean(), GRADES, atol=0.12)


def test_rows_and_examples_are_recoded_as_the_reference_does():
    table = np.array([[0, 3, 0.5], [2, 1, -1], [2, 4, 0.25], [2, 6, 2], [3, 4, 8]], float)
    inputs = np.random.default_rng(0).integers(0, 9, (200, 5)).astype(np.float32)
    inputs[inputs == 8] = np.nan
    forest, rows, examples = FittedTrees(), inputs.copy(), inputs.copy()
    forest.categories = table
    for row in rows:
        recode(forest, row)
    recode_examples(table, examples)
    np.testing.assert_array_equal(rows, reference.recoded(table, inputs))
    np.testing.assert_array_equal(examples, rows)


def test_forget_takes_a_value_out_of_the_effects(tmp_path):
    generator, path = np.random.default_rng(0), tmp_path / "model.dw"
    who = generator.integers(0, 10, 1500)
    frame = pd.DataFrame({"who": [f"customer-{one}" for one in who], "x": generator.random(1500)})
    frame["y"] = np.exp(who / 20 + frame.x + generator.normal(0, 0.01, 1500))
    driftwise.evaluate(frame, "y", model="auto:families=statistics+boosting", save=path)

    def codes():
        return set(learner_of(driftwise.load(path))._booster.forest.categories[:, CODE])

    before = codes()
    driftwise.forget(path, column="who", value="customer-7")
    assert before - codes() == {category_hash("customer-7") % CATEGORY_CODES}


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_keeps_its_rate_and_risk_in_a_month_that_has_no_label_yet(seed):
    generator = np.random.default_rng(seed)
    times = pd.date_range("2024-06-01", "2024-07-07", freq="min")
    frame = pd.DataFrame({"at": times, "amount": generator.random(len(times))})
    frame["fraud"] = np.where(generator.random(len(times)) < 0.01, "yes", "no")
    result = driftwise.evaluate(
        frame, "fraud", time="at", delay="7d", model="fast", predictions=True
    )
    july = result.predictions.to_pandas()[times.month == 7]
    assert 0.006 < july.p_yes.mean() < 0.016 and 0.006 < july.risk.mean() < 0.016


def test_codes_that_differ_only_in_sign_have_their_own_history():
    codes = np.random.default_rng(0).choice([-2, -1, 1, 2], 400)
    frame = pd.DataFrame({"code": codes, "y": np.arange(400) % 3 == 0})
    frame["at"] = pd.date_range("2024-01-01", periods=400, freq="h")
    model = driftwise.evaluate(frame, "y", time="at").model
    store = model._models.engines[""][0].pipeline.history.store
    column = model._models.schema.place_of("code")
    (grouping,) = np.flatnonzero(
        (store.plan.first_columns == column)
        & (store.plan.second_columns < 0)
        & (store.plan.signs != 0)
    )
    assert np.count_nonzero(store.groupings.owners[1 : store.groupings.size] == grouping) == 4


def test_a_word_at_the_top_of_a_column_of_numbers_makes_no_category_of_it():
    generator, model = np.random.default_rng(0), driftwise.Regressor()
    for place, age in enumerate(generator.integers(20, 40, 1200).tolist()):
        model.learn_one({"age": age if place else "new"}, (age - 30) ** 2 + generator.normal())
    forest = learner_of(model)._booster.forest
    assert len(forest.roots) and not len(forest.categories)
