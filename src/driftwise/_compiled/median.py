"""The median of the latest values."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.state import Doubles, State


class RunningMedian(State):
    latest: Doubles  # a ring
    ordered: Doubles
    count: int

    def __init__(self, size: int) -> None:
        self.latest, self.ordered = np.zeros((2, size))


@inlined
def quantile_of(median: RunningMedian, share: float) -> float:
    """One of the values, or NaN if there is none."""
    size = min(median.count, len(median.ordered))
    return float(median.ordered[int(share * (size - 1))]) if size else np.nan


@kernel
def _count_below(ordered: Doubles, size: int, value: float) -> int:
    place, end = 0, size
    while place < end:
        middle = (place + end) // 2
        if ordered[middle] < value:
            place = middle + 1
        else:
            end = middle
    return place


@inlined
def rank_of(median: RunningMedian, value: float) -> float:
    """Nearly the share of the values that are below it; from 0, and less than 1."""
    size = min(median.count, len(median.ordered))
    return _count_below(median.ordered, size, value) / (size + 1)


@kernel
def add_to_median(median: RunningMedian, value: float) -> None:
    """The value takes the oldest one's place in the order, and moves to where it belongs."""
    ordered, size = median.ordered, len(median.ordered)
    place = median.count
    if place >= size:
        place = _count_below(ordered, size - 1, median.latest[median.count % size])
        while place + 1 < size and ordered[place + 1] < value:
            ordered[place] = ordered[place + 1]
            place += 1
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = median.latest[median.count % size] = value
    median.count += 1
