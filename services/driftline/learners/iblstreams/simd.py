"""The few vector loops that the compiler does not find by itself, in portable LLVM IR.

They trust their offsets, and that arrays are contiguous and padded to a whole vector.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
BLOCK = 4 * LANES  # cases measured at once
WORD = 64  # distances compared at once

_SHORT, _INT, _LONG, _SINGLE = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
Points = np.typing.NDArray[np.int16]
Distances = np.typing.NDArray[np.int32]


def _emitting(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `emit(builder, *arguments)` callable from kernels. Arrays arrive as pointers."""

    def wrap(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            value = emit(builder, *arguments)
            return context.get_dummy_value() if value is None else value

        def typed(context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        typed.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(typed))

    return wrap


def _load(builder: Any, array: Any, index: Any, kind: Any, count: int) -> Any:
    return builder.load(builder.gep(array, [index]), typ=ir.VectorType(kind, count), align=1)


def _store(builder: Any, vector: Any, array: Any, index: Any) -> None:
    place = builder.bitcast(builder.gep(array, [index]), vector.type.as_pointer())
    builder.store(vector, place, align=1)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(lanes))


def _repeated(builder: Any, number: Any, count: int) -> Any:
    one = builder.bitcast(builder.trunc(number, _INT), ir.VectorType(_INT, 1))
    return _pick(builder, one, [0] * count)


def _offset(builder: Any, index: Any, stride: int, start: int = 0) -> Any:
    return builder.add(builder.mul(index, _LONG(stride)), _LONG(start))


@_emitting(types.void)
def measure_block(
    builder: Any,
    points: Any,
    query: Any,
    gaps: Any,
    measured: Any,
    pairs: Any,
    penalties: Any,
    distances: Any,
    minima: Any,
) -> None:
    """Squared distances from `query` to a block of points, added to their `penalties`.

    `points` is [pair of axes, case, 2]. The first `measured` pairs differ by subtraction, and the
    others by their `gaps` if they differ at all. `minima` is lowered to the result.
    """
    starts = [_LONG(start) for start in range(0, BLOCK, LANES)]
    sums = [
        cgutils.alloca_once_value(builder, _load(builder, penalties, start, _INT, LANES))
        for start in starts
    ]

    def in_every_lane(array: Any, pair: Any) -> Any:
        both = _load(builder, array, _offset(builder, pair, 2), _INT, 1)
        return builder.bitcast(_pick(builder, both, [0] * LANES), ir.VectorType(_SHORT, 2 * LANES))

    for first, stop, matching in ((_LONG(0), measured, False), (measured, pairs, True)):
        with cgutils.for_range(builder, stop, start=first) as loop:
            asked, gap = in_every_lane(query, loop.index), in_every_lane(gaps, loop.index)
            for part, total in enumerate(sums):
                start = _offset(builder, loop.index, 2 * BLOCK, 2 * LANES * part)
                stored = _load(builder, points, start, _SHORT, 2 * LANES)
                if matching:
                    differs = builder.icmp_signed("!=", stored, asked)
                    apart = builder.select(differs, gap, gap.type(None))
                else:
                    apart = builder.sub(stored, asked)
                wide = builder.sext(apart, ir.VectorType(_INT, 2 * LANES))
                squares = builder.mul(wide, wide)
                halves = (_pick(builder, squares, [*range(odd, 2 * LANES, 2)]) for odd in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
    for start, total in zip(starts, sums, strict=True):
        found, least = builder.load(total), _load(builder, minima, start, _INT, LANES)
        _store(builder, found, distances, start)
        lower = builder.select(builder.icmp_signed("<", found, least), found, least)
        _store(builder, lower, minima, start)


@_emitting(types.uint64)
def within(builder: Any, distances: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the WORD distances from `start`, set if it is at most `limit`."""
    found = _load(builder, distances, start, _INT, WORD)
    return builder.bitcast(builder.icmp_signed("<=", found, _repeated(builder, limit, WORD)), _LONG)


@_emitting(types.void)
def count_within_each(builder: Any, distances: Any, count: Any, limits: Any, counts: Any) -> None:
    """For each of BLOCK `limits`, how many of `count` distances are at most that."""
    bounds = _load(builder, limits, _LONG(0), _INT, BLOCK)
    beyond = cgutils.alloca_once_value(builder, bounds.type(None))
    with cgutils.for_range(builder, count) as loop:
        distance = _pick(builder, _load(builder, distances, loop.index, _INT, 1), [0] * BLOCK)
        minus_one = builder.sext(builder.icmp_signed(">", distance, bounds), bounds.type)
        builder.store(builder.add(builder.load(beyond), minus_one), beyond)
    total = _repeated(builder, count, BLOCK)
    _store(builder, builder.add(total, builder.load(beyond)), counts, _LONG(0))


@_emitting(types.int64)
def bit_count(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_emitting(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """64 if there is none."""
    return builder.cttz(bits, cgutils.false_bit)


@_emitting(types.void)
def sum_differences(
    builder: Any, table: Any, rows: Any, factors: Any, count: Any, query: Any, caps: Any, sums: Any
) -> None:
    """For LANES columns: the sum of factor x min((value - query)**2, cap) over `count` rows.

    `rows` holds each one's offset in `table`.
    """
    asked, cap = (_load(builder, array, _LONG(0), _SINGLE, LANES) for array in (query, caps))
    total = cgutils.alloca_once_value(builder, cap.type(None))
    with cgutils.for_range(builder, count) as loop:
        row = builder.load(builder.gep(rows, [loop.index]))
        apart = builder.fsub(_load(builder, table, row, _SINGLE, LANES), asked)
        square = builder.fmul(apart, apart)
        capped = builder.select(builder.fcmp_ordered("<", square, cap), square, cap)
        factor = _pick(builder, _load(builder, factors, loop.index, _SINGLE, 1), [0] * LANES)
        builder.store(builder.fadd(builder.load(total), builder.fmul(factor, capped)), total)
    _store(builder, builder.load(total), sums, _LONG(0))
