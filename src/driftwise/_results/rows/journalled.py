"""The rows of a stream, from the latest events and answers that its journal holds."""

import json
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from driftwise._base.errors import InputError
from driftwise._compiled.state import Doubles, Doubles2, Longs
from driftwise._contract.cells import LARGEST_NUMBER
from driftwise._contract.forecast import FORECAST_TYPE
from driftwise._contract.learner import NO_TIME
from driftwise._io.encoder import Encoder
from driftwise._io.model_schema import ModelSchema
from driftwise._io.parsing.columns import ColumnReader
from driftwise._io.parsing.keys import NO_KEY
from driftwise._io.parsing.labels import joined_key, name_of
from driftwise._io.parsing.names import find_column, find_parts
from driftwise._io.parsing.timing import no_time
from driftwise._io.sources.headings import renamed_row
from driftwise._io.sources.jsonl import flattened
from driftwise._results.rows.judging import input_names, judged, outcome_of
from driftwise._results.rows.kept import Details, KeptRows, Said, cell_words

EVENTS = 20_000


class _Row(NamedTuple):
    number: int
    time: int
    key: str
    x: dict[str, Any]
    answer: dict[str, Any]
    actual: float  # a class's code, or a quantity
    weight: float


def _encoded(encoder: Encoder, value: Any) -> float:
    with suppress(InputError):
        return encoder.encode_target(value)
    return math.nan


def _stakes(schema: ModelSchema, column: str, rows: list[_Row]) -> Doubles:
    """Answers do not say them. The mean of these rows stands in for the model's."""
    reader, stakes = ColumnReader.of_numbers("", schema.notation), np.full(len(rows), np.nan)
    for place, row in enumerate(rows):
        with suppress(InputError):
            if name := find_column(column, list(row.x)):
                stakes[place] = reader.cell(row.x[name])
    are_given, stakes = np.abs(stakes) <= LARGEST_NUMBER, np.maximum(stakes, 0)
    return np.where(are_given, stakes, stakes[are_given].mean() if are_given.any() else 0.0)


def _forecasts(encoder: Encoder, rows: list[_Row]) -> tuple[Any, Doubles2]:
    """The answers as the engine had them, as far as `judged` reads them."""
    schema, answers = encoder.schema, [one.answer for one in rows]
    forecasts = np.zeros(len(rows), FORECAST_TYPE)
    forecasts["prediction"] = [_encoded(encoder, one["prediction"]) for one in answers]
    forecasts["classes"] = [not one.get("untrained") for one in answers]
    forecasts["alert"] = [one.get("alert", False) for one in answers]
    for end in ("lower", "upper"):
        forecasts[end] = np.array([one.get(end) for one in answers], float)
    if isinstance(column := schema.roles.cost_of_miss, str):
        forecasts["stake"] = _stakes(schema, column, rows)
    if schema.is_regression:
        return forecasts, np.zeros((len(rows), 0))
    names, chances = list(map(str, schema.labels.values)), [one["probabilities"] for one in answers]
    table = np.array([[one.get(name, 0) for name in names] for one in chances], float)
    forecasts["confidence"] = [
        one["probabilities"].get(str(one["prediction"]), np.nan) for one in answers
    ]
    return forecasts, table.reshape(len(rows), len(names))


class Journalled(NamedTuple):
    """Only texts, so that the stream is not held up. They are read when a page is made."""

    events: list[tuple[str, str]]  # each with its answer, oldest first
    schema: ModelSchema  # a draft

    def _time_and_key(self, encoder: Encoder, x: dict[str, Any]) -> tuple[int, str]:
        roles, time = self.schema.roles, NO_TIME
        times, keys = (
            [x[part] for part in find_parts(one, list(x))] for one in (roles.time, roles.by)
        )
        key = joined_key([name_of(one, self.schema.notation) for one in keys]) if keys else NO_KEY
        with suppress(InputError):
            time = encoder.timing.of_row(times, key, False, no_time)[1] if times else time
        return time, key

    def _rows(self, encoder: Encoder) -> list[_Row]:
        rows, labels = {}, {}
        renames = self.schema.notation.renames
        for event, answer in (map(json.loads, pair) for pair in self.events):
            if answer.get("learned"):
                labels[str(event["id"])] = event["y"]
            elif answer.get("held"):  # it came before its row
                labels.setdefault(str(event["id"]), event["y"])
            if "model_version" in answer:
                x = renamed_row(flattened(event["x"]), renames)
                rows[str(event["id"])] = x, answer, float(event.get("weight", 1))
        found = []
        for name, (x, answer, weight) in rows.items():
            number = int(answer["model_version"][1:].partition("-")[0]) + 1
            label = _encoded(encoder, labels.get(name))
            found.append(_Row(number, *self._time_and_key(encoder, x), x, answer, label, weight))
        return found

    def kept(self) -> KeptRows:
        encoder, kept = Encoder(self.schema), KeptRows()
        rows, schema = self._rows(encoder), encoder.schema
        forecasts, probabilities = _forecasts(encoder, rows)
        actual, weights = np.array([(one.actual, one.weight) for one in rows]).reshape(-1, 2).T
        verdicts = judged(schema, forecasts, probabilities, actual, weights)

        def details(places: Longs) -> list[Details]:
            return [_details(schema, rows[at], forecasts["prediction"][at]) for at in places]

        numbers, times = np.array([one[:2] for one in rows], np.int64).reshape(-1, 2).T
        keys = np.array([one.key for one in rows], object)
        kept.add(Said(numbers, times, keys, *verdicts, details))
        return kept


def _details(schema: ModelSchema, row: _Row, predicted: float) -> Details:
    inputs = {name: cell_words(row.x[name]) for name in input_names(schema.roles, row.x)}
    said, actual = outcome_of(schema, predicted), outcome_of(schema, row.actual)
    reasons = row.answer.get("reasons", "")
    return Details(said, actual, inputs, reasons, row.key, cell_words(row.answer["id"]))
