"""Helpers for writing LLVM IR, and the instructions on bits that numba has no function for."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from driftline.kernels.numba_internals import data_pointer, unpack_tuple

INT16, INT32, INT64, FLOAT32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()


def emitting(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `emit(builder, *arguments)` callable from kernels: arrays as pointers, else int64."""

    def wrap(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(signature.args[0], unpack_tuple(builder, packed[0]), strict=True)
            arguments = [
                data_pointer(context, builder, kind, value)
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in given
            ]
            return emit(builder, *arguments)

        def typed(context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(typed))

    return wrap


def load_vector(builder: Any, data: Any, index: Any, kind: Any, count: int) -> Any:
    return builder.load(builder.gep(data, [index]), typ=ir.VectorType(kind, count), align=1)


def store_vector(builder: Any, vector: Any, data: Any, index: Any) -> None:
    place = builder.bitcast(builder.gep(data, [index]), vector.type.as_pointer())
    builder.store(vector, place, align=1)


def shuffle(builder: Any, vector: Any, lanes: list[int] | range) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(lanes))(list(lanes)))


def broadcast(builder: Any, value: Any, count: int) -> Any:
    lone = ir.VectorType(value.type, 1)(None)
    return shuffle(builder, builder.insert_element(lone, value, INT32(0)), [0] * count)


@emitting(types.int64)
def popcount(builder: Any, bits: Any) -> Any:
    """How many bits are set. Make a narrower word unsigned first, or its sign would count too."""
    return builder.ctpop(bits)


@emitting(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""
    return builder.cttz(bits, ir.IntType(1)(0))
