"""The season of series whose times are plain numbers, and so have no calendar."""

import numpy as np

from driftwise._compiled.state import Doubles2

_LONGEST = 400  # steps: past a year of days
_SAMPLED_SERIES = 50
_CLEARLY_LESS = 0.8  # changes over a season, against those over shorter spans
_NEARLY_AS_GOOD = 1.15  # multiples of a season do as well as the season, give or take chance
_CHANCE = 2.5  # over the root of their count: how much smaller changes may seem in pure noise
_LEAST_CHANGES = 12


def _typical(values: Doubles2) -> Doubles2:
    counts = (~np.isnan(values)).sum(1, keepdims=True)
    return np.asarray(np.nansum(values, axis=1, keepdims=True) / np.maximum(counts, 1))


def detected_seasons(values: Doubles2) -> tuple[int, ...]:
    """The shortest span over which the series change clearly less than over those below it."""
    values = values[:: -(-len(values) // _SAMPLED_SERIES), -3 * _LONGEST :]
    sizes = _typical(np.abs(values - _typical(values)))
    values = values / np.where(sizes > 0, sizes, np.nan)
    spreads, counts = [], []
    for span in range(1, min(_LONGEST, values.shape[1] // 2) + 2):
        changes = values[:, span:] - values[:, :-span]
        changes = np.abs(changes - _typical(changes))  # a trend is no reason against a season
        counts.append((~np.isnan(changes)).sum())
        if counts[-1] < _LEAST_CHANGES:
            break
        spreads.append(np.nanmean(changes))
    ratios = {
        index + 1: spreads[index] / np.mean(spreads[:index])
        for index in range(1, len(spreads) - 1)
        if spreads[index] < min(spreads[index - 1], spreads[index + 1]) - 1e-9
        and spreads[index] < np.mean(spreads[:index]) * (1 - _CHANCE / np.sqrt(counts[index]))
    }
    limit = min(_CLEARLY_LESS, _NEARLY_AS_GOOD * min(ratios.values(), default=0) + 1e-6)
    return tuple([span for span, ratio in ratios.items() if ratio <= limit][:1])
