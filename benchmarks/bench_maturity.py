"""Labels whose delay depends on the outcome, against holding every label back."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from common import JOBS, publish
from deployments import START, table_of

import driftwise

DAY = pd.Timedelta("1D")


def _shuffled(name, rows, days):
    table = table_of(name).sample(rows, random_state=0, ignore_index=True)
    return table.assign(time=(START + table.index * (days * DAY / rows)).round("s"))


def _delays(frame, is_quick, quickest, slowest, wait):
    quick = np.random.default_rng(0).uniform(quickest, slowest, len(frame))
    return frame.time + pd.to_timedelta(np.where(is_quick, quick, wait), "D").round("s")


def reports_and_assume():
    frame = _shuffled("cards", 150_000, 150)
    return frame, _delays(frame, frame.y == 1, 0.5, 1.5, 30), 30, True


def one_class_is_quick():
    frame = _shuffled("weather", 18_000, 150)
    return frame, _delays(frame, frame.y == 1, 0, 3, 14), 14, False


def large_values_are_slow():
    frame = _shuffled("ratings", 30_000, 150)
    return frame, frame.time + pd.to_timedelta(frame.y**2 / 1.25, "D"), 20, False


def cards_as_they_came():
    frame = pd.read_parquet(JOBS / "cards.parquet")
    frame = frame.assign(y=1.0 * (frame.target == "fraud")).drop(columns=["known", "target"])
    return frame, _delays(frame, frame.y == 1, 1, 9, 9), 9, True


CASES = {
    reports_and_assume: "fraud is reported in a day, and the rest `--assume`d after 30",
    one_class_is_quick: "one class takes up to 3 days, and the other 14; `--label-time` alone",
    large_values_are_slow: "a quantity takes up to 20 days, by its size; `--label-time` alone",
    cards_as_they_came: "`cards` in its own order, with reports after 1 to 9 days",
}


def _losses(frame, known, wait, is_assumed):
    is_class = frame.y.nunique() == 2
    table = frame.assign(y=frame.y.astype(int) if is_class else frame.y, known=known)
    options = {"task": "classify" if is_class else "regress"}
    if is_assumed:
        table["id"] = table.index
        options |= {"id": "id", "labels": table[table.y == 1][["id", "y", "known"]]}
        options |= {"assume": 0, "after": f"{wait}d"}
        table = table.drop(columns=["y", "known"])
    options |= {"time": "time", "label_time": "known", "predictions": True, "threads": 1}
    said = driftwise.evaluate(table, "y", **options).to_frame()
    if is_class:
        return -np.log(said.p_1.where(frame.y == 1, 1 - said.p_1).clip(1e-7))
    return (said.prediction - frame.y).abs()


def _row(case):
    frame, known, wait, is_assumed = case()
    own = _losses(frame, known, wait, is_assumed)
    held = _losses(frame, frame.time + wait * DAY, wait, False)
    # From the first day on which the control has labels.
    months = ((frame.time - frame.time[0]) // DAY - wait - 1) // 30
    sums = pd.DataFrame({"own": own, "held": held})[months >= 0].groupby(months).sum()
    return (
        CASES[case],
        f"{(sums.own / sums.held).max():.3f}",
        f"{sums.own.sum() / sums.held.sum():.3f}",
    )


def maturity():
    with ProcessPoolExecutor(2) as pool:
        publish("maturity", ["labels", "worst month", "all"], list(pool.map(_row, CASES)))


PARTS = [maturity]
