"""Variation of the outer, logical layer. Crossover exchanges like for like, within the limits."""

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.math import shortest_between
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.types import Floats
from driftline.learners.evolution.fitting.window import Examples, any_value
from driftline.learners.evolution.genetic.genomes import Genome, length
from driftline.learners.l2gp.inner import (
    ROUGH_FIT,
    add_term,
    any_feature,
    drop_repeats,
    mutate_sum,
    mutate_tests,
    write_test,
)
from driftline.learners.l2gp.tree import (
    MAX_BRANCHES,
    MAX_LEAVES,
    MAX_TERMS,
    NEW_BRANCH,
    NEW_LEAF,
    SAME_LEAF,
    TERM,
    branch_span,
    count_starts,
    leaf_end,
    open_gap,
    remove,
    write_gene,
)
from driftline.records.categories import OVERLONG

ADD_LEAF_RATE = 0.2
ADD_BRANCH_RATE = 0.05
DROP_LEAF_RATE = 0.1
REPLACE_LEAF_RATE = 0.1
COMPLEMENT_RATE = 0.1
# Of new arithmetic leaves: those that start with a second term, and with as many as will fit.
OBLIQUE_RATE = 0.15
DENSE_RATE = 0.02


@subkernel
def _any_leaf(genome: Genome, generator: Generator) -> int:
    wanted = below(generator, count_starts(genome, 0, length(genome), NEW_LEAF))
    head = 0
    for _ in range(wanted):
        head = leaf_end(genome, head)
    return head


@subkernel
def _place_for(genome: Genome, width: int, link: int, generator: Generator) -> tuple[int, int]:
    """Open a gap for a new leaf or branch. Returns where, or -1, and the link that it takes."""
    size = length(genome)
    if size == 0 or link == NEW_BRANCH:
        fits = count_starts(genome, 0, size, NEW_BRANCH) < MAX_BRANCHES
        at, link = size, NEW_BRANCH
    else:
        start, at = branch_span(genome, below(generator, size))
        fits = count_starts(genome, start, at, NEW_LEAF) < MAX_LEAVES
    return (at if fits and open_gap(genome, at, width) else -1), link


@subkernel
def _add_leaf(
    genome: Genome, link: int, example: Floats, known: Examples, generator: Generator
) -> None:
    """A leaf that holds for `example` and not for another."""
    for _ in range(6):
        feature = below(generator, len(example))
        own, other = example[feature], any_value(known, feature, generator)
        logical = known.nominal[feature] or np.isnan(own)
        if own == other or (np.isnan(own) and np.isnan(other)) or (logical and own == OVERLONG):
            continue
        head, link = _place_for(genome, 1, link, generator)
        if head < 0:
            break
        if logical or np.isnan(other):
            write_test(genome[head], link, feature, own if logical else other)
            genome[head]["negated"] = not logical
            break
        sign = 1.0 if own > other else -1.0
        write_gene(genome[head], TERM, link, feature, sign)
        between, slack = (
            other + (own - other) * (0.1 + 0.8 * uniform(generator)),
            abs(own - other) / 20,
        )
        genome[head]["threshold"] = sign * shortest_between(between - slack, between + slack) + 0.0
        choice, grown = uniform(generator), False
        for _ in range(2 * MAX_TERMS if choice < DENSE_RATE else int(choice < OBLIQUE_RATE)):
            grown |= add_term(genome, head, any_feature(known, False, generator))
        genome[head]["unsettled"] = ROUGH_FIT * grown
        break


@subkernel
def grow(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    _add_leaf(genome, NEW_LEAF, example, known, generator)


@subkernel
def mutate(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    choice = uniform(generator)
    if length(genome) == 0 or choice < ADD_LEAF_RATE + ADD_BRANCH_RATE:
        _add_leaf(
            genome, NEW_BRANCH if choice < ADD_BRANCH_RATE else NEW_LEAF, example, known, generator
        )
        return
    if choice > 1 - COMPLEMENT_RATE and _complement(genome):
        return
    choice -= ADD_LEAF_RATE + ADD_BRANCH_RATE
    head = _any_leaf(genome, generator)
    if choice < DROP_LEAF_RATE + REPLACE_LEAF_RATE:
        remove(genome, head, leaf_end(genome, head))
        if choice > DROP_LEAF_RATE or length(genome) == 0:
            _add_leaf(genome, NEW_LEAF, example, known, generator)
    elif genome[head]["op"] == TERM:
        steps = mutate_sum(genome, head, known, generator)
        genome[head]["unsettled"] = steps
    else:
        mutate_tests(genome, head, example, known, generator)


@subkernel
def _complement(genome: Genome) -> bool:
    """Turn `a or b` into `not a and not b`, which explains as much with the opposite weight."""
    size = length(genome)
    branches = count_starts(genome, 0, size, NEW_BRANCH)
    if branches == 1 or branches < count_starts(genome, 0, size, NEW_LEAF):
        return False
    for index in range(size):
        gene = genome[index]
        if gene["op"] == TERM:
            gene["values"], gene["threshold"] = -gene["values"], 0.0 - gene["threshold"]
        elif gene["link"] != SAME_LEAF:
            gene["negated"] = not gene["negated"]
        gene["link"] = max(gene["link"], NEW_LEAF) if index else NEW_BRANCH
    return True


@subkernel
def cross(child: Genome, mate: Genome, generator: Generator) -> None:
    """Inherit a branch, a leaf, or one term or test for a leaf of the same type."""
    if length(child) == 0 or length(mate) == 0:
        return
    own, start, choice = _any_leaf(child, generator), _any_leaf(mate, generator), uniform(generator)
    own_end, stop, link = leaf_end(child, own), leaf_end(mate, start), NEW_LEAF
    if choice < 0.25 and (child[own]["op"] == TERM) == (mate[start]["op"] == TERM):
        if own_end - own < MAX_TERMS and open_gap(child, own_end, 1):
            gene = child[own_end]
            child[own_end] = mate[start + below(generator, stop - start)]
            gene["link"], gene["negated"], gene["threshold"] = SAME_LEAF, False, 0.0
            drop_repeats(child, own)
            if child[own]["op"] == TERM:
                child[own]["unsettled"] = ROUGH_FIT
        return
    if choice > 0.85:
        (own, own_end), (start, stop) = branch_span(child, own), branch_span(mate, start)
        link = NEW_BRANCH
    if uniform(generator) < 0.5:
        remove(child, own, own_end)
    at, link = _place_for(child, stop - start, link, generator)
    if at >= 0:
        for index in range(stop - start):
            child[at + index] = mate[start + index]
        child[at]["link"] = link
