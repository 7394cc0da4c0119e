"""A table of labels, brought to a model set by id."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError, shown
from driftwise._config.reading import ReadOptions
from driftwise._config.roles import Roles
from driftwise._intake.pieces import named_errors, numbered
from driftwise._intake.tables import TableIntake
from driftwise._io.parsing.names import find_column, resolved_column
from driftwise._io.parsing.remarks import SAMPLE_ROWS, Remarks
from driftwise._io.sample import infer_task
from driftwise._io.sources.source import EmptyError, Source


class LabelTable:
    """A table with no rows is a day on which no label came."""

    def __init__(self, data: object, read: ReadOptions, roles: Roles) -> None:
        if roles.id is None:
            raise InputError("labels are joined to rows by id. Name that column with `id`")
        self.source = Source(data, read, roles.named)
        self._tables = self.source.tables()
        self.sample: pa.Table | None = None
        with named_errors(self.source.name):
            try:
                self.sample = next(self._tables)
            except EmptyError:
                return
            resolved_column(roles.id, self.sample.column_names)

    def column(self, name: str | None) -> pa.ChunkedArray | None:
        """Of the first rows."""
        if self.sample is None or name is None:
            return None
        found = find_column(name, self.sample.column_names)
        return None if found is None else self.sample.column(found).slice(0, SAMPLE_ROWS)

    def tables(self) -> Iterator[pa.Table]:
        return iter(()) if self.sample is None else itertools.chain([self.sample], self._tables)


def bring_labels(intake: TableIntake, labels: LabelTable) -> list[str]:
    """Gives warnings about the table, whose notation may not be that of the rows."""
    if intake.models.encoder.roles.target is None:
        raise InputError("this model has no target yet. Name it with `target`, beside some rows")
    if labels.sample is None:
        return []
    models, source = intake.models, labels.source
    encoder, roles = models.encoder, models.encoder.roles
    kept = encoder.notation.origin, encoder.remarks
    encoder.notation.origin, encoder.remarks = source.origin, (remarks := Remarks())
    with named_errors(source.name):
        targets = _checked_targets(intake, labels)
        if (times := labels.column(roles.label_time)) is not None:
            encoder.timing.study_labels(times)
        if targets is not None:
            encoder.study_target(targets)
        for piece in numbered(labels.tables()):
            codes, dues = encoder.encode_labels(piece.table, piece.numbers)
            if targets is None:
                codes = np.full(len(codes), encoder.labels.code_of_typed(str(roles.positive)))
            intake.bring(intake.identities_of(piece), codes, dues)
            remarks.rows += len(codes)
        warnings = [*source.warnings, *remarks.conclude()]
    encoder.notation.origin, encoder.remarks = kept
    return [f"{source.name}: {warning}" for warning in warnings]


def _checked_targets(intake: TableIntake, labels: LabelTable) -> pa.ChunkedArray | None:
    """None for a bare list of the positive rows."""
    models, roles = intake.models, intake.models.encoder.roles
    targets, name = labels.column(roles.target), str(roles.target)
    if targets is None and (roles.positive is None or roles.assume is None):
        assert labels.sample is not None
        resolved_column(name, labels.sample.column_names)
    is_untried = (
        models.rows and not models.is_quantity and not models.encoder.codes and not roles.classes
    )
    if is_untried and targets is not None:
        must_classify = not all(spec.entry.regresses for spec in models.specs)
        if infer_task(name, targets, labels.source, must_classify) == "regress":
            raise InputError(
                f"{shown(name)} looks like a quantity, but the model was started with no labels, "
                'and took it for classes. Start it again with `task="regress"`, or name `classes`'
            )
    return targets


def with_label_time(roles: Roles, label_time: str | None) -> Roles:
    if label_time is None:
        return roles
    if isinstance(roles.delay, int) and roles.delay:
        raise InputError("this model counts its delay in rows, so its labels cannot have times")
    return dataclasses.replace(roles, label_time=label_time, delay=0)
