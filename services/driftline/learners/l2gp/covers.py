"""Evaluating a tree over many rows at once, a leaf at a time."""

from typing import Any, NamedTuple

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.simd import SUM_LANES, Lanes, load, padded, spread
from driftline.kernels.types import Floats, Singles
from driftline.learners.evolution.fitting.covers import (
    ColumnView,
    Cover,
    Covers,
    cover_all,
    new_covers,
    present,
    word_count,
)
from driftline.learners.evolution.fitting.sample import FitnessSample, gather
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.evolution.genetic.genomes import Genome, length
from driftline.learners.l2gp.tree import (
    GENE,
    MAX_GENES,
    MAX_TERMS,
    MISSING,
    NEW_BRANCH,
    NO_FEATURE,
    TERM,
    branch_span,
    factor_count,
    leaf_end,
)

BRANCH, CONTEXT, TRIAL = range(3)


class TreeScratch(NamedTuple):
    """Scratch space for evaluating a tree and fitting its constants."""

    covers: Covers  # [BRANCH, CONTEXT or TRIAL, word]
    trial: Genome
    # For fitting a leaf's constants:
    terms: Singles  # [term, row]; the last one is the constant
    labels: Singles  # [row]
    sums: Singles  # the running sums of `system`
    system: Floats  # [term, term + 1]
    estimates: Floats  # [mean, deviation or coefficient; term]


def new_scratch(rows: int) -> TreeScratch:
    unknowns = MAX_TERMS + 1
    return TreeScratch(
        covers=new_covers(3, rows),
        trial=np.zeros(MAX_GENES, GENE),
        terms=padded(unknowns, rows),
        labels=padded(1, rows)[0],
        sums=padded(1, unknowns * (unknowns + 1) * SUM_LANES)[0],
        system=np.zeros((unknowns, unknowns + 1)),
        estimates=np.zeros((3, unknowns)),
    )


@inline_subkernel
def sample_table(genome: Genome, window: Window, sample: FitnessSample) -> ColumnView:
    for index in range(length(genome)):
        for factor in range(factor_count(genome[index])):
            gather(sample, window, genome[index]["features"][factor])
    return ColumnView(sample.columns, sample.summary[0]["size"], window.origins)


@subkernel
def cover_columns(genome: Genome, table: ColumnView, scratch: TreeScratch, cover: Cover) -> None:
    branch = scratch.covers[BRANCH]
    cover_all(cover, table.size)
    head, size, first_branch = 0, length(genome), True
    while head < size:
        if head and genome[head]["link"] == NEW_BRANCH:
            cover_all(branch, table.size)
            first_branch = False
        head = _narrow(genome, head, table, cover if first_branch else branch)
        if not first_branch and (head == size or genome[head]["link"] == NEW_BRANCH):
            for word in range(word_count(table.size)):
                cover[word] |= branch[word]


@subkernel
def find_context(
    genome: Genome, leaf: int, table: ColumnView, branch: Cover, context: Cover
) -> None:
    """The rows for which this leaf decides the whole tree."""
    cover_all(context, table.size)
    start = 0
    while start < length(genome):
        head, stop = branch_span(genome, start)
        own = start <= leaf < stop
        cover_all(branch, table.size)
        while head < stop:
            if head != leaf:
                _narrow(genome, head, table, context if own else branch)
            head = leaf_end(genome, head)
        if not own:
            for word in range(word_count(table.size)):
                context[word] &= ~branch[word]
        start = stop


@subkernel
def _narrow(genome: Genome, head: int, table: ColumnView, cover: Cover) -> int:
    """Clear `cover` where a leaf is false. Returns where the leaf ends."""
    end, first = leaf_end(genome, head), genome[head]
    if first["op"] != TERM:
        _narrow_by_tests(genome[head:end], table, cover)
    elif end > head + 1 or factor_count(first) > 1:
        _narrow_by_sum(genome[head:end], table, cover)
    else:
        feature, sign = first["features"][0], first["values"]
        column, bound = table.columns[feature], first["threshold"] - sign * table.origins[feature]
        for word in range(word_count(table.size)):
            cover[word] &= sign * load(column, word) > bound
    return end


@inline_subkernel
def _narrow_by_tests(leaf: Genome, table: ColumnView, cover: Cover) -> None:
    words, flipped = word_count(table.size), -1 if leaf[0]["negated"] else 0
    if len(leaf) == 1 and leaf[0]["op"] != MISSING:
        column, category = table.columns[leaf[0]["features"][0]], leaf[0]["values"]
        for word in range(words):
            cover[word] &= (load(column, word) == category) ^ flipped
        return
    for word in range(words):
        passed = 0
        for test in leaf:
            values = load(table.columns[np.uint16(test["features"][0])], word)
            passed |= ~present(values) if test["op"] == MISSING else values == test["values"]
        cover[word] &= passed ^ flipped


@inline_subkernel
def _narrow_by_sum(leaf: Genome, table: ColumnView, cover: Cover) -> None:
    """Sums are taken in the order in which they print."""
    bound = leaf[0]["threshold"]
    for term in leaf:
        bound -= term["values"] * origin_left_out(term, table)
    for word in range(word_count(table.size)):
        left = right = spread(table.columns.dtype.type(0))
        for term in leaf:
            if term["values"] > 0:
                left += term_values(term, term["values"], table, word)
            else:
                right += term_values(term, -term["values"], table, word)
        cover[word] &= left > right + bound


@inline_subkernel
def term_values(term: Any, constant: float, table: ColumnView, word: int) -> Lanes:
    features = term["features"]
    first = np.uint16(features[0])
    if features[1] == NO_FEATURE:
        return constant * load(table.columns[first], word)
    product = constant * _true_values(table, first, word)
    if features[2] != NO_FEATURE:
        product = product * _true_values(table, np.uint16(features[1]), word)
    last = _true_values(table, np.uint16(features[factor_count(term) - 1]), word)
    return product / last if term["divides"] else product * last


@inline_subkernel
def origin_left_out(term: Any, table: ColumnView) -> float:
    """What `term_values` leaves out of a lone feature, so that it keeps its precision."""
    return float(table.origins[term["features"][0]]) if factor_count(term) == 1 else 0.0


@inline_subkernel
def _true_values(table: ColumnView, feature: np.uint16, word: int) -> Lanes:
    return load(table.columns[feature], word) + table.origins[feature]


@subkernel
def leaf_sum(genome: Genome, head: int, example: Floats) -> float:
    """An arithmetic leaf's sum for one example."""
    total = 0.0
    for index in range(head, leaf_end(genome, head)):
        gene = genome[index]
        term, factors = gene["values"], factor_count(gene)
        for factor in range(factors):
            value = example[gene["features"][factor]]
            term = term / value if gene["divides"] and factor == factors - 1 else term * value
        total += term
    return total
