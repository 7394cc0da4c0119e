"""Whether risk and intervals are right row by row, on the everyday jobs."""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from bench_jobs import COLUMNS, NAMES
from common import JOBS, publish
from everyday_jobs import practitioners_predictions
from practitioners import jobs

import driftwise

MISSED = 0.1
CALIBRATION_ROWS, STEP_SIZE = 500, 0.005
MOST_UPDATES = 2000  # of MAPIE's intervals, in one job


def interval_score(lower, upper, actual):
    """Gneiting and Raftery's: the width, and 2/α for each unit of a miss."""
    outside = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    return float(np.mean(upper - lower + 2 / MISSED * outside))


def adaptive_conformal(frame, said, first):
    """MAPIE's intervals around given predictions, from row `first`, with labels as they arrive."""
    from mapie.regression import TimeSeriesRegressor
    from sklearn.linear_model import LinearRegression

    warnings.simplefilter("ignore")
    rows = np.flatnonzero(~np.isnan(said))
    identity = LinearRegression().fit([[0.0], [1.0]], [0.0, 1.0])
    x, y = said[:, None], frame.y.to_numpy()
    arrived = np.searchsorted(frame.known.to_numpy(), frame.time.to_numpy(), "right")
    arrived = np.minimum(arrived, np.arange(len(frame)))
    seen = rows[0] + CALIBRATION_ROWS
    model = TimeSeriesRegressor(identity, "aci", "prefit").fit(x[rows[0] : seen], y[rows[0] : seen])
    ends, step = np.full((len(frame), 2), np.nan), -(-len(rows) // MOST_UPDATES)
    for start in range(first, len(frame), step):
        while seen < arrived[start]:
            new = slice(seen, seen := min(arrived[start], seen + CALIBRATION_ROWS))
            model.adapt_conformal_inference(x[new], y[new], STEP_SIZE, 1 - MISSED)
            model.update(x[new], y[new])
        part = x[start : start + step]
        bounds = model.predict(part, confidence_level=1 - MISSED, allow_infinite_bounds=True)[1]
        # Where it says infinity, it gets the widest error that it holds, so that it has a score.
        widest = np.abs(model.conformity_scores_).max()
        ends[start : start + step] = np.clip(bounds[:, :, 0], part - widest, part + widest)
    return ends


def _against_mapie(name, frame, ours):
    calibrated = frame.known[jobs.first_scored(frame) + CALIBRATION_ROWS]
    first = int(frame.time.searchsorted(calibrated, "right"))
    theirs = adaptive_conformal(frame, practitioners_predictions(name)[:, 0], first)[first:].T
    actual = frame.y.to_numpy()[first:]
    own = ours.lower.to_numpy()[first:], ours.upper.to_numpy()[first:]
    return f"{interval_score(*own, actual) / interval_score(*theirs, actual):.2f}"


def _job_row(name):
    path = JOBS / f"{name}.parquet"
    frame, classes = jobs.read(path)
    ours = driftwise.evaluate(path, **COLUMNS, predictions=True, threads=1).predictions.to_pandas()
    late = ours[jobs.first_scored(ours) :].dropna(subset="actual")
    loss = late.prediction != late.actual if classes else (late.prediction - late.actual).abs()
    tenths = np.arange(len(late)) * 10 // len(late)
    gaps = late.risk.groupby(tenths).mean() / loss.groupby(tenths).mean() - 1
    row = [name, f"{late.risk.mean() / loss.mean() - 1:+.1%}", f"{gaps.abs().median():.1%}"]
    if classes:
        return [*row, "", "", ""]
    covered = late.actual.between(late.lower, late.upper)
    thirds = covered.groupby(pd.qcut(late.prediction.rank(method="first"), 3)).mean()
    shares = ", ".join(f"{100 * share:.0f}" for share in thirds)
    return [*row, f"{covered.mean():.1%}", shares, _against_mapie(name, frame, ours)]


def job_risk():
    with ProcessPoolExecutor(2) as pool:
        rows = list(pool.map(_job_row, NAMES))
    header = ["job", "mean risk against loss", "gap in the median tenth", "90% intervals cover"]
    publish("job-risk", [*header, "% by thirds", "interval score over MAPIE's"], rows)


PARTS = [job_risk]
