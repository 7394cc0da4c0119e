"""Nearest neighbours among the latest rows. One pass, newest first, serves every window."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.lanes import (
    LANES,
    Lanes,
    absolute,
    below,
    bits_below,
    load,
    maximum,
    minimum,
    shifted,
    spread,
    store,
)
from driftwise._compiled.numerics import fill, pick, scramble, trailing_zeros
from driftwise._compiled.state import Floats, Floats2, compiled, floats
from driftwise._contract.learner import MISSING_RAW, Setup
from driftwise._learners.auto.family import RING_PADDING, ExpertInputs, Family

WINDOWS = (16, 64, 256, 2048)
NEIGHBOURS = 10  # more than one set of lanes, and at most two
CAPACITY = WINDOWS[-1]
_BLOCK = 4 * LANES
_SCAN = 8 * LANES  # distances that are screened together, one to a bit
_LARGEST_GAP = 6.0  # spreads; also the gap between a missing number and any other
_RELEVANCE_RATE = 0.005
_LEAST_RELEVANCE = 0.3
_RECENT_ROWS = 32  # relevance is judged within so few rows that drift does not blur it
_AGREE, _DISAGREE = range(2)  # kinds of pair
_LEAST_MASS = 1e-9  # keeps running means above zero, and clear of subnormal numbers
_GAP_SMOOTHING = 0.05  # spreads; a ratio of two tiny gaps says nothing of relevance
_LARGEST_SCALE = 1e30  # stays finite in float32
_LEAST_DISTANCE = 1e-6  # an exact match has a distance of zero
_SHARP_EXPONENT = 4  # a row twice as far as the nearest counts for a sixteenth
_SHARP_PRIOR = 0.1  # imagined rows of the prior: few, so that the nearest row decides
_BROAD_PRIOR = 1.0  # more, so that ten agreeing rows are not taken for certainty
_VALUE_PRIOR = 1e-6  # in regression the prior serves only when there are no rows
_DISAGREEMENT = 0.8  # spreads; about half of all pairs of targets are further apart


class Neighbours(Family):
    """Each window has two experts: one trusts the very nearest rows, and one polls them all."""

    name = "neighbours"
    memory_rows = tuple(window for window in WINDOWS for _ in range(2))
    values: Floats2  # (number, place); the newest row is at `head`, and older ones follow it
    slots: Floats2
    outcomes: Floats  # classes or targets
    weights: Floats
    head: int
    size: int
    # How far apart each feature is in pairs of rows that agree, and that disagree.
    number_gaps: Floats2
    slot_gaps: Floats2
    pair_mass: Floats
    _number_scales: Floats
    _number_caps: Floats
    _slot_caps: Floats
    _distances: Floats
    _nearest: Floats
    _places: Floats

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        shape = setup.shape
        self.values = floats(shape.numbers, CAPACITY + RING_PADDING, fill=MISSING_RAW)
        self.slots = floats(shape.categories, CAPACITY + RING_PADDING, fill=-1.0)
        self.outcomes, self.weights = floats(2, CAPACITY)
        self.number_gaps = floats(2, shape.numbers)
        self.slot_gaps = floats(2, shape.categories)
        self.pair_mass = floats(2)
        self._number_scales, self._number_caps = floats(2, shape.numbers)
        self._slot_caps = floats(shape.categories)
        self._distances = floats(CAPACITY + _SCAN)
        self._nearest, self._places = floats(2, 2 * LANES)

    @compiled
    def predict(self, inputs: ExpertInputs) -> None:
        _measure(self, inputs)
        fill(self._nearest, np.inf)
        age = 0
        for index in range(len(WINDOWS)):
            age = _search(self, age, min(WINDOWS[index], self.size))
            _vote(self, inputs, 2 * index)

    @compiled
    def learn(self, inputs: ExpertInputs) -> None:
        row = inputs.row
        outcome = inputs.targets[0] if inputs.is_quantity else row.label
        if self.size:
            _compare(self, inputs, outcome)
        head = self.head = (self.head - 1) % CAPACITY
        self.size = min(self.size + 1, CAPACITY)
        self.outcomes[head] = outcome
        self.weights[head] = row.weight
        for number in range(row.number_count):
            self.values[number, head] = row.raw[number]
        for category in range(row.category_count):
            self.slots[category, head] = row.slots[category]


@inlined
def _relevance(family: Neighbours, gaps: Floats2, feature: int) -> float:
    """Higher the further apart the feature is in rows that disagree than in rows that agree."""
    agreeing = gaps[_AGREE, feature] / (family.pair_mass[_AGREE] + _LEAST_MASS)
    disagreeing = gaps[_DISAGREE, feature] / (family.pair_mass[_DISAGREE] + _LEAST_MASS)
    return float(
        _LEAST_RELEVANCE
        + max((disagreeing + _GAP_SMOOTHING) / (agreeing + _GAP_SMOOTHING) - 1, 0.0)
    )


@kernel
def _measure(family: Neighbours, inputs: ExpertInputs) -> None:
    """Manhattan distances, with each feature's part weighted by relevance, and capped."""
    row = inputs.row
    distances = family._distances
    scales = family._number_scales
    caps = family._number_caps
    values = family.values
    raw = row.raw
    for number in range(row.number_count):
        relevance = _relevance(family, family.number_gaps, number)
        scales[number] = min(relevance * row.inverse_spreads[number], _LARGEST_SCALE)
        caps[number] = relevance * _LARGEST_GAP
    for category in range(row.category_count):
        family._slot_caps[category] = _relevance(family, family.slot_gaps, category)
    filled_from = family.head // _BLOCK * _BLOCK if family.size < CAPACITY else 0
    for start in range(filled_from, CAPACITY, _BLOCK):
        # Four sums at once, so that no addition waits for the one before.
        first = second = third = fourth = spread(0)
        for number in range(row.number_count):
            line = values[number]
            value = spread(raw[number])
            scale = spread(scales[number])
            cap = spread(caps[number])
            first += minimum(absolute(load(line, start) - value) * scale, cap)
            second += minimum(absolute(load(line, start + LANES) - value) * scale, cap)
            third += minimum(absolute(load(line, start + 2 * LANES) - value) * scale, cap)
            fourth += minimum(absolute(load(line, start + 3 * LANES) - value) * scale, cap)
        store(distances, start, first)
        store(distances, start + LANES, second)
        store(distances, start + 2 * LANES, third)
        store(distances, start + 3 * LANES, fourth)
    for category in range(row.category_count):
        line = family.slots[category]
        value = row.slots[category]
        cap = family._slot_caps[category]
        for start in range(filled_from, CAPACITY, LANES):
            differs = minimum(absolute(load(line, start) - value), 1)
            store(distances, start, load(distances, start) + cap * differs)
    for start in range(0, _SCAN, LANES):  # so that a scan can run past the end of the ring
        wrapped = load(distances, start) if family.size == CAPACITY else spread(np.inf)
        store(distances, CAPACITY + start, wrapped)


@kernel
def _search(family: Neighbours, age: int, end: int) -> int:
    """Bring the rows from this age to `end` into the sorted nearest, and give the next age."""
    distances = family._distances
    near = load(family._nearest, 0)
    near_places = load(family._places, 0)
    far = load(family._nearest, LANES)
    far_places = load(family._places, LANES)
    while age < end:
        start = (family.head + age) % CAPACITY
        limit = far[NEIGHBOURS - LANES - 1]
        closer = 0
        for offset in range(0, _SCAN, LANES):
            closer |= bits_below(load(distances, start + offset), limit) << offset
        if age < _SCAN:  # the limit is still falling fast
            closer &= (1 << WINDOWS[0]) - 1
        age += WINDOWS[0] if age < _SCAN else _SCAN
        while closer:
            place = start + trailing_zeros(closer)
            closer &= closer - 1
            distance = distances[place]
            place = place % CAPACITY
            far, far_places = _insert(far, far_places, near, near_places, distance, place)
            near, near_places = _insert(near, near_places, spread(0), spread(0), distance, place)
    store(family._nearest, 0, near)
    store(family._nearest, LANES, far)
    store(family._places, 0, near_places)
    store(family._places, LANES, far_places)
    return age


@inlined
def _insert(
    ranked: Lanes, places: Lanes, before: Lanes, places_before: Lanes, distance: float, place: int
) -> tuple[Lanes, Lanes]:
    """Eight ranks of a sorted list, after an insertion. There is no branch to mispredict."""
    previous = shifted(before, ranked)
    previous_places = shifted(places_before, places)
    incoming = place + below(distance, previous) * (previous_places - place)
    return (
        minimum(maximum(previous, distance), ranked),
        places + below(distance, ranked) * (incoming - places),
    )


@kernel
def _vote(family: Neighbours, inputs: ExpertInputs, expert: int) -> None:
    votes = inputs.votes
    nearest = family._nearest
    classes = inputs.row.classes
    sharp_mass = _VALUE_PRIOR if inputs.is_quantity else _SHARP_PRIOR
    broad_mass = _VALUE_PRIOR if inputs.is_quantity else _BROAD_PRIOR
    for label in range(classes):
        votes[label, expert] = sharp_mass * inputs.priors[label]
        votes[label, expert + 1] = broad_mass * inputs.priors[label]
    for rank in range(min(NEIGHBOURS, family.size)):
        place = int(family._places[rank])
        closeness = (nearest[0] + _LEAST_DISTANCE) / (nearest[rank] + _LEAST_DISTANCE)
        broad = family.weights[place] * closeness
        sharp = family.weights[place] * closeness**_SHARP_EXPONENT / (1 + rank)
        outcome = family.outcomes[place]
        label, amount = (0, outcome) if inputs.is_quantity else (int(outcome), np.float32(1))
        votes[label, expert] += sharp * amount
        votes[label, expert + 1] += broad * amount
        sharp_mass += sharp
        broad_mass += broad
    for label in range(classes):
        votes[label, expert] /= sharp_mass
        votes[label, expert + 1] /= broad_mass


@kernel
def _compare(family: Neighbours, inputs: ExpertInputs, outcome: float) -> None:
    """Learn each feature's relevance from this row and one recent row."""
    row = inputs.row
    age = pick(scramble(row.learned), min(family.size, _RECENT_ROWS))
    place = (family.head + age) % CAPACITY
    gap = abs(outcome - family.outcomes[place])
    side = int(gap > (_DISAGREEMENT * inputs.spread if inputs.is_quantity else 0.0))
    rate = _RELEVANCE_RATE
    gaps = family.number_gaps[side]
    family.pair_mass[side] += rate * (1 - family.pair_mass[side])
    for number in range(row.number_count):
        gap = abs(row.raw[number] - family.values[number, place]) * row.inverse_spreads[number]
        gaps[number] += rate * (min(gap, _LARGEST_GAP) + _LEAST_MASS - gaps[number])
    gaps = family.slot_gaps[side]
    for category in range(row.category_count):
        differs = row.slots[category] != family.slots[category, place]
        gaps[category] += rate * (differs + _LEAST_MASS - gaps[category])
