"""The names under which a stream's answers are stored, and what older folders kept beside them."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from driftwise._base.errors import InputError
from driftwise._contract.learner import NO_TIME
from driftwise._intake.events import canonical, take_event
from driftwise._intake.ledger import ABSENT, LABELLED
from driftwise._intake.single import SingleRows

_ROW, _LABEL, _RELATED = b"\0x", b"\0y", b"\0t"


def name_of(event: dict[str, Any]) -> bytes:
    """Ids that are alike stay near each other in the index, which keeps commits small."""
    if "table" in event:  # each table has ids of its own
        return json.dumps([event["table"], str(event["id"])]).encode() + _RELATED
    return f"{event['id']}".encode(errors="surrogatepass") + (_ROW if "x" in event else _LABEL)


def digest_of(event: dict[str, Any]) -> bytes:
    return hashlib.blake2b(canonical(event).encode(errors="surrogatepass"), digest_size=16).digest()


def take_older_event(single: SingleRows, event: dict[str, Any]) -> None:
    """Before version 3, a row was learned even if its id had been used and was done with."""
    if "x" in event and not single.is_waiting(event["id"]):
        identities = np.array([single.identity_of(event["id"])])
        if single.are_repeats(single.entries_of(identities))[0]:
            single.ledger.settle(single.ledger.entries_of(identities, 0)[0], ABSENT)
    if event:  # a label that found no row was stored as {}
        take_event(single, event)


def adopt_older_answers(single: SingleRows, answers: Iterable[tuple[bytes, str | None]]) -> None:
    """Before version 3 the journal knew which rows had come, and held the early labels."""
    named = [
        (name[:-2].decode(errors="surrogatepass"), name[-2:], label) for name, label in answers
    ]
    rows = dict.fromkeys(identifier for identifier, kind, _ in named if kind == _ROW)
    identities = np.unique(np.array([single.identity_of(one) for one in rows], np.int64))
    done = identities[single.ledger.entries_of(identities, single.models.rows) == 0]
    parts = {"keys": 0, "states": LABELLED, "rows": single.models.rows, "targets": np.nan}
    entries = {name: np.full(len(done), one) for name, one in (parts | {"times": NO_TIME}).items()}
    single.ledger.add_described(entries | {"identities": done})
    for identifier, _, label in named:
        if label and identifier not in rows:
            with suppress(InputError):
                take_event(single, {"id": identifier, "y": json.loads(label)})
