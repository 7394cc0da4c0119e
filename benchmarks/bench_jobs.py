"""Everyday jobs from raw columns, beside features written by hand under LightGBM."""

import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from common import COMMAND, HERE, JOBS, SMS, WORK, geometric_mean, process, publish
from held_out_jobs import HELD_OUT, held_out_path
from practitioners import jobs as practitioner
from text_jobs import TEXT_JOBS
from varied_jobs import BLIND, DEVELOPED

import driftwise

NAMES = ["cards", "flights", "bikes", "stores", "football", "ratings"]
COLUMNS = {"target": "target", "time": "time", "label_time": "known"}
OPTIONS = ["--target", "target", "--time", "time", "--label-time", "known"]
ONLINE = "auto:families=linear+statistics+kalman+neighbours+trees"


def ours(path, spec="auto"):
    """The practitioner's own measures, and the processor seconds of reading, features and fits."""
    started = time.process_time()
    result = driftwise.evaluate(path, **COLUMNS, model=spec, predictions=True, threads=1)
    seconds = time.process_time() - started
    frame, classes = practitioner.read(path)
    names = ["prediction"] if classes is None else [f"p_{name}" for name in classes]
    said = result.predictions.select(names).to_pandas().to_numpy()
    return practitioner.score(frame, classes, said), seconds


def _in_a_process(path, spec="auto"):
    command = [sys.executable, __file__, path, spec]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def theirs(script, path):
    line = subprocess.run([sys.executable, script, path], stdout=subprocess.PIPE, check=True).stdout
    figures, seconds = re.search(r"(\{.*\}) (\d+) s", line.decode()).groups()
    return json.loads(figures.replace("'", '"')), float(seconds)


def _figure(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"


def _compare(table, script, paths):
    """Each job's two runs go side by side, one to a core."""
    ours(JOBS / "stores.parquet")  # compiles
    with ThreadPoolExecutor(2) as pool:
        runs = [(pool.submit(_in_a_process, p), pool.submit(theirs, script, p)) for p in paths]
    rows, ratios, seconds = [], [], np.zeros(2)
    for path, pair in zip(paths, runs, strict=True):
        (own, own_seconds), (peer, peer_seconds) = (run.result() for run in pair)
        loss = next(iter(own))
        ratios.append(own[loss] / peer[loss])
        seconds += own_seconds, peer_seconds
        ratio = f"{ratios[-1]:.3f}" + " **loss**" * (ratios[-1] >= 1)
        name = {"mae": "MAE", "log_loss": "log loss"}[loss]
        times = f"{own_seconds:.0f}", f"{peer_seconds:.0f}"
        rows.append([path.stem, name, _figure(own[loss]), _figure(peer[loss]), ratio, *times])
        if path.stem == "cards":
            precisions = [f"{one['average_precision']:.3f}" for one in (own, peer)]
            rows.append(["", "average precision", *precisions, "", "", ""])
    total = [f"{value:.0f}" for value in seconds]
    rows.append(["all", "geometric mean", "", "", f"{geometric_mean(ratios):.3f}", *total])
    header = ["job", "measure", "auto", "practitioner", "ratio", "our seconds", "their seconds"]
    publish(table, header, rows)


def jobs():
    _compare("jobs", HERE / "everyday_jobs.py", [JOBS / f"{name}.parquet" for name in NAMES])


def held_out_jobs():
    _compare("held-out-jobs", HERE / "held_out_jobs.py", [held_out_path(one) for one in HELD_OUT])


def text_jobs():
    paths = [held_out_path(name, make) for name, make in TEXT_JOBS.items()]
    _compare("text-jobs", HERE / "text_jobs.py", paths)


def _varied_jobs(table, half):
    paths = [held_out_path(name, make) for name, (make, _) in half.items()]
    _compare(table, HERE / "varied_jobs.py", paths)


def developed_jobs():
    _varied_jobs("developed-jobs", DEVELOPED)


def blind_jobs():
    _varied_jobs("blind-jobs", BLIND)


def job_parts():
    specs = {
        "online experts": f"{ONLINE},guarded=false",
        "and the guard": ONLINE,
        "and trees on raw columns": "auto:history=false",
        "and history of rows, but none of labels": "auto:label_history=false",
    }
    calls = [(JOBS / f"{name}.parquet", spec) for spec in specs.values() for name in NAMES]
    with ThreadPoolExecutor(2) as pool:
        results = iter(list(pool.map(lambda call: _in_a_process(*call)[0], calls)))
    rows = [
        [title, *(_figure(next(iter(next(results).values()))) for _ in NAMES)] for title in specs
    ]
    publish("job-parts", ["loss with", *NAMES], rows)


def text():
    from river import feature_extraction, naive_bayes

    errors = []
    for seed in range(5):
        frame = pd.read_csv(SMS, keep_default_na=False).sample(frac=1, random_state=seed)
        peer = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
        mistakes = 0
        for body, label in zip(frame.body, frame.target, strict=True):
            mistakes += peer.predict_one(body) != label
            peer.learn_one(body, label)
        own = driftwise.evaluate(frame, "target", model=["auto", "fast"]).models
        errors.append([own[0]["error"], own[1]["error"], mistakes / len(frame)])
    row = ["error %, mean of five shuffles", *(f"{100 * one:.2f}" for one in np.mean(errors, 0))]
    publish("text", ["", "auto", "fast", "River's bag of words and naive Bayes"], [row])


def _repeated_cards(times):
    """Later copies have new cards, so that the key table fills."""
    path, frame = WORK / f"cards-{times}.parquet", pd.read_parquet(JOBS / "cards.parquet")
    if not path.exists():
        span = (frame.time.max() - frame.time.min()).ceil("D")
        copies = (
            frame.assign(
                time=frame.time + copy * span,
                known=frame.known + copy * span,
                card=frame.card + f"-{copy}",
            )
            for copy in range(times)
        )
        pd.concat(copies).to_parquet(path)
    return path


def _small_keys():
    generator, path = np.random.default_rng(0), WORK / "small-keys.parquet"
    days = pd.date_range("2024-01-01", periods=200).repeat(1000)
    frame = pd.DataFrame({"time": days, "known": days + pd.Timedelta("1D")})
    frame["shop"] = np.tile(np.arange(1000), 200)
    frame["price"] = generator.uniform(1, 2, len(frame))
    frame["target"] = generator.poisson((50 + frame.shop) / frame.price) * 1.0
    frame.to_parquet(path)
    return path


def job_memory():
    runs = {
        "cards": [JOBS / "cards.parquet"],
        "ten times its rows": [_repeated_cards(10)],
        "1,000 keys of 200 days": [_small_keys(), "--by", "shop"],
    }
    with ThreadPoolExecutor(2) as pool:
        peaks = pool.map(
            lambda run: process([*COMMAND, "evaluate", *run, *OPTIONS])[1], runs.values()
        )
        rows = [[name, f"{peak:,.0f}"] for name, peak in zip(runs, peaks, strict=True)]
    publish("job-memory", ["`auto`", "peak MB"], rows)


def live_cards(rate=500, seconds=60):
    """From a model that has seen five weeks, with each label sent when it is known."""
    frame = pd.read_parquet(
        JOBS / "cards.parquet", columns=["time", "card", "terminal", "amount", "known", "target"]
    )
    first, count = 340_000, rate * seconds // 2
    waiting = frame[:first].query("known > time.max()").index[0]
    model = driftwise.evaluate(
        frame[:waiting].drop(columns="known"), "target", time="time", delay="7d"
    ).model
    frame["time"] = frame.time.dt.strftime("%Y-%m-%dT%H:%M:%S")
    rows = frame[["time", "card", "terminal", "amount"]][waiting : first + count].to_dict("records")
    lag, waits = first - waiting, []
    with tempfile.TemporaryDirectory() as folder, driftwise.Stream(folder, resume=model) as stream:
        stream.process_many({"id": index, "x": rows[index]} for index in range(lag))
        events = [
            event
            for index in range(count)
            for event in (
                {"id": lag + index, "x": rows[lag + index]},
                {"id": index, "y": frame.target[waiting + index]},
            )
        ]
        # Refits are far apart by now, so the next is brought forward into the run.
        pipeline = stream._models.engines[""][0].pipeline
        booster = pipeline.learner._booster
        soon = max(pipeline.learned + 2000, booster.fit_end + 1)
        booster.next_fit = booster.next_stop = min(booster.next_stop, soon)
        booster.derive()
        pipeline.learner.derive()
        started, first_fit = time.perf_counter(), booster.fit_start
        while len(waits) < len(events):
            due = min(int((time.perf_counter() - started) * rate) + 1, len(events))
            if due == len(waits):
                time.sleep(0.0002)
                continue
            stream.process_many(events[len(waits) : due])
            waits += list(time.perf_counter() - started - np.arange(len(waits), due) / rate)
        booster = stream._models.engines[""][0].pipeline.learner._booster
        assert booster.fit_start > first_fit, "the run crossed no refit"
    figures = [f"{1000 * value:,.1f}" for value in np.quantile(waits, [0.5, 0.99, 1])]
    header = ["ms to answer", "median", "99th percentile", "most"]
    publish("live-cards", header, [[f"{len(events):,} events at {rate:,} a second", *figures]])


PARTS = [
    jobs,
    held_out_jobs,
    text_jobs,
    developed_jobs,
    blind_jobs,
    job_parts,
    text,
    job_memory,
    live_cards,
]

if __name__ == "__main__":
    print(json.dumps(ours(*sys.argv[1:])))
