"""A rule's chromosome: a few conditions, all of which must hold."""

from typing import Any

import numpy as np

from driftline.learners.compiling import inline_subkernel, subkernel
from driftline.learners.contract import Floats, Singles
from driftline.learners.evolution.approximate import f32
from driftline.learners.evolution.genomes import (
    UNUSED,
    Genome,
    Genomes,
    Scratch,
    fill,
    genes_in_use,
    length,
)
from driftline.learners.evolution.sample import Sample, gather
from driftline.learners.evolution.window import Window

MAX_CONDITIONS = 5
MAX_SET = 6

# The loss that a condition, and each further category in it, must save.
CONDITION_PRICE = 0.5
CATEGORY_PRICE = 0.2

ABOVE, AT_MOST, AMONG, MISSING = range(1, 5)

# `values` holds one threshold, or `count` category codes, and then zeros.
CONDITION = np.dtype([("feature", "i4"), ("op", "i2"), ("count", "i2"), ("values", "f8", MAX_SET)])


def is_sound(genomes: Genomes, feature_count: int) -> bool:
    genes = genomes[genes_in_use(genomes)]
    features, ops, counts = genes["feature"], genes["op"], genes["count"]
    known = (features >= 0) & (features < feature_count) & (ops >= ABOVE) & (ops <= MISSING)
    return bool((known & (counts >= 1) & (counts <= np.where(ops == AMONG, MAX_SET, 1))).all())


@subkernel
def price(genome: Genome) -> float:
    total = 0.0
    for index in range(length(genome)):
        total += CONDITION_PRICE + CATEGORY_PRICE * (genome[index]["count"] - 1)
    return total


@subkernel
def drop_condition(genome: Genome, index: int) -> None:
    last = length(genome) - 1
    genome[index] = genome[last]
    genome[last]["op"] = UNUSED


@subkernel
def cover_block(
    genome: Genome, values: Floats, start: int, stop: int, scratch: Scratch, cover: Singles
) -> None:
    fill(cover, stop - start, 1.0)
    for index in range(length(genome)):
        column = values[genome[index]["feature"]][start:stop]
        _narrow(cover, stop - start, column, genome[index], 0.0)


@subkernel
def cover_window(genome: Genome, window: Window, scratch: Scratch, cover: Singles) -> None:
    size = window.totals[0]["size"]
    fill(cover, size, 1.0)
    for index in range(length(genome)):
        feature = genome[index]["feature"]
        _narrow(cover, size, window.columns[feature], genome[index], window.origins[feature])


@inline_subkernel
def cover_sample(genome: Genome, window: Window, sample: Sample, scratch: Scratch) -> None:
    size = sample.summary[0]["size"]
    fill(sample.cover, size, 1.0)
    for index in range(length(genome)):
        feature = genome[index]["feature"]
        gather(sample, window, feature)
        _narrow(sample.cover, size, sample.columns[feature], genome[index], window.origins[feature])


@subkernel
def _narrow(cover: Singles, size: int, column: Any, condition: Any, origin: float) -> None:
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
