"""Each category's effect, which stands for it in a fit. Its code is arbitrary, and has no order."""

from typing import NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Floats, Floats2, Longs
from driftwise._learners.auto.boosting.forest import CATEGORY_PARTS, CODE, EFFECT, INPUT

# Tuned on the developed tables of docs/benchmarks/jobs.md.
_PENALTY = 2.5  # in examples
_FEWEST_EXAMPLES = 5  # the effect of a rarer value would give its examples' own outcomes away
_OLDER_SHARE, _LEAST_CARRIED = 0.7, 0.2
_MOST_VALUES = 256  # a column with more is left to its history


class Categories(NamedTuple):
    """One input's values. The last effect is of rare values and gaps, and stays 0."""

    input: int
    codes: Doubles
    effects: Doubles
    places: Longs  # of each example's effect

    def _steps(self, gradients: Doubles, curvatures: Doubles, rows: slice) -> Doubles:
        slopes, bends = (
            np.bincount(self.places[rows], one[rows], len(self.effects))
            for one in (gradients, curvatures)
        )
        steps = -(slopes + _PENALTY * self.effects) / (bends + _PENALTY)
        steps[-1] = 0
        return np.asarray(steps)

    def carries_forward(self, gradients: Doubles, curvatures: Doubles) -> bool:
        """Whether the effects in older examples hold in newer ones. Passing entities' do not."""
        cut = int(_OLDER_SHARE * len(self.places))
        older, newer = slice(cut), slice(cut, None)
        gains = -gradients * self._steps(gradients, curvatures, older)[self.places]
        return bool(gains[newer].mean() > _LEAST_CARRIED * gains[older].mean())

    def step(self, gradients: Doubles, curvatures: Doubles) -> Doubles:
        """Newton's, with all else held. Gives the change in each example's score."""
        steps = self._steps(gradients, curvatures, slice(None))
        self.effects[:] += steps
        return np.asarray(steps[self.places])


def _places(codes: Doubles, cells: Doubles | Floats) -> Longs:
    places = np.searchsorted(codes, cells)
    return np.where(np.append(codes, np.nan)[places] == cells, places, len(codes))


def categories_in(inputs: Floats2, candidates: Longs) -> list[Categories]:
    found = []
    for place in candidates.tolist():
        cells = inputs[:, place].astype(float)
        codes, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        common = codes[counts >= _FEWEST_EXAMPLES]
        if len(common) and len(codes) <= _MOST_VALUES:
            effects = np.zeros(len(common) + 1)
            found.append(Categories(place, common, effects, _places(common, cells)))
    return found


def as_table(categories: list[Categories]) -> Doubles2:
    """As `Fitted` has them."""
    lines = [
        (one.input, code, effect)
        for one in categories
        for code, effect in zip(one.codes, one.effects.astype(np.float32), strict=False)
    ]
    return np.array(lines, float).reshape(-1, CATEGORY_PARTS)


def recode_examples(table: Doubles2, inputs: Floats2) -> None:
    for place in np.unique(table[:, INPUT]).astype(int):
        own = table[table[:, INPUT] == place]
        inputs[:, place] = np.append(own[:, EFFECT], 0)[_places(own[:, CODE], inputs[:, place])]
