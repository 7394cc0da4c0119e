"""Rare events: ranking, a review budget, and costs."""

import numpy as np
import pandas as pd
import pytest
from daily_rows import payments
from reference.alerts import budgeted
from sklearn.metrics import average_precision_score

import driftwise

OPTIONS = {"time": "at", "drop": ["order", "known"], "model": "fast", "positive": "fraud"}


def rare(days=30, rows_a_day=1000):
    frame = payments(days, rows_a_day)
    chances = 1 / (1 + (95 / frame.amount) ** 8)
    is_fraud = np.random.default_rng(1).random(len(frame)) < chances
    return frame.assign(y=np.where(is_fraud, "fraud", "fine"))


def test_the_headline_of_a_rare_class_is_its_average_precision():
    result = driftwise.evaluate(rare(), "y", predictions=True, **OPTIONS)
    said = result.to_frame()
    expected = average_precision_score(said.actual == "fraud", said.p_fraud.fillna(0))
    assert result.models[0]["average_precision"] == pytest.approx(expected, abs=0.005)
    words = " ".join(repr(driftwise.evaluate(rare(), "y", **OPTIONS | {"positive": None})).split())
    assert "fast finds the class fraud better than chance" in words
    assert "beats" not in words
    useless = driftwise.evaluate(rare().assign(amount=1.0), "y", **OPTIONS)
    assert "not clearly better than chance" in " ".join(repr(useless).split())


@pytest.mark.parametrize("dates_only", [False, True])
@pytest.mark.parametrize("budget", [5, 40])
def test_the_budget_is_kept_and_spent_on_the_likeliest_rows(budget, dates_only):
    frame = rare()
    frame["at"] = frame["at"].dt.normalize() if dates_only else frame["at"]
    options = OPTIONS | {"alerts": f"{budget}/d", "delay": "1d", "predictions": True}
    result = driftwise.evaluate(frame, "y", **options)
    said = result.to_frame().assign(day=frame["at"].dt.day, is_fraud=frame.y == "fraud")
    late = said[said.day > 5]
    daily = late.groupby("day").alert.sum()
    assert daily.mean() == pytest.approx(budget, rel=0.1)
    assert daily.max() <= np.ceil(1.25 * budget)
    hindsight = late.sort_values("p_fraud").groupby("day").tail(budget)
    # Labels that come in one lump a day make the model's scores swing from day to day.
    share = 0.7 if dates_only else 0.85
    assert late[late.alert].is_fraud.mean() > share * hindsight.is_fraud.mean()
    lead = result.models[0]
    assert lead["alerts"] == said.alert.sum()
    assert lead["alert_precision"] == pytest.approx(said[said.alert].is_fraud.mean())
    answered = said.dropna(subset="prediction")
    assert lead["alert_recall"] == pytest.approx(answered[answered.is_fraud].alert.mean())


def test_alerts_equal_their_reference_live_and_read_no_later_row(tmp_path):
    frame, options = payments(12, 100), OPTIONS | {"alerts": "8/d"}
    said = driftwise.evaluate(frame, "y", predictions=True, **options).to_frame()
    chances = said.p_fraud.where(said.index > (frame.y == "fraud").idxmax())
    days = (frame["at"] - pd.Timestamp(0)) / pd.Timedelta("1D")
    assert said.alert.tolist() == list(budgeted(days, chances, 8))
    assert 60 < said.alert.sum() < 110
    rows = frame[["at", "shop", "amount", "noise"]].to_dict("records")
    with driftwise.Stream(
        tmp_path, model="fast", time="at", positive="fraud", alerts="8/d"
    ) as live:
        answers = live.process_many({"id": n, "x": rows[n], "y": frame.y[n]} for n in range(700))
    assert [answer["alert"] for answer in answers] == said.alert[:700].tolist()


@pytest.mark.parametrize("miss", [50, "amount"])
def test_a_row_is_an_alert_when_that_is_cheaper(miss):
    frame = rare(days=5)
    options = OPTIONS | {"cost_of_miss": miss, "cost_of_alert": 4, "predictions": True}
    result = driftwise.evaluate(frame, "y", **options)
    said, stakes = result.to_frame(), frame.amount if miss == "amount" else 50
    assert said.alert.equals((said.p_fraud * stakes > 4).rename("alert"))
    missed = (frame.y == "fraud") & ~said.alert
    assert result.models[0]["cost"] == pytest.approx(4 * said.alert.sum() + (missed * stakes).sum())
    assert result.models[0]["cost"] < result.models[1]["cost"]


def test_a_saved_model_takes_a_budget_and_later_another():
    frame = rare()
    model = driftwise.evaluate(frame[:5000], "y", **OPTIONS).model
    for part, budget in ((frame[5000:15_000], 40), (frame[15_000:], 10)):
        result = driftwise.evaluate(part, resume=model, alerts=f"{budget}/d", predictions=True)
        assert result.to_frame().alert[-7000:].sum() == pytest.approx(7 * budget, rel=0.2)
        model = result.model


def test_a_positive_class_that_never_comes_is_warned_of():
    result = driftwise.evaluate(payments(2), "y", **OPTIONS | {"positive": "Fraud"})
    assert "no label is 'Fraud'" in result.warnings[-1]


def test_the_threshold_follows_scores_that_fall():
    days = np.arange(5500) / 500
    chances = np.random.default_rng(0).uniform(0.5, 1, len(days)) * np.where(days < 6, 0.4, 0.02)
    chances[0] = 0.999
    at = pd.Timestamp("2024-03-04") + pd.to_timedelta((days * 86_400).round(), unit="s")
    said = np.where(chances > 0.5, "yes", "no")
    frame = pd.DataFrame({"at": at, "y": said, "said": said, "sure": np.fmax(chances, 1 - chances)})
    options = {"time": "at", "probability": "sure", "alerts": "20/d", "predictions": True}
    alerts = driftwise.monitor(frame, "y", "said", **options).to_frame().alert
    assert alerts.groupby(days.astype(int)).sum().iloc[-4:].min() >= 15
    assert alerts.tolist() == list(budgeted(days.tolist(), chances.tolist(), 20))


def test_the_budgets_of_keys_are_added_up_in_a_warning():
    frame = payments(3, 100)
    result = driftwise.evaluate(frame, "y", by="shop", alerts="10/d", **OPTIONS)
    keys = frame.shop.nunique()
    assert any(f"makes {10 * keys}/d for {keys} keys" in one for one in result.warnings)
