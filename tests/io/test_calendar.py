"""The local clock, holidays, and delays that are durations."""

import datetime
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import cli, cli_json, encoded_row, encoded_table, replayed, rows_of, timeless

import driftwise
from driftwise._config.reading import ReadOptions
from driftwise._config.settings import settings_of
from driftwise._intake.model_set import ModelSet
from driftwise._intake.tables import TableIntake
from driftwise._io.encoder import Encoder
from driftwise._io.reader import Piece
from driftwise._io.sources.frames import as_table
from driftwise._io.sources.source import Source
from driftwise._jobs.job import Job
from driftwise._learners.catalogue import parse_spec
from driftwise._storage.model_file import from_bytes, to_bytes
from driftwise._tools.window.table import load_table

ZONE = "America/Chicago"
YEAR = pd.date_range("2021-01-01", "2022-01-01", freq="53min", tz=ZONE)
# All of the two days on which the clocks change, and a sample of the rest.
YEAR = YEAR[YEAR.strftime("%m-%d").isin(["03-14", "11-07"]) | (np.arange(len(YEAR)) % 11 == 0)]


def new_models(**options):
    return ModelSet([parse_spec("sgd")], settings_of({"task": "regress", "time": "at", **options}))


def encoded(models, columns, learns=True):
    table = as_table(columns)
    numbers = np.arange(table.num_rows) + 1
    intake, piece = TableIntake(models), Piece(table, numbers)
    if not learns:
        return intake.ask(piece)[0].encoded
    batch = intake.take(piece)
    intake.check_order()
    return batch.encoded


def calendar_of(values, **options):
    """The derived columns and the time, on which a table and single rows must agree."""
    models, single = new_models(**options), new_models(**options).schema
    batch = encoded_table(models, as_table({"at": values})).encoded
    rows = [encoded_row(single, {"at": value}) for value in values]
    assert [row.time for row in rows] == batch.times.tolist()
    assert [row.local_time for row in rows] == batch.local_times.tolist()
    assert np.array([row.cells for row in rows]).tobytes() == batch.cells.tobytes()
    frame = pd.DataFrame(map(models.schema.features_of, batch.cells))
    return frame.rename(columns=lambda name: name.removesuffix(" of at")).assign(time=batch.times)


def microseconds(times):
    return times.as_unit("us").asi8.tolist()


def as_text(times):
    return list(times.strftime("%Y-%m-%d %H:%M"))


def sales(rows=400, start="2021-11-01", freq="37min"):
    times = pd.date_range(start, periods=rows, freq=freq, tz=ZONE)
    price = np.random.default_rng(0).uniform(1, 3, rows)
    return pd.DataFrame({"at": times, "price": price, "y": price + (times.hour < 9)})


@pytest.mark.parametrize(
    ("values", "timezone"),
    [
        (YEAR, None),
        ([time.isoformat() for time in YEAR], None),
        (list(YEAR.strftime("%d %b %Y %H:%M %z")), None),
        (YEAR.tz_convert("Asia/Tokyo"), ZONE),
        (list(YEAR.tz_convert("UTC").strftime("%FT%TZ")), ZONE.lower()),
        ([int(time.timestamp()) for time in YEAR], ZONE),
        (YEAR.tz_localize(None), ZONE),
        (as_text(YEAR), ZONE),
    ],
    ids=["typed", "iso", "spelled", "other zone", "utc", "epoch", "typed, no zone", "no zone"],
)
def test_the_calendar_follows_the_local_clock(values, timezone):
    found = calendar_of(values, timezone=timezone)
    assert found.time.tolist() == microseconds(YEAR)
    for part, form in (("hour", "%Hh"), ("weekday", "%a"), ("month", "%b")):
        assert found[part].tolist() == list(YEAR.strftime(form))


@pytest.mark.parametrize("spell", [as_text, lambda times: times, lambda times: list(times.date)])
def test_dates_near_1970_are_dates(spell):
    days = pd.date_range("1950-01-01", "1975-01-01", freq="97D")
    found = calendar_of(spell(days))
    assert found.weekday.tolist() == list(days.strftime("%a"))
    assert found.month.tolist() == list(days.strftime("%b"))


@pytest.mark.parametrize("values", [[1, 2, 3], ["08:30", "09:15"]])
def test_steps_and_bare_clock_times_are_not_dates(values):
    assert (
        calendar_of(values, timezone=ZONE, holidays="US").drop(columns="time").isna().all(axis=None)
    )


def test_a_change_near_1970_has_its_date():
    frame = sales(2000, "1970-03-01", "h").assign(y=["a", "b"] * 1000)
    frame.loc[1000:, "price"] += 5
    change = driftwise.evaluate(frame, "y", time="at", model="sgd").changes[0]
    assert change["time"].startswith("1970-04-1")


@pytest.mark.parametrize(("freq", "rows_a_time"), [("20min", 1), ("20min", 3), ("h", 1), ("h", 3)])
def test_a_repeated_hour_is_settled_by_order_wherever_a_run_stops(freq, rows_a_time):
    times = pd.date_range("2021-11-06 23:00", "2021-11-07 03:00", freq=freq, tz=ZONE)
    times = times.repeat(rows_a_time)
    texts = as_text(times)
    assert calendar_of(texts, timezone=ZONE).time.tolist() == microseconds(times)
    for cut in range(1, len(times)):
        models = new_models(timezone=ZONE)
        encoded(models, {"at": texts[:cut]})
        rest = encoded(from_bytes(to_bytes(models)), {"at": texts[cut:]})
        assert rest.times.tolist() == microseconds(times[cut:])


def test_each_key_has_its_own_repeated_hour():
    times = pd.date_range("2021-11-07", periods=8, freq="25min", tz=ZONE)
    columns = {"at": as_text(times) * 2, "shop": ["n"] * 8 + ["s"] * 8}
    batch = encoded(new_models(timezone=ZONE, by="shop"), columns)
    assert batch.times.tolist() == microseconds(times) * 2


def test_rows_that_are_predicted_or_refused_do_not_start_the_second_pass():
    models = new_models(timezone=ZONE)
    encoded(models, {"at": ["2021-11-07 01:30"]})
    before = to_bytes(models)
    encoded(models, {"at": ["2021-11-07 01:10", "2022-02-01 09:00"]}, learns=False)
    Encoder(models.schema).encode_row({"at": "2021-11-07 01:10"}, "", False)
    assert to_bytes(models) == before
    with pytest.raises(driftwise.InputError, match="ambiguous"):
        encoded(models, {"at": ["2021-11-07 01:10"], "price": ["1,500"]})
    (time,) = encoded(models, {"at": ["2021-11-07 01:40"]}).times
    assert time == pd.Timestamp("2021-11-07 01:40-05:00").value // 1000


@pytest.mark.parametrize("step", [1, -1])
def test_sorting_keeps_the_two_passes_apart(step):
    times = pd.date_range("2021-11-07", periods=16, freq="15min", tz=ZONE)
    frame = pd.DataFrame({"at": as_text(times), "y": np.arange(1.0, 17)})[::step]
    options = {"time": "at", "timezone": ZONE, "read": ReadOptions(sort=True)}
    said = replayed(frame, "no-change", "regress", **options)
    np.testing.assert_array_equal(said.prediction, [np.nan, *range(1, 16)][::step])


def test_a_label_in_a_repeated_hour_never_comes_early():
    columns = {
        "at": ["2021-11-07 00:30", "2021-11-07 01:30"],
        "known": ["2021-11-07 01:30", "2021-11-07 01:30"],
    }
    batch = encoded(new_models(timezone=ZONE, label_time="known"), columns)
    assert ((batch.dues - batch.times) / 3600e6).tolist() == [2, 0]


def test_clocks_that_change_are_explained():
    with pytest.raises(driftwise.InputError, match=r"row 2.*daylight saving.*`timezone`"):
        encoded(new_models(), {"at": ["2021-11-07 01:45", "2021-11-07 01:00"]})
    with pytest.raises(driftwise.InputError, match=r"row 2.*02:30 does not exist in America"):
        encoded(new_models(timezone=ZONE), {"at": ["2021-03-14 01:30", "2021-03-14 02:30"]})
    no_midnight = calendar_of(["2018-11-04"], timezone="America/Sao_Paulo")
    assert no_midnight.weekday.tolist() == ["Sun"]


def test_holidays_by_name_and_distance():
    days = ["1955-07-04", "2021-08-10", "2023-12-27", "2023-12-29", "2090-07-01", "2200-07-04"]
    found = calendar_of(days, holidays="us")
    assert found.holiday[:5].tolist() == ["Independence Day", *["none"] * 4]
    assert found["days to holiday"][:5].tolist() == [0, 7, -2, 3, 3]
    assert found.iloc[5][["holiday", "days to holiday"]].isna().all()


def test_holidays_follow_the_subdivision_and_the_local_day_but_not_the_language(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de")
    eve = ["2015-01-05T23:30Z"]
    assert calendar_of(eve, holidays="DE-BY", timezone="Europe/Berlin").holiday[0] == "Epiphany"
    assert calendar_of(eve, holidays="DE", timezone="Europe/Berlin").holiday[0] == "none"
    assert calendar_of(eve, holidays="DE-BY").holiday[0] == "none"


def test_the_holidays_package_is_imported_only_when_used():
    code = "import sys, driftwise._api.evaluate; sys.exit('holidays' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_derived_columns_are_neither_changes_nor_leaks():
    frame = sales(3000, "2021-12-10", "15min")
    frame["y"] = np.where(frame["at"].dt.month == 12, "old", "new")
    result = driftwise.evaluate(frame, "y", time="at", holidays="US", model="sgd")
    assert len(result.to_dict()["columns"]) == 6
    assert {change["feature"] for change in result.changes} == {"price"}
    assert result.warnings == []


@pytest.mark.parametrize(
    "delay", ["90m", "1.5h", "5400s", datetime.timedelta(minutes=90), np.timedelta64(90, "m")]
)
def test_a_duration_is_a_column_of_label_times(delay):
    frame = sales().sample(200, random_state=0).sort_index()
    known = frame.assign(known=frame["at"] + pd.Timedelta("90min"))
    expected = replayed(known, "sgd", time="at", label_time="known")
    pd.testing.assert_frame_equal(replayed(frame, "sgd", time="at", delay=delay), expected)


def test_monitor_and_window_take_durations():
    frame = sales(900).assign(said=2.0)
    known = frame.assign(known=frame["at"] + pd.Timedelta("2D"))
    by_delay = driftwise.monitor(frame, "y", "said", time="at", delay="2d").to_dict()
    by_column = driftwise.monitor(known, "y", "said", time="at", label_time="known").to_dict()
    assert timeless(by_delay) == timeless(by_column)

    def dues(data, unit, **options):
        job = Job.of(settings_of({"target": "y", "time": "at", **options}))
        return load_table(Source(data, job.read), job, unit).dues.tolist()

    for unit in ("days", "rows"):
        assert dues(frame, unit, delay="2d") == dues(known, unit, label_time="known")


def test_a_single_row_brings_only_the_labels_that_are_due():
    frame = sales(48, freq="h")
    model = driftwise.evaluate(frame, "y", time="at", delay="1d", model="sgd").model
    model.forecast_one({"at": frame["at"].iloc[-1] + pd.Timedelta("5h"), "price": None}, id=1)
    assert model.result().to_dict()["pending"] == 24 - 5 + 1


def test_a_duration_on_steps_is_pointed_out():
    frame = sales(100).assign(at=range(100))
    (warning,) = driftwise.evaluate(frame, "y", time="at", delay="1m", model="sgd").warnings
    assert "each of its steps for a second" in warning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": "7d", "time": None}, "needs `time`"),
        ({"timezone": ZONE, "time": None}, "`timezone` needs `time`"),
        ({"holidays": "US", "time": None}, "`holidays` needs `time`"),
        ({"delay": "7d", "label_time": "at"}, "give one"),
        *(
            ({"delay": delay}, "such as 7d")
            for delay in ("1M", "-1d", "7 days", 1.5, -1, "9" * 15 + "w", np.timedelta64(1, "M"))
        ),
        ({"timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'"),
        ({"holidays": "XX"}, "ISO code"),
        ({"holidays": "JAN"}, "ISO code"),
        ({"holidays": "DE-XX"}, "no subdivision of DE.*BY"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(driftwise.InputError, match=message):
        driftwise.evaluate(sales(20), "y", model="sgd", **{"time": "at"} | options)


def test_a_resumed_model_keeps_its_calendar_and_delay(tmp_path):
    frame, path = sales().assign(at=lambda rows: as_text(rows["at"].dt)), tmp_path / "model.dw"
    options = {"time": "at", "timezone": ZONE, "holidays": "US", "delay": "1d", "model": "sgd"}
    whole = timeless(driftwise.evaluate(frame, "y", **options).to_dict())
    driftwise.save(driftwise.evaluate(frame[:150], "y", **options).model, path)
    for same in ({}, {"delay": "24h", "holidays": "USA", "timezone": ZONE.upper()}):
        assert timeless(driftwise.evaluate(frame[150:], resume=path, **same).to_dict()) == whole
    for name, value in (("timezone", "UTC"), ("holidays", "US-TX"), ("delay", "2d"), ("delay", 1)):
        with pytest.raises(driftwise.InputError, match=f"`{name}` differs"):
            driftwise.evaluate(frame[150:], resume=path, **{name: value})


def test_the_live_stream_agrees_with_a_table(tmp_path):
    frame = sales().assign(at=lambda rows: as_text(rows["at"].dt))
    options = {"time": "at", "timezone": ZONE, "holidays": "US"}
    events = [{"id": index, "x": x, "y": y} for index, (x, y) in enumerate(rows_of(frame))]
    with driftwise.Stream(tmp_path, model="fast", task="regress", **options) as stream:
        answers = stream.process_many(events[:200])
    with driftwise.Stream(tmp_path) as stream:
        answers += stream.process_many(events[200:])
    said = replayed(frame, **options).prediction.tolist()
    assert [answer["prediction"] for answer in answers] == [None, *said[1:]]
    with pytest.raises(driftwise.InputError, match="`timezone` differs"):
        driftwise.Stream(tmp_path, timezone="UTC")


def test_the_commands_take_the_options(tmp_path):
    table, model = tmp_path / "sales.csv", tmp_path / "model.dw"
    sales(50, freq="h").assign(note="ok").to_csv(table, index=False)
    flags = ["--time", "at", "--timezone", ZONE, "--holidays", "US", "--text", "note"]
    result = cli_json(
        "evaluate", table, "--target", "y", "--model", "sgd", "--delay", "3h", "--save", model,
        *flags,
    )  # fmt: skip
    types = {column["name"]: column["type"] for column in result["columns"]}
    assert (result["pending"], types["holiday of at"], types["note"]) == (3, "category", "text")
    assert cli("predict", model, table, *flags[2:]).stderr.count("absent") == 0
    assert "--holidays differs" in cli("predict", model, table, "--holidays", "FR", status=2).stderr
    event = json.dumps({"id": 1, "x": {"at": "2021-03-14 02:30"}})
    live = cli("stream", "--state", tmp_path / "live", "--model", "sgd", *flags, input=event)
    assert "does not exist" in live.stdout
