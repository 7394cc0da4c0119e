"""Figures by group, against Fairlearn's, and the finding of a gap."""

import functools

import numpy as np
import pandas as pd
import pytest
from daily_rows import payments
from fairlearn import metrics as fair
from helpers import rows_of
from scipy.stats import binomtest
from sklearn import metrics

import driftwise

OPTIONS = {"time": "at", "label_time": "known", "model": "fast", "predictions": True}


def people(task="classify"):
    frame = payments(12, task=task).drop(columns="order")
    generator = np.random.default_rng(1)
    frame["sex"] = generator.choice(["f", "m", "<x>"], len(frame), p=[0.5, 0.4, 0.1])
    return frame.assign(w=generator.uniform(1, 2, len(frame)))


def by_fairlearn(measures, actual, said, groups, weights=None):
    weighted = {name: {"sample_weight": weights} for name in measures}
    return fair.MetricFrame(
        metrics=measures, y_true=actual, y_pred=said, sensitive_features=groups,
        sample_params=None if weights is None else weighted,
    ).by_group  # fmt: skip


@pytest.mark.parametrize("more", [{}, {"alerts": "20/d", "weight": "w"}, {"by": "shop"}])
def test_the_figures_of_classes_equal_fairlearns(more):
    frame, options = people(), OPTIONS | more | {"positive": "fraud", "drop": "sex"}
    result = driftwise.evaluate(frame, "y", groups="sex", **options)
    assert result.predictions.equals(driftwise.evaluate(frame, "y", **options).predictions)
    said = result.to_frame().dropna(subset="prediction")
    rows, own = frame.loc[said.index], pd.DataFrame(result.to_dict()["groups"]).set_index("group")
    compare = functools.partial(
        by_fairlearn, groups=rows.sex, weights=rows.w if "weight" in more else None
    )
    flagged = said.alert if "alerts" in more else said.prediction == "fraud"
    rates = {"alert_rate": fair.selection_rate, "recall": fair.true_positive_rate}
    rates |= {"false_alert_rate": fair.false_positive_rate, "precision": metrics.precision_score}
    is_fraud = 1 * (rows.y == "fraud")
    expected = compare(rates, is_fraud, 1 * flagged)
    expected["error"] = compare({"e": metrics.zero_one_loss}, rows.y, said.prediction).e
    expected["predicted"] = compare({"p": fair.mean_prediction}, is_fraud, said.p_fraud).p
    expected["actual"] = compare({"a": fair.mean_prediction}, is_fraud, is_fraud).a
    pd.testing.assert_frame_equal(own[expected.columns], expected, check_names=False, rtol=1e-9)
    assert own.scored.to_dict() == rows.sex.value_counts().to_dict()
    if not more:
        count = own.scored["f"]
        wilson = binomtest(round(own.error["f"] * count), count).proportion_ci(method="wilson")
        assert own.error_interval["f"] == pytest.approx(list(wilson), abs=1e-6)


def test_the_figures_of_a_quantity_equal_fairlearns_for_two_columns(tmp_path):
    frame = people("regress")
    result = driftwise.evaluate(frame, "y", groups=["sex", "shop"], **OPTIONS)
    said = result.to_frame()[result.models[0]["scored"] * -1 :]
    said = said.dropna(subset="prediction")
    rows, measures = frame.loc[said.index], {"mae": metrics.mean_absolute_error}
    measures |= {"rmse": metrics.root_mean_squared_error, "predicted": fair.mean_prediction}
    expected = by_fairlearn(measures, rows.y, said.prediction, rows[["sex", "shop"]])
    own = pd.DataFrame(result.to_dict()["groups"])
    assert list(own.group) == ["|".join(one) for one in expected.index]
    np.testing.assert_allclose(own[expected.columns], expected)
    result.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;x&gt;|west" in page and "<x>" not in page and "f|north" in repr(result)


def test_every_way_in_gives_the_same_figures(tmp_path):
    frame, options = people()[["amount", "sex", "y"]][:500], {"groups": "sex", "model": "fast"}
    whole = driftwise.evaluate(frame, "y", drop="sex", **options).to_dict()["groups"]
    driftwise.evaluate(frame[:5], "y", drop="sex", save=tmp_path / "m.dw", **options)
    assert driftwise.evaluate(frame[5:], resume=tmp_path / "m.dw").to_dict()["groups"] == whole
    with driftwise.Stream(tmp_path / "live", drop="sex", **options) as stream:
        stream.process_many({"id": n, "x": x, "y": y} for n, (x, y) in enumerate(rows_of(frame)))
    assert driftwise.inspect(tmp_path / "live").to_dict()["groups"] == whole
    first = driftwise.evaluate(frame[:200], "y", model="fast").model
    added = driftwise.evaluate(frame[200:], resume=first, groups="sex").to_dict()["groups"]
    assert sum(one["scored"] for one in added) == 300
    with pytest.raises(driftwise.InputError, match="sex"):
        driftwise.evaluate(frame.drop(columns="sex"), resume=tmp_path / "m.dw")


def test_values_past_the_limit_count_as_one():
    frame = people()[["amount", "y"]][:400].assign(who=[f"p{n % 150}" for n in range(400)])
    groups = driftwise.evaluate(frame, "y", model="sgd", groups="who").to_dict()["groups"]
    assert len(groups) == 101 and groups[0]["group"] == "(all others)"
    assert sum(one["scored"] for one in groups) == 399


@pytest.mark.parametrize(("worse", "is_told"), [("", False), ("fm", False), ("f", True)])
def test_health_says_when_a_gap_opens(worse, is_told):
    generator, rows = np.random.default_rng(0), 12_000
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=rows, freq="10min")})
    frame["sex"], frame["y"] = generator.choice(["f", "m"], rows), generator.integers(0, 2, rows)
    is_hit = frame.sex.isin(list(worse)) & (frame["at"] >= "2024-03-05")
    # A gap that has always been there is no news.
    is_wrong = generator.random(rows) < 0.1 + 0.05 * (frame.sex == "m") + 0.2 * is_hit
    frame["said"] = frame.y ^ is_wrong
    result = driftwise.monitor(frame, "y", "said", time="at", groups="sex", drop="sex")
    gaps = [one for one in result.health["findings"] if one["kind"] == "group"]
    assert [one["segment"] for one in gaps] == ["sex = f"] * is_told
    if is_told:
        assert "2024-03-02" < gaps[0]["since"] < "2024-03-08"
        assert gaps[0]["message"] in driftwise.accept(result.model)["accepted"]


@pytest.mark.parametrize("worse_by", [0, 0.2])
def test_health_says_when_a_new_group_is_served_worse(worse_by):
    generator, rows = np.random.default_rng(0), 12_000
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=rows, freq="10min")})
    frame["area"], frame["y"] = generator.choice(["n", "s"], rows), generator.integers(0, 2, rows)
    is_new = (frame["at"] >= "2024-03-05") & (generator.random(rows) < 0.2)
    frame["area"] = frame.area.mask(is_new, "w")
    frame["said"] = frame.y ^ (generator.random(rows) < 0.1 + worse_by * is_new)
    result = driftwise.monitor(frame, "y", "said", time="at", groups="area", drop="area")
    gaps = [one for one in result.health["findings"] if one["kind"] == "group"]
    assert [one["segment"] for one in gaps] == ["area = w"] * bool(worse_by)
    if worse_by:
        assert gaps[0]["since"] == "2024-03-05" and "The group is new" in gaps[0]["message"]
        assert gaps[0]["message"] in driftwise.accept(result.model)["accepted"]
