"""Rows in, answers out: score each row, note its reason, and remember it if it has a label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.types import Floats, Integers, Singles
from driftline.kernels.voting import ORDINAL, REGRESSION, median_class, runner_up, softmax
from driftline.learners.boosting.forest import (
    DEPTH,
    LEAVES,
    MAX_OUTPUTS,
    TREES,
    Forest,
    Leaves,
    descend,
)
from driftline.learners.boosting.memory import TreeMemory
from driftline.learners.boosting.reasons import ABOVE, AMONG, AT_MOST, MISSING, PRESENT
from driftline.learners.contract import Notes
from driftline.learners.stacking.stacker import is_late_label
from driftline.records.categories import OVERLONG
from driftline.records.schema import MAX_CLASSES

_BLOCK = 32  # rows


class TreeEngine(NamedTuple):
    """All that the learner hands to the kernel, whatever the batch."""

    task: int
    forest: Forest
    memory: TreeMemory
    nominal: NDArray[np.bool_]  # [feature]
    events: Singles  # [row of the block, feature]
    leaves: Leaves  # [tree, row of the block]
    margins: Floats  # [output, row of the block]
    scores: Floats  # [class]


def new_engine(
    task: int, forest: Forest, memory: TreeMemory, nominal: NDArray[np.bool_]
) -> TreeEngine:
    events, leaves = (
        np.zeros((_BLOCK, len(nominal)), np.float32),
        np.zeros((TREES, _BLOCK), np.uint8),
    )
    margins, scores = np.zeros((MAX_OUTPUTS, _BLOCK)), np.zeros(MAX_CLASSES)
    return TreeEngine(task, forest, memory, nominal, events, leaves, margins, scores)


@kernel
def process_rows(
    engine: TreeEngine,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    notes: Notes,
    start: int,
    predictions: Floats,
    probabilities: Floats,
    paths: NDArray[Any],
) -> int:
    """Predict and remember rows until a tree is due. Returns the next row."""
    memory, counts = engine.memory, engine.memory.counts[0]
    for row in range(start, len(targets)):
        place = (row - start) % _BLOCK
        if place == 0:
            _score_block(engine, values, row, min(_BLOCK, len(targets) - row))
        predictions[row] = np.nan
        if counts["grown"] and not is_late_label(notes, row):
            predictions[row], tree = _answer(engine, place, ranking, probabilities[row])
            if tree >= 0:
                _note_path(engine, tree, engine.leaves[tree, place], values, row, paths[row])
        if not np.isnan(targets[row]):
            slot = counts["size"]
            for feature in range(len(values)):
                memory.columns[feature, slot] = engine.events[place, feature]
            for output in range(min(counts["classes"], MAX_OUTPUTS)):
                memory.margins[output, slot] = engine.margins[output, place]
            memory.targets[slot], memory.weights[slot] = targets[row], 1
            memory.arrivals[slot] = counts["seen"]
            counts["size"], counts["seen"] = slot + 1, counts["seen"] + 1
            if engine.task != REGRESSION:
                _meet_class(engine.forest, counts, int(targets[row]))
            if counts["seen"] == counts["due"]:
                return row + 1
    return len(targets)


@subkernel
def _score_block(engine: TreeEngine, values: Floats, start: int, size: int) -> None:
    """A tree at a time, so that it stays in the CPU's nearest cache."""
    forest, counts = engine.forest, engine.memory.counts[0]
    outputs = min(counts["classes"], MAX_OUTPUTS)
    for row in range(size):
        for feature in range(len(values)):
            engine.events[row, feature] = values[feature, start + row]
        for output in range(MAX_OUTPUTS):
            engine.margins[output, row] = 0
    for tree in range(min(counts["grown"], TREES)):
        leaves = engine.leaves[tree][:size]
        descend(forest, tree, engine.events, leaves)
        for output in range(outputs == 2, outputs):
            steps, margins = forest.steps[output, tree], engine.margins[output]
            for row in range(size):
                margins[row] += steps[leaves[row]]


@inline_subkernel
def _meet_class(forest: Forest, counts: Any, label: int) -> None:
    """A new class starts as rare as its one example."""
    for output in range(max(1, counts["classes"]), min(label + 1, MAX_OUTPUTS)):
        forest.base[output] = forest.base[0] - np.log(counts["seen"])
    counts["classes"] = max(counts["classes"], label + 1)


@inline_subkernel
def _answer(
    engine: TreeEngine, place: int, ranking: Integers, probabilities: Floats
) -> tuple[float, int]:
    """The prediction, and the tree that does most for it, or -1."""
    forest, classes = engine.forest, engine.memory.counts[0]["classes"]
    scores, favoured, rival = engine.scores[:classes], 0, 0
    for index in range(classes):
        output = min(index, MAX_OUTPUTS - 1)
        scores[index] = forest.base[output] + engine.margins[output, place]
        if output == MAX_OUTPUTS - 1:
            scores[index] -= np.log(classes - output)
    if engine.task == REGRESSION:
        # The second output's steps are all zero.
        answer, favoured = scores[0], int(engine.margins[0, place] < 0)
        rival = 1 - favoured
    else:
        chosen = softmax(scores, probabilities)
        if engine.task == ORDINAL:
            chosen = median_class(probabilities, ranking)
        answer, favoured = float(chosen), min(chosen, MAX_OUTPUTS - 1)
        rival = min(runner_up(scores, chosen), MAX_OUTPUTS - 1)
    best, strongest = -1, np.float32(0)
    for tree in range(min(engine.memory.counts[0]["grown"], TREES)):
        leaf = engine.leaves[tree, place]
        support = forest.steps[favoured, tree, leaf] - forest.steps[rival, tree, leaf]
        if support > strongest:
            best, strongest = tree, support
    return answer, best


@inline_subkernel
def _note_path(
    engine: TreeEngine, tree: int, leaf: int, values: Floats, row: int, path: Any
) -> None:
    """The tests on the way to the event's leaf. Each is made again in float64, as it is printed."""
    forest = engine.forest
    for level in range(DEPTH):
        child = (LEAVES + leaf) >> (DEPTH - 1 - level)
        feature, test = forest.features[tree, child // 2], path[level]
        value, threshold = values[feature, row], forest.thresholds[tree, child // 2]
        if forest.lows[tree, child // 2] == np.inf:
            continue
        test["feature"] = feature
        if np.isnan(value):
            test["op"] = MISSING
        elif engine.nominal[feature]:
            if child % 2 and value != OVERLONG:
                test["op"], test["value"] = AMONG, value
        elif np.isnan(threshold):
            test["op"] = PRESENT
        else:
            test["op"], test["value"] = ABOVE if value > threshold else AT_MOST, threshold
