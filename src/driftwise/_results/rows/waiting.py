"""Rows that an earlier run answered, and that a model holds until their labels come.

It has kept their inputs and its answers, but not its reasons.
"""

import numpy as np

from driftwise._compiled.state import Longs
from driftwise._contract.cells import hash_in
from driftwise._contract.forecast import AWAITED, FORECAST_TYPE, FORECAST_WORDS
from driftwise._contract.learner import NO_TIME
from driftwise._intake import id_index
from driftwise._intake.model_set import ModelSet
from driftwise._results.audit import waiting_forecasts
from driftwise._results.rows.judging import judged, outcome_of
from driftwise._results.rows.kept import ALERTS, INPUTS, Details, KeptRows, Said, cell_words

_NUMBERS = 4_000_000  # in all that is copied


class WaitingRows:
    """A copy of the latest alerts and, if labels `may_come`, of the rows that waited longest."""

    def __init__(self, models: ModelSet, may_come: bool) -> None:
        self._models, schema = models, models.schema
        own = (at for at, one in enumerate(schema.columns) if not schema.is_derived(one.name))
        self._columns = [at for at in own if schema.columns[at].name not in schema.roles.drop]
        del self._columns[INPUTS:]
        width = len(self._columns) + schema.codes + FORECAST_WORDS
        chosen = self._chosen(_NUMBERS // width if may_come else 0)
        self._forecasts = np.zeros(len(chosen), FORECAST_TYPE)
        self._chances = np.zeros((len(chosen), schema.codes))
        self._cells = np.full((len(chosen), len(self._columns)), np.nan)
        self._keys = np.full(len(chosen), "", object)
        for key in models.engines if len(chosen) else ():
            self._copy(key, chosen)

    def _chosen(self, oldest: int) -> Longs:
        """Their numbers, in order."""
        numbers, alerts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for engines in self._models.engines.values():
            if engines[0].pipeline.pending.waiting:
                waiting = waiting_forecasts(engines[0].pipeline)
                are_awaited = waiting["stage"] == AWAITED
                numbers.append(waiting["row_number"][are_awaited][:oldest])
                alerts.append(waiting["row_number"][are_awaited & (waiting["alert"] != 0)])
        every, raised = (np.sort(np.concatenate(one)) for one in (numbers, alerts))
        return np.union1d(every[:oldest], raised[-ALERTS:])

    def _copy(self, key: str, chosen: Longs) -> None:
        pipeline = self._models.engines[key][0].pipeline
        pending, waiting = pipeline.pending, waiting_forecasts(pipeline)
        places = np.searchsorted(chosen, waiting["row_number"]).clip(max=len(chosen) - 1)
        are_chosen = chosen[places] == waiting["row_number"]
        places, slots = places[are_chosen], waiting["slot"][are_chosen]
        self._forecasts[places] = pending.forecasts[slots].view(FORECAST_TYPE)[:, 0]
        self._keys[places] = key
        columns = [at for at in self._columns if at < pending.cells.shape[1]]
        self._cells[places, : len(columns)] = pending.cells[np.ix_(slots, np.array(columns, int))]
        for label in range(0 if self._models.is_regression else pipeline.classes):
            is_known = label < self._forecasts["classes"][places]
            chances = np.where(is_known, pending.answers[slots, label], 0)
            self._chances[places, pipeline.code_of_class[label]] = chances

    def _inputs(self, place: int) -> dict[str, str]:
        schema, found = self._models.schema, {}
        for column, cell in zip(self._columns, self._cells[place].tolist(), strict=True):
            is_blank = cell != cell and hash_in(cell) is None
            words = "" if is_blank else schema.value_words(column, cell)
            found[schema.columns[column].name] = cell_words(
                "(not kept)" if words is None else words
            )
        return found

    def said(self) -> Said:
        """With the labels that have come since."""
        models, forecasts = self._models, self._forecasts
        numbers, index = forecasts["row_number"], models.watermark.id_index
        entries = index.values[: index.table.size]
        entries = entries[entries[:, id_index.STATE] == id_index.LABELLED]
        actual = np.full(len(numbers), np.nan)
        _, here, there = np.intersect1d(numbers, entries[:, id_index.ROW], return_indices=True)
        actual[here] = entries[there, id_index.TARGET]

        def details(places: Longs) -> list[Details]:
            return [
                Details(
                    outcome_of(models.schema, forecasts["prediction"][at]),
                    outcome_of(models.schema, actual[at]),
                    self._inputs(at),
                    "",
                    self._keys[at],
                    assumed=outcome_of(models.schema, forecasts["target"][at]),
                )
                for at in places
            ]

        times = np.where(forecasts["is_dated"] != 0, forecasts["local_time"], NO_TIME)
        verdicts = judged(models.schema, forecasts, self._chances, actual, forecasts["weight"])
        return Said(numbers, times, self._keys, *verdicts, details)

    def add_to(self, kept: KeptRows) -> KeptRows:
        """Call it last, when it is known which rows still wait."""
        kept.add(self.said())
        if self._models.schema.roles.assume is not None and kept.count:
            pipelines = (engines[0].pipeline for engines in self._models.engines.values())
            kept.settle(np.concatenate([waiting_forecasts(one)["row_number"] for one in pipelines]))
        return kept
