"""What counts as a miss, and which columns a listed row shows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles, Doubles2, Flags
from driftwise._config.roles import Roles
from driftwise._io.model_schema import ModelSchema
from driftwise._io.parsing.labels import identity_of
from driftwise._io.parsing.names import find_parts, is_among
from driftwise._results.rows.kept import INPUTS

_SLIGHTEST = 1e-9


def _class_harms(are_missed: Flags, chances: Doubles, stakes: Doubles | None) -> Doubles:
    """The less probability the actual class had, or the more its row cost, the worse."""
    harms = 1 - np.nan_to_num(chances) if stakes is None else np.nan_to_num(stakes)
    return np.where(are_missed, np.maximum(harms, _SLIGHTEST), 0)


def _chances(
    schema: ModelSchema, forecasts: Any, probabilities: Doubles2, codes: Doubles
) -> Doubles:
    """Of one class for each row. That of a class which was yet to come is 0."""
    if schema.gives_labels:  # its own word, and not our calibration
        sure = forecasts["confidence"]
        other = 1 - sure if len(schema.labels.values) <= 2 else np.nan
        return np.where(forecasts["prediction"] == codes, sure, other)
    chances = np.zeros(len(codes))
    rows = np.flatnonzero((codes >= 0) & (codes < probabilities.shape[1]))
    chances[rows] = np.nan_to_num(probabilities[rows, codes[rows].astype(int)])
    return chances


def judged(
    schema: ModelSchema, forecasts: Any, probabilities: Doubles2, actual: Doubles, weights: Doubles
) -> tuple[Flags, Flags, Doubles, Doubles, Doubles2]:
    """The parts of `Said` from `are_labelled` to `values`."""
    roles, predicted = schema.roles, forecasts["prediction"]
    are_alerts, are_labelled = forecasts["alert"] != 0, ~np.isnan(actual)
    if schema.is_regression:
        are_labelled &= (forecasts["classes"] > 0) & (weights > 0)
        values = np.column_stack([actual, predicted, forecasts["lower"], forecasts["upper"]])
        harms = np.where(are_labelled, np.nan_to_num(np.abs(actual - predicted)), 0)
        return are_labelled, are_alerts, harms, np.full(len(actual), np.nan), values
    are_missed, codes, stakes = actual != predicted, actual, None
    if roles.alerts or roles.cost_of_alert:
        codes = np.full(len(actual), float(schema.positive_code()))
        are_missed = (actual == codes) & ~are_alerts
        stakes = forecasts["stake"] if isinstance(roles.cost_of_miss, str) else None
    are_missed &= are_labelled & ~np.isnan(predicted) & (weights > 0)
    chances = _chances(schema, forecasts, probabilities, codes)
    harms = _class_harms(are_missed, chances, stakes)
    return are_labelled, are_alerts, harms, chances, np.zeros((0, 4))


def outcome_of(schema: ModelSchema, value: float) -> float | str | None:
    """A quantity, or a class's name for its code."""
    if value != value:
        return None
    if schema.is_regression:
        return float(value)
    return identity_of(schema.labels.values[int(value)])


def input_names(roles: Roles, names: Iterable[str]) -> list[str]:
    """A column that is dropped may be so because it is private."""
    names = list(names)
    apart = [part for role in roles.named for part in find_parts(role, names)]
    shown = [name for name in names if name not in apart and not is_among(name, roles.drop)]
    return shown[:INPUTS]
