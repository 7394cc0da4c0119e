"""Inputs that are grossly unlike their past in the latest rows, which are too few for an alarm."""

from collections.abc import Iterator

import numpy as np

from driftwise._monitor.alarms import inputs
from driftwise._monitor.alarms.inputs import InputWatch

GROSS_DOUBLINGS = 2.5  # a change so large is no ordinary daily swing
NEARLY_ALL = 0.9
_FEWEST_ROWS, _FEWEST_USUAL_BLOCKS = 40, 8
_SPREADS = 8.0  # of the earlier blocks' means
_SIGNS = (
    (inputs.MISSING, 1, NEARLY_ALL, "missing"),
    (inputs.STEP, 1, GROSS_DOUBLINGS, "larger scale"),
    (inputs.MOVES, -1, NEARLY_ALL, "constant"),
    (inputs.LEVEL, 1, GROSS_DOUBLINGS + 1, "higher"),
    (inputs.LEVEL, -1, GROSS_DOUBLINGS + 1, "lower"),
)


def sudden_changes(watch: InputWatch) -> Iterator[tuple[int, str]]:
    """Each such column, and the kind of its change."""
    if watch.rows < _FEWEST_USUAL_BLOCKS * inputs.BLOCK_ROWS:
        return
    is_told = np.zeros(len(watch.counts), bool)
    for statistic, side, least, change in _SIGNS:
        tests, block = watch.references[:, statistic], watch.blocks[:, :, statistic]
        cells, usual = block[:, inputs.COUNTS], tests[:, inputs.MEAN]
        limit = side * usual + np.maximum(least, _SPREADS * np.sqrt(tests[:, inputs.BETWEEN]))
        limit = np.maximum(limit, side * tests[:, inputs.HIGHEST if side > 0 else inputs.LOWEST])
        is_out = side * block[:, inputs.SUMS] >= limit * cells  # so is a block with no cell yet
        was_out = (tests[:, inputs.RUN_BLOCKS] > 0) & (side * tests[:, inputs.RUN_PEAK] > limit)
        is_sudden = is_out & (was_out | (cells >= _FEWEST_ROWS)) & ~is_told
        is_sudden &= tests[:, inputs.BLOCKS] >= _FEWEST_USUAL_BLOCKS
        is_told |= is_sudden
        yield from ((int(column), change) for column in np.flatnonzero(is_sudden))
