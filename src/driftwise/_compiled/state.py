"""Objects that Python and kernels share.

A `State` declares its fields by annotation: `int`, `float`, `bool`, arrays, other states, or a
tuple of states. Its fields stand in one table of 64-bit words, and a kernel receives the address
of that table. So a call costs the same however much the state holds, and kernels can assign to
scalar fields. Python owns all the memory. Fields whose names begin with `_` are scratch, constant
or derived: they are not saved, and not carried over when a state grows.

A method marked `@abstract` is called through a function pointer. The replay loop is therefore
compiled once for all learners, and a learner is compiled only when it is used. Such a method takes
one other state and returns nothing. Mark an implementation `@compiled`, or leave it as Python.
"""

import ctypes
import functools
import threading
import typing
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from driftwise._base import spill
from driftwise._compiled.kernel import callback
from driftwise._compiled.lowering import (
    Field,
    Layout,
    array_type,
    declare_method,
    register,
)

Floats = Annotated[NDArray[np.float32], np.float32, 1]
Floats2 = Annotated[NDArray[np.float32], np.float32, 2]
Floats3 = Annotated[NDArray[np.float32], np.float32, 3]
Doubles = Annotated[NDArray[np.float64], np.float64, 1]
Doubles2 = Annotated[NDArray[np.float64], np.float64, 2]
Doubles3 = Annotated[NDArray[np.float64], np.float64, 3]
Doubles4 = Annotated[NDArray[np.float64], np.float64, 4]
Flags = Annotated[NDArray[np.bool_], np.bool_, 1]
Flags2 = Annotated[NDArray[np.bool_], np.bool_, 2]
Ints = Annotated[NDArray[np.int32], np.int32, 1]
Ints2 = Annotated[NDArray[np.int32], np.int32, 2]
Longs = Annotated[NDArray[np.int64], np.int64, 1]
Longs2 = Annotated[NDArray[np.int64], np.int64, 2]
Longs3 = Annotated[NDArray[np.int64], np.int64, 3]

Method = TypeVar("Method", bound=Callable[..., None])

_POINTER_PAIR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_SCALAR_FORMATS = {int: "q", float: "d", bool: "q"}
_SPARED_BYTES = 2**15  # in a larger array, pages of zeros are worth leaving untouched
_method_lock = threading.Lock()  # so that no thread keeps the address of a discarded duplicate
deferred: dict[int, BaseException] = {}  # by thread: what a Python method raised under a kernel


def abstract(method: Method) -> Method:
    """Declare a method that kernels call on whichever subclass they are given."""
    declare_method(method.__name__)
    method.is_abstract = True  # type: ignore[attr-defined]
    return method


def compiled(method: Method) -> Method:
    """Implement an abstract method as a kernel."""
    method.is_compiled = True  # type: ignore[attr-defined]
    return method


def raise_deferred() -> None:
    """After a kernel returns, raise what a Python method raised while the kernel ran."""
    if deferred and (error := deferred.pop(threading.get_ident(), None)):
        raise error


def address_of(array: NDArray[Any]) -> int:
    if array.size and array.flags.writeable:  # several times quicker
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return int(array.__array_interface__["data"][0])


def floats(*shape: int, fill: float = 0.0) -> NDArray[np.float32]:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    size = functools.reduce(int.__mul__, shape)
    block = np.zeros(size + 16, np.float32)
    start = -address_of(block) % 64 // 4
    array = block[start : start + size].reshape(shape)
    if fill:
        array.fill(fill)
    return array


class _Scalar:
    def __init__(self, offset: int, kind: type) -> None:
        self.offset, self.kind, self.view = offset, kind, "_" + _SCALAR_FORMATS[kind]

    def __get__(self, state: "State", owner: type) -> Any:
        return self.kind(getattr(state, self.view)[self.offset])

    def __set__(self, state: "State", value: Any) -> None:
        getattr(state, self.view)[self.offset] = self.kind(value)


class _Reference:
    """An array or a state. It has no `__get__`, so Python reads it at the usual speed."""

    def __init__(self, name: str, offset: int, array: tuple[type, int] | None) -> None:
        self.name, self.offset, self.array = name, offset, array

    def __set__(self, state: "State", value: Any) -> None:
        state.__dict__[self.name] = value
        if isinstance(value, State):
            state._q[self.offset] = value._address
            return
        if isinstance(value, tuple):
            value = np.array([member._address for member in value], np.int64)
            state.__dict__[f"{self.name} addresses"] = value
        elif (value.dtype, value.ndim) != self.array or not value.flags.c_contiguous:
            raise TypeError(f"{self.name} must be a contiguous array of {self.array}")
        words, place = state._q, self.offset
        words[place] = address_of(value)
        for length in value.shape:
            words[place := place + 1] = length


class State:
    """See the module's description."""

    growing: ClassVar[tuple[str, ...]] = ()  # arrays whose size the state chooses as it goes
    _numba_type_: ClassVar[Any]
    _layout: ClassVar[Layout] = Layout({}, {}, 0)

    def __init_subclass__(cls) -> None:
        fields, methods = dict(cls._layout.fields), dict(cls._layout.methods)
        size = cls._layout.size
        for name, member in list(vars(cls).items()):
            if getattr(member, "is_abstract", False):
                methods[name] = size
                size += 1
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if name not in fields and typing.get_origin(hint) is not ClassVar:
                fields[name] = cls._declare(name, hint, size)
                size += fields[name].words
        cls._layout = Layout(fields, methods, size)
        cls._numba_type_ = register(f"{cls.__module__}.{cls.__qualname__}", cls._layout)

    @classmethod
    def _declare(cls, name: str, hint: Any, offset: int) -> Field:
        if hint in _SCALAR_FORMATS:
            setattr(cls, name, _Scalar(offset, hint))
            return Field(offset, 1, hint)
        if typing.get_origin(hint) is Annotated:
            dtype, dimensions = hint.__metadata__
            setattr(cls, name, _Reference(name, offset, (dtype, dimensions)))
            return Field(offset, 1 + dimensions, array_type(dtype, dimensions))
        setattr(cls, name, _Reference(name, offset, None))
        if typing.get_origin(hint) is tuple:
            return Field(offset, 2, array_type(typing.get_args(hint)[0]._numba_type_, 1))
        return Field(offset, 1, hint._numba_type_)

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        state = super().__new__(cls)
        state._table = np.zeros(cls._layout.size or 1, np.int64)
        state._address = address_of(state._table)
        for name, offset in cls._layout.methods.items():
            state._q[offset] = _compiled_address(cast(type, cls), name) or state._bind(name)
        return state

    if typing.TYPE_CHECKING:
        _table: NDArray[np.int64]
        _address: int

    # Kernels alone use most states, so these views of the table are made only when needed.
    @functools.cached_property
    def _q(self) -> Any:
        return self._table.data

    @functools.cached_property
    def _d(self) -> Any:
        return self._table.data.cast("B").cast("d")

    def word_of(self, name: str) -> Any:
        """A view of one integer or flag, at index 0. It is several times quicker than the field."""
        return self._q[self._layout.fields[name].offset :]

    def pointers(self) -> Iterator[tuple[NDArray[Any], int, NDArray[Any]]]:
        """Each address that it holds: in which array, at which word, and of which array."""
        for name, field in self._layout.fields.items():
            value = self.__dict__.get(name)
            if isinstance(value, tuple):
                value, members = self.__dict__[f"{name} addresses"], value
                yield from ((value, word, one._table) for word, one in enumerate(members))
            if value is not None:
                yield self._table, field.offset, value._table if isinstance(value, State) else value

    def _bind(self, name: str) -> int:
        """The address at which kernels find a method that is written in Python."""
        method = getattr(type(self), name)

        def call(own_address: int, argument_address: int) -> None:
            if threading.get_ident() not in deferred:
                try:
                    method(self, _arguments[argument_address])
                except BaseException as error:  # it cannot pass through compiled frames
                    deferred[threading.get_ident()] = error

        pointer = self.__dict__[f"{name} pointer"] = _POINTER_PAIR(call)
        return int(ctypes.cast(pointer, ctypes.c_void_p).value or 0)

    def own_arrays(self) -> dict[str, NDArray[Any]]:
        """What this part saves, by name, as writable views. A scalar has no dimensions."""
        arrays = {}
        for name, field in self._layout.fields.items():
            if name.startswith("_"):
                continue
            if field.kind in _SCALAR_FORMATS:
                word = self._table[field.offset, ...]
                arrays[name] = word.view(np.float64) if field.kind is float else word
            elif isinstance(value := getattr(self, name), np.ndarray):
                arrays[name] = value
        return arrays

    def derive(self) -> None:
        """Make again the fields that follow from the saved ones."""

    def _parts(self, prefix: str = "") -> Iterator[tuple[str, "State"]]:
        """This state and all within it. Members of a tuple go by `name`, if they have one."""
        for name in _saved_fields(cast(type, type(self))).parts:
            value = self.__dict__.get(name)
            if isinstance(value, State):
                yield from value._parts(f"{prefix}{name}.")
            elif isinstance(value, tuple):
                for key, member in _named(value):
                    yield from member._parts(f"{prefix}{name}.{key}.")
        yield prefix, self

    def stored(self) -> dict[str, NDArray[Any]]:
        """The arrays of every part, by their dotted names."""
        return {
            prefix + name: array
            for prefix, part in self._parts()
            for name, array in part.own_arrays().items()
        }

    def growing_arrays(self) -> dict[str, tuple["State", str]]:
        """The owner and the field of each, by its dotted name."""
        parts = self._parts()
        return {prefix + name: (part, name) for prefix, part in parts for name in part.growing}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Copy in arrays by name. A smaller one fills the start of each axis."""
        own, growing = self.stored(), self.growing_arrays()
        for name, values in saved.items():
            if name in growing:
                setattr(*growing[name], np.array(values, order="C"))
            else:
                _copy_in(own[name], values)
        for _, part in self._parts():
            part.derive()

    def take_from(self, smaller: "State", but: "State | None" = None) -> None:
        """A quick `restore`, from a state of this class or a base, which it replaces."""
        fields, own, theirs = (
            _saved_fields(cast(type, type(smaller))),
            self.__dict__,
            smaller.__dict__,
        )
        self._table[fields.scalars] = smaller._table[fields.scalars]
        for name in fields.arrays:
            if name in self.growing:
                setattr(self, name, spill.out_of_block(theirs[name]))
            elif name in theirs:
                _copy_in(own[name], theirs[name])
        for name in fields.parts:
            if isinstance(part := theirs.get(name), tuple):
                members = dict(_named(own[name]))
                for key, member in _named(part):
                    members[key].take_from(member)
            elif part is not None and part is not but:
                own[name].take_from(part)
        self.derive()

    def __reduce__(self) -> Any:
        raise TypeError("a state holds addresses; save the model that owns it")


class Argument(State):
    """A state that is passed to abstract methods. Python implementations find it by address."""

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        state = super().__new__(cls)
        _arguments[state._address] = state
        return state


_arguments: "weakref.WeakValueDictionary[int, State]" = weakref.WeakValueDictionary()


class _SavedFields(NamedTuple):
    scalars: NDArray[np.int64]  # their places in the table
    arrays: list[str]
    parts: list[str]


@functools.cache
def _saved_fields(kind: Any) -> _SavedFields:
    fields = {name: one for name, one in kind._layout.fields.items() if not name.startswith("_")}
    scalars = [one.offset for one in fields.values() if one.kind in _SCALAR_FORMATS]
    others = [name for name, one in fields.items() if one.kind not in _SCALAR_FORMATS]
    arrays = [name for name in others if getattr(kind, name).array]
    return _SavedFields(
        np.array(scalars, int), arrays, [one for one in others if one not in arrays]
    )


def _named(members: tuple[State, ...]) -> Iterator[tuple[Any, State]]:
    return ((getattr(member, "name", index), member) for index, member in enumerate(members))


def _copy_in(place: NDArray[Any], values: NDArray[Any]) -> None:
    if values.nbytes >= _SPARED_BYTES:
        spill.copy_into(place, values)
    elif place.shape == values.shape:
        place[...] = values
    else:
        place[tuple(map(slice, values.shape))] = values


def compiled_methods(kind: type[State]) -> Iterator[tuple[Callable[..., None], tuple[Any, Any]]]:
    """Each with the types of its two arguments."""
    for name in kind._layout.methods:
        if getattr(method := getattr(kind, name), "is_compiled", False):
            hints = typing.get_type_hints(method)
            (argument,) = (hint for name, hint in hints.items() if name != "return")
            yield method, (kind._numba_type_, argument._numba_type_)


_callback = functools.cache(callback)  # which also keeps the code alive


@functools.cache
def _compiled_address(kind: Any, name: str) -> int:
    """0 for a method that is written in Python."""
    for method, types in compiled_methods(kind):
        if method is getattr(kind, name):
            with _method_lock:
                return int(_callback(method, *types).address)
    return 0
