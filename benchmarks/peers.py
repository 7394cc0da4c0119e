"""Runs in the peers' own environments: peers.py FUNCTION ARGUMENT..."""

import itertools
import json
import os
import sys
import time
import warnings

import numpy as np
import pandas as pd


def _rows(path):
    frame = pd.read_csv(path)
    return list(
        zip(frame.drop(columns="target").to_dict("records"), frame.target.tolist(), strict=True)
    )


def _replay(model, rows):
    predictions, started = [], time.perf_counter()
    for x, y in rows:
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return predictions, time.perf_counter() - started


def _with_encoder(model, rows):
    from river import compose, preprocessing

    scaler = compose.SelectType(int, float) | preprocessing.StandardScaler()
    if any(isinstance(value, str) for value in rows[0][0].values()):
        return (scaler + (compose.SelectType(str) | preprocessing.OneHotEncoder())) | model
    return preprocessing.StandardScaler() | model


def river_classify(name, path):
    from river import forest, linear_model

    rows = _rows(path)
    linear = (
        linear_model.LogisticRegression
        if len({y for _, y in rows}) == 2
        else linear_model.SoftmaxRegression
    )
    model = (
        forest.ARFClassifier(n_models=10, seed=1)
        if name == "forest"
        else _with_encoder(linear(), rows)
    )
    predictions, seconds = _replay(model, rows)
    error = np.mean([said != y for said, (_, y) in zip(predictions, rows, strict=True)])
    return {"error": error, "seconds": seconds, "rows": len(rows)}


def river_regress(name, path):
    from river import forest, linear_model, neighbors

    rows = _rows(path)
    model = {
        "linear": linear_model.LinearRegression(),
        "neighbours": neighbors.KNNRegressor(),
        "forest": forest.ARFRegressor(seed=1),
    }[name]
    predictions, _ = _replay(_with_encoder(model, rows), rows)
    return np.mean([abs(said - y) for said, (_, y) in zip(predictions, rows, strict=True)])


def river_intervals(path):
    from river import conf, linear_model

    rows, covered, widths = _rows(path), [], []
    model = conf.RegressionJackknife(_with_encoder(linear_model.LinearRegression(), rows), 0.9)
    for x, y in rows:
        interval = model.predict_one(x, with_interval=True)
        covered.append(interval.lower <= y <= interval.upper)
        widths.append(interval.width)
        model.learn_one(x, y)
    return {"coverage": np.mean(covered), "width": np.mean(widths)}


def moa(name, path):
    from capymoa import classifier
    from capymoa.stream import NumpyStream

    frame = pd.read_csv(path)
    labels = np.unique(frame.pop("target"), return_inverse=True)[1]
    source = NumpyStream(frame.to_numpy(float), labels, target_type="categorical")
    schema, mistakes = source.get_schema(), 0
    model = {
        "HAT": lambda: classifier.HoeffdingAdaptiveTree(schema),
        "ARF": lambda: classifier.AdaptiveRandomForestClassifier(schema, ensemble_size=30),
        "SRP": lambda: classifier.StreamingRandomPatches(schema, ensemble_size=30),
        "SAM-kNN": lambda: classifier.SAMkNN(schema),
    }[name]()
    started = time.perf_counter()
    while source.has_more_instances():
        instance = source.next_instance()
        # With no votes, MOA's own evaluation takes the first class.
        mistakes += (model.predict(instance) or 0) != instance.y_index
        model.train(instance)
    return {
        "error": mistakes / len(labels),
        "seconds": time.perf_counter() - started,
        "rows": len(labels),
    }


def mrcpy(path, rows):
    from MRCpy import AMRC

    frame = pd.read_csv(path, nrows=int(rows) + 1)
    labels, x = frame.pop("target").to_numpy(), frame.to_numpy(float)
    x, model = (x - x.min(0)) / np.ptp(x, axis=0), AMRC(n_classes=2, phi="linear")
    started = time.perf_counter()
    for index in range(int(rows)):
        model.fit(x[index], labels[index])
        model.predict(x[index + 1])
    return int(rows) / (time.perf_counter() - started)


def nannyml_errors(path, labelled):
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"  # or it reports each call to its makers
    import nannyml

    errors = []
    for _, run in pd.read_csv(path).groupby("run"):
        run = run.assign(said=1 * (run.score >= 0.5)).reset_index()
        estimator = nannyml.CBPE(
            y_pred_proba="score",
            y_pred="said",
            y_true="y",
            metrics=["accuracy"],
            chunk_size=len(run) - int(labelled),
            problem_type="classification_binary",
        ).fit(run[: int(labelled)])
        table = estimator.estimate(run[int(labelled) :].drop(columns="y")).to_df()
        errors.append(1 - table["accuracy", "value"].iloc[-1])
    return errors


def drill_alerts(tool, reference_days, last, *runs):
    """Each run is a log's path and the first morning that counts, joined by a colon."""
    import health_peers

    alerts = getattr(health_peers, f"{tool}_alerts")
    pairs = (run.rsplit(":", 1) for run in runs)
    return [alerts(path, int(reference_days), int(first), int(last)) for path, first in pairs]


def export(name, path):
    from river import datasets
    from river.datasets import synth

    def joined(*parts):
        return itertools.chain(*(part.take(5000) for part in parts))

    source = {
        "trump_approval": datasets.TrumpApproval,
        "chick_weights": datasets.ChickWeights,
        "friedman_drift": lambda: synth.FriedmanDrift("gra", (7000, 14000), seed=1),
        "planes_2d": lambda: synth.Planes2D(seed=1),
        "mv": lambda: synth.Mv(seed=1),
        "phishing": datasets.Phishing,
        "bananas": datasets.Bananas,
        "segments": datasets.ImageSegments,
        "shuttle": datasets.Shuttle,
        "led": lambda: joined(*(synth.LEDDrift(seed, 0.1, True, 1 + 3 * seed) for seed in (0, 2))),
        "sine": lambda: joined(*(synth.Sine(rule, seed=rule, has_noise=True) for rule in (0, 3))),
        "mixed": lambda: joined(*(synth.Mixed(rule, seed=rule) for rule in (0, 1))),
        "random_tree": lambda: joined(*(synth.RandomTree(seed, seed) for seed in (1, 2))),
        "waveform": lambda: synth.Waveform(seed=1, has_noise=True).take(10_000),
    }[name]()
    pd.DataFrame([x | {"target": y} for x, y in itertools.islice(source, 20_000)]).to_csv(
        path, index=False
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]), default=float))
