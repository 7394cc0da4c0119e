"""A stream's earlier states: its latest snapshots, each numbered by the last event in it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from driftwise._base.errors import InputError
from driftwise._base.files import PathLike, atomic
from driftwise._storage import journal
from driftwise._storage.keeping import KeptState, chosen_state
from driftwise._storage.model_file import from_bytes
from driftwise._storage.states import UNDONE, States


def states_of(folder: PathLike) -> States:
    return States(Path(folder, "states"))


def keep_state(folder: PathLike, last_event: int, content: bytes, keep: int | str | None) -> None:
    """The latest is the present state, and so is one more than `keep`."""
    with suppress(OSError, InputError):  # the stream is safe without it
        states_of(folder).write(last_event, content, keep + 1 if isinstance(keep, int) else keep)


def drop_states_after(folder: PathLike, last_event: int) -> None:
    """They hold events that were never committed, or that a rollback has undone."""
    states = states_of(folder)
    states.drop([number for number in states.numbers() if number > last_event])


def earlier_states(folder: PathLike) -> list[KeptState]:
    """Only those whose later answers are still remembered, and can be taken back."""
    first, last = journal.remembered_events(folder)
    states = states_of(folder)
    return states.listed([one for one in states.numbers() if one < last and not 0 < one < first])


def roll_back(folder: PathLike, wanted: Any) -> dict[str, Any]:
    states = states_of(folder)
    chosen_state(folder, earlier_states(folder), wanted)
    try:
        with closing(journal.Journal(folder)) as stored:
            entry = chosen_state(folder, earlier_states(folder), wanted)
            content = states.path_of(entry.number).read_bytes()
            from_bytes(content)  # it must be whole
            with atomic(states.folder / UNDONE) as file:
                file.write(stored.snapshot()[0])
            stored.return_to(content, entry.number)
            stored.commit()
            drop_states_after(folder, entry.number)
    except sqlite3.Error as error:
        raise journal.explained(folder, error) from error
    return entry.to_dict()
