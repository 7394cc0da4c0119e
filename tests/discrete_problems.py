"""Small problems with a few possible rows, whose minimax risk a linear programme gives."""

import numpy as np
import pandas as pd
from reference.amrc import exact_minimax_risk


def discrete_problems(rows, seed):
    generator = np.random.default_rng(seed)

    def noisy(labels, kept, classes=2):
        others = (labels + generator.integers(1, classes, rows)) % classes
        return np.where(generator.random(rows) < kept, labels, others)

    y, a, b = generator.integers(0, 2, (3, rows))
    level, rare = generator.integers(0, 3, rows), (generator.random(rows) < 0.25).astype(int)
    columns = {
        "±1, right 90% of the time": {"x": 2 * noisy(y, 0.9) - 1, "y": y},
        "100 or 105, right 70% of the time": {"x": 100 + 5 * noisy(y, 0.7), "y": y},
        "one class in four": {"x": noisy(rare, 0.92), "y": rare},
        "three noisy copies": {name: noisy(y, 0.8) for name in "abc"} | {"y": y},
        "a and b": {"a": a, "b": b, "y": noisy(a & b, 0.95)},
        "three levels, three classes": {"x": level, "y": noisy(level, 0.9, 3)},
        "two bits, four classes": {"a": a, "b": b, "y": noisy(2 * a + b, 0.9, 4)},
    }
    return {name: pd.DataFrame(one) for name, one in columns.items()}


def as_categories(frame):
    return frame.assign(**{name: "v" + frame[name].astype(str) for name in frame if name != "y"})


def exact_risk(frame):
    """With the means of the whole table, and no width."""
    inputs = pd.get_dummies(frame.drop(columns="y")).assign(constant=1).to_numpy(float)
    means = pd.get_dummies(frame.y).to_numpy(float).T @ inputs / len(frame)
    return exact_minimax_risk(means, 0 * means, np.unique(inputs, axis=0))
