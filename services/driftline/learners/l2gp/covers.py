"""Evaluating a tree over many rows at once, a column at a time."""

from typing import Any, NamedTuple

import numpy as np

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Floats, Singles
from driftline.learners.evolution.approximate import f32
from driftline.learners.evolution.genomes import Genome, fill, length
from driftline.learners.evolution.sample import Sample, gather
from driftline.learners.evolution.window import Window, padded
from driftline.learners.l2gp.tree import (
    GENE,
    MAX_GENES,
    MAX_TERMS,
    MISSING,
    NEW_BRANCH,
    TERM,
    branch_span,
    factor_count,
    leaf_end,
)
from driftline.records.schema import MAX_FEATURES


class Scratch(NamedTuple):
    branch: Singles  # [row]
    sums: Singles  # [left or right side, row]
    exact_sums: Floats
    no_origins: Floats  # [feature]
    trial: Genome
    # For fitting a leaf's constants:
    context: Singles  # [row]
    terms: Singles  # [term, row]; the last one is the constant
    pulls: Singles  # [label, error, curvature or spare; row]
    system: Floats  # [term, term + 1]
    estimates: Floats  # [mean, deviation or coefficient; term]


def new_scratch(rows: int) -> Scratch:
    return Scratch(
        branch=np.zeros(rows, np.float32),
        sums=padded(2, rows),
        exact_sums=np.zeros((2, rows)),
        no_origins=np.zeros(MAX_FEATURES),
        trial=np.zeros(MAX_GENES, GENE),
        context=np.zeros(rows, np.float32),
        terms=padded(MAX_TERMS + 1, rows),
        pulls=padded(4, rows),
        system=np.zeros((MAX_TERMS + 1, MAX_TERMS + 2)),
        estimates=np.zeros((3, MAX_TERMS + 1)),
    )


class Table(NamedTuple):
    """Rows start..start+size of some columns, whose values lie `origins` lower than they should."""

    columns: Any
    start: int
    size: int
    origins: Floats
    sums: Any  # scratch, of the columns' dtype


@subkernel
def cover_block(
    genome: Genome, values: Floats, start: int, stop: int, scratch: Scratch, cover: Singles
) -> None:
    table = Table(values, start, stop - start, scratch.no_origins, scratch.exact_sums)
    cover_table(genome, table, scratch.branch, cover)


@subkernel
def cover_window(genome: Genome, window: Window, scratch: Scratch, cover: Singles) -> None:
    table = Table(window.columns, 0, window.totals[0]["size"], window.origins, scratch.sums)
    cover_table(genome, table, scratch.branch, cover)


@subkernel
def sample_table(genome: Genome, window: Window, sample: Sample, scratch: Scratch) -> Table:
    for index in range(length(genome)):
        for factor in range(factor_count(genome[index])):
            gather(sample, window, genome[index]["features"][factor])
    return Table(sample.columns, 0, sample.summary[0]["size"], window.origins, scratch.sums)


@subkernel
def cover_table(genome: Genome, table: Table, branch: Singles, cover: Singles) -> None:
    fill(cover, table.size, 1.0)
    head, size, mask = 0, length(genome), cover
    while head < size:
        if head and genome[head]["link"] == NEW_BRANCH:
            fill(branch, table.size, 1.0)
            mask = branch
        _narrow(genome, head, table, mask)
        first_branch = branch_span(genome, head)[0] == 0
        head = leaf_end(genome, head)
        if not first_branch and (head == size or genome[head]["link"] == NEW_BRANCH):
            for row in range(table.size):
                cover[row] += branch[row] - cover[row] * branch[row]


@subkernel
def find_context(genome: Genome, leaf: int, table: Table, scratch: Scratch) -> None:
    """Into `scratch.context`: the rows for which this leaf decides the whole tree."""
    context, branch = scratch.context, scratch.branch
    fill(context, table.size, 1.0)
    start = 0
    while start < length(genome):
        head, stop = branch_span(genome, start)
        own = start <= leaf < stop
        fill(branch, table.size, 1.0)
        while head < stop:
            if head != leaf:
                _narrow(genome, head, table, context if own else branch)
            head = leaf_end(genome, head)
        if not own:
            for row in range(table.size):
                context[row] *= f32(1) - branch[row]
        start = stop


@subkernel
def _narrow(genome: Genome, head: int, table: Table, mask: Singles) -> None:
    """Zero `mask` where a leaf is false. Sums are taken in the order in which they print."""
    like, size, end = table.columns.dtype.type, table.size, leaf_end(genome, head)
    left, right = table.sums[0], table.sums[1]
    first = genome[head]
    if first["op"] == TERM and end == head + 1 and factor_count(first) == 1:
        feature, sign = first["features"][0], like(first["values"])
        column = table.columns[feature][table.start :]
        bound = like(first["threshold"] - first["values"] * table.origins[feature])
        for row in range(size):
            mask[row] *= f32(sign * column[row] > bound)
        return
    fill(left, size, 0.0)
    if first["op"] != TERM:
        for index in range(head, end):
            gene = genome[index]
            column, category = (
                table.columns[gene["features"][0]][table.start :],
                like(gene["values"]),
            )
            missing = gene["op"] == MISSING
            for row in range(size):
                left[row] += like(
                    column[row] != column[row] if missing else column[row] == category
                )
        negated = first["negated"]
        for row in range(size):
            mask[row] *= f32((left[row] > 0) != negated)
        return
    fill(right, size, 0.0)
    threshold = first["threshold"]
    for index in range(head, end):
        constant = genome[index]["values"]
        side = left if constant > 0 else right
        threshold -= constant * add_term_values(genome[index], abs(constant), table, side)
    bound = like(threshold)
    for row in range(size):
        mask[row] *= f32(left[row] > right[row] + bound)


@subkernel
def add_term_values(gene: Any, constant: float, table: Table, total: Any) -> float:
    """Add a term to `total`. A lone feature keeps its origin left out, and that is returned."""
    like, factors, features = table.columns.dtype.type, factor_count(gene), gene["features"]
    first, middle, last = features[0], features[min(1, factors - 1)], features[factors - 1]
    a, b, c = (
        table.columns[first][table.start :],
        table.columns[middle][table.start :],
        table.columns[last][table.start :],
    )
    a0, b0, c0 = like(table.origins[first]), like(table.origins[middle]), like(table.origins[last])
    scale = like(constant)
    if factors == 1:
        for row in range(table.size):
            total[row] += scale * a[row]
        return float(table.origins[first])
    three, divides = factors == 3, gene["divides"]
    for row in range(table.size):
        product = scale * (a[row] + a0) * (b[row] + b0 if three else like(1))
        total[row] += product / (c[row] + c0) if divides else product * (c[row] + c0)
    return 0.0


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
