"""Questions on whole databases, with no joins written, beside a practitioner who writes them."""

import shutil
import sqlite3
import time
import warnings
from contextlib import closing

import bench_related
import duckdb
import numpy as np
from common import COMMAND, WORK, process, publish
from practitioners import databases, measures
from practitioners import related as related_tables

import driftwise

LEADERBOARD = {"retires": "0.843", "top_three": "0.936", "position": "about 2.4"}


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def our_predictions(question, rows):
    database = question.database
    related = {"data": database.path, "on": database.key}
    result = driftwise.evaluate(
        rows, "target", time="time", label_time="known", threads=1, predictions=True,
        related=related | {"from": database.table},
        estimate="mean" if question.estimate == "mean" else None,
    )  # fmt: skip
    return result.predictions["p_yes" if question.estimate == "chance" else "prediction"]


def compared(name):
    question = databases.QUESTIONS[name]
    rows = question.rows()
    ours, our_seconds = timed(lambda: our_predictions(question, rows))
    theirs, their_seconds = timed(lambda: question.predictions(rows))
    losses = (measures.loss(question.score(rows, one)) for one in (ours, theirs))
    return (*losses, our_seconds, their_seconds)


def whole_databases(names=()):
    warnings.simplefilter("ignore")
    found = {name: compared(name) for name in names or databases.QUESTIONS}
    lines = [
        [
            name,
            f"{ours:.4g}",
            f"{theirs:.4g}",
            f"{ours / theirs:.3f}",
            f"{our_time:.0f}, {their_time:.0f}",
        ]
        for name, (ours, theirs, our_time, their_time) in found.items()
    ]
    ours, theirs, *seconds = np.array(list(found.values())).T
    mean = np.exp(np.log(ours / theirs).mean())
    lines.append(["all", "", "", f"{mean:.3f}", ", ".join(f"{one.sum():.0f}" for one in seconds)])
    header = ["question", "driftwise", "practitioner", "over the practitioner", "seconds"]
    publish("whole-databases", header, lines)


def _racing_figure(name, related):
    question = related_tables.Question(name)
    seen = question.seen
    result = driftwise.evaluate(
        seen.assign(entity=seen.entity.str[1:].astype(int)), "target", time="time",
        label_time="known", related=related | {"on": "entity", "from": "drivers"}, predictions=True,
    )  # fmt: skip
    said = result.predictions["p_yes" if result.task == "classify" else "prediction"]
    scores = question.score(said.to_numpy())
    return f"{scores.get('auc', scores.get('mae')):.3f}"


def racing_protocols():
    """Labels end in 2010 under both. Under the first, events do too."""
    whole = databases.F1.path
    shutil.copy(whole, ended := WORK / "f1-until-2010.sqlite")
    with closing(sqlite3.connect(ended)) as database, database:
        for table in ("results", "qualifying", "standings", "constructor_standings", "races"):
            database.execute(f"DELETE FROM {table} WHERE date > '2010-01-01'")
    lines = [
        [
            question,
            "MAE" if question == "position" else "AUC",
            _racing_figure(question, {"data": ended}),
            *(f"{one:.3f}" for one in bench_related.PUBLISHED[question]),
            _racing_figure(question, {"data": whole}),
            best,
        ]
        for question, best in LEADERBOARD.items()
    ]
    header = ["rel-f1", "measure", "events until 2010: driftwise", "RelBench", "RelGNN"]
    publish("racing-protocols", [*header, "events until each row: driftwise", "the best"], lines)


def _large_shop(path):
    """Ten million events in all, of 100,000 customers."""
    path.unlink(missing_ok=True)
    moment = "TIMESTAMP '2024-01-01' + to_seconds(CAST(i * 31536000 / {} AS BIGINT))".format
    someone = "CAST(floor(100000 * pow(hash(i, {}) / 2.0 ** 64, 2)) AS INTEGER)".format
    with duckdb.connect(str(path)) as shop:
        shop.execute(f"""
            CREATE TABLE customers AS SELECT i id, 'plan ' || i % 4 "plan" FROM range(100000) t(i);
            CREATE TABLE orders AS SELECT i id, {someone(1)} customer, {moment(2e6)} placed
                FROM range(2000000) t(i);
            CREATE TABLE lines AS SELECT i // 2 order_id, hash(i) % 9000 / 100 price,
                'kind ' || hash(i, 2) % 5 kind FROM range(4000000) t(i);
            CREATE TABLE visits AS SELECT {someone(3)} customer, {moment(3.5e6)} seen,
                CAST(1 + hash(i, 4) % 9 AS INTEGER) pages FROM range(3500000) t(i);
            CREATE TABLE tickets AS SELECT {someone(5)} customer, {moment(5e5)} opened
                FROM range(500000) t(i)""")
    links = [f"{table}.customer>customers.id" for table in ("orders", "visits", "tickets")]
    return [word for one in (*links, "lines.order_id>orders.id") for word in ("--link", one)]


def large_database():
    links = _large_shop(path := WORK / "large-shop.duckdb")
    (out := WORK / "large-list.csv").unlink(missing_ok=True)
    question = ["--for-each", "customers", "--outcome", "orders", "--horizon", "30d"]
    spent, peak = process(
        [*COMMAND, "ask", path, *question, "--every", "month", *links, "--out", out]
    )
    header = ["10,000,000 events in five tables", "seconds", "peak MB"]
    line = ["`ask`, of 100,000 customers at 12 cut-offs", f"{spent:.0f}", f"{peak:,.0f}"]
    publish("large-database", header, [line])


PARTS = [whole_databases, racing_protocols, large_database]
