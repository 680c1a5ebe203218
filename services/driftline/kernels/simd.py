"""Arithmetic on 32 rows at once, and sets of rows as bits.

A word is 32 rows: word `w` of an array is its items `32 * w` onwards, and item `w` of a Cover.
`Lanes` take +, -, * and / with each other or with a number. Comparing them gives a word's bits,
which a loop that numba vectorises by itself cannot. Only kernels can use them.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from driftline.kernels.intrinsics import (
    INT32,
    broadcast,
    load_vector,
    shuffle,
    store_vector,
)
from driftline.kernels.numba_internals import (
    data_pointer,
    get_or_insert_function,
)

WORD = 32
# A running sum has only this many lanes, so that several fit in the registers.
SUM_LANES = 8
_CACHE_LINE = 64

Lanes = Any

# Each row's bit in its word. In this order a comparison is packed in a few cheap instructions.
BIT_OF_ROW = np.arange(WORD) % 8 * 4 + np.arange(WORD) // 8


def padded(rows: int, width: int, dtype: type[np.number[Any]] = np.float32) -> NDArray[Any]:
    """Zeros in whole words, each row starting a cache line.

    Rows get a line to spare: a power of two apart, they would compete for the same few.
    """
    line = _CACHE_LINE // np.dtype(dtype).itemsize
    width += -width % WORD + line
    memory = np.zeros(rows * width + line, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * width].reshape(rows, width)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = WORD) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        item = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(item, kind.count))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    if given == wanted:
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted.count)


def _add_parts(builder: Any, vector: Any, count: int) -> Any:
    starts = range(0, vector.type.count, count)
    return reduce(builder.fadd, [shuffle(builder, vector, range(s, s + count)) for s in starts])


def _locate(context: Any, builder: Any, kind: Any, lanes: Any, array: Any, word: Any) -> Any:
    assert (kind.ndim, kind.layout, kind.dtype) == (1, "C", lanes.dtype)
    return data_pointer(context, builder, kind, array), builder.mul(word, word.type(lanes.count))


# What it decorates takes the arguments' types, and returns a signature and what emits its code.
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _loading(kind: _LanesType, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, first = _locate(context, builder, array, kind, *values)
        return load_vector(builder, data, first, context.get_value_type(kind.dtype), kind.count)

    return kind(array, types.intp), emit


@_operation
def load(_: Any, array: Any, word: Any) -> Any:
    """One word of an array, which must reach to the word's end as `padded` ones do."""
    return _loading(_LanesType(array.dtype), array)


@_operation
def load_sum(_: Any, array: Any, index: Any) -> Any:
    """One of the running sums that an array holds, SUM_LANES items each."""
    return _loading(_LanesType(array.dtype, SUM_LANES), array)


@_operation
def store(_: Any, array: Any, word: Any, lanes: Any) -> Any:
    """The inverse of `load` and of `load_sum`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        store_vector(builder, values[2], *_locate(context, builder, array, lanes, *values[:2]))

    return types.void(array, types.intp, lanes), emit


@_operation
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], WORD)

    return _LanesType(number)(number), emit


@_operation
def where(_: Any, bits: Any, lanes: Any, otherwise: Any) -> Any:
    """`lanes` where a bit is set. `otherwise` may be a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own = ir.Constant(ir.VectorType(INT32, WORD), (1 << BIT_OF_ROW).tolist())
        bits = builder.and_(broadcast(builder, values[0], WORD), own)
        is_set = builder.icmp_unsigned("==", bits, own)
        rest = _as_lanes(context, builder, values[2], otherwise, lanes)
        return builder.select(is_set, values[1], rest)

    return lanes(types.int32, lanes, otherwise), emit


@_operation
def fold(_: Any, lanes: Any) -> Any:
    """A word's part of a running sum."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _add_parts(builder, values[0], SUM_LANES)

    return _LanesType(lanes.dtype, SUM_LANES)(lanes), emit


@_operation
def total(_: Any, lanes: Any) -> Any:
    """The sum of all lanes, as a float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while vector.type.count > 1:
            vector = _add_parts(builder, vector, vector.type.count // 2)
        result = builder.extract_element(vector, INT32(0))
        return context.cast(builder, result, lanes.dtype, types.float64)

    return types.float64(lanes), emit


@_operation
def magnitude(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = values[0].type, f"llvm.fabs.v{lanes.count}f{lanes.dtype.bitwidth}"
        function = get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, values)

    return lanes(lanes), emit


def _choosing(comparison: str, lanes: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bound = _as_lanes(context, builder, values[1], limit, lanes)
        return builder.select(builder.fcmp_ordered(comparison, values[0], bound), values[0], bound)

    return lanes(lanes, limit), emit


@_operation
def at_least(_: Any, lanes: Any, limit: Any) -> Any:
    """The lanes, raised to a limit. NaN becomes the limit, here and in `at_most`."""
    return _choosing(">", lanes, limit)


@_operation
def at_most(_: Any, lanes: Any, limit: Any) -> Any:
    return _choosing("<", lanes, limit)


def _as_bits(builder: Any, truths: Any) -> Any:
    """Byte 0 of the first eight lanes, byte 1 of the next eight and so on: none changes place."""
    wide = builder.sext(truths, ir.VectorType(INT32, WORD))
    octets = builder.bitcast(wide, ir.VectorType(ir.IntType(8), 4 * WORD))
    picked = shuffle(builder, octets, [bit % 4 * WORD + bit for bit in range(WORD)])
    return builder.bitcast(builder.icmp_signed("<", picked, picked.type(None)), INT32)


def _define(symbol: Any, compares: bool, instruction: Callable[[Any, Any, Any], Any]) -> None:
    def lanes_among(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, _LanesType)), None)

    def result(left: Any, right: Any) -> Any:
        lanes = lanes_among(left, right)
        return types.int32 if lanes and compares else lanes

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, operands = lanes_among(*signature.args), zip(values, signature.args, strict=True)
        left, right = (_as_lanes(context, builder, *operand, lanes) for operand in operands)
        made = instruction(builder, left, right)
        return _as_bits(builder, made) if compares else made

    type_callable(symbol)(lambda context: result)
    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *pair)(emit)


_define(operator.add, False, ir.IRBuilder.fadd)
_define(operator.iadd, False, ir.IRBuilder.fadd)
_define(operator.sub, False, ir.IRBuilder.fsub)
_define(operator.mul, False, ir.IRBuilder.fmul)
_define(operator.truediv, False, ir.IRBuilder.fdiv)
_define(operator.gt, True, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.le, True, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_define(operator.eq, True, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
