"""Each case as the models see it: a reference forecast, a unit of error, and features in it."""

from typing import Any, NamedTuple

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2
from driftwise._tools.forecast.cases import Cases, Input, Panel
from driftwise._tools.forecast.simple import SimpleForecasts
from driftwise._tools.forecast.smoothing import (
    are_wild,
    fading_mean,
    first_known,
    latest_places,
    running_mean,
    shifted,
)

_CHUNK_CELLS = 100_000  # series are taken a few at a time, since each cell needs about 1 kB
_SHORT_RECORD = 3  # a record of this many errors counts as twice as bad, since it may be luck
_RECORD_MEMORY = 25  # steps over which a method's errors are averaged, or two short seasons
_SHARPNESS = 6  # a method that errs 12% more than another gets half its weight
_UNKNOWN_ERROR = 0.3  # of a series' size, until it has errors of its own
_UNKNOWN_GROWTH = 0.25  # of error with the step: between noise, 0, and a random walk, 0.5
_UNKNOWN_WEIGHT = 2  # in values
_RATIO_POWER = 0.6  # between counts, whose errors grow as the root of their size, and shares
_INPUT_MEMORY = 5  # steps or seasons: about what the simple forecasts remember
_FARTHEST = 1e4  # units; keeps a wild value within single precision


class Described(NamedTuple):
    reference: Doubles  # the simple forecasts, weighted by their record on this series
    unit: Doubles  # the error that the record suggests; 0 if the series has only been 0
    scale: Doubles  # the seasonal naive forecast's mean error so far, one season ahead
    naive: Doubles
    floor: Doubles
    departures: Any  # of each simple forecast from the reference, in units
    context: Any

    def take(self, chosen: Any) -> "Described":
        return Described(*(part[chosen] for part in self))


def describe(panel: Panel, cases: Cases, steps: int) -> Described:
    """Each case's series must have a value at or before its origin."""
    size, whole = max(_CHUNK_CELLS // panel.values.shape[1], 1), None
    order = np.argsort(cases.series, kind="stable")
    starts = np.arange(0, len(panel.values), size)
    groups = np.split(order, np.searchsorted(cases.series[order], starts[1:]))
    for start, chosen in zip(starts.tolist(), groups, strict=True):
        own = cases.take(chosen)
        own = own._replace(series=own.series - start)
        part = _describe_some(panel, slice(start, start + size), own, steps)
        whole = whole or Described(
            *(np.empty((len(order), *one.shape[1:]), one.dtype) for one in part)
        )
        for array, values in zip(whole, part, strict=True):
            array[chosen] = values
    assert whole is not None
    return whole


def _records(simple: SimpleForecasts, cases: Cases, ahead: int) -> Doubles2:
    """Each method's recent absolute error at `ahead` steps, as known at each case's origin."""
    count, width = simple.values.shape
    every = Cases(np.arange(count)[:, None], np.arange(width), np.array(ahead))
    memory = max(_RECORD_MEMORY, 2 * simple.season)
    records = []
    for said in simple.of(every):
        errors = np.abs(simple.values - shifted(said, ahead))
        counts = cases.at_origin(np.cumsum(~np.isnan(errors), axis=1))
        caution = 1 + _SHORT_RECORD / np.maximum(counts, 1)
        # Halfway between recent errors and all of them, so that a calm spell is not trusted fully.
        recent, overall = fading_mean(errors, memory), running_mean(errors)
        records.append(caution * np.sqrt(cases.at_origin(recent) * cases.at_origin(overall)))
    return np.array(records)


def _describe_some(panel: Panel, rows: slice, cases: Cases, steps: int) -> Described:
    values = np.where(are_wild(panel.values[rows]), np.nan, panel.values[rows])
    simple = SimpleForecasts(values, panel.seasons)
    forecasts, size = simple.of(cases), cases.at_origin(simple.size)
    near = _records(simple, cases, 1)
    far = first_known(_records(simple, cases, steps), near * steps**_UNKNOWN_GROWTH)
    errors = near + (far - near) * np.sqrt((cases.steps - 1) / max(steps - 1, 1))
    errors[0] = first_known(errors[0], _UNKNOWN_ERROR * size)
    errors = np.where(np.isnan(errors + forecasts), np.inf, errors + 1e-9 * size + 1e-300)
    weights = (errors.min(0) / errors) ** _SHARPNESS
    weights /= weights.sum(0)
    reference = np.nansum(weights * forecasts, axis=0)

    count = cases.at_origin(np.cumsum(~np.isnan(values), axis=1))
    age = cases.origins - cases.at_origin(latest_places(values))
    doubt = (_UNKNOWN_WEIGHT / (_UNKNOWN_WEIGHT + count - 1)) ** 2
    spread = (1 - doubt) * errors.min(0) + doubt * _UNKNOWN_ERROR * size
    ratio = simple.ratio(cases, reference, size)
    unit = spread * ratio**_RATIO_POWER * np.sqrt(1 + age / (cases.steps + simple.season))
    unit = np.where(size > 0, unit, 0)
    divisor = np.where(unit > 0, unit, np.inf)

    context = [cases.steps, ratio, size / divisor, cases.at_origin(simple.trend) / divisor]
    for season in panel.seasons[-1:]:  # feasts move, so the steps on each side matter
        middle = cases.seasons_back(values, season)
        context.append((middle - reference) / divisor)
        context += [(cases.seasons_back(values, season, by) - middle) / divisor for by in (-1, 1)]
    context += [one.cells[0, cases.targets] for one in panel.calendar]
    for one in panel.inputs:
        context += _input_features(one, rows, cases, panel.seasons)
    return Described(
        reference,
        unit,
        cases.at_origin(simple.scale),
        simple.seasonal_naive(cases),
        np.where(cases.at_origin(simple.never_negative), 0, -np.inf),
        np.clip((forecasts - reference) / divisor, -_FARTHEST, _FARTHEST).T.astype(np.float32),
        np.clip(context, -1e30, 1e30).T.astype(np.float32),
    )


def _input_features(one: Input, rows: slice, cases: Cases, seasons: tuple[int, ...]) -> list[Any]:
    """Its value, and how that differs from the values behind the simple forecasts."""
    cells = one.cells if len(one.cells) == 1 else one.cells[rows]
    cases = cases._replace(series=cases.series % len(cells))
    value = cells[cases.series, cases.targets]
    if one.is_category:
        return [value, cases.at_origin(cells)]
    features = [value, value - cases.at_origin(fading_mean(cells, _INPUT_MEMORY))]
    for season in seasons[:1]:
        usual = fading_mean(cells, _INPUT_MEMORY, season)
        features.append(value - cases.seasons_back(usual, season))
    return features
