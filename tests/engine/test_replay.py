"""Late labels, keys, and metrics against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from helpers import messy_frame, plain_frame, replayed, timeless
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import driftwise
from driftwise._intake import model_set as models


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.none() | st.integers(0, 12), st.booleans()),
        min_size=1,
        max_size=60,
    )
)
def test_labels_arrive_by_their_time_late_out_of_order_or_never(rows):
    """`no-change` repeats the last label to arrive, so it shows the order of delivery."""
    times = np.cumsum([step for step, _, _ in rows])
    dues = [
        None if wait is None else time + wait
        for time, (_, wait, _) in zip(times, rows, strict=True)
    ]
    labels = [f"row {index}" if labelled else None for index, (_, _, labelled) in enumerate(rows)]
    frame = pd.DataFrame({"at": times, "known": dues, "y": pd.array(labels, "string")})
    predictions = replayed(frame, "no-change", "classify", time="at", label_time="known").prediction
    for index, time in enumerate(times):
        arrived = [
            (dues[past], past)
            for past in range(index)
            if labels[past] and dues[past] is not None and dues[past] <= time
        ]
        assert predictions.fillna("none")[index] == (labels[max(arrived)[1]] if arrived else "none")


def test_a_delay_is_a_number_of_rows():
    predictions = replayed(
        pd.DataFrame({"y": np.arange(10.0)}), "no-change", "regress", delay=3
    ).prediction
    np.testing.assert_array_equal(predictions, [*[np.nan] * 4, 0, 1, 2, 3, 4, 5])


@pytest.mark.parametrize("weight", [None, "w"])
def test_classification_metrics(weight):
    frame = messy_frame(rows=3000).assign(w=np.random.default_rng(0).integers(1, 5, 3000))
    frame.loc[5::50, "y"] = None
    result = driftwise.evaluate(frame, "y", model="fast", weight=weight, predictions=True)
    rows = result.predictions.to_pandas().dropna(subset=["actual", "prediction"])
    entry, majority, _ = result.models
    truth, said, weights = rows.actual, rows.prediction, frame.w[rows.index] if weight else None
    assert (result.rows, entry["scored"]) == (3000, 2940)
    assert entry["error"] == pytest.approx(
        1 - metrics.accuracy_score(truth, said, sample_weight=weights)
    )
    assert entry["kappa_majority"] == pytest.approx(1 - entry["error"] / majority["error"])
    names = sorted(entry["classes"])
    precisions, recalls, _, _ = metrics.precision_recall_fscore_support(
        truth, said, labels=names, sample_weight=weights
    )
    assert [entry["classes"][name]["precision"] for name in names] == pytest.approx(precisions)
    assert [entry["classes"][name]["recall"] for name in names] == pytest.approx(recalls)
    assert entry["balanced_error"] == pytest.approx(1 - recalls.mean())
    areas = [
        metrics.roc_auc_score(truth == name, rows[f"p_{name}"].fillna(0), sample_weight=weights)
        for name in names
    ]
    assert entry["auc"] == pytest.approx(np.mean(areas), abs=1e-3)
    chances = np.nan_to_num([row[f"p_{row['actual']}"] for row in rows.to_dict("records")])
    chances = np.where(chances > 0, chances, 1 / (np.arange(len(chances)) + 3))
    assert entry["log_loss"] == pytest.approx(np.average(-np.log(chances), weights=weights))


def test_regression_metrics():
    result = driftwise.evaluate(plain_frame("regress"), "y", model="fast", predictions=True)
    # The first row is answered before any label is known, so it is left out.
    rows, entry = result.predictions.to_pandas()[1:], result.models[0]
    assert entry["mae"] == pytest.approx(metrics.mean_absolute_error(rows.actual, rows.prediction))
    assert entry["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(rows.actual, rows.prediction)
    )
    assert "error" not in entry


def test_it_says_when_a_model_is_no_better_than_the_baselines():
    result = driftwise.evaluate(
        plain_frame().assign(y=np.arange(2500) // 100 % 2), "y", model="sgd"
    )
    assert result.models[0]["beats_baselines"] is False
    assert "does no better than the trivial baselines" in repr(result)


def test_time_columns_are_not_features():
    times = pd.date_range("2024-01-01", periods=2000, freq="37min")
    frame = pd.DataFrame({"at": times, "known": times, "y": times.hour < 9})
    result = driftwise.evaluate(
        frame, "y", time="at", label_time="known", model="fast:label_history=false"
    )
    assert [column["name"] for column in result.to_dict()["columns"]] == [
        "hour of at",
        "weekday of at",
        "month of at",
    ]
    assert result.model.predict_one({"at": "2024-03-01T03:00:00Z"}) is True
    assert result.model.predict_one({"at": pd.Timestamp("2024-03-01 15:00")}) is False


def test_each_key_has_the_model_that_its_rows_alone_would_give(tmp_path):
    frame = messy_frame(rows=900).assign(site=np.random.default_rng(0).choice(["n", "s", "w"], 900))
    result = driftwise.evaluate(frame, "y", by="site", model="fast", predictions=True, threads=2)
    rows, summary = result.predictions.to_pandas(), result.to_dict()
    for entry in summary["keys"]:
        alone = driftwise.evaluate(
            frame[frame.site == entry["key"]].drop(columns="site"),
            "y",
            model="fast",
            predictions=True,
        )
        assert rows.risk[rows.key == entry["key"]].tolist() == alone.predictions["risk"].to_pylist()
        assert entry["models"][0]["error"] == alone.models[0]["error"]
    rows = rows.dropna(subset="prediction")
    assert summary["models"][0]["error"] == pytest.approx((rows.prediction != rows.actual).mean())

    driftwise.save(
        driftwise.evaluate(frame[:400], "y", by="site", model="fast").model, tmp_path / "keyed.dw"
    )
    resumed = driftwise.evaluate(frame[400:], resume=tmp_path / "keyed.dw")
    assert timeless(resumed.to_dict()) == timeless(summary)
    row = {"a": 1.0, "shop": "A", "flag": False}
    assert resumed.model.predict_one(row | {"site": "n"}) in ("yes", "no", "very")
    with pytest.warns(UserWarning, match="'unheard of' of 'site' is new"):
        assert resumed.model.predict_one(row | {"site": "unheard of"}) is None


def test_too_many_keys_are_refused(monkeypatch):
    monkeypatch.setattr(models, "KEYS", 50)
    with pytest.raises(driftwise.InputError, match="limit of 50 keys"):
        driftwise.evaluate(plain_frame(), "y", by="a")


def test_resuming_with_other_options_is_refused():
    model = driftwise.evaluate(plain_frame(), "y", model="fast", delay=5).model
    for options in ({"model": "sgd"}, {"delay": 6}, {"task": "regress"}, {"seed": 2}, {"by": "a"}):
        with pytest.raises(driftwise.InputError, match="differs from the saved"):
            driftwise.evaluate(plain_frame(), "y", resume=model, **options)


@pytest.mark.parametrize(
    "labels", [(0, 1), (False, True), ("a", "b"), (1.5, 2.5), ((0, 1), (1, 0)), (0, "many")]
)
def test_labels_come_back_as_they_were_given(labels):
    model = driftwise.Classifier("sgd")
    for index in range(100):
        model.learn_one({"x": index % 2}, labels[index % 2])
    predictions = [model.predict_one({"x": 0}), model.predict_one({"x": 1})]
    assert [(type(one), one) for one in predictions] == [(type(one), one) for one in labels]
