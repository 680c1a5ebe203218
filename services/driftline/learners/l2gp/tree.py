"""A two-layered tree, kept in normal form so that it prints simply and cannot bloat.

The outer layer is an OR of branches, each an AND of leaves. A leaf is an inner tree of one type:

    arithmetic   a sum of terms, each a constant times a product or quotient of numeric features,
                 and true where the sum is above the leaf's threshold
    logical      an OR of tests for a category or a missing value, possibly negated

The genome lists the terms and tests in order. Each one's `link` says what it starts.
"""

from typing import Any

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.learners.evolution.genetic.genomes import (
    UNUSED,
    Genome,
    Genomes,
    genes_in_use,
    length,
)

MAX_GENES = 24
MAX_BRANCHES = 3
MAX_LEAVES = 5  # in a branch
MAX_TERMS = 12  # in a leaf
MAX_FACTORS = 3

# The loss that each part must save.
LEAF_PRICE = 0.5
BRANCH_PRICE = 1.0
TERM_PRICE = 0.4
TEST_PRICE = 0.2
FACTOR_PRICE = 0.5
DIVISION_PRICE = 0.3
NEGATION_PRICE = 0.5
CONSTANT_PRICE = 0.15

TERM, EQUALS, MISSING = range(1, 4)
NEW_BRANCH, NEW_LEAF, SAME_LEAF = range(3)
NO_FEATURE = -1

GENE = np.dtype(
    [
        ("op", "i1"),
        ("link", "i1"),
        ("negated", "?"),  # on the first gene of a logical leaf
        ("divides", "?"),  # the term's last feature is its divisor
        ("features", "i2", MAX_FACTORS),
        ("unsettled", "i2"),  # on an arithmetic leaf's first gene: the steps of fitting it awaits
        ("values", "f8"),  # a term's constant, or a category's code
        ("threshold", "f8"),  # on the first gene of an arithmetic leaf
    ]
)


def is_sound(genomes: Genomes, feature_count: int) -> bool:
    for genome in genomes:
        genes = genome[genes_in_use(genome)]
        ops, features, continues = genes["op"], genes["features"], genes["link"] == SAME_LEAF
        leaf_sizes = np.diff(np.flatnonzero(np.append(~continues, True)))
        if len(genes) and not (
            genes["link"][0] == NEW_BRANCH
            and np.isin(genes["link"], (NEW_BRANCH, NEW_LEAF, SAME_LEAF)).all()
            and np.isin(ops, (TERM, EQUALS, MISSING)).all()
            and ((features >= NO_FEATURE) & (features < feature_count)).all()
            and (features[:, 0] >= 0).all()
            and ((ops == TERM) == np.roll(ops == TERM, 1))[continues].all()
            and leaf_sizes.max() <= MAX_TERMS
        ):
            return False
    return True


@subkernel
def factor_count(gene: Any) -> int:
    count = 1
    while count < MAX_FACTORS and gene["features"][count] != NO_FEATURE:
        count += 1
    return count


@subkernel
def leaf_end(genome: Genome, head: int) -> int:
    end = head + 1
    while end < MAX_GENES and genome[end]["op"] != UNUSED and genome[end]["link"] == SAME_LEAF:
        end += 1
    return end


@subkernel
def branch_span(genome: Genome, member: int) -> tuple[int, int]:
    start, end = member, member + 1
    while genome[start]["link"] != NEW_BRANCH:
        start -= 1
    while end < MAX_GENES and genome[end]["op"] != UNUSED and genome[end]["link"] != NEW_BRANCH:
        end += 1
    return start, end


@subkernel
def count_starts(genome: Genome, start: int, stop: int, link: int) -> int:
    """How many branches, or leaves, start in this stretch."""
    count = 0
    for index in range(start, stop):
        count += genome[index]["link"] <= link
    return count


@subkernel
def price(genome: Genome) -> float:
    total = -BRANCH_PRICE
    for index in range(length(genome)):
        gene = genome[index]
        if gene["link"] != SAME_LEAF:
            total += LEAF_PRICE + BRANCH_PRICE * (gene["link"] == NEW_BRANCH)
            total += NEGATION_PRICE * gene["negated"]
            total += CONSTANT_PRICE * (
                gene["threshold"] != 0 and leaf_end(genome, index) > index + 1
            )
        else:
            total += TERM_PRICE if gene["op"] == TERM else TEST_PRICE
        if gene["op"] == TERM:
            total += FACTOR_PRICE * (factor_count(gene) - 1) + DIVISION_PRICE * gene["divides"]
            total += CONSTANT_PRICE * (abs(gene["values"]) != 1)
    return total


@subkernel
def write_gene(gene: Any, op: int, link: int, feature: int, value: float) -> None:
    gene["op"], gene["link"], gene["values"], gene["threshold"] = op, link, value, 0.0
    gene["negated"], gene["divides"], gene["unsettled"] = False, False, 0
    for factor in range(MAX_FACTORS):
        gene["features"][factor] = NO_FEATURE if factor else feature


@subkernel
def open_gap(genome: Genome, at: int, width: int) -> bool:
    """Make room for `width` genes, which the caller must write. False if there is none."""
    size = length(genome)
    if size + width > MAX_GENES:
        return False
    for index in range(size - 1, at - 1, -1):
        genome[index + width] = genome[index]
    return True


@subkernel
def remove(genome: Genome, start: int, stop: int) -> None:
    """Remove genes of one leaf, or whole leaves. What follows takes over what they started."""
    size = length(genome)
    if stop < size and genome[stop]["link"] > genome[start]["link"]:
        heir, first = genome[stop], genome[start]
        if heir["link"] == SAME_LEAF:
            heir["negated"], heir["threshold"] = first["negated"], first["threshold"]
        heir["link"] = first["link"]
    for index in range(start, size):
        if index + stop - start < size:
            genome[index] = genome[index + stop - start]
        else:
            genome[index]["op"] = UNUSED
