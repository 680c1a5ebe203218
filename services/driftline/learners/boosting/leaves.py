"""What each leaf of a new tree adds to the score, given the errors in each block of time."""

import numpy as np

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.boosting.forest import LEAVES, Leaves
from driftline.learners.boosting.splits import RIDGE

RATE = 0.14
# What the odd blocks count for. They chose the splits, so they flatter them.
CHOOSERS_WEIGHT = 0.3
# A split keeps half of its effect if that is the root of this many standard errors between blocks.
# An effect in a single block is one standard error, however many examples show it.
HALVED_AT = 2.0

# A node's figures. The last two are of its split's effects in the odd blocks and in the even ones.
NODE_FIELDS = 5
GRADIENT, HESSIAN, VALUE, PRODUCT, MEAN_SQUARE = range(NODE_FIELDS)


@kernel
def fit_leaves(
    leaves: Leaves,
    gradients: Singles,
    hessians: Singles,
    weights: Singles,
    edges: Integers,
    unit: float,
    sums: Floats,
    nodes: Floats,
    steps: Singles,
) -> None:
    """A Newton step at each split, shrunk as far as the blocks disagree about it.

    A block is the slots between two `edges`. `sums` is scratch space, [block, node, 2], and
    `nodes` receives each node's figures.
    """
    for node in range(2 * LEAVES):
        nodes[node, GRADIENT] = nodes[node, HESSIAN] = nodes[node, VALUE] = 0
    for block in range(len(sums)):
        own, share = sums[block], CHOOSERS_WEIGHT if block % 2 else 1.0
        for node in range(2 * LEAVES):
            own[node, GRADIENT] = own[node, HESSIAN] = 0
        for place in range(edges[block], edges[block + 1]):
            slot = np.uint64(place)
            reached = np.uint64(LEAVES + leaves[slot])
            own[reached, GRADIENT] += gradients[slot] * weights[slot]
            own[reached, HESSIAN] += hessians[slot] * weights[slot]
        for node in range(2 * LEAVES - 1, 0, -1):
            for field in range(2):
                own[node // 2, field] += own[node, field]
                nodes[node, field] += share * own[node, field]
    for node in range(1, LEAVES):  # the root stays at zero: what all share is left to the base
        mean = nodes[node, GRADIENT] / (nodes[node, HESSIAN] + 1e-9)
        kept = _judge_split(sums, nodes, node, mean)
        for child in range(2 * node, 2 * node + 2):
            gradient, hessian = nodes[child, GRADIENT], nodes[child, HESSIAN]
            step = (gradient - mean * hessian) / (hessian + RIDGE)
            nodes[child, VALUE] = nodes[node, VALUE] + kept * step
    for leaf in range(LEAVES):
        step = max(-1.0, min(1.0, RATE * nodes[LEAVES + leaf, VALUE]))
        steps[leaf] = max(-1e35, min(1e35, step * unit))


@subkernel
def _judge_split(sums: Floats, nodes: Floats, node: int, mean: float) -> float:
    """Note how the two halves agree. Returns the share of the split's effect to keep."""
    right = 2 * node + 1
    share = nodes[right, HESSIAN] / (nodes[node, HESSIAN] + 1e-9)
    odd = even = variance = 0.0
    for block in range(len(sums)):
        effect = sums[block, right, GRADIENT] - mean * sums[block, right, HESSIAN]
        effect -= share * (sums[block, node, GRADIENT] - mean * sums[block, node, HESSIAN])
        odd, even = odd + effect * (block % 2), even + effect * (1 - block % 2)
        variance += (effect * (CHOOSERS_WEIGHT if block % 2 else 1.0)) ** 2
    hessian = nodes[node, HESSIAN] * share * (1 - share) + RIDGE
    nodes[node, PRODUCT] = odd * even / hessian
    nodes[node, MEAN_SQUARE] = (odd * odd + even * even) / 2 / hessian
    square = (CHOOSERS_WEIGHT * odd + even) ** 2
    return square / (square + HALVED_AT * variance + 1e-20)
