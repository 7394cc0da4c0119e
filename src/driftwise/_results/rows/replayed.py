"""The rows of a table, as they are replayed."""

import collections
import functools

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError
from driftwise._base.threads import ALONE, Workers
from driftwise._compiled.state import Longs
from driftwise._engine.rows import Answers
from driftwise._intake.batches import Batch
from driftwise._intake.model_set import ModelSet
from driftwise._intake.tables import TableIntake
from driftwise._io.parsing.names import find_column
from driftwise._io.parsing.values import plain, scalar, values_in
from driftwise._io.reader import Piece
from driftwise._monitor.reasons.wording import reasons_text
from driftwise._results.rows.judging import input_names, judged, outcome_of
from driftwise._results.rows.kept import Details, KeptRows, Said, cell_words
from driftwise._results.rows.waiting import WaitingRows

_REASONS = 3


def _texts(column: pa.ChunkedArray, places: Longs) -> list[str]:
    try:
        return [cell_words(scalar(one)) for one in values_in(plain(column.take(places)))]
    except (InputError, pa.ArrowException, ValueError, OverflowError):
        return [""] * len(places)  # the replay has judged these cells, and a report stops no run


class RowKeeper:
    """Make it before any label is brought. It is given each piece as read, and then its batch."""

    def __init__(self, models: ModelSet) -> None:
        roles = models.schema.roles
        self.models, self.pieces = models, collections.deque[Piece]()
        self._rows = KeptRows(assumes=roles.assume is not None)
        self._waiting = WaitingRows(models, may_come=bool(roles.id))
        self._has_alerts = bool(roles.alerts or roles.cost_of_alert)

    @property
    def reasons(self) -> int:
        """How many an alert has, even if none were asked for."""
        return _REASONS if self._has_alerts and self.models.specs[0].options.watch else 0

    def add(self, batch: Batch, answers: Answers) -> None:
        piece, rows = self.pieces.popleft(), batch.encoded
        verdicts = judged(
            self.models.schema, answers.forecasts, answers.probabilities, rows.targets, rows.weights
        )
        # An assumed value counts as a label here, or a quantity's sample would be skewed.
        if not self.models.is_regression:
            verdicts[0][rows.are_assumed] = False
        keys = np.array(batch.keys.names, object)[batch.keys.indices] if batch.keys else None
        details = functools.partial(self._details, piece, batch, answers)
        self._rows.add(Said(rows.numbers, rows.local_times, keys, *verdicts, details))

    def _details(
        self, piece: Piece, batch: Batch, answers: Answers, places: Longs
    ) -> list[Details]:
        rows, roles, table = batch.encoded, self.models.schema.roles, piece.table
        own = places
        if len(piece.numbers) != len(batch.numbers):  # some were left out
            order = np.argsort(piece.numbers)
            own = order[np.searchsorted(piece.numbers, batch.numbers[places], sorter=order)]
        names = input_names(roles, table.column_names)
        columns = [_texts(table.column(name), own) for name in names]
        named = roles.id and find_column(roles.id, table.column_names)
        ids = _texts(table.column(named), own) if named else None
        found = []
        for at, place in enumerate(places.tolist()):
            label, is_assumed = (
                outcome_of(self.models.schema, rows.targets[place]),
                rows.are_assumed[place],
            )
            reasons = answers.reasons[place] if len(answers.reasons) else ()
            found.append(
                Details(
                    outcome_of(self.models.schema, answers.forecasts["prediction"][place]),
                    None if is_assumed else label,
                    {name: cells[at] for name, cells in zip(names, columns, strict=True)},
                    reasons_text(reasons),
                    batch.keys.names[batch.keys.indices[place]] if batch.keys else "",
                    ids[at] if ids else None,
                    label if is_assumed else None,
                )
            )
        return found

    def conclude(self) -> KeptRows:
        return self._waiting.add_to(self._rows)


def answers_to(
    batch: Batch,
    intake: TableIntake,
    explain: int,
    are_wanted: bool,
    keeper: RowKeeper | None,
    workers: Workers = ALONE,
) -> Answers:
    """Replay a batch. The answers have only the reasons that `explain` asks for."""
    if keeper is None:
        return intake.replay(batch, are_wanted, explain, workers)
    answers = intake.replay(batch, True, explain or keeper.reasons, workers, not explain)
    keeper.add(batch, answers)
    return answers if explain else answers._replace(reasons=np.empty((0, 0), object))
