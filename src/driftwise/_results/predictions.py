"""Predictions as a table."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftwise._base.spool import Spool
from driftwise._compiled.state import Doubles, Longs, Longs2
from driftwise._config.checks import quantile_name
from driftwise._engine.rows import DIGEST, ROWS_BEFORE, Answers
from driftwise._intake.batches import Batch
from driftwise._intake.model_set import ModelSet
from driftwise._io.layouts import NO_PREDICTIONS, reason_columns
from driftwise._io.parsing.keys import Keys
from driftwise._monitor.reasons.wording import reasons_text

ANY_LABEL = "*"  # the set of a row that came before any label


def _numbers(values: Doubles) -> pa.Array:
    return pa.array(np.ascontiguousarray(values), from_pandas=True)


def _labels(labels: list[Any], codes: Doubles) -> pa.Array:
    uniform = len({type(label) for label in labels}) == 1 and isinstance(labels[0], int | float)
    choices = (
        pa.array(labels) if uniform else pa.array([str(label) for label in labels], pa.string())
    )
    return choices.take(_numbers(codes).cast(pa.int64()))


def outcome_column(models: ModelSet, values: Doubles) -> pa.Array:
    """Of quantities, or of classes' codes."""
    return (
        _numbers(values) if models.is_regression else _labels(models.schema.labels.values, values)
    )


def predictions_in(models: ModelSet, forecasts: Any) -> Doubles:
    """NaN where the model could not yet answer. For a quantity the engine has 0 there."""
    return np.where(
        models.is_regression & (forecasts["classes"] == 0), np.nan, forecasts["prediction"]
    )


def _sets(labels: list[Any], answers: Answers) -> pa.Array:
    members = answers.forecasts["prediction"][:, None] == np.arange(len(labels))
    members[:, : answers.members.shape[1]] |= answers.members
    packed = np.packbits(np.column_stack([members, np.zeros(len(members), bool)]), axis=1)
    _, first, places = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    names = np.array(
        [str(label).replace("\\", "\\\\").replace("|", "\\|") for label in labels], object
    )
    return pa.array(
        ["|".join(names[members[row]]) or ANY_LABEL for row in first], pa.string()
    ).take(places)


def _versions(versions: Longs2) -> pa.Array:
    """As `version_text` writes each."""
    digits = versions[:, DIGEST].astype(">u4").tobytes().hex().encode()
    digests = pa.array(np.frombuffer(digits, "S8")).cast(pa.string())
    rows = pa.array(np.ascontiguousarray(versions[:, ROWS_BEFORE])).cast(pa.string())
    return pc.binary_join_element_wise("v", rows, "-", digests, "")


def _reasons(reasons: Any) -> dict[str, pa.Array]:
    columns = [pa.array(list(map(reasons_text, reasons.tolist())), pa.string())]
    for ranked in reasons.T.tolist():
        for part, kind in enumerate((pa.string(), pa.string(), pa.float64())):
            columns.append(pa.array([one and one[part] for one in ranked], kind))
    return dict(zip(reason_columns(reasons.shape[1]), columns, strict=True))


def prediction_table(
    models: ModelSet,
    answers: Answers,
    numbers: Longs,
    targets: Doubles | None = None,
    keys: Keys | None = None,
    copied: pa.Table | None = None,
) -> pa.Table:
    forecasts, labels, limit = (
        answers.forecasts,
        models.schema.labels.values,
        models.risk.abstain_above,
    )
    abstained = np.zeros(len(numbers), bool) if limit is None else ~(forecasts["risk"] <= limit)

    columns = {"row": pa.array(numbers)}
    if keys:
        columns["key"] = pa.array(keys.names, pa.string()).take(keys.indices)
    said = predictions_in(models, forecasts)
    columns["prediction"] = outcome_column(models, np.where(abstained, np.nan, said))
    if targets is not None:
        columns["actual"] = outcome_column(models, targets)
    columns["risk"] = _numbers(forecasts["risk"])
    if limit is not None:
        columns["abstained"] = pa.array(abstained)
    if models.is_regression:
        columns |= {end: _numbers(forecasts[end]) for end in ("lower", "upper")}
        levels = zip(models.task.quantiles, answers.quantiles.T, strict=True)
        columns |= {quantile_name(level): _numbers(values) for level, values in levels}
    else:
        chances = np.full((len(numbers), len(labels)), np.nan)
        chances[:, : answers.probabilities.shape[1]] = answers.probabilities
        # A class that is yet to come had no chance; before any class there are no chances.
        shown = np.where(forecasts["classes"][:, None] > 0, np.nan_to_num(chances), np.nan)
        columns |= {f"p_{label}": _numbers(shown[:, code]) for code, label in enumerate(labels)}
        if models.schema.roles.score:
            columns["calibrated"] = _numbers(forecasts["calibrated"])
        if models.specs[0].has_minimax_risk:
            columns["minimax_risk"] = _numbers(forecasts["minimax_risk"])
        columns["set"] = _sets(labels, answers)
    if models.specs[0].name == "window":
        columns["window"] = _numbers(forecasts["memory"]).cast(pa.int64())
        columns["stride"] = _numbers(forecasts["stride"]).cast(pa.int64())
    roles = models.schema.roles
    if roles.alerts or roles.cost_of_alert:
        columns["alert"] = pa.array(forecasts["alert"].astype(bool))
    if len(answers.reasons):
        columns |= _reasons(answers.reasons)
    if keys and not models.schema.gives_labels:
        columns["untrained"] = pa.array(forecasts["classes"] == 0)
    columns["model_version"] = _versions(answers.versions)
    table = pa.table(columns)
    for place, name in enumerate(copied.column_names if copied else (), 1):
        assert copied is not None
        table = table.add_column(
            place, ("input_" if name in columns else "") + name, copied.column(name)
        )
    return table


class PredictionSpool:
    """Keeps answers on disk until the end, when all the classes, and so the columns, are known."""

    def __init__(self, models: ModelSet, batches: Spool[Any], shuffled: bool) -> None:
        self.models, self.batches, self.shuffled = models, batches, shuffled
        self.places: list[Longs] | None = None  # of the rows in their table, if they are wanted
        self._has_marks = False
        self._schemas: set[pa.Schema] = set()  # of the copied columns

    def add(self, answers: Answers, numbers: Longs, batch: Batch) -> None:
        self.batches.add(
            (answers, numbers, batch.encoded.known_targets, batch.keys, batch.copied, batch.marks)
        )
        self._has_marks |= batch.marks is not None
        self._schemas |= {batch.copied.schema} if batch.copied else set()
        if self.places is not None:
            self.places.append(batch.numbers - 1)

    def _read(self) -> Iterator[pa.Table]:
        for answers, numbers, targets, keys, copied, marks in self.batches:
            if len(self._schemas) > 1:  # the ids were numbers in one batch, and text in another
                copied = copied.cast(pa.schema((name, pa.string()) for name in copied.column_names))
            table = prediction_table(self.models, answers, numbers, targets, keys, copied)
            if self._has_marks:
                marks = [None] * len(table) if marks is None else marks
                table = table.append_column("suspect", pa.array(marks, pa.string()))
            yield table

    def tables(self) -> Iterable[pa.Table]:
        if not self.batches:
            return [pa.table([pa.array([], pa.int64()), [], []], NO_PREDICTIONS)]
        return [pa.concat_tables(self._read()).sort_by("row")] if self.shuffled else self._read()
