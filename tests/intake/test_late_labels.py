"""Rows and labels that meet by id."""

import json

import numpy as np
import pandas as pd
import polars
import pytest
from daily_rows import by_day, payments, rows_and_labels
from helpers import stored_state
from hypothesis import given, settings
from hypothesis import strategies as st

import driftwise
from driftwise._config.run import ModelChoice
from driftwise._intake import model_set

OPTIONS = {"id": "order", "time": "at", "model": "fast"}
SAID = ["order", "prediction", "risk"]


def said(result):
    return result.predictions.to_pandas()[SAID]


def counts(result):
    return {name: count for name, count in result.to_dict()["labels"].items() if count}


def test_labels_in_their_own_table_equal_labels_in_the_rows(tmp_path):
    rows, labels = rows_and_labels(frame := payments())
    labels.sample(frac=1, random_state=0).to_csv(tmp_path / "labels.csv", index=False)
    options = OPTIONS | {"label_time": "known", "predictions": True}
    joined = driftwise.evaluate(rows, "y", labels=tmp_path / "labels.csv", **options)
    whole = driftwise.evaluate(frame, "y", **options)
    plain = driftwise.evaluate(frame, "y", **options | {"id": None, "drop": ["order"]})
    pd.testing.assert_frame_equal(said(joined), said(whole))
    assert joined.predictions["risk"] == plain.predictions["risk"]
    assert joined.predictions.column_names[:3] == ["row", "order", "at"]
    assert joined.predictions["at"].to_pylist() == frame["at"].tolist()
    assert counts(joined) == {"matched": len(frame)}


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("classify", {"model": "auto"}),
        ("classify", {"by": "shop", "alerts": "10/d", "positive": "fraud"}),
        ("classify", {"assume": "fine", "after": "2d"}),
        ("regress", {}),
    ],
    ids=str,
)
def test_a_daily_job_equals_one_pass(task, options, tmp_path):
    """Each morning brings the labels of that day, some of them ahead of their rows."""
    rows, labels = rows_and_labels(payments(task=task))
    labels = labels[labels.y == "fraud"] if "assume" in options else labels
    labels = labels[labels.known.between("2024-03-02", "2024-03-11", "left")]
    options = OPTIONS | {"label_time": "known", "task": task} | options
    whole = driftwise.evaluate(rows, "y", labels=labels, predictions=True, **options)
    path, parts, labels_of = tmp_path / "model.dw", [], by_day(labels, "known")
    for day, todays in by_day(rows).items():
        if path.exists():
            driftwise.label(path, labels_of[day])
        chosen = {"resume": path} if path.exists() else {"target": "y", **options}
        parts.append(driftwise.evaluate(todays, save=path, predictions=True, **chosen))
    daily = pd.concat(map(said, parts), ignore_index=True)
    pd.testing.assert_frame_equal(daily[len(parts[0].predictions) :], said(whole)[parts[0].rows :])
    last, once = driftwise.inspect(path).to_dict(), whole.to_dict()
    for key in ("rows", "pending", "assumed", "late_labels"):
        assert last.get(key) == once.get(key)
    for key in ("scored", "log_loss", "mae", "alerts", "alert_precision"):
        assert last["models"][0].get(key) == pytest.approx(once["models"][0].get(key))


def test_labels_with_no_time_are_learned_when_they_are_brought():
    rows, labels = rows_and_labels(payments())
    model = driftwise.evaluate(rows, "y", **OPTIONS).model
    assert model.predict_one(rows.iloc[0].to_dict()) is None
    result = driftwise.label(model, labels.drop(columns="known"))
    assert (result.to_dict()["pending"], result.models[0]["scored"]) == (0, len(rows))
    assert (model.predict_many(rows) == labels.y).mean() > 0.9


def test_a_label_dated_after_the_last_row_serves_rows_from_its_time_on():
    rows, labels = rows_and_labels(payments(days=3))
    model = driftwise.evaluate(rows, "y", label_time="known", **OPTIONS).model
    driftwise.label(model, labels.assign(known=pd.Timestamp("2024-04-01 09:00")))
    row = {"shop": "west", "amount": 300.0, "noise": 0.0}
    assert model.predict_one(row | {"at": "2024-04-01T08:00"}) is None
    assert model.predict_one(row | {"at": "2024-04-01T10:00"}) == "fraud"


def test_unmatched_repeated_and_conflicting_labels_are_counted():
    rows = pd.DataFrame({"order": [1, 2, 3], "a": [0.1, 0.9, 0.5]})
    model = driftwise.evaluate(rows, "y", id="order", model="sgd").model
    labels = pd.DataFrame({"order": ["1", "2", "2", "2.0", "9"], "y": list("abbaa")})
    result = driftwise.label(model, labels)
    assert counts(result) == {"matched": 2, "repeated": 1, "conflicting": 1, "unmatched": 1}
    assert len(result.warnings) == 3
    before = stored_state(model)
    assert counts(driftwise.label(model, labels)) == {"repeated": 4, "conflicting": 1}
    assert stored_state(model) == before
    assert model.label_one("3", "a")


@pytest.mark.parametrize("options", [{"id": "order"}, {"drop": ["order"]}], ids=str)
def test_a_days_file_that_is_run_twice_is_learned_once(options, tmp_path):
    frame, model, out = payments().drop(columns="known"), tmp_path / "m.dw", tmp_path / "out.csv"
    frame[700:].to_csv(day := tmp_path / "day.csv", index=False)
    driftwise.evaluate(frame[:700], "y", time="at", model="fast", save=model, **options)
    driftwise.evaluate(day, resume=model, save=model, predictions=out)
    before = model.read_bytes(), out.read_bytes()
    again = driftwise.evaluate(day, resume=model, save=model, predictions=out)
    assert "in an earlier run" in again.warnings[0]
    assert (model.read_bytes(), out.read_bytes()) == before
    assert len(driftwise.rollback(model, list=True)) == 1


def test_files_may_overlap_and_a_row_that_comes_again_may_bring_its_label():
    frame = payments().drop(columns="known")
    first = frame[:700].assign(y=frame.y[:600])
    model = driftwise.evaluate(first, "y", **OPTIONS).model
    result = driftwise.evaluate(frame[550:], resume=model, predictions=True)
    assert counts(result) == {"matched": 100, "repeated": 50}
    assert result.to_dict()["repeated_rows"] == 150
    assert result.to_frame().index.equals(frame.index[700:])
    assert (result.rows, result.models[0]["scored"]) == (len(frame), len(frame))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(order=rows.shop), "many rows share their id"),
        (
            lambda rows: rows.assign(order=rows.order.mask(rows.index == 705)),
            "row 6.*id is missing",
        ),
        (lambda rows: rows.assign(order=[f"o{n}" for n in range(len(rows))]), "of another time"),
        (lambda rows: rows.drop(columns="order"), "column 'order'"),
    ],
)
def test_a_column_that_is_no_id_is_refused(change, message):
    frame = payments().drop(columns="known")
    model = driftwise.evaluate(frame[:700], "y", **OPTIONS).model
    with pytest.raises(driftwise.InputError, match=message):
        driftwise.evaluate(change(frame[700:]), resume=model)


def test_an_assumed_label_equals_that_label_at_the_deadline():
    frame = payments()
    deadlines = frame["at"] + pd.Timedelta("2D")
    is_told = (frame.y == "fraud") & (frame.known <= deadlines)
    spelled = frame.assign(
        y=frame.y.where(is_told, "fine"), known=frame.known.where(is_told, deadlines)
    )
    options = OPTIONS | {"label_time": "known", "predictions": True}
    assuming = options | {"assume": "fine", "after": "2d"}
    # Either way, reports are held until the deadline.
    expected = said(driftwise.evaluate(spelled, "y", after="2d", corrections=True, **options))
    frauds = frame.assign(y=frame.y.where(frame.y == "fraud"))
    rows, labels = rows_and_labels(frame)
    listed = labels[frame.y == "fraud"].drop(columns="y")
    for result in (
        driftwise.evaluate(frauds, "y", **assuming),
        driftwise.evaluate(rows, "y", labels=listed, positive="fraud", **assuming),
    ):
        pd.testing.assert_frame_equal(said(result), expected)
        late = int(((frame.y == "fraud") & ~is_told).sum())
        assert result.to_dict()["late_labels"] == result.to_dict()["labels"]["late"] == late > 0
        assert result.to_dict()["assumed"] == (~is_told & (deadlines <= frame["at"].max())).sum()
        assert f"{late} labels came after" in " ".join(result.warnings)


def test_a_stream_assumes_labels_and_counts_those_that_come_too_late(tmp_path):
    options = {"model": "sgd", "time": "at", "assume": "fine", "after": "1d"}
    with driftwise.Stream(tmp_path, **options) as stream:
        stream.process_many({"id": n, "x": {"at": f"2024-03-01T0{n}:00", "a": n}} for n in range(3))
    with driftwise.Stream(tmp_path) as stream:
        assert stream.process({"id": 0, "y": "fraud"})["learned"]
        answer = stream.process({"id": 3, "x": {"at": "2024-03-02T01:30", "a": 3}})
        assert answer["probabilities"].keys() == {"fraud", "fine"}
        assert "late" in stream.process({"id": 1, "y": "fraud"})["reason"]
        assert stream.process({"id": 2, "y": "fraud"})["learned"]
        result = stream.result().to_dict()
    # The report for row 2 is held until its day is over, and row 3 has none.
    assert (result["assumed"], result["late_labels"], result["pending"]) == (1, 1, 2)
    with pytest.raises(driftwise.InputError, match="`after` differs"):
        driftwise.Stream(tmp_path, **options | {"after": "2d"})


def test_a_mistyped_label_is_refused_and_changes_nothing(tmp_path):
    rows, labels = rows_and_labels(payments())
    labels.loc[900, "y"] = "Fraud"
    model = driftwise.evaluate(rows, "y", classes="fine,fraud", **OPTIONS).model
    before = stored_state(model)
    with pytest.raises(driftwise.InputError, match=r"row 901.*'Fraud' is not among `classes`"):
        driftwise.label(model, labels)
    assert (stored_state(model), model.classes) == (before, [])
    with driftwise.Stream(tmp_path, model="sgd", classes=[0, 1]) as stream:
        assert "not among" in stream.process({"id": 1, "x": {}, "y": 2})["error"]
        assert stream.process({"id": 1, "x": {}, "y": True})["learned"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assume": "fine"}, "go together"),
        ({"assume": "fine", "after": "soon"}, "`after` must be"),
        ({"assume": "fine", "after": 5, "label_time": "known"}, "one unit"),
        ({"assume": "ok", "after": "1d", "classes": "fine,fraud"}, "'ok' is not among"),
        ({"labels": pd.DataFrame({"y": ["fine"]}), "id": None}, "`id`"),
        ({"labels": pd.DataFrame({"y": ["fine"]})}, "column 'order'"),
        ({"alerts": "many"}, "such as 100/d"),
        ({"alerts": "5/d", "time": None}, "needs `time`"),
        ({"cost_of_miss": 5}, "give both"),
        ({"cost_of_miss": "price", "cost_of_alert": 1}, "column 'price'"),
        ({"positive": "fraud", "task": "regress"}, "is for classes"),
        ({"explain": 2}, "needs `predictions`"),
    ],
    ids=str,
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(driftwise.InputError, match=message):
        driftwise.evaluate(payments(days=1), "y", **OPTIONS | options)


def test_a_day_with_no_labels_is_no_error(tmp_path):
    rows, _ = rows_and_labels(payments(days=1))
    (tmp_path / "none.csv").write_text("order,y\n")
    driftwise.evaluate(rows, "y", labels=tmp_path / "none.csv", save=tmp_path / "m.dw", **OPTIONS)
    assert counts(driftwise.label(tmp_path / "m.dw", tmp_path / "none.csv")) == {}


def test_quantities_are_not_taken_for_classes_by_a_model_that_began_with_no_labels():
    rows, labels = rows_and_labels(payments(task="regress"))
    with pytest.raises(driftwise.InputError, match='`task="regress"`'):
        driftwise.label(driftwise.evaluate(rows, "y", **OPTIONS).model, labels)


def test_a_monitor_takes_labels_by_id():
    frame = payments().assign(score=lambda rows: 1 / (1 + (55 / rows.amount) ** 5))
    rows, labels = rows_and_labels(frame)
    options = {"score": "score", "positive": "fraud", "id": "order", "time": "at"}
    watched = driftwise.monitor(rows, "y", classes="fine,fraud", **options).model
    late = driftwise.label(watched, labels).models[0]
    whole = driftwise.monitor(frame, "y", label_time="known", **options).models[0]
    assert late["average_precision"] == pytest.approx(whole["average_precision"])
    assert late["error"] == pytest.approx(whole["error"])


def test_predictions_go_back_as_the_kind_of_frame_that_came(tmp_path):
    frame = payments().drop(columns="known").set_index("order")[::-1]
    result = driftwise.evaluate(frame, "y", time="at", model="fast", sort=True, predictions=True)
    assert result.to_frame().index.equals(frame.index)
    assert result.to_frame().actual.equals(frame.y.rename("actual"))
    assert result.model.forecast_frame(frame[5:9]).index.equals(frame.index[5:9])
    assert isinstance(result.model.forecast_frame(polars.from_pandas(frame)), polars.DataFrame)
    driftwise.evaluate(frame[::-1], "y", predictions=tmp_path / "out.jsonl", **OPTIONS)
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["order"], first["at"]) == ("o0", frame["at"].min().isoformat())


def test_a_new_key_says_that_it_knows_nothing():
    frame = payments(task="regress").drop(columns=["known", "order"])
    model = driftwise.evaluate(frame[:700], "y", time="at", by="shop", model="fast").model
    result = driftwise.evaluate(frame[700:].assign(shop="east"), resume=model, predictions=True)
    assert result.predictions["untrained"].to_pylist()[:2] == [True, False]
    assert result.predictions["prediction"].is_null().to_pylist()[:2] == [True, False]
    assert "accident" in result.warnings[0] and "'east'" in result.warnings[1]
    row, rows = frame.iloc[-1].to_dict() | {"shop": "east"}, frame[-2:].assign(shop="east")
    with pytest.warns(UserWarning, match="learned nothing"):
        forecast = model.forecast_one(row)
    assert forecast.untrained and forecast.prediction is None and model.predict_one(row) is None
    assert model.predict_many(rows).isna().all()


def test_expiry_is_warned_of():
    model = driftwise.Classifier("sgd")
    model._models.choice = ModelChoice(max_pending=2)
    with pytest.warns(UserWarning, match="expiring"):
        for identifier in range(5):
            model.forecast_one({"a": 1}, id=identifier)
    assert "3 rows waited too long" in " ".join(model.result().warnings)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.integers(1, 300))
def test_waiting_rows_agree_with_a_plain_dict(seed, limit):
    generator, model, waiting = np.random.default_rng(seed), driftwise.Classifier("majority"), {}
    model._models.choice, model._has_told_of_expiry = ModelChoice(max_pending=limit), True
    expired = 0
    for identifier in generator.integers(0, 400, 900).tolist():
        if generator.random() < 0.4 or identifier in waiting:
            assert model.label_one(identifier, "a") == waiting.pop(identifier, False)
            continue
        model.forecast_one({}, id=identifier)
        waiting[identifier] = True
        if len(waiting) > limit:
            del waiting[next(iter(waiting))]
            expired += 1
    result = model.result().to_dict()
    assert (result["pending"], result["expired"]) == (len(waiting), expired)


def test_ids_are_remembered_within_a_bound(monkeypatch):
    monkeypatch.setattr(model_set, "REMEMBERED_IDS", 200)
    frame = payments().drop(columns="known")
    model = driftwise.evaluate(frame, "y", **OPTIONS).model
    assert len(model._models.watermark.id_index.describe(len(frame))["rows"]) == 200


def test_an_assumed_truth_value_is_one_before_any_label_has_come():
    rows, _ = rows_and_labels(payments(days=3))
    model = driftwise.evaluate(rows, "y", assume=False, after="1d", **OPTIONS).model
    assert model.predict_one(rows.iloc[-1].to_dict()) is False


def test_positives_with_no_time_beside_assumed_labels_are_warned_of():
    frame = payments(days=3).drop(columns="known")
    frame["y"] = frame.y.where(frame.y == "fraud")
    result = driftwise.evaluate(frame, "y", assume="fine", after="1d", **OPTIONS)
    assert "flatters" in result.warnings[0]
