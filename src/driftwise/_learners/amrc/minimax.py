"""The minimax problem over a pool of past instances, and proof that its set is inhabited.

The objective is 1 − τᵀμ + φ(μ) + λᵀ|μ|. If no distribution on the pool has its feature means
within λ of τ, that is unbounded below and certifies nothing. So the solver keeps a witness: a
distribution on the pool, moved towards the set. λ is widened wherever the witness falls outside.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.lanes import (
    LANES,
    absolute,
    bits_below,
    load,
    maximum,
    minimum,
    padded,
    spread,
    store,
    total,
)
from driftwise._compiled.numerics import add_scaled, copy, dot, fill, trailing_zeros
from driftwise._compiled.state import Doubles, Doubles2, Floats, Floats2, Longs, State, floats
from driftwise._learners.amrc.tracking import Tracker

_STEP = 2.0  # over the instance's squared length
_WITNESS_STEPS = 3
_ROUNDING_MARGIN = 1e-6
_SCREEN_MARGIN = 1e-3  # far above the rounding of a float32 score
_NEW_INSTANCE_MASS = 0.25  # the witness leans to recent instances, as the tracked means do
_LEAST_MASS = 1e-6  # so that every class has a distribution on the pool
_LEAST_IMPROVEMENT = 1e-4  # on μ = 0; less may be rounding


class Solver(State):
    steps: int
    pool: Floats2  # (instance, component)
    _pool_columns: Floats2  # the same, transposed, to score eight instances at once
    pool_size: int
    last_active: Longs
    solved: int
    widened: int  # how many problems needed a wider λ
    witness: Doubles2  # (class, instance): the chance of an instance given the class
    half_widths: Floats2  # λ, once widened
    parameters: Floats2  # μ, (class, component)
    start: Floats2  # the last problem's best iterate, even if μ = 0 beat it
    linear_part: float  # the objective at μ, without φ
    phi: float
    _point: Floats2
    _anchor: Floats2
    _scores: Doubles
    _mean: Floats
    _violation: Floats

    def __init__(self, classes: int, size: int, pool_size: int, steps: int) -> None:
        self.steps = steps
        self.pool = floats(pool_size, size)
        self._pool_columns = floats(size, padded(pool_size))
        self.last_active = np.zeros(pool_size, np.int64)
        self.witness = np.zeros((classes, pool_size))
        self.half_widths, self.parameters, self._point, self._anchor = floats(4, classes, size)
        self.start = floats(classes, size)
        self._scores = np.zeros(classes)
        self._mean, self._violation = floats(2, size)

    def derive(self) -> None:
        self._pool_columns[:, : len(self.pool)] = self.pool.T


@inlined
def best_subset_value(scores: Doubles, count: int) -> float:
    """The most, over non-empty sets of labels, of (their summed scores − 1) / their number.

    The best set is the scores above that value, so dropping those beneath finds it without a sort.
    """
    value = scores[0]
    for label in range(1, count):
        value = max(value, scores[label])
    value -= 1
    members = count + 1
    while True:
        above = 0
        mass = 0.0
        for label in range(count):
            if scores[label] > value:
                above += 1
                mass += scores[label]
        if above >= members or above == 0:
            return float(value)
        value = (mass - 1) / above
        members = above


@inlined
def score_instance(parameters: Floats2, features: Floats, scores: Doubles, classes: int) -> float:
    """Fill in each class's score, and give the instance's term of φ."""
    for label in range(classes):
        scores[label] = dot(parameters[label], features)
    return best_subset_value(scores, classes)


@kernel
def add_instance(solver: Solver, features: Floats, label: int, classes: int) -> int:
    """Put an instance in the pool, and give its place: that which has gone longest without use."""
    solver.solved += 1
    place = solver.pool_size
    if place < len(solver.pool):
        solver.pool_size += 1
    else:
        place = 0
        for instance in range(solver.pool_size):
            if solver.last_active[instance] < solver.last_active[place]:
                place = instance
    copy(features, solver.pool[place])
    copy(features, solver._pool_columns[:, place])
    solver.last_active[place] = solver.solved
    for other in range(classes):
        probabilities = solver.witness[other]
        probabilities[place] = _NEW_INSTANCE_MASS if other == label else 0.0
        mass = 0.0
        for instance in range(solver.pool_size):
            probabilities[instance] += _LEAST_MASS
            mass += probabilities[instance]
        for instance in range(solver.pool_size):
            probabilities[instance] /= mass
    return place


@inlined
def move_component(solver: Solver, instance: int, component: int, value: float) -> None:
    solver.pool[instance, component] = solver._pool_columns[component, instance] = value


@kernel
def ensure_feasible(solver: Solver, tracker: Tracker, classes: int) -> None:
    """Move the witness towards the set by Frank-Wolfe steps, then widen λ to hold it."""
    mean = solver._mean
    pool = solver.pool
    widened = False
    for label in range(classes):
        share = tracker.shares[label]
        probabilities = solver.witness[label]
        fill(mean, 0)
        for instance in range(solver.pool_size):
            add_scaled(mean, share * probabilities[instance], pool[instance])
        for _ in range(_WITNESS_STEPS):
            if share == 0 or not _approach(solver, tracker, label):
                break
        for component in range(len(mean)):
            needed = abs(mean[component] - tracker.centres[label, component])
            tracked = tracker.half_widths[label, component]
            widened |= needed > tracked
            solver.half_widths[label, component] = max(needed, tracked) + _ROUNDING_MARGIN
    solver.widened += widened


@inlined
def _approach(solver: Solver, tracker: Tracker, label: int) -> bool:
    mean = solver._mean
    violation = solver._violation
    share = tracker.shares[label]
    for start in range(0, len(mean), LANES):
        gap = load(mean, start) - load(tracker.centres, (label, start))
        width = load(tracker.half_widths, (label, start))
        store(violation, start, gap - minimum(maximum(gap, 0 - width), width))
    if dot(violation, violation) == 0:
        return False
    best = 0
    lowest = np.inf
    for instance in range(solver.pool_size):
        slope = dot(violation, solver.pool[instance])
        if slope < lowest:
            best = instance
            lowest = slope
    descent = dot(violation, mean) - share * lowest
    corner = solver.pool[best]
    length = dot(mean, mean) - 2 * share * dot(mean, corner) + share**2 * dot(corner, corner)
    if descent <= 0 or length <= 0:
        return False
    step = min(descent / length, 1.0)
    for start in range(0, len(mean), LANES):
        store(mean, start, (1 - step) * load(mean, start) + step * share * load(corner, start))
    for instance in range(solver.pool_size):
        solver.witness[label, instance] *= 1 - step
    solver.witness[label, best] += step
    return True


@kernel
def solve(solver: Solver, centres: Floats2, classes: int, pace: float) -> None:
    """Accelerated subgradient steps from the last μ. Any μ gives a bound, so keep the best.

    `pace` scales the steps.
    """
    point = solver._point
    anchor = solver._anchor
    scores = solver._scores
    for label in range(classes):
        copy(solver.start[label], point[label])
        copy(solver.start[label], anchor[label])
        fill(solver.parameters[label], 0)
    solver.linear_part = 1.0
    solver.phi = -1 / classes
    lowest = np.inf
    active = 0
    for step in range(solver.steps + 1):
        active, phi = _largest_term(solver, classes, active)
        linear_part = _linear_part(solver, centres, classes)
        # Steps leave μ = 0 uphill at first, so a start that is no better than it must not stay.
        if linear_part + phi < lowest and (
            step or linear_part + phi < 1 - 1 / classes - _LEAST_IMPROVEMENT
        ):
            lowest = linear_part + phi
            for label in range(classes):
                copy(point[label], solver.start[label])
        if linear_part + phi < solver.linear_part + solver.phi:
            solver.linear_part = linear_part
            solver.phi = phi
            for label in range(classes):
                copy(point[label], solver.parameters[label])
        solver.last_active[active] = solver.solved
        score_instance(point, solver.pool[active], scores, classes)
        _descend(solver, centres, classes, active, phi, step, pace)


@inlined
def _largest_term(solver: Solver, classes: int, guess: int) -> tuple[int, float]:
    """The first instance whose term is φ, and φ.

    A term reaches a level only if the scores above that level exceed it by 1 in all. That test
    runs on eight instances at once, and leaves few whose term has to be worked out.
    """
    point = solver._point
    columns = solver._pool_columns
    scores = solver._scores
    active = guess
    phi = score_instance(point, solver.pool[guess], scores, classes)
    for start in range(0, solver.pool_size, LANES):
        excess = spread(0)
        for label in range(classes):
            weights = point[label]
            even = spread(-phi)
            odd = spread(0)
            for pair in range(len(weights) // 2):
                even += weights[2 * pair] * load(columns, (2 * pair, start))
                odd += weights[2 * pair + 1] * load(columns, (2 * pair + 1, start))
            excess += maximum(even + odd, 0)
        rivals = bits_below(1 - _SCREEN_MARGIN, excess)
        while rivals:
            instance = start + trailing_zeros(rivals)
            rivals &= rivals - 1
            if instance != active and instance < solver.pool_size:
                value = score_instance(point, solver.pool[instance], scores, classes)
                if value > phi or (value == phi and instance < active):
                    active = instance
                    phi = value
    return active, phi


@inlined
def _linear_part(solver: Solver, centres: Floats2, classes: int) -> float:
    sums = spread(0)
    for label in range(classes):
        for start in range(0, centres.shape[1], LANES):
            place = (label, start)
            value = load(solver._point, place)
            sums += load(solver.half_widths, place) * absolute(value) - load(centres, place) * value
    return float(1 + total(sums))


@inlined
def _descend(
    solver: Solver, centres: Floats2, classes: int, active: int, phi: float, step: int, pace: float
) -> None:
    features = solver.pool[active]
    members = 0
    for label in range(classes):
        members += solver._scores[label] > phi
    length = pace * _STEP / (2 + dot(features, features)) / ((step + 1) * np.sqrt(step + 1))
    momentum = step / (step + 3)
    for label in range(classes):
        share = (solver._scores[label] > phi) / max(members, 1)
        for start in range(0, len(features), LANES):
            place = (label, start)
            gradient = share * load(features, start) - load(centres, place)
            moved = load(solver._point, place) - length * gradient
            # λᵀ|μ| is taken exactly, by shrinking, so that a wide λ cannot throw μ about.
            shrink = length * load(solver.half_widths, place)
            moved -= minimum(maximum(moved, 0 - shrink), shrink)
            store(solver._point, place, moved + momentum * (moved - load(solver._anchor, place)))
            store(solver._anchor, place, moved)
