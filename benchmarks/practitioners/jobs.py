"""The practitioner for one table with `time`, `known` and `target`.

A recipe takes a job, as `read` gives it. It returns the features, and a level for each row or None.
With a level, the trees learn the target over that level.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, log_loss

from . import measures, trees
from .timeline import Timeline

UNSCORED_SHARE, REFITS, MOST_EXAMPLES = 0.3, 24, 200_000
_LEAST_CHANCE = 1e-7
_CYCLE_WINDOWS = (1, 4, 10)


def read(path):
    """The job, with `y` for the target or its class's number; and the classes, or None."""
    job = pd.read_parquet(path)
    if pd.api.types.is_float_dtype(job.target):
        return job.assign(y=job.target), None
    classes = sorted(job.target.dropna().unique())
    numbers = pd.Index(classes).get_indexer(job.target)
    return job.assign(y=np.where(numbers < 0, np.nan, numbers)), classes


def first_scored(job):
    return int(UNSCORED_SHARE * len(job))


def raw_columns(job):
    return {name: job[name] for name in job if name not in ("time", "known", "target", "y")}


def calendar(job):
    clock = job.time.dt
    return {
        "hour_of_day": clock.hour,
        "weekday": clock.day_of_week,
        "day_of_year": clock.day_of_year,
    }


def _known_labels(job, keys):
    return Timeline(job.loc[job.y.notna(), [*keys, "known", "y"]], job, keys, clock="known")


def last_label(job, keys, ago="0s"):
    labels = _known_labels(job, keys)
    return labels.latest(labels.events.y, ago).to_numpy()


def label_statistic(job, keys, running):
    """`running` turns one key's labels, in the order of arrival, into a figure after each."""
    labels = _known_labels(job, keys)
    return labels.latest(labels.by_key(labels.events.y).transform(running)).to_numpy()


def label_mean(job, keys, window):
    """Of the key's last `window` known labels."""
    return label_statistic(job, keys, lambda y: y.rolling(window, min_periods=1).mean())


def label_spread(job, keys):
    return label_statistic(job, keys, lambda y: y.expanding().std())


def series_recipe(keys, lags, windows, cycles=()):
    """For series named by `keys`: earlier labels and their means, all over the series' level.

    Lags are spans of time, and windows are numbers of labels. A cycle is a list of columns, such as
    the calendar's, that mark the same point of a season.
    """

    def recipe(job):
        job = job.assign(**calendar(job))
        level = 1 + np.nan_to_num(label_mean(job, keys, 4 * max(windows)), nan=1)
        history = {f"lag_{lag}": last_label(job, keys, lag) for lag in lags}
        history |= {f"mean_{window}": label_mean(job, keys, window) for window in windows}
        for cycle, window in itertools.product(cycles, _CYCLE_WINDOWS):
            history[f"cycle_{'_'.join(cycle)}_{window}"] = label_mean(job, [*keys, *cycle], window)
        relative = {name: values / level for name, values in history.items()}
        return raw_columns(job) | relative | {"level": level}, level

    return recipe


def schedule(job, refits=REFITS):
    """The scored rows in equal runs, each with the earlier rows whose labels are known by then."""
    bounds = np.linspace(first_scored(job), len(job), refits + 1).astype(int)
    for first, end in itertools.pairwise(bounds):
        is_usable = job.y.notna() & (job.known <= job.time[first])
        yield np.flatnonzero(is_usable[:first])[-MOST_EXAMPLES:], np.arange(first, end)


def tree_settings(inputs):
    return {
        "learning_rate": 0.06,
        "num_leaves": 24 if len(inputs.columns) >= 6 else 6,
        "min_data_in_leaf": 40,
        "feature_fraction": 0.7,
        "max_bin": 127,
    }


def inputs_and_level(job, features, level):
    return trees.as_inputs(features), np.ones(len(job)) if level is None else level


def predictions(job, classes, recipe):
    """A column of medians, or one of chances for each class; blank before the scored rows."""
    inputs, level = inputs_and_level(job, *recipe(job))
    if classes is None:
        objective = trees.MEDIAN
    elif len(classes) == 2:
        objective = trees.CHANCE
    else:
        objective = {"objective": "multiclass", "num_class": len(classes)}
    settings = tree_settings(inputs) | objective
    answers = trees.refitted(inputs, job.y / level, schedule(job), settings, weights=level)
    if objective is trees.CHANCE:
        return np.column_stack([1 - answers, answers])
    return answers * level[:, None]


def score(job, classes, predicted):
    """Of the labelled rows after the unscored share. `predicted` is as from `predictions`."""
    is_scored = job.y.notna().to_numpy() & (np.arange(len(job)) >= first_scored(job))
    actual, predicted = job.y.to_numpy()[is_scored], predicted[is_scored]
    if classes is None:
        return measures.of_medians(actual, predicted[:, 0])
    chances = np.clip(predicted, _LEAST_CHANCE, 1)
    figures = {"log_loss": float(log_loss(actual, chances / chances.sum(axis=1)[:, None]))}
    if len(classes) == 2:
        figures["average_precision"] = float(average_precision_score(actual, chances[:, 1]))
    return figures


def report(recipes):
    """For a script that is given NAME.parquet: prints the figures and the processor seconds."""
    path = Path(sys.argv[1])
    job, classes = read(path)
    started = time.process_time()
    figures = score(job, classes, predictions(job, classes, recipes[path.stem]))
    print(path.stem, figures, f"{time.process_time() - started:.0f} s")
