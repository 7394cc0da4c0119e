"""Teaches Numba to read, write and call through the table of a `State`."""

import functools
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import NativeValue, models, register_model, unbox

_WORD = ir.IntType(64)
_TABLE = _WORD.as_pointer()
_METHOD = ir.FunctionType(ir.VoidType(), [_TABLE, _TABLE]).as_pointer()
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


class Field(NamedTuple):
    offset: int
    words: int  # an array takes one for its address and one for each dimension
    kind: Any  # int, float, bool or a Numba type

    @property
    def numba_type(self) -> Any:
        return _SCALARS.get(self.kind, self.kind)


class Layout(NamedTuple):
    fields: dict[str, Field]
    methods: dict[str, int]
    size: int


class StateType(types.Type):  # type: ignore[misc]
    """Only the class's name, so that it pickles into Numba's cache."""


_layouts: dict[str, Layout] = {}


def register(name: str, layout: Layout) -> StateType:
    _layouts[name] = layout
    return StateType(name)


def array_type(element: Any, dimensions: int) -> Any:
    element = element if isinstance(element, StateType) else numba.from_dtype(element)
    return types.Array(element, dimensions, "C")


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, state_type: StateType) -> None:
        super().__init__(manager, state_type, _TABLE)


def _unbox(state_type: StateType, state: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(state, "_address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, _TABLE))


class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, state_type: StateType, name: str) -> Any:
        layout = _layouts[state_type.name]
        if name in layout.fields:
            return layout.fields[name].numba_type
        if name not in layout.methods:
            return None

        class Call(templates.AbstractTemplate):  # type: ignore[misc]
            key = ("driftwise method", name)

            def generic(self, arguments: Any, keywords: Any) -> Any:
                return templates.signature(types.void, *arguments, recvr=self.this)

        return types.BoundFunction(Call, state_type)


def _word(builder: Any, table: Any, offset: int, value_type: Any = _WORD) -> Any:
    return builder.bitcast(builder.gep(table, [_WORD(offset)]), value_type.as_pointer())


def _load_fixed(builder: Any, place: Any) -> Any:
    """An address or a length. No kernel changes one, so it need not be read again after a store."""
    loaded = builder.load(place)
    loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


def _get(context: Any, builder: Any, state_type: StateType, table: Any, name: str) -> Any:
    field = _layouts[state_type.name].fields[name]
    kind = field.numba_type
    if kind == types.boolean:
        return cgutils.is_not_null(builder, builder.load(_word(builder, table, field.offset)))
    if not isinstance(kind, types.Array):
        place = _word(builder, table, field.offset, context.get_value_type(kind))
        return _load_fixed(builder, place) if isinstance(kind, StateType) else builder.load(place)
    array = context.make_array(kind)(context, builder)
    shape = [
        _load_fixed(builder, _word(builder, table, field.offset + 1 + i)) for i in range(kind.ndim)
    ]
    item_size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [item_size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = _load_fixed(builder, _word(builder, table, field.offset, array.data.type))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
    )
    return array._getvalue()


def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (state_type, given_type), (table, value) = signature.args, arguments
    field = _layouts[state_type.name].fields[name]
    if field.kind not in _SCALARS:
        raise TypeError(f"a kernel can assign only to scalar fields, not to {name}")
    value = context.cast(builder, value, given_type, field.numba_type)
    if field.kind is bool:
        value = builder.zext(value, _WORD)
    builder.store(value, _word(builder, table, field.offset, value.type))


@functools.cache
def declare_method(name: str) -> None:
    """Lower `state.name(argument)` to a call through the pointer in the state's table."""

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = _layouts[signature.args[0].name].methods[name]
        builder.call(builder.load(_word(builder, arguments[0], offset, _METHOD)), arguments)
        return context.get_dummy_value()

    imputils.lower_builtin(("driftwise method", name), StateType, StateType)(call)


register_model(StateType)(_Model)
unbox(StateType)(_unbox)
templates.infer_getattr(_Attributes)
imputils.lower_getattr_generic(StateType)(_get)
imputils.lower_setattr_generic(StateType)(_set)
