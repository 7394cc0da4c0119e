"""The rows that a report lists, by each route, and the advice on a challenger."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from browser import data_in
from helpers import plain_frame

import driftwise
from driftwise._report.challengers import challenger_advice
from driftwise._report.example_events import example_events
from driftwise._results.rows.kept import ALERTS, VALUES, Details, KeptRows, Said

MARK = 0.7654321


def payments(rows=3000):
    frame = plain_frame(rows=rows).assign(id=[f"p{row}" for row in range(rows)])
    return frame.assign(at=pd.date_range("2024", periods=rows, freq="10min"))


def test_the_choice_is_bounded_and_is_the_same_however_rows_are_cut_or_shared():
    generator, count = np.random.default_rng(0), 100_000
    rows, harms = 1 + np.arange(count), generator.random(count).round(3)
    times, values = rows * 600_000_000, generator.normal(size=(count, 4))

    def kept_of(*parts):
        kept = KeptRows()
        for part in parts:
            said = rows[part] < 90_000, rows[part] % 7 == 0, harms[part], harms[part], values[part]

            def details(places, labelled=said[0]):
                return [Details(0, 1 if labelled[one] else None, {}, "") for one in places]

            kept.add(Said(rows[part], times[part], None, *said, details))
        return kept

    def chosen(kept):
        lists = (sorted(one.row for one in listed) for listed in (kept.alerts, kept.misses))
        return [*lists, sorted(kept.values[:, 0])]

    shared = kept_of(rows % 2 == 0)
    shared.absorb(kept_of(rows % 2 == 1))
    alerts, misses, sample = whole = chosen(kept_of(rows > 0))
    assert chosen(kept_of(*np.array_split(rows - 1, 37))) == chosen(shared) == whole
    assert alerts == [*rows[6:89_999:7][-ALERTS:], *rows[6::7][-ALERTS:]]
    assert 320 < len(misses) <= 640
    assert VALUES / 2 <= len(sample) <= VALUES
    assert set(rows[harms == 1]) <= set(misses)


def test_labels_that_come_in_a_later_run_give_earlier_alerts_their_outcomes(tmp_path):
    frame, path = payments(), tmp_path / "m.dw"
    first = frame.assign(y=frame.y.where(frame.index < 2500))
    options = {"model": "fast", "time": "at", "id": "id", "alerts": "20/d", "predictions": True}
    said = driftwise.evaluate(first, "y", save=path, **options).predictions.to_pandas()
    table = frame.join(said[["row", "alert", "p_yes"]]).astype({"alert": bool})[2500:]
    alerts = table[table.alert][::-1]
    waiting = data_in(driftwise.inspect(path)._page())["lists"]["alerts"]
    assert [(one["row"], one.get("actual")) for one in waiting] == [
        (row, None) for row in alerts.row
    ]

    lists = data_in(driftwise.label(path, frame[["id", "y"]][2500:])._page())["lists"]
    assert [one["actual"] for one in lists["alerts"]] == list(alerts.y)
    inputs = [float(one["inputs"][lists["columns"].index("a")]) for one in lists["alerts"]]
    assert inputs == pytest.approx(list(alerts.a))
    missed = table[(table.y == "yes") & ~table.alert].nsmallest(5, "p_yes")
    assert [one["row"] for one in lists["misses"][:5]] == list(missed.row)
    assert [one["chance"] for one in lists["misses"][:5]] == pytest.approx(list(missed.p_yes))


def test_an_assumed_value_is_listed_once_its_wait_is_over():
    frame = payments(1500).assign(y=lambda rows: (10 + rows.a).where(rows.b > -1))
    result = driftwise.evaluate(
        frame, "y", model="fast", time="at", id="id", assume="0", after="1d"
    )
    data, unreported = data_in(result._page()), set(frame.index[frame.y.isna()] + 1)
    over = {row for row in unreported if 300 < row < 1500 - 144}
    assert over <= set(data["whole"]["latest"]["row"])
    assumed = {one["row"] for one in data["lists"]["misses"] if one.get("assumed") == 0}
    assert assumed & over
    assert assumed <= unreported
    assert max(assumed) <= 1500 - 144


def test_a_stream_lists_its_alerts_until_their_rows_are_forgotten(tmp_path):
    frame = payments(600).astype({"at": str})
    rows = frame.drop(columns=["id", "y"]).to_dict("records")
    with driftwise.Stream(
        tmp_path / "s", model="fast", time="at", alerts="20/d", explain=2
    ) as live:
        answers = live.process_many(
            event
            for name, x, y in zip(frame.id, rows, frame.y, strict=True)
            for event in ({"id": name, "x": x}, {"id": name, "y": y})
        )
    labels = dict(zip(frame.id, frame.y, strict=True))
    raised = [(one["id"], one["reasons"], labels[one["id"]]) for one in answers if one.get("alert")]
    alerts = data_in(driftwise.inspect(tmp_path / "s")._page())["lists"]["alerts"]
    assert [(one["id"], one["reasons"], one["actual"]) for one in alerts[::-1]] == raised
    assert pd.Timestamp(alerts[0]["time"], unit="s") == pd.Timestamp(
        rows[alerts[0]["row"] - 1]["at"]
    )
    driftwise.forget(tmp_path / "s", "id", raised[-1][0])
    assert f'"{raised[-1][0]}"' not in json.dumps(
        data_in(driftwise.inspect(tmp_path / "s")._page())
    )


@pytest.mark.parametrize("no_rows", [False, True])
def test_a_page_can_be_made_without_the_values_of_any_row(tmp_path, no_rows):
    frame = plain_frame("regress", rows=2100).assign(private="secret")
    frame = frame.assign(a=np.tile([MARK, -1], 1050), y=frame.y.round() + MARK)
    options = {"model": "fast", "drop": ["private"], "no_rows": no_rows}
    results = [driftwise.evaluate(frame, "y", save=tmp_path / "m.dw", **options)]
    results.append(driftwise.inspect(tmp_path / "m.dw", no_rows=no_rows))
    with driftwise.Stream(tmp_path / "s", resume=tmp_path / "m.dw", no_rows=no_rows) as live:
        live.process({"id": 1, "x": dict.fromkeys("abcd", MARK) | {"private": "secret"}, "y": MARK})
        results.append(live.result())
    for html in (one._page() for one in results):
        data = data_in(html)
        assert ("holds rows of your data" in html) != no_rows
        assert ("latest" in data["whole"]) != no_rows
        assert any(MARK in one["sample"] for one in data["columns"]) != no_rows
        assert "secret" not in json.dumps(data)
        assert not (no_rows and data["lists"])


def test_the_reasons_of_listed_alerts_change_neither_the_model_nor_the_predictions():
    options = {"model": "fast", "time": "at", "alerts": "20/d", "drop": ["id"], "predictions": True}
    listed, bare = (
        driftwise.evaluate(payments(), "y", no_rows=no_rows, **options) for no_rows in (False, True)
    )
    assert listed.predictions.equals(bare.predictions)
    assert listed.models[0]["importance"] == bare.models[0]["importance"]


@pytest.mark.parametrize(
    ("models", "rows", "action"),
    [
        (["majority", "fast"], 2000, "promote"),
        (["fast", "sgd"], 60, "wait"),
        (["fast", "sgd:rate=0.00001"], 2000, "keep"),
    ],
)
def test_a_challenger_gets_advice(models, rows, action):
    summary = driftwise.evaluate(plain_frame(rows=rows), "y", model=models).to_dict()
    (advice,) = challenger_advice(summary)
    assert (advice.action, advice.advice.lower().startswith(action)) == (action, True)


def test_the_latest_rows_decide_and_only_the_best_challenger_is_promoted():
    def entry(name, whole, lately, loss):
        figures = {"rows": 5000, "measure": "mae", "loss": loss, "first_model_loss": 1.0}
        return (
            {"name": name, "lately": figures | {"verdict": lately}} | figures | {"verdict": whole}
        )

    entries = [
        entry("faded", "better", "worse", 1.2),
        entry("good", "better", "better", 0.9),
        entry("risen", "worse", "better", 0.8),
    ]
    advice = challenger_advice({"models": [{"name": "auto"}], "challengers": entries})
    assert [one[:2] for one in advice] == [
        ("promote", "risen"),
        ("wait", "good"),
        ("keep", "faded"),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"classes": ["fraud", "it's fine"], "groups": "region"},
        {"time": ["year", "month", "day"], "by": ["shop", "till"]},
        {"time": ["date", "clock"], "quantiles": 0.9},
        {"positive": "bad", "cost_of_miss": "sum", "cost_of_alert": 2, "increasing": ["sum"]},
    ],
)
def test_a_new_service_takes_its_own_example_events(tmp_path, options):
    with driftwise.Stream(tmp_path / "s", model="fast", **options) as live:
        events = [shlex.split(one)[0] for one in example_events(live.result()._findings)]
        row, label = live.process_many(events)
    assert ("prediction" in row, label["learned"]) == (True, True)


def test_a_stream_has_the_misses_of_a_table_by_their_costs_and_weights(tmp_path):
    frame = payments(600).drop(columns="at")
    frame = frame.assign(amount=np.arange(600.0) % 97 + 1, w=1.0 * (frame.index % 3 > 0))
    options = {"model": "fast", "cost_of_miss": "amount", "cost_of_alert": 60}
    table = driftwise.evaluate(frame.drop(columns="id"), "y", weight="w", **options)
    rows = frame.drop(columns=["id", "y", "w"]).to_dict("records")
    with driftwise.Stream(tmp_path / "s", **options) as live:
        live.process_many(
            {"id": n, "x": x, "y": frame.y[n], "weight": frame.w[n]} for n, x in enumerate(rows)
        )
        pages = [one._page() for one in (table, live.result())]
    replayed, journalled = (
        [(one["row"], one["harm"]) for one in data_in(page)["lists"]["misses"]] for page in pages
    )
    assert journalled == replayed
    assert replayed[0][1] == frame.amount[replayed[0][0] - 1]
