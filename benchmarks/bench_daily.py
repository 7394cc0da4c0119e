"""The daily job: a review budget, reasons, and the memory of rows that wait."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import COMMAND, JOBS, ROOT, WORK, process, publish
from everyday_jobs import practitioners_predictions

import driftwise

sys.path.append(str(ROOT / "tests"))
from daily_rows import planted

BUDGET, SCORED_FROM = 100, 0.4


def _review(frame, alerts):
    late = frame[int(SCORED_FROM * len(frame)) :]
    days = (late.time.max() - late.time.min()) / pd.Timedelta("1D")
    chosen = late[alerts.reindex(late.index).astype(bool)]
    return f"{(chosen.target == 'fraud').mean():.1%}, {len(chosen) / days:.1f}"


def _practitioners_alerts(frame):
    chances = practitioners_predictions("cards")[:, 1]
    scored = frame[["time", "target"]].assign(score=chances).dropna()
    # Its labels are withheld, so that its scores are ranked as they stand.
    options = {"positive": "fraud", "classes": "fine,fraud", "alerts": f"{BUDGET}/d"}
    scored["target"] = None
    watched = driftwise.monitor(
        scored, "target", score="score", time="time", predictions=True, **options
    )
    return watched.to_frame().alert


def daily_job():
    frame = pd.read_parquet(JOBS / "cards.parquet")
    rows = frame.drop(columns=["known", "target"]).assign(payment=frame.index)
    frauds = frame[frame.target == "fraud"][["target", "known"]].rename_axis("payment")
    options = {"id": "payment", "labels": frauds.reset_index(), "time": "time", "threads": 1}
    options |= {"label_time": "known", "assume": "fine", "after": "7d", "positive": "fraud"}
    seconds = []
    for explain in (0, 3):
        started = time.process_time()
        result = driftwise.evaluate(
            rows, "target", alerts=f"{BUDGET}/d", predictions=True, explain=explain, **options
        )
        seconds.append(time.process_time() - started)
    causes, cause = planted(60_000, seed=1)
    options = {"time": "at", "positive": "fraud", "alerts": "20/d", "predictions": True}
    said = driftwise.evaluate(causes, "y", explain=1, **options).to_frame()
    found = said[said.alert & (cause != "")]
    is_first = [cause[row] in reason for row, reason in found.reasons.items()]
    figures = {
        f"precision and alerts a day at {BUDGET}/d: `auto`": _review(
            frame, result.to_frame().alert
        ),
        "the same for the practitioner": _review(frame, _practitioners_alerts(frame)),
        "seconds without and with `--explain 3`": f"{seconds[0]:.0f}, {seconds[1]:.0f}",
        "alerts whose first reason is the planted cause": f"{np.mean(is_first):.1%}",
    }
    publish("daily-job", ["", "measured"], figures.items())


def waiting_rows(days=30, rows_a_day=100_000):
    """The first half day has labels, so that the model is in use."""
    path, count = WORK / "waiting.parquet", days * rows_a_day + rows_a_day // 2
    if not path.exists():
        generator = np.random.default_rng(0)
        frame = pd.DataFrame(
            {"payment": np.arange(count), "amount": generator.lognormal(3, 1, count)}
        )
        frame["time"] = pd.Timestamp("2024") + frame.payment * pd.Timedelta("1D") / rows_a_day
        frame["shop"] = pd.Categorical.from_codes(
            generator.integers(0, 1000, count), [f"s{shop}" for shop in range(1000)]
        )
        frame["target"] = (frame.amount > 150)[: rows_a_day // 2].astype("boolean")
        frame.to_parquet(path)
    command = [
        *COMMAND,
        "evaluate",
        path,
        "--target",
        "target",
        "--time",
        "time",
        "--id",
        "payment",
    ]
    rows = []
    for model in ("auto", "fast"):
        driftwise.evaluate(
            pd.read_parquet(path)[:9000], "target", time="time", model=model
        )  # compiles
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder) / "model.dw"
            runs = [[*command, "--model", model, *more] for more in ([], ["--save", saved])]
            peaks = [process(run)[1] for run in (*runs, [*COMMAND, "inspect", saved])]
            rows.append(
                [f"`{model}`", *(f"{size:,.0f}" for size in (*peaks, saved.stat().st_size / 1e6))]
            )
    publish("waiting-rows", ["", "peak MB", "with `--save`", "to load it", "MB of the file"], rows)


PARTS = [daily_job, waiting_rows]
