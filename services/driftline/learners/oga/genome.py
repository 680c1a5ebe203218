"""A rule's chromosome: a few conditions, all of which must hold."""

from typing import Any

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.simd import load
from driftline.learners.evolution.fitting.covers import (
    ColumnView,
    Cover,
    cover_all,
    present,
    word_count,
)
from driftline.learners.evolution.fitting.sample import FitnessSample, gather
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.evolution.genetic.genomes import (
    UNUSED,
    Genome,
    Genomes,
    Scratch,
    genes_in_use,
    length,
)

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
def cover_columns(genome: Genome, table: ColumnView, scratch: Scratch, cover: Cover) -> None:
    cover_all(cover, table.size)
    for index in range(length(genome)):
        feature = genome[index]["feature"]
        _narrow(cover, table.size, table.columns[feature], genome[index], table.origins[feature])


@inline_subkernel
def cover_sample(genome: Genome, window: Window, sample: FitnessSample, scratch: Scratch) -> None:
    size = sample.summary[0]["size"]
    cover_all(sample.cover, size)
    for index in range(length(genome)):
        feature = genome[index]["feature"]
        gather(sample, window, feature)
        _narrow(sample.cover, size, sample.columns[feature], genome[index], window.origins[feature])


@subkernel
def _narrow(cover: Cover, size: int, column: Any, condition: Any, origin: float) -> None:
    """Clear `cover` where `condition` fails in `column`, whose values lie `origin` lower."""
    words, values = word_count(size), condition["values"]
    first = values[0] - origin
    if condition["op"] == ABOVE:
        for word in range(words):
            cover[word] &= load(column, word) > first
    elif condition["op"] == AT_MOST:
        for word in range(words):
            cover[word] &= load(column, word) <= first
    elif condition["op"] == MISSING:
        for word in range(words):
            cover[word] &= ~present(load(column, word))
    else:
        for word in range(words):
            among = load(column, word) == first
            for member in range(1, condition["count"]):
                among |= load(column, word) == values[member]
            cover[word] &= among
