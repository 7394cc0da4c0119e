"""Questions about entities from raw related tables, beside aggregates by hand and Featuretools."""

import subprocess
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import COMMAND, HERE, WORK, geometric_mean, peer_python, process, publish
from practitioners.related import QUESTIONS, Question

import driftwise

MEASURES = {"log_loss": "log loss", "rmse": "RMSE", "mae": "MAE"}
PUBLISHED = {"retires": (0.726, 0.753), "top_three": (0.755, 0.857), "position": (4.02, 3.80)}
EVENTS, CUSTOMERS = 10_000_000, 500_000


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def ours(question, seen):
    related = [
        {"data": table, "name": name, "on": "entity", "time": "time" if "time" in table else None}
        for name, table in question.tables.items()
    ]
    result = driftwise.evaluate(
        seen, "target", time="time", label_time="known", related=related, predictions=True,
        estimate="mean" if question.estimate == "mean" else None, threads=1,
    )  # fmt: skip
    return result.predictions["p_yes" if result.task == "classify" else "prediction"].to_numpy()


def by_hand(question):
    return question.predictions(question.features())


def by_featuretools(question):
    """With the seconds."""
    path = WORK / "featuretools.parquet"
    script = [peer_python("featuretools"), HERE / "featuretools_peer.py", path]
    files = [question.path(name) for name in (question.name, *question.tables)]
    seconds = float(subprocess.run([*script, *files], check=True, stdout=subprocess.PIPE).stdout)
    said, fitting = timed(question.predictions, pd.read_parquet(path))
    return said, seconds + fitting


def related():
    lines, ratios, seconds = [], [], []
    for question in map(Question, QUESTIONS):
        ours(question, question.seen[:300])  # loads the compiled code
        runs = [
            timed(ours, question, question.seen),
            timed(by_hand, question),
            by_featuretools(question),
        ]
        scores = [question.score(said) for said, _ in runs]
        measure = next(iter(scores[0]))
        ratios.append([scores[0][measure] / one[measure] for one in scores[1:]])
        seconds.append([spent for _, spent in runs])
        losses = [f"{one[measure]:.4g}" for one in scores]
        compared = [f"{one:.3f}" + " **loss**" * (one > 1) for one in ratios[-1]]
        spent = ", ".join(f"{one:.1f}" for one in seconds[-1])
        title = f"{question.folder}: {question.name}"
        lines.append([title, MEASURES[measure], *losses, *compared, spent])
    means = [f"{geometric_mean(one):.3f}" for one in zip(*ratios, strict=True)]
    spent = ", ".join(f"{one:.0f}" for one in np.sum(seconds, 0))
    lines.append(["all", "geometric mean", "", "", "", *means, spent])
    header = ["question", "measure", "driftwise", "practitioner", "Featuretools"]
    publish("related", [*header, "over the practitioner", "over Featuretools", "seconds"], lines)


def related_size():
    generator, log, rows = np.random.default_rng(0), WORK / "orders.parquet", WORK / "asked.parquet"
    start, seconds = np.datetime64("2024-01-01", "s"), 365 * 86_400
    keenness = generator.gamma(0.7, size=CUSTOMERS)
    names = pa.array([f"customer-{one}" for one in range(CUSTOMERS)])
    orders = {
        "customer": names.take(generator.choice(CUSTOMERS, EVENTS, p=keenness / keenness.sum())),
        "time": start + np.sort(generator.integers(0, seconds, EVENTS)),
        "amount": generator.lognormal(3, 1, EVENTS).round(2),
        "items": generator.integers(1, 6, EVENTS),
        "channel": pa.array(["web", "shop", "phone"]).take(generator.integers(0, 3, EVENTS)),
    }
    pq.write_table(pa.table(orders), log)
    who = generator.integers(0, CUSTOMERS, 200_000)
    asked = {
        "customer": names.take(who),
        "time": start + np.linspace(1, seconds, len(who), dtype=int),
    }
    pq.write_table(
        pa.table(asked | {"target": generator.random(len(who)) < keenness[who] / 3}), rows
    )
    job = [*COMMAND, "evaluate", rows, "--target", "target", "--time", "time", "--delay", "1d"]
    job += ["--related", f"{log}:on=customer,time=time"]
    cut = [*COMMAND, "cutoffs", log, "--entity", "customer", "--time", "time", "--every", "month"]
    commands = {
        "`evaluate`, of 200,000 rows": job,
        "the same with `--save`": [*job, "--save", WORK / "orders.dw"],
        "`cutoffs`, monthly": [*cut, "--horizon", "30d", "--out", WORK / "cutoffs.parquet"],
    }
    measured = {name: process(command) for name, command in commands.items()}
    lines = [[name, f"{spent:.0f}", f"{peak:,.0f}"] for name, (spent, peak) in measured.items()]
    publish(
        "related-size",
        [f"{EVENTS:,} events of {CUSTOMERS:,} customers", "seconds", "peak MB"],
        lines,
    )


PARTS = [related, related_size]
