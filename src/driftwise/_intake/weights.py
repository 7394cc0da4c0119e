"""A weight far above all before it counts as the largest of them, until others like it come."""

from driftwise._compiled.kernel import inlined
from driftwise._compiled.state import Doubles

WEIGHT_NAMES = ("largest", "total", "doubted", "doubted_rows", "doubted_at")
LARGEST, TOTAL, DOUBTED, DOUBTED_ROWS, DOUBTED_AT = range(len(WEIGHT_NAMES))

_FAR_ABOVE = 100.0
_ALIKE = 10.0  # weights within this factor agree
_AGREEING, _AGREEING_WITHIN = 3, 10_000  # rows


@inlined
def believed_weight(record: Doubles, weight: float, number: int) -> float:
    if weight > _FAR_ABOVE * record[LARGEST] > 0:
        is_alike = record[DOUBTED] / _ALIKE <= weight <= record[DOUBTED] * _ALIKE
        is_recent = number - record[DOUBTED_AT] <= _AGREEING_WITHIN
        record[DOUBTED_ROWS] = 1 + record[DOUBTED_ROWS] * (is_alike and is_recent)
        record[DOUBTED] = weight
        record[DOUBTED_AT] = number
        if record[DOUBTED_ROWS] < _AGREEING:
            weight = record[LARGEST]
    record[LARGEST] = max(record[LARGEST], weight)
    record[TOTAL] += weight
    return weight
