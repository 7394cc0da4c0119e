"""Boosted trees as flat arrays, and their scores."""

from typing import NamedTuple

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip, fill
from driftwise._compiled.state import Doubles, Doubles2, Floats, Ints, State

LOG_OFFSET = 0.1  # of the level; added before a logarithm is taken, so that zeros have one
# A linear term. Its input is logged after the shift, unless that is NaN; then centred and limited.
INPUT, SHIFT, CENTRE, LOWEST, HIGHEST, SLOPE, TERM_PARTS = range(7)
CODE, EFFECT, CATEGORY_PARTS = range(INPUT + 1, 4)  # of a category
LEAST_LOGGED = 1e-300
_TOGETHER = 8  # trees that step down together, so that their memory loads overlap


class Fitted(NamedTuple):
    """What a fit gives. A leaf is its own child, with a threshold that nothing reaches."""

    roots: Ints
    outputs: Ints  # the score that each tree adds to
    depth: int
    features: Ints
    thresholds: Floats  # a value that reaches it goes to the child after `children`'s
    children: Ints
    gaps_go_right: Ints
    values: Floats  # of an inner node, the mean of its leaves'
    terms: Doubles2  # (term, part), which add to the first score
    categories: Doubles2  # (category, part), in order of input and code
    intercepts: Doubles  # one for each score
    classes: Ints  # of each score; empty for a quantity
    base_share: float  # a quantity's score starts from this share of the answer so far
    is_logarithmic: bool  # the score is the logarithm of a quantity over its level
    gains: Doubles  # each input's share of the gain


class FittedTrees(State):
    growing = tuple(
        name for name in Fitted._fields if name not in ("depth", "base_share", "is_logarithmic")
    )
    roots: Ints
    outputs: Ints
    depth: int
    features: Ints
    thresholds: Floats
    children: Ints
    gaps_go_right: Ints
    values: Floats
    terms: Doubles2
    categories: Doubles2
    intercepts: Doubles
    classes: Ints
    base_share: float
    is_logarithmic: bool
    gains: Doubles
    _nodes: Ints

    def __init__(self) -> None:
        self.roots = self.outputs = self.features = np.zeros(0, np.int32)
        self.children = self.gaps_go_right = self.classes = np.zeros(0, np.int32)
        self.thresholds = self.values = np.zeros(0, np.float32)
        self.intercepts = self.gains = np.zeros(0)
        self.terms, self.categories = np.zeros((0, TERM_PARTS)), np.zeros((0, CATEGORY_PARTS))
        self._nodes = np.zeros(_TOGETHER, np.int32)

    def adopt(self, fitted: Fitted) -> None:
        for name, value in fitted._asdict().items():
            setattr(self, name, value)


@inlined
def _effect_of(term: Doubles, inputs: Floats) -> float:
    value = np.float64(inputs[int(term[INPUT])])
    if np.isnan(value):
        return 0.0
    if not np.isnan(term[SHIFT]):
        value = np.log(max(value + term[SHIFT], LEAST_LOGGED))
    return float(term[SLOPE] * clip(value - term[CENTRE], term[LOWEST], term[HIGHEST]))


@inlined
def _first_from(table: Doubles2, low: int, place: float, code: float) -> int:
    high = len(table)
    while low < high:
        middle = (low + high) // 2
        is_before = table[middle, INPUT] == place and table[middle, CODE] < code
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


@kernel
def recode(forest: FittedTrees, inputs: Floats) -> None:
    """Put each category's effect in place of its code, as `score` and `attribute` need."""
    table, first = forest.categories, 0
    while first < len(table):
        place = table[first, INPUT]
        code = np.float64(inputs[int(place)])
        found, first = (
            _first_from(table, first, place, code),
            _first_from(table, first, place, np.inf),
        )
        is_known = found < first and table[found, CODE] == code
        inputs[int(place)] = table[found, EFFECT] if is_known else 0.0


@kernel
def score(forest: FittedTrees, inputs: Floats, scores: Doubles) -> None:
    nodes, features, thresholds = forest._nodes, forest.features, forest.thresholds
    children, gaps_go_right = forest.children, forest.gaps_go_right
    fill(scores, 0)
    for output in range(len(forest.intercepts)):
        scores[output] = forest.intercepts[output]
    for term in forest.terms:
        scores[0] += _effect_of(term, inputs)
    for first in range(0, len(forest.roots), _TOGETHER):
        count = min(_TOGETHER, len(forest.roots) - first)
        for tree in range(count):
            nodes[tree] = forest.roots[first + tree]
        for _ in range(forest.depth):
            for tree in range(count):
                node = np.uint32(nodes[tree])
                value = inputs[np.uint32(features[node])]
                goes_right = (value >= thresholds[node]) | (np.isnan(value) & gaps_go_right[node])
                nodes[tree] = children[node] + goes_right
        for tree in range(count):
            scores[forest.outputs[first + tree]] += forest.values[nodes[tree]]


@kernel
def attribute(forest: FittedTrees, inputs: Floats, effects: Doubles2) -> None:
    """By Saabas's method: each step down a tree is credited to the input that it tests."""
    for output in range(len(forest.intercepts)):
        fill(effects[output], 0)
    for term in forest.terms:
        effects[0, int(term[INPUT])] += _effect_of(term, inputs)
    for tree in range(len(forest.roots)):
        node, own = forest.roots[tree], effects[forest.outputs[tree]]
        while forest.children[node] != node:
            value = inputs[forest.features[node]]
            is_gap = np.isnan(value) & forest.gaps_go_right[node]
            child = forest.children[node] + ((value >= forest.thresholds[node]) | is_gap)
            own[forest.features[node]] += forest.values[child] - forest.values[node]
            node = child
