"""The few vector loops that the compiler does not find by itself, in portable LLVM IR.

They trust their offsets, and that arrays are contiguous and padded to a whole vector.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from driftline.kernels.intrinsics import (
    FLOAT32,
    INT16,
    INT32,
    INT64,
    broadcast,
    emitting,
    load_vector,
    shuffle,
    store_vector,
)
from driftline.kernels.numba_internals import alloca_once_value, for_range

LANES = 8
BLOCK = 4 * LANES  # cases measured at once
WORD = 64  # distances compared at once

Points = np.typing.NDArray[np.int16]
Distances = np.typing.NDArray[np.int32]


def _offset(builder: Any, index: Any, stride: int, start: int = 0) -> Any:
    return builder.add(builder.mul(index, INT64(stride)), INT64(start))


@emitting(types.void)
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
    starts = [INT64(start) for start in range(0, BLOCK, LANES)]
    sums = [
        alloca_once_value(builder, load_vector(builder, penalties, start, INT32, LANES))
        for start in starts
    ]

    def in_every_lane(array: Any, pair: Any) -> Any:
        both = load_vector(builder, array, _offset(builder, pair, 2), INT32, 1)
        return builder.bitcast(shuffle(builder, both, [0] * LANES), ir.VectorType(INT16, 2 * LANES))

    for first, stop, matching in ((INT64(0), measured, False), (measured, pairs, True)):
        with for_range(builder, stop, start=first) as loop:
            asked, gap = in_every_lane(query, loop.index), in_every_lane(gaps, loop.index)
            for part, total in enumerate(sums):
                start = _offset(builder, loop.index, 2 * BLOCK, 2 * LANES * part)
                stored = load_vector(builder, points, start, INT16, 2 * LANES)
                if matching:
                    differs = builder.icmp_signed("!=", stored, asked)
                    apart = builder.select(differs, gap, gap.type(None))
                else:
                    apart = builder.sub(stored, asked)
                wide = builder.sext(apart, ir.VectorType(INT32, 2 * LANES))
                squares = builder.mul(wide, wide)
                halves = (shuffle(builder, squares, [*range(odd, 2 * LANES, 2)]) for odd in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
    for start, total in zip(starts, sums, strict=True):
        found, least = builder.load(total), load_vector(builder, minima, start, INT32, LANES)
        store_vector(builder, found, distances, start)
        lower = builder.select(builder.icmp_signed("<", found, least), found, least)
        store_vector(builder, lower, minima, start)


@emitting(types.uint64)
def within(builder: Any, distances: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the WORD distances from `start`, set if it is at most `limit`."""
    found = load_vector(builder, distances, start, INT32, WORD)
    return builder.bitcast(
        builder.icmp_signed("<=", found, broadcast(builder, builder.trunc(limit, INT32), WORD)),
        INT64,
    )


@emitting(types.void)
def count_within_each(builder: Any, distances: Any, count: Any, limits: Any, counts: Any) -> None:
    """For each of BLOCK `limits`, how many of `count` distances are at most that."""
    bounds = load_vector(builder, limits, INT64(0), INT32, BLOCK)
    beyond = alloca_once_value(builder, bounds.type(None))
    with for_range(builder, count) as loop:
        distance = shuffle(
            builder, load_vector(builder, distances, loop.index, INT32, 1), [0] * BLOCK
        )
        minus_one = builder.sext(builder.icmp_signed(">", distance, bounds), bounds.type)
        builder.store(builder.add(builder.load(beyond), minus_one), beyond)
    total = broadcast(builder, builder.trunc(count, INT32), BLOCK)
    store_vector(builder, builder.add(total, builder.load(beyond)), counts, INT64(0))


@emitting(types.void)
def sum_differences(
    builder: Any, table: Any, rows: Any, factors: Any, count: Any, query: Any, caps: Any, sums: Any
) -> None:
    """For LANES columns: the sum of factor x min((value - query)**2, cap) over `count` rows.

    `rows` holds each one's offset in `table`.
    """
    asked, cap = (load_vector(builder, array, INT64(0), FLOAT32, LANES) for array in (query, caps))
    total = alloca_once_value(builder, cap.type(None))
    with for_range(builder, count) as loop:
        row = builder.load(builder.gep(rows, [loop.index]))
        apart = builder.fsub(load_vector(builder, table, row, FLOAT32, LANES), asked)
        square = builder.fmul(apart, apart)
        capped = builder.select(builder.fcmp_ordered("<", square, cap), square, cap)
        factor = shuffle(
            builder, load_vector(builder, factors, loop.index, FLOAT32, 1), [0] * LANES
        )
        builder.store(builder.fadd(builder.load(total), builder.fmul(factor, capped)), total)
    store_vector(builder, builder.load(total), sums, INT64(0))
