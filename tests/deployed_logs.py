"""Logs of a sound model of other people's, for the tests that break them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import driftwise

START = pd.Timestamp("2024-01-01")  # a Monday
DAY = pd.Timedelta("1D")


def log_of(task="classify", days=40, rows_a_day=200, seed=0, base=-1.0):
    """Labels take two days. The failure of a test begins on day 30."""
    generator, count = np.random.default_rng(seed), days * rows_a_day
    log = pd.DataFrame({"id": range(count), "a": generator.normal(5, 1, count).round(3)})
    log["region"] = generator.choice(list("ABCD"), count)
    log["at"] = START + log.id * (DAY / rows_a_day)
    signal = 1.5 * (log.a - 5)
    if task == "regress":
        log["said"], log["y"] = 50 + 10 * signal, 50 + 10 * signal + generator.normal(0, 5, count)
    else:
        log["said"] = expit(base + signal)
        log["y"] = 1 * (generator.random(count) < log.said)
    return log.assign(known=log["at"] + 2 * DAY)


def day_of(times):
    return (times - START) // DAY


def from_day(log, day=30):
    return day_of(log["at"]) >= day


def monitored(log, morning=None, **options):
    """What the owner is told once every row of the log, or of the days before, has come."""
    end = START + morning * DAY if morning else log["at"].max()
    answer = {"score": "said", "positive": 1}
    if log.y.dtype.kind == "f":
        answer = {"prediction": "said", "task": "regress"}
    rows, labels = log[log["at"] <= end], log[log.known <= end][["id", "y", "known"]]
    options |= {"id": "id", "time": "at", "labels": labels, "label_time": "known"}
    return driftwise.monitor(rows.drop(columns=["y", "known"]), "y", **answer, **options)


def kinds_in(result):
    return {finding["kind"] for finding in result.health["findings"]}
