"""Speed and memory, each beside its peer in the same run. Run these on a quiet machine."""

import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import polars
from bench_jobs import OPTIONS
from common import (
    COMMAND,
    COMPARED,
    JOBS,
    ROOT,
    SUITE,
    WORK,
    generated,
    geometric_mean,
    large_csv,
    peer,
    peer_python,
    process,
    publish,
    stream,
)

import driftwise

# From River. The first four are real.
UNTUNED = ["phishing", "bananas", "segments", "shuttle", "led", "mixed", "random_tree", "waveform"]


def per_row(spec, path):
    """The time of each `predict_one` and `learn_one` pair, in microseconds."""
    frame, model, times = pd.read_csv(path), driftwise.Classifier(spec), []
    labels = frame.pop("target").tolist()
    for x, y in zip(frame.to_dict("records"), labels, strict=True):
        started = time.perf_counter()
        model.predict_one(x)
        model.learn_one(x, y)
        times.append(time.perf_counter() - started)
    return 1e6 * np.array(times)


def against_river():
    _against_river("speed", {name: stream(name) for name in SUITE})


def against_river_untuned():
    _against_river("speed-untuned", {name: generated(name) for name in UNTUNED})


def _against_river(table, paths):
    rows, ratios = [], []
    for spec in (COMPARED, "fast"):
        per_row(spec, stream("weather"))  # loads the compiled code
    for name, path in paths.items():
        forest, linear = (
            1e6 * one["seconds"] / one["rows"]
            for one in (peer("river_classify", kind, path) for kind in ("forest", "linear"))
        )
        result = driftwise.evaluate(path, "target", model=COMPARED, threads=1)
        batch, auto = (
            1e6 * result.models[0]["seconds"] / result.rows,
            per_row(COMPARED, path),
        )
        fast = per_row("fast:label_history=false", path).mean()
        command = [*COMMAND, "evaluate", path, "--target", "target", "--model", COMPARED]
        printed = subprocess.run([*command, "--json", "--threads", "1"], capture_output=True).stdout
        fresh = 1e6 * json.loads(printed)["models"][0]["seconds"] / result.rows
        ratios.append([forest / batch, forest / fresh, forest / auto.mean(), linear / fast])
        rows.append(
            [
                name,
                f"{forest:,.0f}",
                f"{batch:.1f}",
                f"{fresh:.1f}",
                f"{auto.mean():.1f}",
                f"{np.quantile(auto, 0.999):,.0f}",
                f"{linear:,.1f}",
                f"{fast:.1f}",
            ]
        )
    means = [geometric_mean(column) for column in np.array(ratios).T]
    cells = [f"{mean:.1f}×" for mean in means]
    least = [f"{value:.1f}×" for value in np.min(ratios, axis=0)]
    rows += [
        ["times River's speed, geometric mean", "", *cells[:3], "", "", cells[3]],
        ["least", "", *least[:3], "", "", least[3]],
    ]
    publish(
        table,
        [
            "µs a row",
            "River ARF",
            "auto, replay",
            "in a fresh process",
            "auto, dicts",
            "its 99.9th percentile",
            "River linear",
            "fast, dicts",
        ],
        rows,
    )


def against_vowpal_wabbit():
    table, text = large_csv(5_000_000), WORK / "large.vw"
    features = [polars.format(f"x{index}:{{}}", f"x{index}") for index in range(8)]
    line = polars.concat_str(
        [2 * polars.col("target") - 1, polars.lit("|"), *features], separator=" "
    )
    polars.read_csv(table).select(line).write_csv(text, include_header=False)
    commands = {
        "Vowpal Wabbit": [
            peer_python(),
            "-m",
            "vowpalwabbit",
            "-d",
            text,
            "--loss_function",
            "logistic",
            "--binary",
            "--quiet",
        ],
        "`fast`": [*COMMAND, "evaluate", table, "--target", "target", "--model", "fast"],
    }
    commands["`fast:watch=false`"] = [*commands["`fast`"][:-1], "fast:watch=false"]
    runs = np.array([[_both_times(command) for command in commands.values()] for _ in range(3)])
    rows = [
        [name, *(f"{one:.1f}" for one in medians)]
        for name, medians in zip(commands, np.median(runs, 0), strict=True)
    ]
    publish(
        "vowpal-wabbit", ["5 million rows, whole process", "seconds", "processor seconds"], rows
    )


def _both_times(command):
    before = os.times()
    seconds, after = process(command)[0], os.times()
    return seconds, sum(after[2:4]) - sum(before[2:4])


def two_cores():
    one_core, rows = ["taskset", "-c", min(os.sched_getaffinity(0))], []
    for name in ("stores", "bikes", "ratings", "flights"):  # the first loads the compiled code
        command = [*COMMAND, "evaluate", JOBS / f"{name}.parquet", *OPTIONS]
        one, two = np.min(
            [[process([*pin, *command])[0] for pin in (one_core, [])] for _ in range(2)], 0
        )
        rows.append([name, f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}"])
    publish("two-cores", ["job", "seconds on one core", "on two", "ratio"], rows[1:])


def _first_runs(folder):
    """Of the demo, each with an empty cache. It needs `make wheel` first."""
    (wheel,) = (ROOT / "dist").glob("*.whl")
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", f"{folder}/wheel", wheel]
    subprocess.run([sys.executable, *install], check=True)
    demo = [*COMMAND, "evaluate", ROOT / "examples" / "flights.csv.gz", "--target", "late"]
    demo += ["--time", "departs", "--label-time", "lands"]
    for source, path in (("the wheel", f"{folder}/wheel"), ("a checkout", str(ROOT / "src"))):
        settings = os.environ | {"DRIFTWISE_CACHE": f"{folder}/{source}", "PYTHONPATH": path}
        first, later = (process(demo, env=settings)[0] for _ in range(2))
        yield [f"seconds for the demo from {source}: first run, later", f"{first:.1f}, {later:.1f}"]


def memory_and_start():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for options in (
            ["--model", "fast", "--delay", "100", "--predictions", f"{folder}/out.parquet"],
            ["--model", "sgd", "--report", f"{folder}/report.html"],
        ):
            small, large = (
                process([*COMMAND, "evaluate", large_csv(count), "--target", "target", *options])[1]
                for count in (10**6, 10**7)
            )
            rows.append(
                [
                    f"peak MB at 1 and 10 million rows, `{' '.join(options[:-1])}`",
                    f"{small:.0f}, {large:.0f}",
                ]
            )
        rows += _first_runs(folder)
    rows.append(["seconds for `--help`", f"{process([*COMMAND, '--help'])[0]:.2f}"])
    publish("memory", ["", "measured"], rows)


PARTS = [against_river, against_river_untuned, against_vowpal_wabbit, two_cores, memory_and_start]
