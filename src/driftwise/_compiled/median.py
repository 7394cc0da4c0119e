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
def add_to_median(median: RunningMedian, value: float) -> None:
    """The value takes the oldest one's place in the order, and moves to where it belongs."""
    ordered, size = median.ordered, len(median.ordered)
    place = median.count
    if place >= size:
        oldest, place, end = median.latest[median.count % size], 0, size - 1
        while place < end:
            middle = (place + end) // 2
            if ordered[middle] < oldest:
                place = middle + 1
            else:
                end = middle
        while place + 1 < size and ordered[place + 1] < value:
            ordered[place] = ordered[place + 1]
            place += 1
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = median.latest[median.count % size] = value
    median.count += 1
