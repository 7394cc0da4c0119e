"""No silent misread: where input has two readings, it says which it took or names both."""

import datetime
import decimal
import inspect
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
from helpers import stored_state
from saved_files import saved

import driftwise
from driftwise import InputError
from driftwise._cli.app import app_for
from driftwise._io.sources import text

HOURS = pd.date_range("2022-06-13", periods=60, freq="h")
LEVELS = np.random.default_rng(0).normal(20, 3, 60).round(2)
TABLE = pd.DataFrame({"at": HOURS, "x": LEVELS[::-1], "y": LEVELS})


def run(data, target="y", model="fast", **options):
    return driftwise.evaluate(data, target, model=model, predictions=True, **options)


def said(data, target="y", **options):
    return run(data, target, **options).predictions.to_pydict()


def warned(result, pattern):
    return any(re.search(pattern, warning) for warning in result.warnings)


def types_of(result):
    return {column["name"]: column["type"] for column in result.to_dict()["columns"]}


@pytest.fixture
def as_csv(tmp_path):
    return lambda frame, **options: saved(tmp_path, frame.to_csv(index=False, **options))


# Types


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "xlsx"])
def test_typed_numbers_ignore_a_decimal_comma_in_text(suffix, tmp_path):
    frame, path = pd.DataFrame({"size": ["0,5", "3,25"], "y": [1.375, 12.625]}), tmp_path / "t"
    path = path.with_suffix(f".{suffix}")
    if suffix == "parquet":
        pq.write_table(
            pa.table({"size": list(frame["size"]), "y": frame.y.map(decimal.Decimal)}), path
        )
    elif suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_excel(path, index=False)
    assert said(path, task="regress")["actual"] == [1.375, 12.625]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_every_type_of_string_is_parsed_alike(kind):
    table = pa.table({"y": pa.array(["1,5", "2.250", "NA"], kind)})
    assert said(table, task="regress")["actual"] == [1.5, 2250, None]


def test_minus_signs():
    assert said({"y": ["12.5-", "−1.125", "(3)"]}, task="regress")["actual"] == [-12.5, -1.125, -3]


@pytest.mark.parametrize("predictions", [("yes", "no"), (0.8, 0.1), (1, -1)])
def test_predictions_that_are_not_spelled_as_the_labels(predictions):
    result = driftwise.monitor({"said": predictions * 10, "y": [1, 0] * 10}, "y", "said")
    assert warned(result, "predictions, such as .* are not among the labels")


def test_true_is_one(tmp_path):
    path = saved(tmp_path, "said,y\n" + "TRUE,1\nfalse,0.0\n" * 10)
    assert driftwise.monitor(path, "y", "said").models[0]["error"] == 0
    model = driftwise.Classifier("fast")
    for label in (1, False, np.True_, 0.0):
        model.learn_one({"x": 1}, label)
    assert model.classes == [1, False]


def test_parquet_parts_keep_their_types_and_their_keys(tmp_path):
    for key, values in {"01": [1, 2], "001": [0.5, np.nan], "1": [None, None]}.items():
        (tmp_path / f"shop={key}").mkdir()
        pq.write_table(pa.table({"y": values}), tmp_path / f"shop={key}" / "part.parquet")
    answers = said(tmp_path, by="shop", task="regress")
    assert set(zip(answers["key"], answers["actual"], strict=True)) == {
        ("01", 1), ("01", 2), ("001", 0.5), ("001", None), ("1", None),
    }  # fmt: skip


def test_periods_indexes_and_bins():
    expected = said(TABLE, time="at")
    periods = TABLE.assign(at=HOURS.to_period("h"))
    for frame in (periods, periods.set_index("at"), TABLE.set_index(["at", "x"])):
        assert said(frame, time="at") == expected
    assert types_of(run(TABLE[["y"]].assign(x=pd.qcut(TABLE.x, 3)))) == {"x": "category"}


# Headers


def test_a_position_does_not_move_the_header(tmp_path):
    path = saved(tmp_path, "a,b,c\n" + "".join(f"{row % 4},{row}.5,3\n" for row in range(12)))
    assert said(path, "2") == said(path, "b")


def test_a_first_row_that_may_be_data(as_csv, tmp_path):
    with pytest.raises(InputError, match=r"looks like data.*`no_header=True`"):
        run(as_csv(TABLE[["x", "y"]], header=False), "-1")
    path = saved(tmp_path, "7,3\n1,4\n2,9\n")
    assert warned(run(path, "-1"), "taken for the header.*`no_header=True`")
    assert run(path, "-1", no_header=True).rows == 3
    assert warned(run(as_csv(TABLE[["x", "y"]]), "-1", no_header=True), "looks like a header")


@pytest.mark.parametrize("rows", ["red,up\nred,down\nblue,up\n", "red,up\nblue,down\n"])
def test_rows_like_a_doubtful_header_are_kept(rows, tmp_path):
    result = run(saved(tmp_path, rows * 10), "-1")
    assert result.rows == 10 * rows.count("\n") - 1
    assert warned(result, "`no_header=True`")


def test_a_row_of_totals(as_csv):
    frame = pd.concat([TABLE, TABLE[["x", "y"]].sum().to_frame().T.assign(at="Total")])
    result = run(as_csv(frame), time="at")
    assert result.models[0]["mae"] == run(TABLE, time="at").models[0]["mae"]
    assert warned(run(as_csv(frame)), "the last row says 'Total'")


def test_columns_parted_by_spaces(tmp_path):
    frame = TABLE[["x", "y"]]
    assert said(saved(tmp_path, frame.to_string(index=False), "t.dat")) == said(frame)
    bare = saved(tmp_path, frame.to_string(index=False, header=False), "t.dat")
    assert said(bare, "-1", no_header=True) == said(frame)


def test_row_names_without_a_header(tmp_path):
    path = saved(tmp_path, TABLE.to_csv(index_label=False))
    assert said(path, time="at") == said(TABLE, time="at")
    assert warned(run(path, time="at"), "row names")


def test_an_arff_declaration_over_several_lines(tmp_path):
    head = "@relation r\n@attribute x\n numeric\n@attribute y\n{up,\n down}\n@data\n"
    assert said(saved(tmp_path, head + "1,up\n2,down\n", "t.arff"))["actual"] == ["up", "down"]


# Missing cells


@pytest.mark.parametrize("code", [-999, 9999])
def test_a_code_for_a_missing_number(code, as_csv):
    are_kept = np.arange(60) % 9 > 0
    coded, gappy = (TABLE.assign(y=TABLE.y.where(are_kept, one)) for one in (code, np.nan))
    for data in (coded, as_csv(coded)):
        assert warned(run(data, time="at"), f'`missing="{code}"`$')
        assert said(data, time="at", missing=[code]) == said(gappy, time="at")


def test_a_saved_model_keeps_its_marks(tmp_path):
    run(TABLE[["x", "y"]], missing=-99, save=tmp_path / "model.dw")
    model = driftwise.load(tmp_path / "model.dw")
    assert model.predict_one({"x": -99}) == model.predict_one({"x": None})
    assert model.predict_one({"x": -99}) != model.predict_one({"x": -98})


def test_a_label_or_a_key_that_is_spelled_as_a_mark(as_csv):
    frame = pd.DataFrame({"land": ["NA", "ZA"] * 6, "y": ["null", "set", "set"] * 4})
    result = run(as_csv(frame), by="land")
    assert warned(result, "'y'.* 4 of 12 rows.*`not_missing=\"null\"`")
    assert warned(result, "'land'.* 6 of 12 rows.*`not_missing=\"NA\"`")
    for answers in (
        said(as_csv(frame), by="land", not_missing=["na", "null"]),
        said(frame, by="land"),
    ):
        assert (answers["key"], answers["actual"]) == (list(frame.land), list(frame.y))


def test_amounts_with_units_are_reported(as_csv):
    frame = TABLE.assign(x=TABLE.x.map("{} kg".format))
    assert warned(run(as_csv(frame), time="at"), "'x' holds amounts such as .* kg")
    labels = {"y": [f"{row % 9}.5K" for row in range(60)]}
    assert warned(run(labels), "'y' holds amounts such as '0.5K'")
    assert run(labels, task="classify").warnings == []


def test_a_slip_among_numbered_classes_is_reported():
    assert warned(run({"y": [0, 1] * 9 + ["l"]}), "the class 'l' among classes that are numbers")


# Bad cells


def test_a_rare_bad_cell_is_skipped_and_counted(as_csv):
    frame = TABLE.assign(w=1).astype(str)
    frame.loc[5, "y"], frame.loc[7, "at"], frame.loc[9, "w"] = "12..5", "soon", "-1"
    result = run(as_csv(frame), time="at", weight="w")
    assert (result.rows, result.predictions["actual"].null_count) == (60, 2)
    for column, row in (("y", 6), ("at", 8), ("w", 10)):
        assert warned(result, f"'{column}'.* 1 of 60 rows. First in row {row}:")


@pytest.mark.parametrize("block", [1 << 20, 300])
@pytest.mark.parametrize("column", ["y", "at"])
def test_common_bad_cells_are_refused(column, block, as_csv, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    frame = TABLE.astype(str)
    frame.loc[3::10, column] = "unknown"
    with pytest.raises(InputError, match=f"row 4, column '{column}': 'unknown'.*too common"):
        run(as_csv(frame), time="at")


def test_refused_rows_leave_the_model_as_it_was():
    model = driftwise.Regressor("fast")
    model.learn_many(TABLE[["x"]].assign(shop="A"), TABLE.y)
    before = stored_state(model), model._models.describe()
    with pytest.raises(InputError, match="not a number"):
        model.learn_many([{"x": "1,5", "shop": "B", "new": 1}] * 2, [np.inf, "lots"])
    with pytest.raises(InputError, match="weight"):
        model.learn_many([{"x": 1, "shop": "C"}] * 2, [np.inf, 1], [1, -1])
    for row in ({"shop": "D", "x": "1,500"}, {"x": "1,500", "shop": "D"}):
        with pytest.raises(InputError, match="ambiguous"):
            model.learn_one(row, 1.0)
    assert (stored_state(model), model._models.describe()) == before


# Times

PARTS = {
    "date and clock": {"day": HOURS.strftime("%d/%m/%Y"), "clock": HOURS.strftime("%H.%M.%S")},
    "typed": {"day": HOURS.date, "clock": HOURS.time},
    "a duration": {"day": HOURS.normalize(), "clock": HOURS - HOURS.normalize()},
    "twelve hours": {"day": HOURS.strftime("%Y%m%d"), "clock": HOURS.strftime("%I:%M %p")},
    "a dated clock": {
        "day": HOURS.date,
        "clock": HOURS - HOURS.normalize() + pd.Timestamp("1900-01-01"),
    },
    "numbers": {name: getattr(HOURS, name) for name in ("year", "month", "day", "hour")},
}


@pytest.mark.parametrize("kind", PARTS)
def test_a_time_in_parts(kind):
    frame, parts = TABLE.drop(columns="at").assign(**PARTS[kind]), list(PARTS[kind])
    assert said(frame, time=parts) == said(frame, time=",".join(parts)) == said(TABLE, time="at")


def test_parts_in_the_wrong_order_are_refused():
    with pytest.raises(InputError, match="year, month, day"):
        run(TABLE.assign(**PARTS["numbers"]), time=["day", "month", "year"])
    with pytest.raises(InputError, match="not a date and a clock"):
        run(TABLE.assign(clock=HOURS.time), time=["at", "clock"])


def test_a_clock_that_has_lost_its_zeros():
    frame, parts = TABLE[["x", "y"]].assign(day=HOURS.date, hhmm=100 * HOURS.hour), ["day", "hhmm"]
    with pytest.raises(InputError, match="%H%M"):
        run(frame, time=parts)
    assert said(frame, time=parts, date_format="%Y-%m-%d %H%M") == said(TABLE, time="at")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2021Q3", "2021-07-01"),
        ("2021-W02", "2021-01-11"),
        ("2021-03-31 24:00", "2021-04-01"),
        ("20210331.0", "2021-03-31"),
        ("20210331080910250", "2021-03-31 08:09:10.25"),
        ("31/03/71", "1971-03-31"),
        ("31/03/1970", "1970-03-31"),
    ],
)
def test_spellings_of_a_time(written, meant):
    time, _ = run({"at": [written], "y": [1]}, time="at").model._models.watermark.latest("")
    assert pd.Timestamp(time, unit="us") == pd.Timestamp(meant)


@pytest.mark.parametrize("form", ["%b-%y", "%y/%m/%d"])
def test_dates_that_sorting_would_scramble(form):
    days = pd.date_range("2021-01-01", periods=60)
    with pytest.raises(InputError, match=f'ambiguous.*`date_format="{form}"`'):
        run(TABLE.assign(at=days.strftime(form)), time="at", sort=True)


def test_times_with_no_year_are_reported():
    frame = TABLE.assign(at=HOURS.strftime("%b %d %H:%M:%S.170"))
    assert warned(run(frame, time="at"), "lack a year")


def test_digits_that_may_be_a_date():
    hourly = TABLE.assign(at=HOURS.strftime("%Y%m%d%H").astype(int))
    assert said(hourly, time="at") == said(TABLE, time="at")
    assert warned(run(hourly, time="at"), 'in 2022.*`date_format="unix"`')
    short = TABLE.assign(at=HOURS.strftime("%y%m%d%H"))
    assert warned(run(short, time="at"), 'read as steps.*`date_format="%y%m%d%H"`')
    assert said(short, time="at", date_format="%y%m%d%H") == said(TABLE, time="at")


def test_written_dates_near_1970_have_a_calendar(as_csv):
    frame = TABLE.assign(at=pd.date_range("1969-12-31", periods=60, freq="h"))
    columns = run(as_csv(frame, date_format="%d %b %Y %H:%M"), time="at").to_dict()["columns"]
    assert [column["missing"] for column in columns] == [0] * 4


def test_a_row_with_no_time_takes_the_one_before(as_csv):
    gappy = TABLE.assign(at=TABLE["at"].where(np.arange(60) % 20 != 7))
    for sort in (False, True):
        result = run(as_csv(gappy), time="at", sort=sort)
        assert result.predictions.to_pydict() == said(gappy.ffill(), time="at")
        assert warned(result, "row before in 3 of 60 rows")


def test_rows_that_share_a_time_are_reported():
    frame = TABLE.assign(at=HOURS.floor("3h"), shop=list("ABC") * 20)
    assert warned(run(frame, time="at"), '`delay="1s"`')
    for options in ({"delay": "1s"}, {"by": "shop"}):
        assert not warned(run(frame, time="at", **options), '`delay="1s"`')


def test_the_clock_is_read_as_written():
    offsets = TABLE.assign(
        at=HOURS.strftime("%FT%T") + np.where(HOURS.day < 15, "+02:00", "+01:00")
    )
    assert said(offsets, time="at", model="sgd") == said(TABLE, time="at", model="sgd")


def test_clocks_that_go_back():
    local = pd.date_range("2022-11-06", periods=60, freq="10min", tz="America/Chicago")
    frame = TABLE.assign(at=local.tz_localize(None))
    with pytest.raises(InputError, match=r"daylight saving.*`timezone`"):
        run(frame, time="at")
    assert said(frame, time="at", timezone="America/Chicago") == said(
        TABLE.assign(at=local), time="at"
    )


def test_a_labels_bare_date_is_the_end_of_that_day(as_csv):
    ends = TABLE.assign(known=HOURS.normalize() + pd.Timedelta("23:59:59"))
    expected, roles = (
        said(ends, time="at", label_time="known"),
        {"time": "at", "label_time": "known"},
    )
    for known in (HOURS.date, HOURS.normalize()):
        assert said(TABLE.assign(known=known), **roles) == expected
    assert said(as_csv(TABLE.assign(known=HOURS.date)), **roles) == expected


def test_a_labels_wait():
    expected = said(TABLE, time="at", delay="5h")
    wait = datetime.timedelta(hours=5)
    assert said(TABLE.assign(wait=wait), time="at", label_time="wait") == expected
    for written in (18_000, "05:00:00", "0 days 05:00:00"):
        with pytest.raises(InputError, match="wait for the label"):
            run(TABLE.assign(wait=written), time="at", label_time="wait")


# Keys, and rows that do not fit the model


def test_a_key_of_several_columns():
    frame = TABLE[["x", "y"]].assign(shop=["a", "a|b", "a"] * 20, till=["b|c", "c", "d"] * 20)
    result = run(frame, by=["shop", "till"])
    assert result.predictions["key"].to_pylist()[:3] == [r"a|b\|c", r"a\|b|c", "a|d"]
    assert list(types_of(result)) == ["x"]
    rows = frame.drop(columns="y")[:3]
    singly = [result.model.predict_one(row) for row in rows.to_dict("records")]
    assert singly == result.model.predict_many(rows).tolist()
    with pytest.warns(UserWarning, match=r"the key 'z\|d' .* is new"):
        result.model.predict_one({"x": 1.0, "shop": "z", "till": "d"})


def test_rows_in_another_shape_than_was_learned():
    frame, model = TABLE[["x"]].assign(z=LEVELS), driftwise.Regressor("fast")
    model.learn_many(frame, TABLE.y)
    assert model.predict_many(frame.to_numpy()).tolist() == model.predict_many(frame).tolist()
    with pytest.raises(InputError, match="array of 1 columns"):
        model.predict_many(frame[["x"]].to_numpy())
    with pytest.warns(UserWarning, match=r"\['z'\] are absent"):
        model.predict_many(frame.rename(columns={"z": "zed"}))
    with pytest.warns(UserWarning, match=r"\['x'\] are absent"):
        model.predict_one({"z": 1.0})
    leak, *absences = model.result().warnings
    assert "'z' gives the target away" in leak and len(absences) == 2


def test_labels_in_other_shapes():
    rows, labels = TABLE[["x"]], (TABLE[["y"]] > 20).astype(int)
    for shaped in (labels, labels.to_numpy(), labels.to_numpy().tolist(), pa.table(labels)):
        model = driftwise.Classifier("fast")
        model.learn_many(rows, shaped)
        assert sorted(model.classes) == [0, 1]
    with pytest.raises(InputError, match="one column"):
        model.learn_many(rows, TABLE)
    with pytest.warns(UserWarning, match="different indexes"):
        model.learn_many(rows, labels.y[::-1])


def test_a_streams_events_keep_their_types(tmp_path):
    waits = [pd.Timedelta(hours=1), np.timedelta64(9, "h")] * 10
    model = driftwise.Classifier("fast")
    events = [{"id": row, "x": {"wait": wait}, "y": row % 2} for row, wait in enumerate(waits)]
    with driftwise.Stream(tmp_path, model="fast") as stream:
        stream.process_many(events)
        streamed = stream.result()
    for event in events:
        model.learn_one(event["x"], event["y"])
    assert types_of(streamed) == {"wait": "number"}
    assert streamed.models[0]["log_loss"] == model.result().models[0]["log_loss"]


# Options


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("evaluate", driftwise.evaluate),
        ("monitor", driftwise.monitor),
        ("window", driftwise.advise_window),
    ],
)
def test_each_option_is_a_keyword(command, function, tmp_path):
    options = {one.name for one in typer.main.get_command(app_for()).commands[command].params}
    options -= {"file", "json", "verbose"}  # a function prints nothing
    others = dict.fromkeys(options - set(inspect.signature(function).parameters))
    roles = {"prediction": "x"} if command == "monitor" else {}
    with pytest.raises(InputError, match="cannot read it"):
        function(tmp_path / "absent.csv", "y", **roles, **others)
    with pytest.raises(TypeError, match="sorted"):
        function(TABLE, "y", sorted=True)


def test_keywords_act_as_the_options_do():
    assert (
        said(TABLE[::-1], time="at", sort=True, coverage=0.5)["upper"][::-1]
        == said(TABLE, time="at", risk=driftwise.RiskOptions(coverage=0.5))["upper"]
    )
