"""What each linear term of a fit adds to a score."""

import math

import numpy as np


def effects(terms, inputs):
    """(row, input)"""
    found = np.zeros(inputs.shape)
    for column, shift, centre, lowest, highest, slope in terms.tolist():
        for row, value in enumerate(inputs[:, int(column)].tolist()):
            if math.isnan(value):
                continue
            if not math.isnan(shift):
                value = math.log(value + shift) if value + shift > 0 else -math.inf
            found[row, int(column)] = slope * min(max(value - centre, lowest), highest)
    return found


def recoded(categories, inputs):
    """Each category's effect in place of its code, and 0 for a code that has none."""
    effects = {(int(column), code): effect for column, code, effect in categories.tolist()}
    found = inputs.copy()
    for column in {column for column, _ in effects}:
        found[:, column] = [effects.get((column, code), 0) for code in inputs[:, column].tolist()]
    return found
