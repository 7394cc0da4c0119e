"""A team's own estimator as an expert, and what a true constraint costs."""

import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
from bench_jobs import COLUMNS, NAMES, _figure
from common import JOBS, geometric_mean, publish
from lightgbm import LGBMClassifier, LGBMRegressor
from practitioners import jobs as practitioner
from practitioners import measures
from practitioners.everyday import RECIPES
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import driftwise

# Cards' first labels come after 67,000 rows, and the scored rows must begin later.
_EXPERT_ROWS = dict.fromkeys(NAMES, 60_000) | {"cards": 250_000}
# Each is what someone who knows the job would require.
CONSTRAINTS = [
    ("cards", {"increasing": ["amount"], "positive": "fraud"}),
    ("flights", {"increasing": ["precip"]}),
    ("flights", {"increasing": ["precip", "wind_speed", "wind_gust"], "decreasing": ["visib"]}),
    ("bikes", {"decreasing": ["weathersit"]}),
    ("bikes", {"decreasing": ["weathersit", "windspeed", "hum"]}),
]


def scored(frame, classes, **options):
    """The practitioner's loss on our answers, and processor seconds."""
    table, started = frame.drop(columns="y"), time.process_time()
    result = driftwise.evaluate(table, **COLUMNS, predictions=True, threads=1, **options)
    seconds = time.process_time() - started
    names = ["prediction"] if classes is None else [f"p_{one}" for one in classes]
    said = result.predictions.select(names).to_pandas().to_numpy()
    return measures.loss(practitioner.score(frame, classes, said)), seconds


def _picked(table, names):
    table = table.reindex(columns=names)
    return table.astype({name: "category" for name in names if table[name].dtype == object})


def three_ways(name, rows=None):
    """Auto, the practitioner's LightGBM, and both, on a table with the features made by hand."""
    frame, classes = practitioner.read(JOBS / f"{name}.parquet")
    frame = frame[:rows]
    features = pd.DataFrame(RECIPES[name](frame)[0])
    frame = frame.assign(**features.drop(columns=frame.columns, errors="ignore"))
    settings = {"n_estimators": 150, "learning_rate": 0.06, "min_child_samples": 40}
    settings |= {"reg_lambda": 10, "colsample_bytree": 0.7, "max_bin": 127, "n_jobs": 1}
    settings |= {"num_leaves": 6 if features.shape[1] < 6 else 24, "verbose": -1}
    trees = LGBMClassifier(**settings) if classes else LGBMRegressor(objective="l1", **settings)
    own = make_pipeline(FunctionTransformer(_picked, kw_args={"names": list(features)}), trees)
    kind = driftwise.Classifier if classes else driftwise.Regressor
    options = {"estimator": own, "refit_every": len(frame) // 34, "max_window": 200_000}
    models = kind("auto"), kind("sklearn", **options), kind("auto", **options)
    return [scored(frame, classes, model=one) for one in models]


def own_expert():
    rows, ratios = [], []
    with ProcessPoolExecutor(2) as pool:
        runs = list(pool.map(three_ways, _EXPERT_ROWS, _EXPERT_ROWS.values()))
    for name, three in zip(NAMES, runs, strict=True):
        losses, seconds = zip(*three, strict=True)
        ratios.append(losses[2] / min(losses[:2]))
        times = " / ".join(f"{one:.0f}" for one in seconds)
        rows.append([name, *map(_figure, losses), f"{ratios[-1]:.3f}", times])
    rows.append(["geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}", ""])
    header = ["job", "auto", "LightGBM", "both", "both over the better", "seconds"]
    publish("own_expert", header, rows)


def constraints():
    rows, free = [], {}
    for name, options in CONSTRAINTS:
        job = practitioner.read(JOBS / f"{name}.parquet")
        free[name] = free.get(name) or scored(*job)
        loss, seconds = scored(*job, **options)
        named = [f"{one} ↑" for one in options.get("increasing", ())]
        named += [f"{one} ↓" for one in options.get("decreasing", ())]
        cost, slower = f"{loss / free[name][0] - 1:+.1%}", f"{seconds / free[name][1]:.1f}"
        rows.append([name, ", ".join(named), _figure(free[name][0]), _figure(loss), cost, slower])
    header = ["job", "constraints", "loss without", "with", "cost", "times as long"]
    publish("constraints", header, rows)


PARTS = [own_expert, constraints]
