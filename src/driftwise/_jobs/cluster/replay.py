"""Keyed replays on Dask. Each worker reads its own rows, and sends back only what is asked for."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError, import_extra
from driftwise._intake.keys import keys_of
from driftwise._intake.model_set import ModelSet
from driftwise._intake.pieces import Piece, encoded_piece, numbered
from driftwise._intake.tables import TableIntake
from driftwise._io.encoder import placed_errors
from driftwise._io.parsing.ages import Order
from driftwise._io.parsing.columns import REMEMBERED_TEXTS
from driftwise._io.parsing.labels import name_of
from driftwise._io.parsing.remarks import SAMPLE_ROWS, Remarks
from driftwise._io.parsing.role_columns import read_targets
from driftwise._io.sources.parquet import Fragment, read_fragment
from driftwise._io.sources.source import Source
from driftwise._io.sources.text import explained_failures
from driftwise._jobs.cluster.merging import merged_models
from driftwise._jobs.job import Job, new_models, settled
from driftwise._jobs.reading import sample_warnings, set_reading
from driftwise._results.findings import Findings, findings_of, merged
from driftwise._results.predictions import prediction_table
from driftwise._storage.model_file import from_bytes, to_bytes

_SHARES_A_THREAD = 2


class _Plan(NamedTuple):
    """What every share must agree on."""

    job: Job
    source: Source
    fragments: list[Fragment]  # as they were at the start, though a table may grow meanwhile
    text_starts: dict[str, int]  # the row from which each column is text
    date_orders: dict[str, Order]
    texts: dict[str, dict[int, str]]  # of the categories that a local run would remember
    labels: list[Any]  # in the order in which a local run would number them
    keeps_predictions: bool
    keeps_models: bool


class _Share(NamedTuple):
    findings: Findings
    remarks: Remarks
    predictions: list[pa.Table]
    model_file: bytes | None


class Clustered(NamedTuple):
    findings: Findings
    warnings: list[str]
    predictions: pa.Table | None
    models: ModelSet | None


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers. Start one with `dask worker {address}`"
            ) from None
        yield client


def _settle(path: str, job: Job, predictions: bool, save: bool) -> tuple[_Plan, list[str]]:
    source = Source(path, job.read, job.roles.mentioned, job.roles.time)
    fragments = source.fragments()
    sample = next(source.tables()).slice(0, SAMPLE_ROWS)
    job = settled(job, sample, source)
    models, numbers = new_models(job), np.arange(sample.num_rows) + 1
    set_reading(models, source, sample)
    batch = encoded_piece(models, piece := Piece(sample, numbers), numbers, True)
    warnings, encoder = sample_warnings(models, piece, batch) + source.warnings, models.encoder
    if job.run.explain or save:  # the first categories of the whole table are those with names
        models = new_models(job)
        set_reading(models, source, sample)
        encoder = models.encoder
        for piece in numbered(source.again()):
            encoded_piece(models, piece, piece.numbers, True)
    elif predictions and not models.is_quantity:
        for piece in numbered(source.again()):
            with placed_errors(str(job.roles.target), piece.numbers):
                read_targets(encoder.labels, piece.table.column(job.roles.target))
    if job.roles.assume is not None:
        encoder.assumed_code()
    texts = {column.name: column.texts for column in encoder.columns}
    shared = encoder.free_text.starts, encoder.ages.orders, texts, encoder.labels.values
    return _Plan(job, source, fragments, *shared, predictions, save), warnings


def _replay_share(plan: _Plan, share: int, shares: int) -> _Share | None:
    """Replay the keys that fall to one share. Files of other keys are counted, but not read."""

    def is_ours(key: str) -> bool:
        return zlib.crc32(key.encode()) % shares == share

    job, tables = plan.job, []
    models, by, position = new_models(job), job.roles.by, 0
    intake = TableIntake(models)
    for label in plan.labels:
        models.encoder.labels.code(label)
    source = plan.source
    set_reading(models, source, next(source.again()))  # as a local run would
    remarks = models.encoder.remarks = Remarks()
    models.encoder.free_text.starts = plan.text_starts  # the first text may be in another share
    models.encoder.ages.orders = plan.date_orders
    with explained_failures(job.read.encoding):
        for fragment in plan.fragments:
            partition = fragment.partition
            if by in partition and not is_ours(name_of(partition[by], models.encoder.notation)):
                position += fragment.rows()
                continue
            for table, _ in read_fragment(fragment):
                if not table.num_rows:
                    continue
                piece = Piece(source.named(table), position + 1 + np.arange(table.num_rows))
                position += table.num_rows
                keys = keys_of(models.encoder, *piece)
                assert keys is not None
                ours = np.array([is_ours(name) for name in keys.names], bool)[keys.indices]
                own = piece.part(ours)
                if batch := intake.take(own, positions=own.numbers):
                    for column in models.encoder.columns:
                        column.texts = plan.texts.get(column.name, {}) | column.texts
                        column.keep_first_texts(REMEMBERED_TEXTS)
                    answers = intake.replay(batch, plan.keeps_predictions, job.run.explain)
                    if plan.keeps_predictions:
                        parts = answers, batch.numbers, batch.encoded.known_targets, batch.keys
                        tables.append(prediction_table(models, *parts))
    intake.check_order()
    if not models.rows:
        return None
    return _Share(
        findings_of(models), remarks, tables, to_bytes(models) if plan.keeps_models else None
    )


def replay_on_cluster(
    source: Source, job: Job, address: str, predictions: bool, save: bool
) -> Clustered:
    if not source.is_parquet:
        raise InputError(
            "`scheduler` needs a Parquet file or folder that the workers can read at the same path"
        )
    if job.roles.by is None or job.read.sort:
        raise InputError(
            "`scheduler` shares out keys, so it needs `by`, and rows that need no `sort=True`"
        )
    path = os.path.abspath(str(source.path))
    with connected(address) as client:
        plan, warnings = client.submit(_settle, path, job, predictions, save, pure=False).result()
        shares = _SHARES_A_THREAD * max(sum(client.nthreads().values()), 1)
        futures = [
            client.submit(_replay_share, plan, share, shares, pure=False) for share in range(shares)
        ]
        parts = [part for part in client.gather(futures) if part is not None]
    remarks = Remarks()
    for part in parts:
        remarks.absorb(part.remarks)
    tables = [table for part in parts for table in part.predictions]
    model_sets = [from_bytes(part.model_file) for part in parts if part.model_file]
    if len({tuple(models.encoder.column_names()) for models in model_sets}) > 1:
        raise InputError("its files have different columns, so their models cannot be one file")
    return Clustered(
        merged([part.findings for part in parts]),
        warnings + remarks.conclude(),
        pa.concat_tables(tables).sort_by("row") if predictions else None,
        merged_models(model_sets) if save else None,
    )
