"""Running figures along the rows of an array with gaps. Each reads nothing to its right."""

import numpy as np
from numpy.typing import NDArray

from driftwise._compiled.state import Doubles2, Longs2

_NEGLIGIBLE = 1e-4  # a smaller weight changes no forecast
_WILD_RANGES = 20  # far past any feast or offer
_VALUES_FOR_A_RANGE = 14  # two weeks of days


def latest_places(values: Doubles2, stride: int = 1) -> Longs2:
    """The column of the latest value among this one and every `stride`-th before it, or -1."""
    rows, width = values.shape
    stride = min(stride, width)
    places = np.full((rows, -(-width // stride) * stride), -1)
    places[:, :width] = np.where(np.isnan(values), -1, np.arange(width))
    places = np.maximum.accumulate(places.reshape(rows, -1, stride), axis=1)
    return places.reshape(rows, -1)[:, :width]


def carried(values: Doubles2, stride: int = 1) -> Doubles2:
    """With each gap filled by the latest value, a whole number of strides before it."""
    if not np.isnan(values).any():
        return values
    places = latest_places(values, stride)
    return np.where(places < 0, np.nan, np.take_along_axis(values, places, axis=1))


def _fading_sum(values: Doubles2, memory: float, stride: int) -> Doubles2:
    """By doubling, so that it takes a few passes, and not one for each column."""
    sums, kept = values.astype(float), 1 - 1 / memory
    while kept > _NEGLIGIBLE and stride < sums.shape[1]:
        sums[:, stride:] += kept * sums[:, :-stride]
        kept, stride = kept * kept, 2 * stride
    return sums


def fading_mean(values: Doubles2, memory: float, stride: int = 1) -> Doubles2:
    """The exponentially weighted mean of about `memory` values, `stride` columns apart."""
    are_known = ~np.isnan(values)
    sums = _fading_sum(np.where(are_known, values, 0), memory, stride)
    are_alike = (are_known == are_known[:1]).all()  # then one row of weights serves all
    weights = _fading_sum(are_known[:1] if are_alike else are_known, memory, stride)
    return carried(sums / np.where(weights > 0, weights, np.nan), stride)


def running_mean(values: Doubles2) -> Doubles2:
    counts = np.cumsum(~np.isnan(values), axis=1)
    return np.asarray(np.nancumsum(values, axis=1) / np.where(counts > 0, counts, np.nan))


def shifted(values: Doubles2, by: int) -> Doubles2:
    """Each column holds what stood `by` columns before it."""
    moved = np.full(values.shape, np.nan)
    moved[:, by:] = values[:, : max(values.shape[1] - by, 0)]
    return moved


def are_wild(values: Doubles2) -> NDArray[np.bool_]:
    """Far outside the range of all earlier values. So a second of the same size is not."""
    low, high = (shifted(end.accumulate(values, axis=1), 1) for end in (np.fmin, np.fmax))
    are_far = np.maximum(values - high, low - values) > _WILD_RANGES * (high - low)
    has_range = (high > low) & (np.cumsum(~np.isnan(values), axis=1) > _VALUES_FOR_A_RANGE)
    return np.asarray(are_far & has_range)


def first_known(*choices: Doubles2) -> Doubles2:
    values = choices[0]
    for other in choices[1:]:
        values = np.where(np.isnan(values), other, values)
    return values
