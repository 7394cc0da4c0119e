"""Copies of a blank state, made several times faster than its constructors would.

All the arrays of a copy lie in one block of memory, whose pages cost nothing until they are used.
"""

import collections
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from driftwise._base import spill
from driftwise._compiled.state import State, address_of

Root = TypeVar("Root", bound=State)
_MOST_BLUEPRINTS, _WORTHWHILE_REQUESTS = 64, 4
_LINE_BYTES = 64  # an array keeps its place within a cache line


class _Part(NamedTuple):
    """One state. Its attributes name arrays and other states by their numbers."""

    kind: type[State]
    table: int
    shared: dict[str, Any]
    arrays: list[tuple[str, int]]
    states: list[tuple[str, int]]
    groups: list[tuple[str, type, list[int]]]  # tuples and lists of states


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    if array.base is None:
        return array
    if not isinstance(array.base, np.ndarray):  # its copy would be parted from what it views
        raise TypeError("a state's array must be NumPy's own, or a view of one")
    return _owner(array.base)


class Blueprint(Generic[Root]):
    """Attributes that are neither arrays nor states are shared, and so is any method in Python."""

    def __init__(self, root: Root) -> None:
        self._states: list[State] = [root]
        self._arrays: list[NDArray[Any]] = []
        self._numbers = {id(root): 0}
        self._parts = [self._part_of(state) for state in self._states]  # which grows meanwhile
        self._lay_out()
        del self._states, self._arrays, self._numbers

    def _number(self, member: Any, members: list[Any]) -> int:
        if id(member) not in self._numbers:
            self._numbers[id(member)] = len(members)
            members.append(member)
        return self._numbers[id(member)]

    def _part_of(self, state: State) -> _Part:
        part = _Part(type(state), self._number(state._table, self._arrays), {}, [], [], [])
        for name, value in vars(state).items():
            if isinstance(value, State):
                part.states.append((name, self._number(value, self._states)))
            elif isinstance(value, np.ndarray) and value.size:
                part.arrays.append((name, self._number(value, self._arrays)))
            elif type(value) in (tuple, list) and all(isinstance(one, State) for one in value):
                numbers = [self._number(one, self._states) for one in value]
                part.groups.append((name, type(value), numbers))
            elif not isinstance(value, memoryview):
                part.shared[name] = value
        return part

    def _lay_out(self) -> None:
        """What is not zero goes first, to be copied in one piece. The largest arrays go last."""
        owners = {id(owner): owner for owner in map(_owner, self._arrays)}
        filled = {key: owner.tobytes() for key, owner in owners.items()}
        filled = {key: content for key, content in filled.items() if content.strip(b"\0")}
        image, shifts, self._size = bytearray(), {}, 0
        for key in sorted(owners, key=lambda key: (key not in filled, owners[key].nbytes)):
            address = address_of(owners[key])
            start = self._size + (address - self._size) % _LINE_BYTES
            shifts[key], self._size = start - address, start + owners[key].nbytes
            if key in filled:
                image += bytes(start - len(image)) + filled[key]

        def offset_of(array: NDArray[Any]) -> int:
            return address_of(array) + shifts[id(_owner(array))]

        self._views = [(one.shape, one.dtype, offset_of(one)) for one in self._arrays]
        pointers = [
            (offset_of(holder) // 8 + word, offset_of(target))
            for state in self._states
            for holder, word, target in state.pointers()
            if target.size
        ]
        self._words, self._targets = np.array(pointers, np.int64).T.copy()
        self._image = np.frombuffer(image, np.uint8)

    def build(self) -> Root:
        block = spill.block(self._size)
        block[: len(self._image)] = self._image
        start = address_of(block)
        block.view(np.int64)[self._words] = self._targets + start
        arrays: list[Any] = [np.ndarray(shape, kind, block, at) for shape, kind, at in self._views]
        states: list[Any] = [object.__new__(part.kind) for part in self._parts]
        for state, part in zip(states, self._parts, strict=True):
            own = state.__dict__ = part.shared.copy()
            for name, number in part.arrays:
                own[name] = arrays[number]
            for name, number in part.states:
                own[name] = states[number]
            for name, kind, numbers in part.groups:
                own[name] = kind(states[number] for number in numbers)
            own["_address"] = start + self._views[part.table][-1]
        return states[0]  # type: ignore[no-any-return]


class Blueprints:
    """For each kind of state that is asked for often, up to a limit."""

    def __init__(self) -> None:
        self._requests: collections.Counter[Hashable] = collections.Counter()
        self._made: dict[Hashable, Blueprint[Any]] = {}

    def build(self, kind: Hashable, construct: Callable[[], Root]) -> Root:
        if blueprint := self._made.get(kind):
            return blueprint.build()  # type: ignore[no-any-return]
        state = construct()
        if len(self._made) < _MOST_BLUEPRINTS:
            self._requests[kind] += 1
            if self._requests[kind] >= _WORTHWHILE_REQUESTS:
                self._made[kind] = Blueprint(state)
        return state
