"""What is forecast: the series on their grid, and single cases drawn from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles2, Longs


class Input(NamedTuple):
    """Known in advance. It has one row if all series share it, and reaches past the values."""

    name: str
    cells: Doubles2
    is_category: bool = False


@dataclass(frozen=True)
class Panel:
    """`values` has a row for each series and a column for each step, up to the last with a value.

    `seasons` are in steps, the shortest first.
    """

    values: Doubles2
    seasons: tuple[int, ...]
    inputs: list[Input]
    calendar: list[Input]

    @property
    def last(self) -> int:
        return int(self.values.shape[1]) - 1


class Cases(NamedTuple):
    """Each is one series, seen up to and including an origin, and a number of steps ahead."""

    series: Longs
    origins: Longs
    steps: Longs

    @classmethod
    def crossed(cls, series: Longs, origins: Longs, steps: int) -> "Cases":
        axes = np.meshgrid(series, origins, 1 + np.arange(steps), indexing="ij")
        return cls(*(axis.ravel() for axis in axes))

    @property
    def targets(self) -> Longs:
        return self.origins + self.steps

    def take(self, chosen: Any) -> "Cases":
        return Cases(*(part[chosen] for part in self))

    def at_origin(self, array: Any) -> Any:
        return array[self.series, self.origins]

    def seasons_back(self, array: Doubles2, season: int, offset: int = 0) -> Any:
        """At the latest place known at the origin that is whole seasons before target + offset."""
        ahead = self.steps + offset
        places = self.origins + ahead + season * (-ahead // season)
        return np.where(places < 0, np.nan, array[self.series, np.maximum(places, 0)])
