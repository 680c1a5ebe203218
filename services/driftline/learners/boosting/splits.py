"""Choosing a tree's splits from histograms of a sample.

Each tree has bins of its own, whose edges are values of random members of the sample. So nothing
about a feature's scale is kept, and edges are closest where the errors are.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.math import f32, shortest_between
from driftline.kernels.random import Generator, below
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.boosting.forest import LEAVES, Forest

SAMPLE = 4096
EDGES = 31
# Bin 0 has missing numbers, and categories that are no edge.
BINS = EDGES + 2
RIDGE = 4.0
LEAST_HESSIAN = 0.2  # on either side of a split

# A gradient and a hessian as one complex number, so that one instruction adds both.
Derivatives = NDArray[np.complex64]

_SPLIT = np.dtype(
    [("score", "f8"), ("gain", "f8"), ("offer", "i8"), ("first", "i8"), ("last", "i8")]
)


class SplitScratch(NamedTuple):
    """Scratch space for one tree. An offer is one of the features that it may use."""

    nominal: NDArray[np.bool_]  # [feature]
    edges: Singles  # [offer, edge], ascending
    bins: NDArray[np.uint8]  # [offer, member]
    column: Singles  # [member]
    nodes: NDArray[np.uint8]  # [member]
    histogram: Derivatives  # [node * BINS + bin]
    splits: NDArray[Any]  # [node] of _SPLIT: the bins from first to last go right


def new_split_scratch(nominal: NDArray[np.bool_], offers: int) -> SplitScratch:
    return SplitScratch(
        nominal=nominal,
        edges=np.zeros((offers, EDGES), np.float32),
        bins=np.zeros((offers, SAMPLE), np.uint8),
        column=np.zeros(SAMPLE, np.float32),
        nodes=np.zeros(SAMPLE, np.uint8),
        histogram=np.zeros(LEAVES * BINS, np.complex64),
        splits=np.zeros(LEAVES, _SPLIT),
    )


@kernel
def bin_sample(
    work: SplitScratch, columns: Singles, drawn: Integers, offered: Integers, generator: Generator
) -> None:
    column = work.column[: len(drawn)]
    for offer in range(len(offered)):
        source, edges, bins = columns[offered[offer]], work.edges[offer], work.bins[offer]
        for member in range(len(drawn)):
            column[member] = source[np.uint64(drawn[member])]
        _pick_edges(column, edges, generator)
        if work.nominal[offered[offer]]:
            for member in range(len(drawn)):
                found = np.int32(0)
                for edge in range(EDGES):
                    found = np.int32(edge + 1) if column[member] == edges[edge] else found
                bins[member] = found
        else:
            for member in range(len(drawn)):
                found = np.int32(column[member] == column[member])
                for edge in range(EDGES):
                    found = np.int32(found + np.int32(column[member] > edges[edge]))
                bins[member] = found


@subkernel
def _pick_edges(column: Singles, edges: Singles, generator: Generator) -> None:
    count = 0
    for _ in range(3 * EDGES):
        value, place = column[below(generator, len(column))], 0
        for edge in range(count):
            place += edges[edge] < value
        if count < EDGES and value == value and (place == count or edges[place] != value):
            for edge in range(count, place, -1):
                edges[edge] = edges[edge - 1]
            edges[place] = value
            count += 1
    for edge in range(count, EDGES):
        edges[edge] = np.inf


@kernel
def choose_splits(
    work: SplitScratch,
    derivatives: Derivatives,
    offered: Integers,
    depth: int,
    scales: Floats,
    gains: Floats,
) -> None:
    """Split each node where the gain times the offer's scale is highest.

    `gains` receives each offer's best gain at the root.
    """
    nodes, histogram, splits = work.nodes[: len(derivatives)], work.histogram, work.splits
    for member in range(len(nodes)):
        nodes[member] = 1
    for level in range(depth):
        first, stop = 1 << level, 2 << level
        for node in range(first, stop):
            split = splits[node]
            split["score"], split["gain"], split["offer"] = 0, 0, 0
            split["first"], split["last"] = 1, 0
        for offer in range(len(offered)):
            bins, nominal = work.bins[offer], work.nominal[offered[offer]]
            for place in range(first * BINS, stop * BINS):
                histogram[place] = 0
            for member in range(len(nodes)):
                cell = np.uint64(nodes[member]) * np.uint64(BINS) + np.uint64(bins[member])
                histogram[cell] += derivatives[member]
            for node in range(first, stop):
                gain, low, high = _best_run(histogram[node * BINS : (node + 1) * BINS], nominal)
                split = splits[node]
                if level == 0:
                    gains[offer] = gain
                if gain * scales[offer] > split["score"]:
                    split["score"], split["gain"] = gain * scales[offer], gain
                    split["offer"], split["first"], split["last"] = offer, low, high
        for member in range(len(nodes) if level + 1 < depth else 0):
            split = splits[nodes[member]]
            found = work.bins[np.uint64(split["offer"]), member]
            nodes[member] = 2 * nodes[member] + (
                (found >= split["first"]) & (found <= split["last"])
            )


@inline_subkernel
def _best_run(histogram: Derivatives, nominal: bool) -> tuple[float, int, int]:
    """The gain, first bin and last of the best category, or of the best numbers beyond an edge."""
    total = np.complex64(0)
    for index in range(BINS):
        total += histogram[index]
    ridge, least = f32(RIDGE), f32(LEAST_HESSIAN)
    best = unsplit = total.real * total.real / (total.imag + ridge)
    first, last = 1, 0
    if total.imag < 2 * least:
        return 0.0, first, last
    # Numbers below an edge are a different split only if some are missing.
    for upward in range(1 + (histogram[0].imag > 0 and not nominal)):
        inside = np.complex64(0)
        for step in range(1, BINS - upward):
            index = step if upward else BINS - step
            inside = histogram[index] if nominal else inside + histogram[index]
            outside = total - inside
            saved = inside.real * inside.real / (inside.imag + ridge)
            saved += outside.real * outside.real / (outside.imag + ridge)
            if saved > best and min(inside.imag, outside.imag) >= least:
                best, first = saved, 1 if upward else index
                last = index if upward or nominal else BINS - 1
    return float(best - unsplit), first, last


@kernel
def write_splits(work: SplitScratch, offered: Integers, forest: Forest, tree: int) -> None:
    """Turn the chosen runs of bins into the tree's intervals."""
    for node in range(1, LEAVES):
        split = work.splits[node]
        edges, feature = work.edges[split["offer"]], offered[split["offer"]]
        low, high, threshold = -np.inf, np.inf, np.nan
        if split["last"] == 0:
            low = np.inf
        elif work.nominal[feature]:
            high = edges[split["last"] - 1]
            low = high - max(0.5, abs(high) * 2.0**-23)
        elif split["first"] > 1:
            low = threshold = _readable(edges, split["first"] - 2)
        elif split["last"] <= EDGES and edges[split["last"] - 1] < np.inf:
            high = threshold = _readable(edges, split["last"] - 1)
        forest.features[tree, node], forest.thresholds[tree, node] = feature, threshold
        forest.lows[tree, node], forest.highs[tree, node] = low, high


@subkernel
def _readable(edges: Singles, index: int) -> float:
    """A short decimal at the edge, or a little above."""
    edge = np.float64(edges[index])
    gap = edges[index + 1] - edge if index + 1 < EDGES else np.inf
    if gap == np.inf:
        gap = (edge - edges[index - 1]) / 4 if index else 0.0
    return shortest_between(edge - abs(edge) * 2.0**-25, edge + gap / 8)
