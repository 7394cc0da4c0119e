"""However its nights fall, a job ends with the model and the predictions of one run."""

import numpy as np
import pandas as pd
import pytest
from databases import run
from nights import DAY, JOB, START, as_of, job_file, orders, store

import driftwise
from driftwise._storage import states
from driftwise._tools.nightly import by_id, cursor

ROWS = orders()
OPTIONS = {name: one for name, one in JOB.items() if name not in ("command", "save")}


@pytest.fixture
def shop(tmp_path):
    return str(tmp_path / "shop.sqlite")


def in_database(folder, address, **keys):
    own = {"data": f"{address}:table=orders", "predictions": address, "into": "risks"}
    return job_file(folder, **own | keys)


def night(job, address, rows):
    store(address, rows)
    return driftwise.run(job).to_dict()["runs"][-1]


def risks(address):
    return run(address, 'SELECT * FROM risks ORDER BY "row"')


def assert_as_one_run(folder, written, rows, **options):
    whole = driftwise.evaluate(rows, predictions=True, **OPTIONS | options)
    expected = whole.predictions.to_pandas()
    for name in ("row", "prediction", "actual"):
        assert written[name].fillna("").tolist() == expected[name].fillna("").tolist()
    for name in ("risk", "p_y"):
        np.testing.assert_allclose(written[name].astype(float), expected[name], rtol=1e-12)
    saved = driftwise.inspect(folder / "orders.dw")
    for name in ("scored", "log_loss"):
        assert saved.models[0][name] == pytest.approx(whole.models[0][name], rel=1e-12)


def test_reruns_and_skipped_nights_in_each_database(tmp_path, empty_database):
    job = in_database(tmp_path, empty_database)
    for day in (19, 20, 24, 25):
        entry = night(job, empty_database, as_of(ROWS, day))
    assert entry["rows"] == 48 and entry["labels"] > 20
    assert entry["read"] < 7 * 48
    before = (tmp_path / "orders.dw").read_bytes()
    assert driftwise.run(job).warnings[0] == "no new rows came"
    assert (tmp_path / "orders.dw").read_bytes() == before
    assert_as_one_run(tmp_path, risks(empty_database), as_of(ROWS, 25))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_of_predictions_holds_every_night(tmp_path, suffix):
    job = job_file(tmp_path, data="orders.csv", predictions=f"risks.{suffix}")
    for day in (10, 11, 14):
        night(job, str(tmp_path / "orders.csv"), as_of(ROWS, day)[:: -1 if suffix == "csv" else 1])
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(suffix)
    path = tmp_path / f"risks.{suffix}"
    written = read(path) if read else pd.read_json(path, lines=True, precise_float=True)
    assert_as_one_run(tmp_path, written, as_of(ROWS, 14))


def test_a_run_that_dies_before_it_saves_is_done_again(tmp_path, shop, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    job = in_database(tmp_path, shop)
    night(job, shop, as_of(ROWS, 10))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(states, "replace_model", die)
        night(job, shop, as_of(ROWS, 11))
    night(job, shop, as_of(ROWS, 12))
    assert_as_one_run(tmp_path, risks(shop), as_of(ROWS, 12))
    runs = driftwise.inspect(tmp_path / "orders.dw").to_dict()["runs"]
    assert [one["outcome"] for one in runs] == ["saved", "unfinished", "saved"]


def test_a_rollback_takes_the_cursor_back_too(tmp_path, shop):
    job = in_database(tmp_path, shop)
    for day in (10, 20):
        night(job, shop, as_of(ROWS, day))
    driftwise.rollback(tmp_path / "orders.dw")
    assert driftwise.run(job).to_dict()["runs"][-1]["rows"] == 480
    assert_as_one_run(tmp_path, risks(shop), as_of(ROWS, 20))


@pytest.mark.parametrize("most_listed", [1000, 0])
def test_a_label_is_found_long_after_its_row(tmp_path, shop, monkeypatch, most_listed):
    monkeypatch.setattr(by_id, "_MOST_LISTED", most_listed)
    rows = ROWS.assign(id=ROWS.id.map("o'{:04}".format))
    rows.loc[5, "known"] = START + 24.5 * DAY
    job = in_database(tmp_path, shop)
    for day in (15, 20, 24, 25):
        entry = night(job, shop, as_of(rows, day))
    assert (entry["read"] < 7 * 48) == bool(most_listed)
    assert_as_one_run(tmp_path, risks(shop), as_of(rows, 25))


def test_a_table_of_labels_and_a_night_with_labels_alone(tmp_path, shop):
    job = in_database(tmp_path, shop, labels=f"{shop}:table=labels")
    for day, labelled in ((15, 15), (16, 16), (16, 17), (18, 18)):
        store(shop, as_of(ROWS, labelled)[["id", "known", "returned"]].dropna(), "labels")
        entry = night(job, shop, as_of(ROWS, day)[["id", "placed", "price"]])
        assert entry["outcome"] == "saved"
    assert entry["read"] < 14 * 48
    assert driftwise.run(job).to_dict()["runs"][-1]["outcome"] == "nothing new"
    assert_as_one_run(tmp_path, risks(shop), as_of(ROWS, 18))


def test_related_events_are_asked_for_from_their_own_cursor(tmp_path, shop):
    rows = ROWS.assign(customer=ROWS.id % 7)
    visits = pd.DataFrame({"customer": rows.id % 5, "seen": rows.placed - DAY / 7})
    visits["pages"] = rows.price.round()
    related = {"data": shop, "table": "visits", "on": "customer", "time": "seen"}
    job = in_database(tmp_path, shop, related=[related])
    for day in (15, 16, 19):
        store(shop, visits[visits.seen < START + day * DAY], "visits")
        night(job, shop, as_of(rows, day))
    assert_as_one_run(tmp_path, risks(shop), as_of(rows, 19), related=[related])
    store(shop, visits[visits.seen < START + 20 * DAY], "visits")
    store(shop, as_of(rows, 20))
    (repeats,) = (one for one in driftwise.run(job).warnings if "had come before" in one)
    assert int("".join(filter(str.isdigit, repeats))) < 6 * 48


@pytest.mark.parametrize("source", ["shop.sqlite", "orders.csv"])
def test_rows_with_no_ids_and_only_dates(tmp_path, shop, source):
    rows = ROWS.assign(placed=ROWS.placed.dt.date, price=ROWS.price.round(-1))
    rows, data = rows[["placed", "price", "returned"]], str(tmp_path / source)
    options = {"id": None, "label_time": None, "delay": "1d"}
    job = in_database(tmp_path, shop, **options | ({} if data == shop else {"data": data}))
    for count in (500, 510, 510, 700):
        night(job, data, rows[:count])
    assert night(job, data, rows[:700].assign(price=rows.price + 1))["rows"] == 0
    assert_as_one_run(tmp_path, risks(shop), rows[:700], **options)


@pytest.mark.parametrize(("count", "days"), [(1, 365), (48, 14), (48, 365)])
def test_rows_dated_ahead_make_no_night_skip_rows(tmp_path, shop, count, days):
    rows, job = ROWS.assign(id=ROWS.id.map("o{:04}".format)), in_database(tmp_path, shop)
    for day in (15, 16, 17, 21):
        table = as_of(rows, day).copy()
        ahead = table.index[15 * 48 : 15 * 48 + count]
        table.loc[ahead, ["placed", "known"]] += days * DAY
        night(job, shop, table)
    assert sorted(risks(shop).id) == sorted(table.id)


def test_late_rows_are_answered(tmp_path, shop):
    job, table = in_database(tmp_path, shop), as_of(ROWS, 15)
    night(job, shop, table.drop(range(620, 640)))
    very_late = table[:1].assign(id=5000)
    assert night(job, shop, pd.concat([table, very_late]))["rows"] == 21
    assert len(risks(shop)) == len(table) + 1


def in_cents(day):
    table = as_of(ROWS, day).copy()
    table.loc[20 * 48 : 21 * 48 - 1, "price"] *= 100
    return table


def test_a_refused_night_is_answered_and_taken_once_mended(tmp_path, shop):
    job = in_database(tmp_path, shop, strict=True)
    night(job, shop, as_of(ROWS, 20))
    before = (tmp_path / "orders.dw").read_bytes()
    with pytest.raises(driftwise.UnfitError):
        night(job, shop, in_cents(21))
    answered = risks(shop)[20 * 48 :]
    assert answered.prediction.notna().sum() == (answered.suspect == "price: range").sum() == 48
    assert (tmp_path / "orders.dw").read_bytes() == before
    night(job, shop, as_of(ROWS, 22))
    assert risks(shop).suspect.isna().all()
    assert_as_one_run(tmp_path, risks(shop), as_of(ROWS, 22))


def test_held_labels_are_brought_again_only_when_they_change(tmp_path, shop):
    rows = ROWS.assign(known=ROWS.placed + DAY / 1000)
    job, table = in_database(tmp_path, shop), as_of(rows, 21).copy()
    night(job, shop, as_of(rows, 20))
    table.loc[20 * 48 :, "returned"] = "y"
    assert night(job, shop, table)["held"]
    assert night(job, shop, table)["outcome"] == "nothing new"
    assert night(job, shop, as_of(rows, 21))["labels"] == (rows.returned[960:1008] == "n").sum()


def test_ids_that_begin_again_each_night_are_refused(tmp_path):
    job, path = job_file(tmp_path, data="today.csv"), str(tmp_path / "today.csv")
    night(job, path, ROWS[:480])
    with pytest.raises(driftwise.InputError, match="rows of other times have had these ids"):
        night(job, path, ROWS[480:528].assign(id=range(48)))


def test_a_monitor_waits_for_its_models_answer(tmp_path, shop):
    rows = ROWS.assign(said=np.where(ROWS.price > 25, "y", "n"))
    job = in_database(tmp_path, shop, command="monitor", model=None, prediction="said")
    table = as_of(rows, 10)
    night(job, shop, table.assign(said=table.said.where(table.id < 470)))
    assert driftwise.run(job).to_dict()["runs"][-1]["outcome"] == "nothing new"
    assert night(job, shop, as_of(rows, 11))["rows"] == 58
    assert risks(shop).prediction.tolist() == rows.said[:528].tolist()


def test_rows_from_before_a_job_had_ids_are_not_taken_again(tmp_path, shop):
    options = {"label_time": None, "delay": "1d", "drop": ["known"]}
    rows = ROWS.assign(id=ROWS.id.map("o{:04}".format))
    night(
        in_database(tmp_path, shop, id=None, into=None, predictions=None, **options),
        shop,
        rows[:480].drop(columns="id"),
    )
    job = in_database(tmp_path, shop, **options)
    assert [night(job, shop, rows[:count])["rows"] for count in (528, 576)] == [48, 48]


def test_where_times_are_steps_a_step_counts_as_a_day(tmp_path, shop):
    rows = ROWS.assign(placed=ROWS.id // 48).drop(columns="known")
    job = in_database(tmp_path, shop, label_time=None)
    assert [night(job, shop, rows[: 48 * day])["read"] for day in (20, 21)] == [960, 5 * 48]


NAMED = ROWS.assign(id=ROWS.id.map("o{:04}".format))
LATE = range(10 * 48, 11 * 48)


@pytest.mark.parametrize("counts_seconds", [False, True])
def test_an_old_night_brought_late_is_answered(tmp_path, empty_database, counts_seconds):
    def table(day):
        rows = as_of(NAMED, day).drop(columns="known")
        seconds = (rows.placed - pd.Timestamp(0)) // pd.Timedelta("1s")
        return rows.assign(placed=seconds) if counts_seconds else rows

    job = in_database(tmp_path, empty_database, label_time=None, delay="1d")
    for day in (19, 20):
        night(job, empty_database, table(day).drop(LATE))
    # As many old rows are cleared out as come late.
    assert night(job, empty_database, table(21)[48:])["rows"] == 96
    assert night(job, empty_database, table(22)[48:])["read"] < 8 * 48
    assert sorted(risks(empty_database).id) == list(table(22).id)


def test_only_the_latest_days_are_counted(tmp_path, shop, monkeypatch):
    monkeypatch.setattr(cursor, "_COUNTED_ROWS", 8 * 48)
    job = in_database(tmp_path, shop)
    for day in (19, 20):
        night(job, shop, as_of(NAMED, day).drop([5, *LATE[:9]]))
    assert night(job, shop, as_of(NAMED, 21))["rows"] == 48 + 9
    assert night(job, shop, as_of(NAMED, 22))["read"] < 8 * 48
    assert len(driftwise.load(tmp_path / "orders.dw")._models.cursors["rows"]["counts"]) <= 8


def test_times_that_are_written_in_a_new_way_are_found(tmp_path, shop):
    job, table = in_database(tmp_path, shop), as_of(NAMED, 21)
    night(job, shop, as_of(NAMED, 20))
    written = table.placed.dt.strftime("%m/%d/%Y %H:%M")
    table = table.assign(placed=table.placed.astype(str).where(table.index < 960, written))
    assert night(job, shop, table)["rows"] == 48


def test_labels_and_events_that_come_late_are_taken(tmp_path, shop):
    rows = ROWS.assign(customer=ROWS.id % 7)
    related = {"data": shop, "table": "visits", "on": "customer", "time": "seen"}
    job = in_database(tmp_path, shop, labels=f"{shop}:table=labels", related=[related])
    for day, late in ((20, LATE), (21, LATE), (22, [])):
        table = as_of(rows, day)
        labels = table[["id", "known", "returned"]].dropna()
        labels.loc[late, "returned"] = None
        store(shop, labels, "labels")
        visits = table[["customer", "placed"]].rename(columns={"placed": "seen"})
        store(shop, visits.drop(late), "visits")
        night(job, shop, table[["id", "placed", "price", "customer"]])
    assert risks(shop).actual.fillna("").tolist() == table.returned.fillna("").tolist()
    assert driftwise.inspect(tmp_path / "orders.dw").to_dict()["related"][0]["rows"] == len(table)


@pytest.mark.parametrize("source", ["shop.sqlite", "orders.csv", "today.csv"])
def test_late_rows_with_no_ids_are_told_of(tmp_path, shop, source):
    rows, data = ROWS[["placed", "price", "returned"]], str(tmp_path / source)
    options = {"id": None, "label_time": None, "delay": "1d"}
    job, told = (
        in_database(tmp_path, shop, **options | ({} if data == shop else {"data": data})),
        [],
    )
    tables = [rows[:912].drop(LATE), rows[:960].drop(LATE), rows[:960], rows[:960], rows[:1008]]
    if source == "today.csv":
        tables[1:] = rows[912:960], rows.loc[LATE], rows[720:768], rows[960:1008]
    for table in tables:
        store(data, table)
        told.append([one[:18] for one in driftwise.run(job).warnings if "`overlap`" in one])
    assert told == [[], [], ["48 rows came later"], [], []]


def test_ids_that_begin_again_in_a_database_are_refused(tmp_path, shop):
    job = in_database(tmp_path, shop)
    night(job, shop, as_of(ROWS, 10))
    with pytest.raises(driftwise.InputError, match="rows of other times have had these ids"):
        night(job, shop, ROWS[480:528].assign(id=range(48)))


def test_new_rows_under_old_ids_are_told_of_and_taken_once_mended(tmp_path, shop):
    job, table = in_database(tmp_path, shop), as_of(ROWS, 11)
    night(job, shop, as_of(ROWS, 10))
    store(shop, table.assign(id=table.id % 480))
    assert "48 rows of a new time had the 'id'" in driftwise.run(job).warnings[1]
    assert night(job, shop, table)["rows"] == 48


def test_a_row_dated_ahead_is_not_taken_for_a_new_one_under_an_old_id(tmp_path, shop):
    job = in_database(tmp_path, shop)
    for day in (15, 16, 17, 17):
        table = as_of(ROWS, day).copy()
        table.loc[730:733, ["placed", "known"]] += 365 * DAY
        store(shop, table)
        assert not [one for one in driftwise.run(job).warnings if "of a new time" in one]


def test_a_file_of_late_rows_can_be_run_again(tmp_path):
    job, path = job_file(tmp_path, data="today.csv"), str(tmp_path / "today.csv")
    night(job, path, ROWS[:960].drop(LATE[:5]))
    assert [night(job, path, ROWS.loc[LATE[:5]])["rows"] for _ in range(2)] == [5, 0]


def test_a_night_that_is_loaded_twice_is_counted_once(tmp_path, shop):
    job, table = in_database(tmp_path, shop), as_of(ROWS, 21)
    night(job, shop, as_of(ROWS, 20))
    assert night(job, shop, pd.concat([table, table[960:]]))["rows"] == 48


def test_one_night_does_not_replace_a_model_that_has_gone(tmp_path):
    job = job_file(tmp_path, data="today.csv", predictions="risks.csv")
    night(job, path := str(tmp_path / "today.csv"), ROWS[:480])
    (tmp_path / "orders.dw").unlink()
    with pytest.raises(driftwise.InputError, match="model is gone"):
        night(job, path, ROWS[480:528])
    assert len(pd.read_csv(tmp_path / "risks.csv")) == 480
    store(path, ROWS[:528])
    assert "made anew" in driftwise.run(job).warnings[0]
    for name in ("orders.dw", "orders.dw.runs.json"):
        (tmp_path / name).unlink()
    assert night(job, path, ROWS[480:528])["rows"] == 48


def test_a_few_late_rows_in_a_file_of_the_night_are_told_of(tmp_path, shop):
    rows, data = ROWS[["placed", "price", "returned"]], str(tmp_path / "today.csv")
    job = in_database(tmp_path, shop, id=None, label_time=None, delay="1d", data=data)
    tonight, told = rows.loc[[100, 101, *range(912, 960)]], []
    for table in (rows[:912].drop([100, 101]), tonight, tonight, rows[500:1008]):
        store(data, table)
        told.append([one[:17] for one in driftwise.run(job).warnings if "`overlap`" in one])
    assert told == [[], ["2 rows came later"], [], []]
