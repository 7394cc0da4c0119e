"""Before and after a model set reads a table: its notation, and what was in doubt."""

import dataclasses

import pyarrow as pa

from driftwise._base.errors import InputError, shown, unknown
from driftwise._config.reading import ReadOptions
from driftwise._contract.learner import NO_TIME
from driftwise._intake.model_set import ModelSet
from driftwise._intake.pieces import Batch, Piece
from driftwise._io.doubts import reading_doubts, shared_times
from driftwise._io.parsing.names import is_among
from driftwise._io.parsing.notation import Origin
from driftwise._io.parsing.remarks import SAMPLE_ROWS, Remarks
from driftwise._io.sample import suspicious_columns
from driftwise._io.sources.source import Source
from driftwise._jobs.labels import LabelTable
from driftwise._learners.catalogue import OUTSIDE


def with_saved_renames(read: ReadOptions, models: ModelSet | None) -> ReadOptions:
    saved = models.encoder.notation.renames if models else {}
    return dataclasses.replace(read, rename=saved | read.renames)


def set_notation(models: ModelSet, read: ReadOptions) -> None:
    encoder = models.encoder
    times = encoder.timing.reader
    times.date_format = read.date_format or times.date_format
    if read.decimal:
        encoder.set_decimal(read.decimal)
    encoder.notation.add(read)


def set_reading(
    models: ModelSet, source: Source, sample: pa.Table, labels: LabelTable | None = None
) -> None:
    encoder = models.encoder
    names = [*sample.column_names, *models.related.column_names()]
    for name, other in source.options.renames.items():
        is_saved = models.rows and encoder.notation.renames.get(name) == other
        if not (is_saved or is_among(other, names) or (labels and labels.column(other))):
            raise InputError(f"`rename`: {unknown('column', name, sample.column_names)}")
    set_notation(models, source.options)
    encoder.notation.origin, encoder.remarks = source.origin, Remarks()
    encoder.study(sample, labels.column(encoder.roles.target) if labels else None)


def finish_reading(models: ModelSet, source: Source) -> list[str]:
    """Warnings about the whole table. What the model is given from now on is typed."""
    encoder, remarks = models.encoder, models.encoder.remarks
    encoder.notation.origin, encoder.remarks = Origin.TYPED, None
    return [*source.warnings, *(remarks.conclude() if remarks else ())]


def check_some_time(models: ModelSet) -> None:
    if models.encoder.roles.time and all(
        models.gate.latest(key)[0] == NO_TIME for key in models.gate.keys
    ):
        raise InputError(
            f"column {shown(models.encoder.roles.time)}: the time is missing in every row. Check "
            "`time`"
        )


def sample_warnings(models: ModelSet, piece: Piece, batch: Batch) -> list[str]:
    """About the first rows, once they have been encoded."""
    encoder, first = models.encoder, slice(0, SAMPLE_ROWS)
    table, sample = piece.table[first], batch.encoded.take(first)
    doubts = reading_doubts(encoder, table, sample)
    if models.specs[0].name == OUTSIDE or encoder.roles.target not in table.column_names:
        return doubts
    keys = batch.keys.indices[first] if batch.keys else None
    return doubts + shared_times(encoder, table, sample, keys) + suspicious_columns(encoder, sample)
