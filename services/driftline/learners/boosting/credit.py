"""Crediting the trees' score to features, by the method of Saabas.

A node's value is the mean of its leaves, by the examples that they held. Each test on an event's
path moves the value, and the move is credited to the test's feature.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, pinned, subkernel
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.boosting.forest import (
    DEPTH,
    LEAVES,
    MAX_OUTPUTS,
    TREES,
    Forest,
    Leaves,
    descend,
    new_forest,
)
from driftline.learners.boosting.training import MIN_INTERVAL
from driftline.learners.contract import MAX_EXPLAINED_ROWS, Terms
from driftline.learners.ranges import NO_VALUE, RANGE_FIELDS, RangeFormatter
from driftline.records.names import Names
from driftline.records.schema import Schema

# A bound is left out if the feature's other bound moved the score this many times as far.
_OUTWEIGHED = 4
_BLOCK = 64  # rows
_NODES = 2 * LEAVES
# Terms are worked out after a batch, so trees that were replaced during it are kept as well.
_KEPT = TREES + MAX_EXPLAINED_ROWS // MIN_INTERVAL + 1


class _Tables(NamedTuple):
    """What the step to each node is worth, and scratch space for a block of rows."""

    forest: Forest
    nominal: NDArray[np.bool_]  # [feature]
    moves: Singles  # [output, tree, node]: its value less its parent's
    sizes: Singles  # [tree, node]: of those moves, over all outputs
    bounds: NDArray[np.uint16]  # [tree, node]: twice its test's feature, plus 1 for an upper bound
    ranks: NDArray[np.uint32]  # [tree, node]: the leading bits of its size, and then its place
    events: Singles  # [row of the block, feature]
    leaves: Leaves  # [row of the block]
    strongest: NDArray[np.uint32]  # [row of the block, bound]: the highest rank, or 0


class TreeCredit:
    """Gives each event a term for each feature, bounded by the tests that moved it furthest."""

    def __init__(self, schema: Schema, forest: Forest, masses: Singles) -> None:
        self._formatter, self._masses, self._grown = RangeFormatter(schema), masses, 0
        self._forest, self._kept = forest, new_forest(_KEPT)
        features = len(self._formatter.nominal)
        self._pinned = pinned(
            _Tables(
                self._kept,
                self._formatter.nominal,
                np.zeros((MAX_OUTPUTS, _KEPT, _NODES), np.float32),
                np.zeros((_KEPT, _NODES), np.float32),
                np.zeros((_KEPT, _NODES), np.uint16),
                np.zeros((_KEPT, _NODES), np.uint32),
                np.zeros((_BLOCK, features), np.float32),
                np.zeros(_BLOCK, np.uint8),
                np.zeros((_BLOCK, 2 * features), np.uint32),
            )
        )

    def follow(self, grown: int) -> int:
        """Take copies of the forest's new trees. Returns `grown`, the number that it has had."""
        for number in range(max(self._grown, grown - TREES), grown):
            tree, place = number % TREES, number % _KEPT
            for kept, own in zip(self._kept[:-1], self._forest[:-1], strict=True):
                np.asarray(kept)[..., place, :] = np.asarray(own)[..., tree, :]
            _measure_tree(self._pinned, place, self._masses[tree], *np.empty((2, _NODES)))
        self._grown = grown
        return grown

    def terms(
        self,
        values: Floats,
        runs: list[tuple[Integers, int]],
        classes: int,
        names: Names,
        wanted: NDArray[np.bool_],
    ) -> list[Terms]:
        """Each run has the rows that the forest answered after so many trees."""
        runs = [(rows[wanted[rows]], grown) for rows, grown in runs]
        return [self._run_terms(values, *run, classes, names) for run in runs if len(run[0])]

    def _run_terms(
        self, values: Floats, rows: Integers, grown: int, classes: int, names: Names
    ) -> Terms:
        features, columns = len(values), max(1, classes)
        weights = np.zeros((len(rows), min(columns, MAX_OUTPUTS), features))
        ranges = np.empty((len(rows), features, RANGE_FIELDS))
        _credit_rows(self._pinned, grown, values, rows, weights, ranges)
        by_class = weights.transpose(0, 2, 1).take(np.arange(columns), axis=2, mode="clip")
        return Terms(
            rows.repeat(features),
            by_class.reshape(-1, columns),
            ranges.reshape(-1, RANGE_FIELDS),
            partial(self._formatter.texts, names),
        )


@kernel
def _measure_tree(tables: _Tables, tree: int, masses: Singles, mass: Floats, value: Floats) -> None:
    """Fill a new tree's tables. `mass` and `value` are scratch space, by node."""
    forest, sizes = tables.forest, tables.sizes[tree]
    for leaf in range(LEAVES):
        mass[LEAVES + leaf], sizes[leaf], sizes[LEAVES + leaf] = masses[leaf] + 1e-9, 0, 0
    for output in range(MAX_OUTPUTS):
        for leaf in range(LEAVES):
            value[LEAVES + leaf] = forest.steps[output, tree, leaf]
        for node in range(LEAVES - 1, 0, -1):
            left, right = 2 * node, 2 * node + 1
            mass[node] = mass[left] + mass[right]
            value[node] = value[left] + (value[right] - value[left]) * mass[right] / mass[node]
            for child in (left, right):
                tables.moves[output, tree, child] = value[child] - value[node]
                sizes[child] += abs(value[child] - value[node])
    for node in range(2, _NODES):
        parent = node // 2
        is_upper = (forest.lows[tree, parent] == -np.inf) == node % 2
        tables.bounds[tree, node] = 2 * forest.features[tree, parent] + is_upper
        size = np.int64(np.float32(sizes[node]).view(np.uint32)) // (_KEPT * _NODES)
        rank = (size * _KEPT + tree) * _NODES + node
        tables.ranks[tree, node] = 0 if np.isnan(forest.thresholds[tree, parent]) else rank


@kernel
def _credit_rows(
    tables: _Tables, grown: int, values: Floats, rows: Integers, weights: Floats, ranges: Floats
) -> None:
    """`weights` is zeros, [row, output, feature], and `ranges` is [row, feature, field]."""
    for start in range(0, len(rows), _BLOCK):
        leaves = tables.leaves[: len(rows) - start]
        for index in range(len(leaves)):
            for feature in range(len(values)):
                tables.events[index, feature] = values[feature, rows[start + index]]
                tables.strongest[index, 2 * feature] = tables.strongest[index, 2 * feature + 1] = 0
        for number in range(max(0, grown - TREES), grown):
            tree = number % _KEPT
            descend(tables.forest, tree, tables.events, leaves)
            _credit_tree(tables, tree, leaves, weights[start:])
        for index in range(len(leaves)):
            for feature in range(len(values)):
                value, own = values[feature, rows[start + index]], ranges[start + index, feature]
                own[0], (own[1], own[2]) = feature, _range(tables, index, feature, value)


@subkernel
def _credit_tree(tables: _Tables, tree: int, leaves: Leaves, weights: Floats) -> None:
    bounds, ranks, one = tables.bounds[tree], tables.ranks[tree], np.uint64(1)
    first = 1 if weights.shape[1] == 2 else 0  # of two classes, only the second has a score
    for output in range(first, weights.shape[1]):
        moves = tables.moves[output, tree]
        for index in range(len(leaves)):
            node = np.uint64(LEAVES + leaves[index])
            sums, strongest = weights[index, output], tables.strongest[index]
            for _ in range(DEPTH):
                bound = np.uint64(bounds[node])
                sums[bound >> one] += moves[node]
                if output == first:
                    strongest[bound] = max(strongest[bound], ranks[node])
                node >>= one


@inline_subkernel
def _range(tables: _Tables, index: int, feature: int, value: float) -> tuple[float, float]:
    """Each bound is tested again in float64, as it is printed."""
    if np.isnan(value):
        return NO_VALUE, NO_VALUE
    if tables.nominal[feature]:
        return value, value
    low_size, low = _ranked_test(tables, tables.strongest[index, 2 * feature])
    high_size, high = _ranked_test(tables, tables.strongest[index, 2 * feature + 1])
    return (
        low if value > low and low_size * _OUTWEIGHED > high_size else -np.inf,
        high if value <= high and high_size * _OUTWEIGHED > low_size else np.inf,
    )


@inline_subkernel
def _ranked_test(tables: _Tables, rank: int) -> tuple[float, float]:
    """The size of its move, and its threshold. Rank 0 leads to a size of 0."""
    tree, node = np.int64(rank) // _NODES % _KEPT, np.int64(rank) % _NODES
    return tables.sizes[tree, node], tables.forest.thresholds[tree, node // 2]
