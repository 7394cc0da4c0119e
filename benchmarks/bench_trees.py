"""Tree libraries on one of `auto`'s own fits. As a script, it runs in their own environment."""

import importlib
import json
import subprocess
import sys
import time

import numpy as np

ROUNDS, RATE, DEPTH, SHARE = 140, 0.12, 5, 0.3


def lightgbm(library, inputs, outcomes):
    settings = {"learning_rate": RATE, "max_depth": DEPTH, "num_leaves": 2**DEPTH, "max_bin": 63}
    settings |= {"feature_fraction": SHARE, "num_threads": 1, "force_col_wise": True, "verbose": -1}
    return library.train(settings, library.Dataset(inputs, outcomes), ROUNDS).predict


def xgboost(library, inputs, outcomes):
    settings = {"eta": RATE, "max_depth": DEPTH, "max_bin": 64, "colsample_bytree": SHARE}
    model = library.train(settings | {"nthread": 1}, library.DMatrix(inputs, outcomes), ROUNDS)
    return model.inplace_predict


def sklearn(library, inputs, outcomes):
    model = library.HistGradientBoostingRegressor(
        learning_rate=RATE, max_iter=ROUNDS, max_depth=DEPTH, max_bins=63, max_features=SHARE,
        early_stopping=False,
    )  # fmt: skip
    return model.fit(inputs, outcomes).predict


def _measure(name, path):
    inputs, outcomes = np.load(path).values()
    times, split = [time.process_time()], len(inputs) * 4 // 5
    library = importlib.import_module("sklearn.ensemble" if name == "sklearn" else name)
    times.append(time.process_time())
    for _ in range(3):
        predict = globals()[name](library, inputs[:split], outcomes[:split])
        times.append(time.process_time())
    error = np.sqrt(np.mean((predict(inputs[split:]) - outcomes[split:]) ** 2))
    return [f"{np.diff(times)[0]:.2f}", f"{np.diff(times)[1:].min():.2f}", f"{error:.3f}"]


def tree_libraries():
    from unittest import mock

    from common import JOBS, WORK, peer_python, publish

    import driftwise
    from driftwise._learners.auto.boosting import fitting

    with mock.patch.object(fitting, "Trees", wraps=fitting.Trees) as spy:
        driftwise.evaluate(JOBS / "bikes.parquet", "target", time="time", label_time="known")
    lesson, path = spy.call_args.args[0], WORK / "fit.npz"
    np.savez(path, lesson.inputs, lesson.outcomes)
    rows = []
    for name in ("lightgbm", "xgboost", "sklearn"):
        command = ["env", "OMP_NUM_THREADS=1", peer_python("trees"), __file__, name, path]
        rows.append([name, *json.loads(subprocess.check_output(command))])
    publish("tree-libraries", ["library", "seconds to import", "seconds to fit", "RMSE"], rows)


PARTS = [tree_libraries]

if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
