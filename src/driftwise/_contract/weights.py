"""A row's weight against the usual one, which recovers if a few rows carry it off."""

from driftwise._compiled.kernel import inlined
from driftwise._compiled.state import State

LARGEST_WEIGHT = 100.0  # times the mean weight
# The mean is wrong if a run of weights that are slight beside it outnumbers all before it.
_SLIGHT, _FEWEST_LIGHT_ROWS, _MOST_LIGHT_ROWS = 30.0, 32, 2000


class UsualWeight(State):
    mean: float
    light_rows: int


@inlined
def relative_weight(usual: UsualWeight, weight: float, count: int) -> float:
    """Take in the weight of label number `count`. What it gives is 1 on average."""
    if weight == usual.mean and weight:  # as nearly always
        usual.light_rows = 0
        return 1.0
    usual.mean += (weight - usual.mean) / count
    if not weight:
        return 0.0
    usual.light_rows = usual.light_rows + 1 if _SLIGHT * weight < usual.mean else 0
    earlier = count - usual.light_rows
    if usual.light_rows >= min(max(earlier, _FEWEST_LIGHT_ROWS), _MOST_LIGHT_ROWS):
        usual.mean = weight
        usual.light_rows = 0
    return min(weight / usual.mean, LARGEST_WEIGHT)
