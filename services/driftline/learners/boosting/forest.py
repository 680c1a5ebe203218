"""The trees, and finding the leaves that examples fall in.

A tree is complete and stored as a heap: node 1 is the root, and the children of n are 2n and 2n+1.
A value goes right if it lies in the node's interval, so a missing one always goes left.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, Singles

TREES, DEPTH = 256, 6
LEAVES = 1 << DEPTH
# Later classes share the last output.
MAX_OUTPUTS = 16

_CHUNK = 2048  # examples, so that their leaves stay in the CPU's nearest cache

Leaves = NDArray[np.uint8]  # [slot]


class Forest(NamedTuple):
    """Every tree. One that is not grown yet has empty intervals and steps of zero."""

    features: NDArray[np.uint16]  # [tree, node]
    lows: Singles  # [tree, node]: the interval is low < value <= high
    highs: Singles
    thresholds: Floats  # [tree, node]: a number's bound as it is printed, or NaN
    steps: Singles  # [output, tree, leaf]: what a leaf adds to the score
    base: Floats  # [output]


def new_forest(trees: int = TREES) -> Forest:
    lows, highs = np.full((2, trees, LEAVES), np.inf, np.float32)
    features, thresholds = np.zeros(lows.shape, np.uint16), np.zeros(lows.shape)
    steps = np.zeros((MAX_OUTPUTS, trees, LEAVES), np.float32)
    return Forest(features, lows, highs, thresholds, steps, np.zeros(MAX_OUTPUTS))


@subkernel
def descend(forest: Forest, tree: int, events: Singles, leaves: Leaves) -> None:
    """A few events' leaves in one tree. Level by level, so that their steps overlap."""
    features, lows, highs = forest.features[tree], forest.lows[tree], forest.highs[tree]
    for row in range(len(leaves)):
        leaves[row] = 1
    for _ in range(DEPTH):
        for row in range(len(leaves)):
            node = leaves[row]
            value = events[row, features[node]]
            leaves[row] = 2 * node + ((value > lows[node]) & (value <= highs[node]))
    for row in range(len(leaves)):
        leaves[row] -= LEAVES


@kernel
def find_leaves(forest: Forest, tree: int, columns: Singles, leaves: Leaves) -> None:
    """Each example's leaf in one tree, from 0. A pass for each node lets it use SIMD."""
    for start in range(0, len(leaves), _CHUNK):
        nodes = leaves[start : start + _CHUNK]
        for slot in range(len(nodes)):
            nodes[slot] = 1
        for node in range(1, LEAVES):
            column = columns[forest.features[tree, node]][start:]
            low, high = forest.lows[tree, node], forest.highs[tree, node]
            own, left = np.uint8(node), np.uint8(2 * node)
            for slot in range(len(nodes)):
                child = np.uint8(left + np.uint8((column[slot] > low) & (column[slot] <= high)))
                nodes[slot] = child if nodes[slot] == own else nodes[slot]
        for slot in range(len(nodes)):
            nodes[slot] -= LEAVES


@kernel
def add_steps(steps: Singles, leaves: Leaves, margins: Singles) -> None:
    for slot in range(len(leaves)):
        margins[slot] += steps[leaves[slot]]
