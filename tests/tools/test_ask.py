"""A question on a whole database: its outcomes are plain SQL's, and its joins are a user's."""

import numpy as np
import pandas as pd
import pytest
from databases import put, run
from helpers import cli

import driftwise
from driftwise import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUESTION = {"for_each": "buyers", "horizon": "30d", "every": "month", "model": "fast"}
SCHEMA = {
    "plans": "plan_id INTEGER PRIMARY KEY, tier TEXT",
    "buyers": "buyer_id INTEGER PRIMARY KEY, plan_id INTEGER REFERENCES plans (plan_id), "
    "joined TIMESTAMP, gone TIMESTAMP",
    "orders": "order_id INTEGER PRIMARY KEY, buyer INTEGER REFERENCES buyers (buyer_id), "
    "checker INTEGER REFERENCES buyers (buyer_id), shipped TIMESTAMP, placed TIMESTAMP",
    "lines": "order_id INTEGER REFERENCES orders (order_id), place INTEGER, kind TEXT, "
    "price DOUBLE PRECISION, PRIMARY KEY (order_id, place)",
    "tags": "buyer_id INTEGER REFERENCES buyers (buyer_id), tag TEXT",
}


def shop():
    random, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")

    def times(days):
        return start + pd.to_timedelta(days, "D").round("s")

    joined = random.uniform(0, 60, 60)
    buyers = pd.DataFrame({"buyer_id": range(60), "plan_id": random.integers(0, 2, 60)})
    buyers["joined"] = times(joined)
    buyers["gone"] = times(np.where(random.random(60) < 0.6, random.uniform(70, 243, 60), np.nan))
    buyer = random.integers(0, 60, 900)
    orders = pd.DataFrame({"order_id": range(900), "buyer": buyer})
    orders["checker"] = pd.array(np.where(random.random(900) < 0.2, 7, None), "Int64")
    placed = random.uniform(joined[buyer], 244)
    orders["shipped"], orders["placed"] = times(placed + 2), times(placed)
    lines = pd.DataFrame({"order_id": np.repeat(range(900), 2), "place": [0, 1] * 900})
    lines["kind"], lines["price"] = random.choice(["tea", "pot"], 1800), random.gamma(2, 5, 1800)
    plans = pd.DataFrame({"plan_id": [0, 1], "tier": ["basic", "plus"]})
    tags = pd.DataFrame({"buyer_id": [1, 1], "tag": ["a", "b"]})
    return {"plans": plans, "buyers": buyers, "orders": orders, "lines": lines, "tags": tags}


TABLES = shop()


def filled(address):
    for name, columns in SCHEMA.items():
        put(address, "staged", TABLES[name])
        making = f"CREATE TABLE {name} ({columns})", f"INSERT INTO {name} SELECT * FROM staged"
        run(address, *making, "DROP TABLE staged")
    return address


@pytest.fixture
def database(tmp_path):
    return filled(str(tmp_path / "shop.sqlite"))


def answers(database, **options):
    return driftwise.ask(database, predictions=True, **QUESTION | options).predictions.to_pandas()


def test_outcomes_are_those_of_plain_sql(empty_database):
    options = {"where": "kind = 'tea' -- no pots", "sum": "price", "among": "plan_id = 1"}
    said = answers(filled(empty_database), outcome="lines", **options)
    truth = run(
        empty_database,
        "SELECT buyer_id, (SELECT coalesce(sum(price), 0) FROM lines JOIN orders USING (order_id) "
        "WHERE buyer = buyer_id AND kind = 'tea' AND placed > '2024-03-01' AND placed <= "
        "'2024-03-31 00:00:00') AS spend FROM buyers WHERE plan_id = 1 AND joined <= '2024-03-01' "
        "ORDER BY buyer_id",
    )
    march = said[said.time == "2024-03-01"]
    assert march.buyer_id.tolist() == truth.buyer_id.tolist()
    assert march.actual.tolist() == pytest.approx(truth.spend.tolist())
    assert str(said.time.max().date()) == "2024-09-01"


def test_the_tables_that_are_reached_are_those_that_a_user_would_join(database):
    rows = driftwise.cutoffs(
        TABLES["orders"], entity="buyer", time="placed", every="month", horizon="30d", count=True
    )
    orders = TABLES["orders"].sort_values("placed")
    buyers = TABLES["buyers"].merge(TABLES["plans"]).rename(columns={"tier": "plans tier"})
    lines = orders[["order_id", "buyer", "placed"]].merge(TABLES["lines"])
    by_hand = [
        {"data": buyers, "name": "buyers", "key": "buyer_id", "foreign_key": "plan_id"},
        {"data": orders[["buyer", "placed"]], "name": "orders", "time": "placed"},
        {
            "data": lines[["buyer", "placed", "kind", "price"]],
            "name": "lines of orders",
            "time": "placed",
        },
    ]
    options = {"time": "time", "label_time": "known", "model": "fast", "predictions": True}
    own, theirs = (
        driftwise.evaluate(rows, "target", related=related, **options)
        for related in (
            f"{database}:on=buyer,from=buyers",
            [one | {"on": "buyer"} for one in by_hand],
        )
    )
    features = [
        [one["features"] for one in result.to_dict()["related"]] for result in (own, theirs)
    ]
    assert features[0] == features[1]
    assert own.predictions["prediction"].to_pylist() == pytest.approx(
        theirs.predictions["prediction"].to_pylist()
    )
    assert "orders.checker, since that key may have been set later" in own.warnings[0]
    assert "tags, which has no time" in own.warnings[0]


def test_a_date_of_their_own_ends_the_asking(database):
    said = answers(database, outcome="buyers.gone").merge(TABLES["buyers"])
    assert not (said.gone <= said.time).any()
    closed = said.dropna(subset="actual")
    assert ((closed.gone <= closed.time + pd.Timedelta("30D")) == (closed.actual == "yes")).all()


def test_month_by_month_gives_the_answers_of_one_asking(database, tmp_path):
    question = QUESTION | {"outcome": "orders", "count": True, "active": "60d"}
    files = {name: tmp_path / f"{name}.csv" for name in ("out", "predictions")}
    job = tmp_path / "job.toml"
    driftwise.ask(database, as_of="2024-06-01", write_job=job, **files, **question)
    text = job.read_text()
    for month in (6, 7, 7, 9):
        job.write_text(text.replace("2024-06-01", f"2024-0{month}-01"))
        result = driftwise.run(job)
    whole, said = (
        answers(database, as_of="2024-09-01", **question),
        pd.read_csv(files["predictions"]),
    )
    assert said.ask_id.tolist() == whole.ask_id.tolist()
    assert said.prediction.tolist() == pytest.approx(whole.prediction.tolist(), nan_ok=True)
    assert said.actual.fillna(-1).tolist() == whole.actual.fillna(-1).tolist()
    today = pd.read_csv(files["out"])
    assert today.prediction.is_monotonic_decreasing and len(today) == len(result.today)
    assert set(today.time.str[:10]) == {"2024-09-01"} and today.reasons.notna().any()
    with pytest.raises(InputError, match="another 'horizon'"):
        driftwise.ask(database, resume=result.model, **question | {"horizon": "7d"})


def test_keys_and_times_can_be_stated(tmp_path):
    for name in ("buyers", "orders"):
        put(address := str(tmp_path / "loose.sqlite"), name, TABLES[name])
    with pytest.raises(InputError, match="no primary key"):
        answers(address, outcome="orders")
    stated = {"link": "orders.buyer>buyers.buyer_id", "dated": "orders.shipped"}
    result = driftwise.ask(address, outcome="orders", **stated, **QUESTION)
    assert result.to_dict()["question"]["outcome"].startswith("orders.shipped")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": "order"}, "Did you mean 'orders'"),
        ({"outcome": "plans"}, "no keys lead"),
        ({"outcome": "tags"}, "has no time"),
        ({"outcome": "orders", "for_each": "lines"}, "composite key"),
        ({"outcome": "orders", "where": "buyer < 0"}, "no row"),
        ({"outcome": "orders", "where": "1 = 1); DELETE FROM tags; SELECT (1"}, "database failed"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(options, words, database):
    with pytest.raises(InputError, match=words):
        answers(database, **options)
    assert len(run(database, "SELECT * FROM tags")) == 2


def test_the_command_prints_the_list_and_spares_the_database(database):
    words = ["ask", database, "--for-each", "buyers", "--outcome", "orders", "--model", "fast"]
    words += ["--horizon", "30d", "--every", "month"]
    cli(*words, "--out", database, status=2)
    assert (
        "The list for 2024-09-01 has 60 rows"
        in cli(*words, "--predictions", database, "--into", "said").stdout
    )
    assert len(run(database, "SELECT * FROM said WHERE actual IS NULL")) >= 60


def test_later_events_are_not_read():
    log, options = (
        TABLES["orders"].sort_values("placed"),
        {"entity": "buyer", "time": "placed", "every": "month"},
    )
    early = driftwise.cutoffs(
        log[log.placed <= "2024-06-01"], horizon="31d", as_of="2024-06-01", **options
    )
    assert early == driftwise.cutoffs(log, horizon="31d", as_of="2024-06-01", **options)
    assert early["target"].null_count == 60


def test_a_mean_of_amounts_with_refunds_is_not_negative():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"size": random.normal(size=1500), "age": np.arange(1500)})
    signs = random.choice([0, 1, -1], 1500, p=[0.7, 0.28, 0.02])
    rows["spend"] = signs * np.exp(2 + rows["size"])
    result = driftwise.evaluate(rows, "spend", estimate="mean", delay=300, predictions=True)
    assert result.predictions["prediction"].to_numpy()[400:].min() >= 0


def test_a_folder_of_files_as_people_save_them_gives_the_answers_of_its_database(
    database, tmp_path
):
    (folder := tmp_path / "export").mkdir()
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S", "index": False}
    TABLES["orders"].to_csv(folder / "orders.csv", **german)
    TABLES["lines"].drop(columns="place").to_csv(folder / "lines.csv.gz", **german)
    TABLES["buyers"].to_parquet(folder / "buyers.parquet")
    TABLES["plans"].to_json(folder / "plans.jsonl", orient="records", lines=True)
    (folder / "README.md").write_text("Exported nightly.")
    links = ["orders.buyer>buyers.buyer_id", "lines.order_id>orders.order_id"]
    links += ["buyers.plan_id>plans.plan_id", "orders.checker>buyers.buyer_id"]
    question = {"outcome": "lines", "where": "price > 9.5", "sum": "price"}
    own = answers(folder, link=links, write_job=tmp_path / "job.toml", **question)
    theirs = answers(database, **question)
    assert own.ask_id.tolist() == theirs.ask_id.tolist()
    for name in ("actual", "prediction"):
        assert own[name].tolist() == pytest.approx(theirs[name].tolist(), nan_ok=True)
    with pytest.raises(InputError, match=r"orders\.csv"):
        answers(folder, link=links, out=folder / "orders.csv", **question)
    rows = own[["buyer_id", "time", "actual"]]
    related = {"data": folder, "on": "buyer_id", "from": "buyers", "link": links}
    result = driftwise.evaluate(rows, "actual", time="time", related=related, model="fast")
    assert "lines of orders" in [one["table"] for one in result.to_dict()["related"]]


def test_the_mean_of_a_segment_of_small_values_is_soon_its_own():
    random = np.random.default_rng(5)
    rows = pd.DataFrame({"size": random.choice(["small", "medium", "large"], 3000)})
    scales = rows["size"].map({"small": 1, "medium": 6, "large": 15})
    rows["claim"] = (random.random(3000) < 0.3) * random.gamma(3, scales)
    result = driftwise.evaluate(rows, "claim", estimate="mean", delay=150, predictions=True)
    totals = rows.assign(said=result.predictions["prediction"])[600:].groupby("size").sum()
    assert (totals.said / totals.claim).between(0.8, 1.2).all()


def small(tmp_path, *changes):
    """The shop, after these statements."""
    run(address := filled(str(tmp_path / "changed.sqlite")), *changes)
    return address


def said_of(database, **options):
    return " ".join(driftwise.ask(database, **QUESTION | {"outcome": "orders"} | options).warnings)


def test_a_date_counts_from_the_end_of_its_day_in_every_table(tmp_path):
    visits = "CREATE TABLE visits (buyer INTEGER REFERENCES buyers, day DATE)"
    database = small(tmp_path, visits, "INSERT INTO visits SELECT buyer, date(placed) FROM orders")
    question = {"every": "week", "horizon": "1d", "active": "2d", "as_of": "2024-08-20"}
    timed, dated = (answers(database, outcome=one, **question) for one in ("orders", "visits"))
    assert timed[["ask_id", "actual"]].equals(dated[["ask_id", "actual"]])
    truth = run(
        database,
        "SELECT DISTINCT buyer FROM visits WHERE day IN ('2024-06-01', '2024-06-02') ORDER BY 1",
    )
    assert timed[timed.time == "2024-06-03"].buyer_id.tolist() == truth.buyer.tolist()


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        (
            [
                "ALTER TABLE buyers ADD latest INTEGER REFERENCES orders",
                "UPDATE buyers SET latest = (SELECT order_id FROM orders WHERE buyer = buyer_id "
                "ORDER BY placed DESC)",
            ],
            "buyers.latest",
        ),
        (
            [
                "CREATE TABLE refunds (id INTEGER PRIMARY KEY, paid TIMESTAMP, worth REAL)",
                "INSERT INTO refunds SELECT order_id, datetime(placed, '+40 day'), order_id / 7.0 "
                "FROM orders WHERE order_id % 5 = 0",
                "ALTER TABLE orders ADD refund INTEGER REFERENCES refunds",
                "UPDATE orders SET refund = order_id WHERE order_id % 5 = 0",
            ],
            "orders.refund",
        ),
    ],
)
def test_a_key_to_what_came_later_changes_no_answer(changes, key, database, tmp_path):
    changed = small(tmp_path, *changes)
    assert answers(changed, outcome="orders").equals(answers(database, outcome="orders"))
    assert f"{key}, since that key may have been set later" in said_of(changed)


def test_an_overwritten_time_does_not_choose_who_is_asked_about(tmp_path):
    renaming = "ALTER TABLE buyers RENAME joined TO last_seen"
    database = small(tmp_path, renaming, "DELETE FROM orders WHERE buyer = 3")
    assert 3 not in set(answers(database, outcome="orders").buyer_id)


def test_a_row_that_was_answered_gets_its_outcome_whoever_is_asked_about_now(database, tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("out", "predictions")}
    question = QUESTION | {"outcome": "orders", "among": "plan_id = 1"}
    job = tmp_path / "job.toml"
    driftwise.ask(database, as_of="2024-06-01", write_job=job, **files, **question)
    driftwise.run(job)
    listed = files["out"].read_text()
    run(database, "UPDATE buyers SET plan_id = 1 - plan_id WHERE buyer_id < 20")
    assert "have come since the latest cut-off's list" in " ".join(driftwise.run(job).warnings)
    assert files["out"].read_text() == listed
    job.write_text(job.read_text().replace("2024-06-01", "2024-07-01"))
    result, said = driftwise.run(job), pd.read_csv(files["predictions"])
    assert set(said[said.actual.isna()].time.str[:10]) == {"2024-07-01"}
    assert "match no row" not in " ".join(result.warnings)
    for name, value in {"every": "week", "timezone": "Asia/Tokyo"}.items():
        with pytest.raises(InputError, match=f"another '{name}'"):
            driftwise.ask(database, resume=result.model, **question | {name: value})


def test_the_list_is_named_by_the_local_clock(database):
    result = driftwise.ask(database, outcome="orders", timezone="Asia/Tokyo", **QUESTION)
    assert result.to_dict()["question"]["time"] == "2024-09-01"


def test_a_condition_that_is_no_longer_met_does_not_age_the_list(database):
    question = {"outcome": "orders", "where": "placed < '2024-05-01'"}
    assert str(answers(database, **question).time.max().date()) == "2024-09-01"
    assert "no row has met `where` since 2024-04" in said_of(database, **question)


def test_planned_dates_do_not_move_the_list_into_the_future(tmp_path):
    planned = "UPDATE buyers SET gone = datetime('now', (buyer_id + 2) || ' month')"
    database = small(tmp_path, f"{planned} WHERE gone IS NULL")
    assert answers(database, outcome="buyers.gone").time.max() <= pd.Timestamp("2024-09-01")


def test_an_early_comer_is_asked_about(tmp_path):
    database = small(tmp_path, "INSERT INTO buyers VALUES (60, 0, '2019-01-01 10:00:00', NULL)")
    said = answers(database, outcome="orders")
    assert 60 in set(said.buyer_id) and said.time.min() > pd.Timestamp("2023-12-31")


def test_rows_that_cannot_count_are_counted_and_nothing_else_is_said_of_them(tmp_path):
    database = small(
        tmp_path,
        "UPDATE orders SET placed = NULL WHERE order_id < 7",
        "UPDATE orders SET buyer = NULL WHERE order_id > 894",
        "CREATE VIEW broken AS SELECT * FROM tags",
        "DROP TABLE tags",
    )
    said = said_of(database)
    assert "7 rows with no orders.placed" in said and "5 rows with no orders.buyer" in said
    assert "shipped" not in said


def test_a_link_or_a_condition_that_would_miscount_is_refused(database):
    with pytest.raises(InputError, match="must name each row once"):
        answers(database, outcome="orders", link="orders.buyer>buyers.plan_id")
    run(database, "ALTER TABLE buyers DROP joined")
    with pytest.raises(InputError, match="no such column: placed"):
        answers(database, outcome="orders", among="placed > '2024-03-01'")


def test_a_condition_on_a_folder_can_name_a_time_of_day(database, tmp_path):
    (folder := tmp_path / "export").mkdir()
    for name in ("buyers", "orders"):
        TABLES[name].to_csv(folder / f"{name}.csv", index=False)
    question = {"outcome": "orders", "count": True, "where": "substr(placed, 11, 2) = ' 1'"}
    own = answers(folder, link="orders.buyer>buyers.buyer_id", **question)
    assert own.actual.equals(answers(database, **question).actual)


def test_a_period_s_totals_count_from_its_end(database):
    starts = pd.date_range("2024-01-01", periods=8, freq="MS").repeat(60)
    usage = pd.DataFrame({"buyer": list(range(60)) * 8, "period_start": starts, "minutes": 5})
    put(database, "usage", usage.assign(period_end=starts + pd.offsets.MonthEnd()))
    result = driftwise.ask(
        database, outcome="orders", link="usage.buyer>buyers.buyer_id", **QUESTION
    )
    assert "usage.period_end" in [one["time"] for one in result.to_dict()["related"]]
