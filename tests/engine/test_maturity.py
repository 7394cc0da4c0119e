"""Labels whose delay depends on their outcome."""

import numpy as np
import pandas as pd
import pytest
from deployed_logs import DAY, START, day_of, log_of
from helpers import replayed
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.maturity import counted_by, running_medians

import driftwise

OPTIONS = {"time": "at", "predictions": True}


def losses_by_month(frame, **options):
    said = driftwise.evaluate(frame.drop(columns="said"), "y", **OPTIONS | options).to_frame()
    if "lower" in said:
        losses = (said.prediction - frame.y).abs()
    else:
        losses = -np.log(said.p_1.where(frame.y == 1, 1 - said.p_1))
    months = day_of(frame["at"]) // 20
    return losses.groupby(months).mean()[1:], said[months > 0]


def high_are_quick(frame):
    return np.where(frame.y > frame.y.median(), 1 + frame.index % 3, 14)


@pytest.mark.parametrize(
    ("task", "days_for", "after", "most"),
    [
        ("classify", high_are_quick, None, 1.03),
        ("classify", lambda frame: np.where(frame.y, 14, frame.index % 30 / 10), None, 1.03),
        ("regress", lambda frame: (frame.y / 8).clip(0, 14), None, 1.03),
        ("regress", high_are_quick, "14d", 1.15),  # the early reports bias the series' level
    ],
)
def test_quick_outcomes_do_not_bias_the_model_or_its_risk(task, days_for, after, most):
    frame = log_of(task, days=80, rows_a_day=100, base=-2.0).drop(columns="id")
    held, _ = losses_by_month(frame.assign(known=frame["at"] + 14 * DAY), label_time="known")
    frame["known"] = frame["at"] + DAY * days_for(frame)
    losses, said = losses_by_month(frame, label_time="known", after=after)
    assert (losses < most * held).all()
    errors = (said.prediction - said.actual).abs()
    # With so few rows for their delay, the risk swings by a tenth even if all labels are held.
    assert said.risk.mean() == pytest.approx(errors.mean(), rel=0.2)


def test_delays_that_do_not_depend_on_the_outcome_hold_nothing_back():
    frame = log_of(days=20).drop(columns=["id", "said"])
    frame["known"] = frame["at"] + DAY * np.random.default_rng(0).exponential(1, len(frame))
    result = driftwise.evaluate(frame, "y", time="at", label_time="known", model="fast")
    assert result.to_dict()["pending"] == (frame.known > frame["at"].max()).sum()


def test_an_early_report_reaches_the_history_at_once():
    """A terminal that has just had a fraud has more, for five days."""
    generator, count = np.random.default_rng(0), 9000
    frame = pd.DataFrame({"id": range(count), "at": START + np.arange(count) * DAY / 150})
    terminals, spells = generator.integers(0, 30, count), generator.random((30, 12)) < 0.15
    frame["terminal"] = [f"t{one}" for one in terminals]
    is_fraud = spells[terminals, day_of(frame["at"]) // 5] & (generator.random(count) < 0.8)
    areas = []
    for days in (0.1, 9.9):
        reports = frame[is_fraud].assign(y="fraud", known=frame["at"] + days * DAY)
        result = driftwise.evaluate(
            frame, "y", id="id", time="at", labels=reports[["id", "y", "known"]],
            label_time="known", assume="fine", after="10d", positive="fraud",
        )  # fmt: skip
        areas.append(result.models[0]["auc"])
    assert areas[0] > areas[1] + 0.2


@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=2), min_size=8))
def test_corrections_count_until_a_row_is_mature(tmp_path_factory, reports):
    rows = [
        {
            "time": time,
            "assumed": "fine",
            "reports": [
                (time + wait + 0.1 * (1 + order), "fraud" if is_fraud else "fine")
                for order, (wait, is_fraud) in enumerate(sorted(own))
            ],
        }
        for time, own in enumerate(reports)
    ]
    events = [(row["time"], {"x": {"at": str(START + row["time"] * DAY)}}, row) for row in rows]
    events += [(when, {"y": label}, row) for row in rows for when, label in row["reports"]]
    options = {"time": "at", "assume": "fine", "after": "5d", "corrections": True}
    with driftwise.Stream(tmp_path_factory.mktemp("live"), model="majority", **options) as stream:
        events.sort(key=lambda event: event[0])
        stream.process_many(event | {"id": row["time"]} for _, event, row in events)
        result = stream.result()
    expected, weights = list(counted_by(len(rows) - 1, rows, 5)), result._totals[0].label_weights()
    assert result.models[0]["scored"] == len(expected)
    assert {name: one for name, one in weights.items() if one} == dict(
        pd.Series(expected).value_counts()
    )
    assert result.to_dict()["unlabelled"]["rows"] == len(rows) - len(expected)


def test_a_reversed_chargeback_is_learned_as_reversed(tmp_path):
    frame, path = (
        log_of(days=12, rows_a_day=20).drop(columns=["y", "said", "known"]),
        tmp_path / "m",
    )
    options = {"id": "id", "time": "at", "assume": "fine", "after": "5d", "corrections": True}
    driftwise.evaluate(frame[:60], "y", model="sgd", save=path, **options)
    driftwise.label(path, pd.DataFrame({"id": [41, 42], "y": "fraud"}))
    counts = driftwise.label(path, pd.DataFrame({"id": [42], "y": "fine"})).to_dict()["labels"]
    assert (counts["corrected"], counts["conflicting"]) == (1, 0)
    assert driftwise.evaluate(frame[60:], resume=path)._totals[0].label_weights()["fraud"] == 1


def test_after_alone_gives_up_on_a_row():
    frame = log_of(days=10, rows_a_day=20).drop(columns=["said", "known"])
    frame["y"] = frame.y.where(frame.id % 2 == 0)
    result = driftwise.evaluate(frame, "y", id="id", time="at", after="2d", model="sgd")
    assert result.models[0]["scored"] == 100 == result.to_dict()["unlabelled"]["rows"]
    assert result.to_dict()["pending"] == 20


def test_the_baseline_for_a_quantity_is_the_running_median():
    values = np.random.default_rng(0).lognormal(0, 2, 2500).round(1).tolist()
    said = replayed(pd.DataFrame({"y": values}), "majority", "regress").prediction
    assert said[1:].tolist() == running_medians(values, 1001)[:-1]


def test_a_first_row_whose_label_comes_after_the_trees_spoils_nothing():
    frame = log_of("regress", days=30, rows_a_day=100).drop(columns=["id", "said"])
    frame["known"] = frame["at"] + DAY * np.where(frame.index < 5, 20, 0.2)
    said = driftwise.evaluate(frame, "y", label_time="known", **OPTIONS).to_frame()[-500:]
    assert said.risk.mean() == pytest.approx((said.prediction - said.actual).abs().mean(), rel=0.2)
