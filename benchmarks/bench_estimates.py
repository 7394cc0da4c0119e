"""Means and quantiles, beside the practitioner's LightGBM fitted with the loss for each."""

import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from common import JOBS, RELATED, WORK, geometric_mean, publish
from practitioners import jobs, questions, trees
from practitioners.everyday import RECIPES

import driftwise

LEVELS = (0.1, 0.9)
COLUMNS = {"target": "target", "time": "time", "label_time": "known", "threads": 1}
NO_LEVEL = 2  # the practitioner's scale for a series that has no label yet
SPEND = RELATED / "music" / "spend.parquet"


def _journeys():
    """The minutes from a flight's planned departure to its landing, known as it lands."""
    frame = pd.read_parquet(JOBS / "flights.parquet").dropna(subset="known")[130_000:190_000]
    minutes = (frame.known - frame.time) / pd.Timedelta("1min")
    return frame.assign(target=minutes).reset_index(drop=True)


def _spending():
    """What each of 600 cards spends in a day, which is often nothing."""
    frame = pd.read_parquet(JOBS / "cards.parquet")
    frame = frame[frame.card.isin(np.sort(frame.card.unique())[:600])]
    sums = frame.groupby([frame.time.dt.floor("D"), frame.card.astype(str)]).amount.sum()
    days = sums.unstack(fill_value=0).stack().rename("target").reset_index()
    return days.assign(known=days.time + pd.Timedelta("1D"))


def _spending_features(frame):
    inputs = {f"mean_{days}": jobs.label_mean(frame, ["card"], days) for days in (1, 3, 7, 60)}
    spread = jobs.label_spread(frame, ["card"])
    zeros = jobs.label_statistic(frame, ["card"], lambda y: (y == 0).expanding().mean())
    return inputs | {"spread": spread, "zeros": zeros} | jobs.calendar(frame), None


OWN_JOBS = {
    "journeys": (_journeys, RECIPES["flights"]),
    "spending": (_spending, _spending_features),
}
NAMES = ["bikes", "stores", "ratings", *OWN_JOBS]


def job(name):
    return OWN_JOBS[name][0]() if name in OWN_JOBS else pd.read_parquet(JOBS / f"{name}.parquet")


def _refitted(frame, inputs, scale, objective):
    """As `jobs.predictions`, with another loss."""
    said, settings = np.full(len(frame), np.nan), jobs.tree_settings(inputs) | objective
    for past, coming in jobs.schedule(frame):
        past = past[scale[past] != NO_LEVEL]  # or their ratios would ruin a mean
        weights = scale[past] / scale[past].mean()
        model = trees.fitted(inputs.iloc[past], frame.y[past] / scale[past], settings, weights)
        said[coming] = model.predict(inputs.iloc[coming]) * scale[coming]
    return said


def practitioners(name):
    if not (path := WORK / f"{name}-estimates.parquet").exists():
        frame = job(name).eval("y = target")
        features = OWN_JOBS[name][1] if name in OWN_JOBS else RECIPES[name]
        inputs, scale = jobs.inputs_and_level(frame, *features(frame))
        objectives = {"l2": {"objective": "l2"}, "tweedie": trees.MEAN_AMOUNT}
        objectives |= {f"q{one}": {"objective": "quantile", "alpha": one} for one in LEVELS}
        said = {key: _refitted(frame, inputs, scale, one) for key, one in objectives.items()}
        pd.DataFrame(said).to_parquet(path)
    return pd.read_parquet(path)


def _timed(frame, **options):
    started = time.process_time()
    said = driftwise.evaluate(frame, **COLUMNS, task="regress", predictions=True, **options)
    return said.to_frame(), time.process_time() - started


def _pinball(actual, said, level):
    return float(np.maximum(level * (actual - said), (level - 1) * (actual - said)).mean())


def _points_off(rows, level):
    """Values that equal the quantile count on either side."""
    below, at_most = (rows.actual < rows[f"q{level}"]), (rows.actual <= rows[f"q{level}"])
    return 100 * max(below.mean() - level, level - at_most.mean(), 0)


def measured(name):
    frame = job(name)
    late = slice(jobs.first_scored(frame), None)
    driftwise.evaluate(frame[:3000], **COLUMNS, estimate="mean", quantiles=0.5)  # loads the code
    median, plain_seconds = _timed(frame)
    ours, seconds = _timed(frame, quantiles=[0.1, 0.5, 0.9])
    assert ours.prediction.equals(median.prediction)
    ours, theirs, means = ours[late], practitioners(name)[late], _timed(frame, estimate="mean")[0]
    rmse, *others = (
        np.sqrt(np.mean((ours.actual - one[late]) ** 2))
        for one in (means.prediction, practitioners(name).l2, practitioners(name).tweedie)
    )
    losses = [
        [_pinball(ours.actual, one[f"q{level}"], level) for one in (ours, theirs)]
        for level in LEVELS
    ]
    thirds = ours.groupby(pd.qcut(ours.prediction.rank(method="first"), 3))
    return {
        "losses": [[rmse, min(others)], *losses],
        "total": means.prediction[late].sum() / ours.actual.sum() - 1,
        "share": max(_points_off(ours, level) for level in (0.1, 0.5, 0.9)),
        "thirds": max(_points_off(rows, one) for _, rows in thirds for one in (0.1, 0.5, 0.9)),
        "time": seconds / plain_seconds,
    }


def number(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def spend():
    frame = pd.read_parquet(SPEND)
    is_scored = questions.later_half(frame)
    lines = []
    for estimate in ("median", "mean"):
        said = _timed(frame, estimate=estimate)[0][is_scored]
        months = said.actual.between(said.lower, said.upper).groupby(frame.time).mean()
        rmse = np.sqrt(np.mean((said.actual - said.prediction) ** 2))
        total = said.prediction.sum() / said.actual.sum()
        lines.append([estimate, f"{rmse:.2f}", f"{total:.1%}", f"{months.min():.0%}"])
    return lines


def estimates():
    with ProcessPoolExecutor(2) as pool:
        spent, found = pool.submit(spend), list(pool.map(measured, NAMES))
    lines = [
        [
            name,
            *(
                f"{number(own)} / {number(other)} = {own / other:.3f}"
                for own, other in one["losses"]
            ),
            f"{one['total']:+.1%}",
            f"{one['share']:.1f}, {one['thirds']:.1f}",
            f"{one['time']:.2f}",
        ]
        for name, one in zip(NAMES, found, strict=True)
    ]
    ratios = np.array([[own / other for own, other in one["losses"]] for one in found])
    lines.append(
        ["geometric mean", *(f"{geometric_mean(one):.3f}" for one in ratios.T), "", "", ""]
    )
    header = ["job", "RMSE", "pinball at 0.1", "pinball at 0.9", "total", "points off", "time"]
    publish("estimates", header, lines)
    header = ["`spend`", "RMSE", "predicted over actual total", "coverage in the worst month"]
    publish("spend", header, spent.result())


PARTS = [estimates]
