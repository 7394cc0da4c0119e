"""`driftwise forecast` on published sets, for stock, for totals, and at full size."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from common import COMMAND, HERE, JOBS, WORK, peer_python, process, publish
from practitioners.forecast_sets import ForecastSet, mase

import driftwise

FROM_FILES = [
    "m3_monthly",
    "m3_quarterly",
    "tourism_monthly",
    "m4_hourly",
    "orange_juice",
    "car_parts",
]
OTHERS = {
    "m1_quarterly": 4,
    "m1_yearly": 1,
    "m3_other": 1,
    "tourism_quarterly": 4,
    "tourism_yearly": 1,
}
FREQUENCIES = {
    0: "h",
    1: "D",
    7: "7D",
    28: "MS",
    29: "MS",
    30: "MS",
    31: "MS",
    90: "QS",
    91: "QS",
    92: "QS",
}


def _call(name, folder):
    command = [peer_python("forecast"), HERE / "planning_peers.py", name, folder]
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


def _filled(frame, end):
    """The peers need every step, so a gap takes the value before it."""
    wide = frame.pivot(index="time", columns="series").loc[:end].ffill()
    return wide.stack().dropna(how="all").reset_index().sort_values(["series", "time"])


def _peer(name, past, coming, season):
    times = np.unique(past.time)
    frequency = FREQUENCIES.get(pd.Timedelta(times[-1] - times[-2]).days, "YS")
    plan = {"frequency": frequency, "season": season, "steps": coming.time.nunique()}
    with tempfile.TemporaryDirectory() as folder:
        _filled(past, times[-1]).to_parquet(Path(folder, "past.parquet"))
        if len(past.columns) > 3:
            both = pd.concat([past, coming[past.columns]]).drop(columns="target")
            future = _filled(both, coming.time.max())
            future[future.time > times[-1]].to_parquet(Path(folder, "future.parquet"))
        Path(folder, "plan.json").write_text(json.dumps(plan))
        _call(name, folder)
        return pd.read_parquet(Path(folder, "said.parquet")).astype({"time": past.time.dtype})


def _peer_figures(name, published):
    parts, seconds = [], 0.0
    for past, coming, _ in published.origins():
        said = _peer(name, past, coming, published.season)
        parts.append(published.scored_rows(past, coming).merge(said))
        seconds += said.seconds.iloc[0]
    return f"{mase(pd.concat(parts, ignore_index=True)):.3f} in {seconds:.1f} s"


def _our_forecasts(published):
    """The scored rows with our forecasts, and the processor seconds."""
    parts, seconds, inputs = [], 0.0, published.known_ahead
    for past, coming, steps in published.origins():
        options = {"time": "time", "series": "series", "steps": steps, "seed": 0}
        options["future"] = coming[["series", "time", *inputs]] if inputs else None
        started = time.process_time()
        said = driftwise.forecast(past, "target", **options).predictions
        seconds += time.process_time() - started
        said = said.to_pandas()[["series", "step", "prediction", "lower", "upper"]]
        parts.append(published.scored_rows(past, coming).merge(said, "left", ["series", "step"]))
    rows = pd.concat(parts, ignore_index=True)
    assert rows.prediction.notna().all(), "a scored row has no forecast"
    return rows, seconds


def forecast_sets():
    _call("export", WORK)
    sets = {name: ForecastSet.read(name) for name in FROM_FILES}
    for name, season in OTHERS.items():
        table = pd.read_parquet(WORK / f"{name}.parquet").reset_index(drop=True)
        sets[name] = ForecastSet(table, season)
    _our_forecasts(sets["m1_yearly"])  # imports are not timed
    lines = []
    for name, published in sets.items():
        rows, seconds = _our_forecasts(published)
        are_held = rows.target.between(rows.lower, rows.upper)
        coverage = f"{are_held.mean():.1%}"
        if "deal" in rows:
            coverage += f"; {are_held[rows.deal > 0].mean():.1%} in promotions"
        peers = [_peer_figures(peer, published) for peer in ("theta", "lightgbm")]
        lines.append([name, f"{mase(rows):.3f} in {seconds:.1f} s", coverage, *peers])
    header = ["set", "driftwise", "its 90% coverage", "statsforecast Theta", "mlforecast, LightGBM"]
    publish("forecast-sets", header, lines)


def _ours(past, steps, **options):
    options = {"time": "time", "series": "series", "estimate": "mean"} | options
    return driftwise.forecast(past, "target", steps=steps, **options).predictions.to_pandas()


def forecast_stock():
    past, coming, steps = next(ForecastSet.read("car_parts").origins())
    demand = coming[coming.step <= 3].groupby("series").target.sum()
    ours = _ours(past, 3, cumulative=True, quantiles=[0.95]).query("step == 3")
    stock = ours.set_index("series")["q0.95"][demand.index]
    theirs = _peer("croston", past, coming, 12)
    rate, spread = (
        theirs.groupby("series")[["prediction", "spread"]].first().loc[demand.index].T.values
    )
    # Croston's stock is its mean and some spreads: as few as give the same service.
    levels = (3 * rate + factor * np.sqrt(3) * spread for factor in np.arange(0, 20, 0.01))
    matched = next(one for one in levels if (demand <= one).mean() >= (demand <= stock).mean())
    lines = []
    for name, said, held in (
        ("driftwise", _ours(past, steps), stock),
        ("Croston", theirs, matched),
    ):
        rows = coming.merge(said.astype({"time": coming.time.dtype}), on=["series", "time"])
        rmse = np.sqrt(((rows.prediction - rows.target) ** 2).mean())
        figures = f"{rows.prediction.sum() / rows.target.sum():.1%}", f"{rmse:.3f}"
        lines.append([name, *figures, f"{(demand <= held).mean():.1%}", f"{held.sum():,.0f}"])
    header = ["method", "sum over demand", "RMSE", "parts whose stock lasts", "units of stock"]
    publish("forecast-stock", header, lines)


def _hierarchies():
    """Each has series named GROUP/PART, a season and a number of steps."""
    flights = pd.read_parquet(JOBS / "flights.parquet")
    days = flights.time.dt.tz_localize(None).dt.floor("D")
    counts = pd.crosstab(days, flights.origin.astype(str) + "/" + flights.carrier.astype(str))
    yield "departures", counts.loc["2013-01-02":"2013-12-30"], 7, 14
    for name, count, season, steps in (("tourism_monthly", 60, 12, 12), ("car_parts", 300, 12, 3)):
        frame = ForecastSet.read(name).table
        wide = (
            frame.pivot(index="time", columns="series", values="target").iloc[-120:].dropna(axis=1)
        )
        wide = wide.iloc[:, :: len(wide.columns) // count].iloc[:, :count]
        yield name, wide.set_axis([f"{at % 6}/{at}" for at in range(count)], axis=1), season, steps


def forecast_totals():
    lines = []
    for name, wide, season, steps in _hierarchies():
        wide, parts = wide.rename_axis(index="time", columns="series").astype(float), []
        groups = wide.T.groupby("all/" + wide.columns.str.split("/").str[0]).sum().T
        truth = groups.assign(all=groups.sum(axis=1)).rename_axis(columns="series").stack()
        for end in len(wide) - steps * np.arange(1, 4):
            past, coming = (
                one.stack().rename("target").reset_index()
                for one in (wide[:end], wide[end:][:steps])
            )
            grouped = past.assign(group=past.series.str.split("/").str[0])
            said = _ours(grouped, steps, series=["group", "series"], totals=True)
            said = said[said.series.isna()]
            said = said.assign(series=("all/" + said.group).fillna("all"))
            theirs = _peer("hierarchy", past, coming, season)
            parts.append(
                theirs.merge(said.astype({"time": past.time.dtype}), on=["series", "time"])
            )
        rows = pd.concat(parts).merge(truth.rename("target").reset_index())
        for level, own in rows.groupby(np.where(rows.series == "all", "all", "groups")):
            errors = own[["prediction", "bottom-up", "MinT"]].sub(own.target, axis=0)
            coverage = own.target.between(own.lower, own.upper).mean()
            lines.append(
                [
                    f"{name}: {level}",
                    *np.sqrt((errors**2).mean()).map("{:,.1f}".format),
                    f"{coverage:.0%}",
                ]
            )
    header = ["totals", "driftwise", "bottom-up", "MinT", "our 90% coverage"]
    publish("forecast-totals", header, lines)


def forecast_size(count=100_000):
    generator, days = np.random.default_rng(0), np.arange("2023-01-01", "2024-12-31", dtype="M8[D]")
    levels, path = generator.lognormal(1, 1.2, count), WORK / "many-series.parquet"
    schema = pa.schema({"item": pa.int64(), "day": pa.date32(), "sold": pa.int64()})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for day in days:
            sold = generator.poisson(levels * (1 if np.is_busday(day) else 1.4))
            writer.write_table(
                pa.table([np.arange(count), np.full(count, day), sold], schema=schema)
            )
    flags = f"--target sold --time day --series item --steps 28 --predictions {WORK}/said.parquet"
    seconds, megabytes = process([*COMMAND, "forecast", path, *flags.split()])
    line = [f"{count:,}", len(days), 28, f"{seconds:.0f}", f"{megabytes:,.0f}"]
    publish("forecast-size", ["series", "days", "steps", "seconds", "peak MB"], [line])


PARTS = [forecast_sets, forecast_stock, forecast_totals, forecast_size]
