"""Choosing the window without knowing the drift.

Windows of 4, 8, 16, … rows are all fitted. A filter keeps a belief about how far back the past
still holds: with each row the past grows, so belief flows to the next longer window; now and then
the stream changes, so belief returns to the short ones; and each window's loss counts against it.
Steady evidence then acts as a test, and mixed evidence as weights. Eight filters, one to a lane,
expect change at different rates, and are averaged by their own recent loss.
"""

import numpy as np

from driftwise._compiled.kernel import kernel
from driftwise._compiled.lanes import LANES, exp, largest, load, log, minimum, spread, store, total
from driftwise._compiled.numerics import clip
from driftwise._compiled.state import Doubles, Floats, Floats2, State, floats

SHORTEST = 4
HAZARDS = (1e-5, 1e-4, 4e-4, 1e-3, 3e-3, 0.01, 0.02, 0.05)
P = (1.0, 1.0, 0.998, 1.0, 0.5)


def window_count(largest_window: int) -> int:
    return (-(-largest_window // SHORTEST) - 1).bit_length() + 1


class Chooser(State):
    hazards: Floats
    p: Floats
    beliefs: Floats2  # (window, filter)
    filter_losses: Floats
    shares: Doubles  # of each window in the answer
    active: int  # longer windows would hold the same rows

    def __init__(self, windows: int) -> None:
        self.hazards = np.array(HAZARDS, np.float32)
        self.p = np.array(P, np.float32)
        self.beliefs, self.filter_losses = floats(windows, LANES), floats(LANES)
        self.shares, self.active = np.zeros(windows), 1
        self.beliefs[0], self.shares[0] = 1, 1


@kernel
def weigh(chooser: Chooser, losses: Doubles, sharpness: float, rows: int) -> None:
    """Take in each window's loss on one row. A unit of loss costs `sharpness` nats."""
    beliefs, active, hazards = chooser.beliefs, chooser.active, load(chooser.hazards, 0)
    sharpness *= chooser.p[0]
    evidence = spread(1e-30)
    for window in range(active):
        belief = load(beliefs, window) * exp(-min(sharpness * losses[window], 15.0))
        store(beliefs, window, belief)
        evidence += belief
    filter_losses = chooser.p[2] * load(chooser.filter_losses, 0) - chooser.p[3] * log(evidence)
    filter_losses += largest(0 - filter_losses)
    store(chooser.filter_losses, 0, filter_losses)
    if active < len(beliefs) and rows > SHORTEST << (active - 1):
        store(beliefs, active, 0.8 * load(beliefs, active - 1))
        store(beliefs, active - 1, 0.2 * load(beliefs, active - 1))
        active = chooser.active = active + 1
    trust, inflow = exp(0 - minimum(filter_losses, 20)), spread(0)
    trust /= total(trust)
    kept, returning = (1 - hazards) / evidence, hazards * (1 - chooser.p[4])
    for window in range(active):
        belief = load(beliefs, window) * kept
        outflow = belief * (
            clip(chooser.p[1] / (SHORTEST << window), 0.0, 1.0) if window < active - 1 else 0.0
        )
        belief += inflow - outflow + returning
        store(beliefs, window, belief)
        chooser.shares[window] = total(belief * trust)
        inflow, returning = outflow, returning * chooser.p[4]
