"""Eight float32 values that kernels treat as one.

Loops here are too short for automatic vectorisation to pay, so the vectors are explicit. They
take `+ - * /` with each other and with numbers, and `lanes[i]` reads one value. The order of every
sum is fixed. Arrays that are read this way have a last axis that is a multiple of `LANES`.
Indices do not wrap around. With NUMBA_BOUNDSCHECK=1, all eight places must lie in the last axis.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
Lanes = Any

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded(size: int) -> int:
    """The next multiple of `LANES`."""
    return -(-size // LANES) * LANES


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


register_model(_LanesType)(_Model)
_lanes = _LanesType("Lanes")


def _vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    number = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, _INTS([0] * LANES))


def _unary(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    def typer(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, _vector(context, builder, arguments[0], value))

        return result(value), generate

    return intrinsic(typer)


def _binary(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    def typer(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_vector(context, builder, *pair) for pair in pairs))

        return result(left, right), generate

    return intrinsic(typer)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array[index]`; an index with fewer axes stands for the start of a row."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    else:
        given = zip([arguments[1]], [index_type], strict=True)
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    indices += [context.get_constant(types.intp, 0)] * (array_type.ndim - len(indices))
    if context.enable_boundscheck:
        shape = cgutils.unpack_tuple(builder, array.shape)
        last_lane = builder.add(indices[-1], context.get_constant(types.intp, LANES - 1))
        for index, length in [*zip(indices, shape, strict=True), (last_lane, shape[-1])]:
            cgutils.do_boundscheck(context, builder, index, length)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return (_lanes(array, index), generate) if array.dtype == types.float32 else None


def _store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(context, builder, arguments[2], value)
        builder.store(vector, _pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.void(array, index, value), generate) if array.dtype == types.float32 else None


def _lane(typing_context: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.enable_boundscheck:
            lane = context.cast(builder, arguments[1], index, types.intp)
            cgutils.do_boundscheck(context, builder, lane, lane.type(LANES))
        return builder.extract_element(*arguments)

    return types.float32(vector, index), generate


def _with_lane(typing_context: Any, vector: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[2], value, types.float32)
        return builder.insert_element(arguments[0], number, arguments[1])

    return _lanes(vector, index, value), generate


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [vector])


def _pick(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            partners = _INTS([lane ^ step for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, _INT(0))

    return emit


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _VECTOR([coefficients[-1]] * LANES)
    for coefficient in reversed(coefficients[:-1]):
        product = builder.fmul(value, x, flags=("contract",))
        value = builder.fadd(product, _VECTOR([coefficient] * LANES), flags=("contract",))
    return value


def _exp(builder: Any, x: Any) -> Any:
    """2^n·e^r with |r| ≤ ln(2)/2, by Taylor's series. Inputs are held within ±60."""
    x = _pick("<")(builder, _pick(">")(builder, x, _VECTOR([-60.0] * LANES)), _VECTOR([60.0] * 8))
    power = _call(builder, "rint", builder.fmul(x, _VECTOR([1.4426950408889634] * LANES)))
    rest = builder.fsub(x, builder.fmul(power, _VECTOR([0.6931471805599453] * LANES)))
    series = _polynomial(builder, rest, [1.0, 1.0, 1 / 2, 1 / 6, 1 / 24, 1 / 120])
    exponent = builder.shl(builder.fptosi(power, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _VECTOR)


def _log(builder: Any, x: Any) -> Any:
    """For positive x = 2^n·m with m near 1: n·ln(2) + 2·artanh((m − 1)/(m + 1))."""
    bits, one = builder.bitcast(x, _INTS), _VECTOR([1.0] * LANES)
    power = builder.ashr(builder.sub(bits, _INTS([0x3F3504F3] * LANES)), _INTS([23] * LANES))
    rest = builder.bitcast(builder.sub(bits, builder.shl(power, _INTS([23] * LANES))), _VECTOR)
    ratio = builder.fdiv(builder.fsub(rest, one), builder.fadd(rest, one))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2.0, 2 / 3, 2 / 5])
    whole = builder.fmul(builder.sitofp(power, _VECTOR), _VECTOR([0.6931471805599453] * LANES))
    return builder.fadd(whole, builder.fmul(ratio, series))


def _below(builder: Any, left: Any, right: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("<", left, right), _VECTOR)


def _bits_below(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))
    return builder.zext(mask, ir.IntType(64))


def _shifted(builder: Any, before: Any, vector: Any) -> Any:
    return builder.shuffle_vector(before, vector, _INTS(list(range(LANES - 1, 2 * LANES - 1))))


load = intrinsic(_load)
store = intrinsic(_store)
# A copy with one value replaced. To store that value and then load all eight stalls the processor.
with_lane = intrinsic(_with_lane)
spread = _unary(lambda builder, vector: vector)
sqrt = _unary(lambda builder, vector: _call(builder, "sqrt", vector))
absolute = _unary(lambda builder, vector: _call(builder, "fabs", vector))
exp = _unary(_exp)
log = _unary(_log)
total = _unary(_fold(lambda builder, a, b: builder.fadd(a, b)), types.float32)
largest = _unary(_fold(_pick(">")), types.float32)
maximum = _binary(_pick(">"))
minimum = _binary(_pick("<"))
below = _binary(_below)  # 1 where left < right, else 0
bits_below = _binary(_bits_below, types.int64)  # the same, as the bits of an integer
shifted = _binary(_shifted)  # the last of left, then all but the last of right


def _define(symbols: tuple[Any, ...], implementation: Any) -> None:
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (
            (lambda left, right: implementation(left, right)) if _lanes in (left, right) else None
        )

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True, "_nrt": False})(choose)


def _arithmetic(name: str) -> Any:
    return _binary(lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",)))


_define((operator.add, operator.iadd), _arithmetic("fadd"))
_define((operator.sub, operator.isub), _arithmetic("fsub"))
_define((operator.mul, operator.imul), _arithmetic("fmul"))
_define((operator.truediv, operator.itruediv), _arithmetic("fdiv"))
_define((operator.getitem,), intrinsic(_lane))
