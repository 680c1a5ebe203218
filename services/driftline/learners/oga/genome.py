"""A rule's chromosome: a few conditions, all of which must hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Singles
from driftline.learners.evolution.approximate import f32

MAX_CONDITIONS = 5
MAX_SET = 6

# The first UNUSED condition ends a rule.
UNUSED, ABOVE, AT_MOST, AMONG, MISSING = range(5)

# `values` holds one threshold, or `count` category codes.
CONDITION = np.dtype([("feature", "i4"), ("op", "i2"), ("count", "i2"), ("values", "f8", MAX_SET)])

Genome = NDArray[Any]  # [MAX_CONDITIONS] of CONDITION
Genomes = NDArray[Any]  # [rule, MAX_CONDITIONS] of CONDITION


def new_genomes(count: int) -> Genomes:
    return np.zeros((count, MAX_CONDITIONS), CONDITION)


@subkernel
def length(genome: Genome) -> int:
    count = 0
    while count < MAX_CONDITIONS and genome[count]["op"] != UNUSED:
        count += 1
    return count


@subkernel
def copy_genome(source: Genome, target: Genome) -> None:
    for index in range(MAX_CONDITIONS):
        target[index] = source[index]


@subkernel
def drop_condition(genome: Genome, index: int) -> None:
    last = length(genome) - 1
    genome[index] = genome[last]
    genome[last]["op"] = UNUSED


@subkernel
def cover_all(cover: Singles, size: int) -> None:
    for row in range(size):
        cover[row] = 1


@subkernel
def narrow(cover: Singles, size: int, column: Any, condition: Any, origin: float) -> None:
    """Zero `cover` where `condition` fails in `column`, whose values lie `origin` lower."""
    like, values, count = column.dtype.type, condition["values"], condition["count"]
    first = like(values[0] - origin)
    if condition["op"] == ABOVE:
        for row in range(size):
            cover[row] *= f32(column[row] > first)
    elif condition["op"] == AT_MOST:
        for row in range(size):
            cover[row] *= f32(column[row] <= first)
    elif condition["op"] == MISSING:
        for row in range(size):
            cover[row] *= f32(column[row] != column[row])
    elif count <= 2:
        last = like(values[count - 1])
        for row in range(size):
            cover[row] *= f32((column[row] == first) | (column[row] == last))
    else:
        # A fixed number of comparisons uses SIMD; a short set repeats its last member.
        b, c, d = like(values[1]), like(values[2]), like(values[min(3, count - 1)])
        e, f = like(values[min(4, count - 1)]), like(values[count - 1])
        for row in range(size):
            x = column[row]
            cover[row] *= f32((x == first) | (x == b) | (x == c) | (x == d) | (x == e) | (x == f))
