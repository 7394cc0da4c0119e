"""LightGBM on a schedule: pairs of the rows that a model learns from, and those that it answers."""

import lightgbm
import numpy as np
import pandas as pd

ROUNDS = 150
COMMON_SETTINGS = {"lambda_l2": 10, "num_threads": 1, "verbose": -1}
CHANCE, MEDIAN = {"objective": "binary"}, {"objective": "l1"}
MEAN_AMOUNT = {"objective": "tweedie", "tweedie_variance_power": 1.3}


def as_inputs(features):
    """A table in which text is categories."""
    table = pd.DataFrame(features)
    texts = [name for name in table if pd.api.types.is_string_dtype(table[name])]
    return table.astype(dict.fromkeys(texts, "category"))


def fitted(inputs, labels, settings, weights=None, rounds=ROUNDS):
    examples = lightgbm.Dataset(inputs, labels, weight=weights)
    return lightgbm.train(COMMON_SETTINGS | settings, examples, rounds)


def refitted(inputs, labels, schedule, settings, weights=None):
    """A column of answers, or one for each of several classes; blank where none is scheduled."""
    labels = np.asarray(labels, float)
    answers = np.full((len(inputs), settings.get("num_class", 1)), np.nan)
    for past, coming in schedule:
        own_weights = None if weights is None else weights[past]
        model = fitted(inputs.iloc[past], labels[past], settings, own_weights)
        answers[coming] = model.predict(inputs.iloc[coming]).reshape(len(coming), -1)
    return answers
