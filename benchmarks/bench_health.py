"""Health, day by day, on logs with planted failures, beside NannyML and Evidently."""

import json
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import ROOT, WORK, peer, publish
from deployments import (
    BREAKS_ON,
    DAYS,
    FAILURES,
    HEALTHY,
    OF_SCORES,
    ROWS_A_DAY,
    START,
    drilled,
    table_of,
)

import driftwise

sys.path.append(str(ROOT / "tests"))
from servers import serving

OWN_TABLES = ("weather", "stores")
HEALTHY_SEEDS, FAILURE_SEEDS, PEER_SEEDS = range(20, 24), range(10, 12), range(1)
REFERENCE_DAYS = 30
TOLD = ("warning", "failing")


def day_of(times):
    return (times - START) // pd.Timedelta("1D")


def batches(log, first_morning):
    """Each morning's day, with the rows and the labels that have come since the last."""
    rows, labels = log.drop(columns=["y", "known"]), log[["id", "y", "known"]].dropna()
    row_days, label_days, last = day_of(rows["at"]), day_of(labels.known), 0
    for day in range(first_morning, DAYS + 1):
        yield day, rows[row_days.between(last, day - 1)], labels[label_days.between(last, day - 1)]
        last = day


def task_of(log):
    return "classify" if pd.api.types.is_integer_dtype(log.y) else "regress"


def monitored(log, first_morning):
    """Each morning's day and health."""
    is_class = task_of(log) == "classify"
    options = {"score": "said", "positive": 1} if is_class else {"prediction": "said"}
    options |= {"target": "y", "id": "id", "time": "at", "label_time": "known"}
    options |= {"task": task_of(log)}
    for day, rows, labels in batches(log, first_morning):
        result = driftwise.monitor(rows, labels=labels, **options)
        options = {"resume": result.model}
        yield day, result.health


def first_mornings(healths):
    """On which it is first `warning` or worse, and first `failing`."""
    told = None
    for day, health in healths:
        told = told or (day if health["status"] in TOLD else None)
        if health["status"] == "failing":
            return told, day
    return told, None


def _first_morning(drill):
    return REFERENCE_DAYS + 1 if drill in HEALTHY else BREAKS_ON + 1


def _ours(run):
    warnings.simplefilter("ignore")
    # A healthy run is watched from the end of its first week, though the peers need a month.
    first = 7 if run[0] in HEALTHY else _first_morning(run[0])
    return first_mornings(monitored(drilled(*run), first))


def _peer(tool, runs):
    logs = [f"{_path_of(run)}:{_first_morning(run[0])}" for run in runs]
    found = peer("drill_alerts", tool, REFERENCE_DAYS, DAYS, *logs, environment=tool)
    return dict(zip(runs, found, strict=True))


def _path_of(run):
    return WORK / f"drill-{run[0].__name__}-{run[1]}-{run[2]}.parquet"


def runs_of(drills, seeds):
    return [(drill, name, seed) for drill in drills for name in ROWS_A_DAY for seed in seeds]


def found_in(days):
    """How many, and the median of the days that it took."""
    taken = [day - BREAKS_ON for day in days if day]
    return f"{len(taken)} of {len(days)}" + (f", {np.median(taken):g}" if taken else "")


def share_of(days):
    return f"{np.mean([bool(day) for day in days]):.1%}"


def _publish_drills(prefix, names, columns):
    def line(title, drills, summary):
        cells = [
            summary([days[level] for run, days in column.items() if run[0] in drills])
            for column in columns
            for level in (0, 1)
        ]
        return [title.replace("_", " "), *cells]

    for table, title, drills, summary in (
        ("failures", "found, median days", FAILURES, found_in),
        ("false-alarms", "runs with any alarm", HEALTHY, share_of),
    ):
        lines = [line(drill.__name__, [drill], summary) for drill in drills]
        publish(f"{prefix}-{table}", [title, *names], [*lines, line("all", drills, summary)])


def health():
    runs = runs_of(HEALTHY, HEALTHY_SEEDS) + runs_of(FAILURES, FAILURE_SEEDS)
    for name in ROWS_A_DAY:
        table_of(name)
    with ProcessPoolExecutor(2) as pool:
        found = dict(zip(runs, pool.map(_ours, runs), strict=True))
    _publish_drills("health", ["`warning` or worse", "`failing`"], [found])


def health_peers():
    """Slow, and it runs nothing of driftwise."""
    runs = runs_of(HEALTHY + FAILURES, PEER_SEEDS)
    for run in runs:
        drilled(*run).to_parquet(_path_of(run))
    with ProcessPoolExecutor(2) as pool:
        columns = list(pool.map(_peer, ("nannyml", "evidently"), [runs, runs]))
    for run in runs:
        _path_of(run).unlink()
    names = [f"{tool}: {kind}" for tool in ("NannyML", "Evidently") for kind in ("any", "labels")]
    _publish_drills("peers", names, columns)


def by_daily_commands(log, first_morning):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.dw"
        options = {"target": "y", "id": "id", "time": "at", "label_time": "known"}
        options |= {"task": task_of(log)}
        for day, rows, labels in batches(log, first_morning):
            if path.exists():
                driftwise.label(path, labels)
            given = {"resume": path} if path.exists() else options | {"labels": labels}
            yield day, driftwise.evaluate(rows, save=path, threads=1, **given).health


def by_the_service(log, first_morning):
    options = "--time", "at", "--task", task_of(log)
    with tempfile.TemporaryDirectory() as folder, serving(folder, *options) as server:
        for day, rows, labels in batches(log, first_morning):
            records = json.loads(rows.to_json(orient="records", date_format="iso"))
            events = [{"id": one.pop("id"), "x": one} for one in records]
            events += labels[["id", "y"]].to_dict("records")
            order = np.argsort(np.concatenate([labels.known, rows["at"]]), kind="stable")
            events = events[len(records) :] + events[: len(records)]
            for part in np.array_split(order, len(order) // 5000 + 1):
                server.send([events[index] for index in part])
            yield day, server.get("/result").json()["health"]


def _own(run):
    warnings.simplefilter("ignore")
    log, first = drilled(*run).drop(columns="said"), _first_morning(run[0])
    return [first_mornings(list(way(log, first))) for way in (by_daily_commands, by_the_service)]


def own_health():
    failures = [drill for drill in FAILURES if drill not in OF_SCORES]
    runs = [run for run in runs_of(HEALTHY + failures, [0]) if run[1] in OWN_TABLES]
    with ProcessPoolExecutor(2) as pool:
        found = dict(zip(runs, pool.map(_own, runs), strict=True))

    def line(title, drills, summary):
        own = [days for run, days in found.items() if run[0] in drills]
        cells = (summary([days[way][level] for days in own]) for way in (0, 1) for level in (0, 1))
        return [title.replace("_", " "), *cells]

    ways, levels = ("daily commands", "the service"), ("`warning` or worse", "`failing`")
    lines = [line(drill.__name__, [drill], found_in) for drill in failures]
    lines += [line("all", failures, found_in), line("healthy runs with any", HEALTHY, share_of)]
    header = ["found, median days", *(f"{way}: {level}" for way in ways for level in levels)]
    publish("own-health", header, lines)


PARTS = [health, health_peers, own_health]
