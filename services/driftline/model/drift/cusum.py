"""Page's CUSUM test for a rise in loss, over blocks of labels.

A block's mean loss becomes a level whose noise hardly depends on its size: the arcsine of an error
rate's root, or the logarithm of an absolute error. So one threshold serves every task and scale.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats

BLOCK = 32  # labels
HISTORY = 512  # blocks
SAMPLE_EVERY = 4  # labels
SAMPLES = 512

# The rise that the test is best at, in standard deviations of a level: from 30% errors to 40%.
_RISE = 1.2
_THRESHOLD = 7.9  # a log likelihood ratio
_MOST_DEVIATIONS = 4.0  # so that one wild block cannot raise the alarm
_LEAST_NOISE_OF_CLASSES = 0.5 / math.sqrt(BLOCK + 0.5)
_LEAST_NOISE_OF_NUMBERS = 0.2
_NEGLIGIBLE = 0.01  # of the step between two labels: errors below it hardly count
_MOST_LOG_STEP = 2.0  # so that one wild label cannot spoil the reference

_SHORTEST_REFERENCE, _LONGEST_REFERENCE = 8, 256  # blocks
_CAUTION = 1.5  # standard errors added to a short reference
_GROUP = 8  # blocks, over which errors that come in runs are measured
# Estimates of noise are noisy too. They are raised by this factor; but for classes, where the least
# noise is the usual truth, an estimate must first beat it by as much.
_NOISE_MARGIN = 1.2

STATUS = np.dtype(
    [
        ("labels", "i8"),
        ("loss", "f8"),  # summed over the unfinished block
        ("roots", "f8"),  # of its absolute errors, which have lighter tails than the errors do
        ("last_label", "f8"),
        ("evidence", "f8"),
        ("onset", "i8"),  # the block where the evidence last started from zero
        ("restart", "i8"),  # the block after the last alarm: references reach no further back
        ("calibrated", "i8"),  # the block where the reference ends
        ("reference_blocks", "i8"),  # 0: no reference yet
        ("reference", "f8"),
        ("noise", "f8"),
    ]
)


class Cusum(NamedTuple):
    """The test's state."""

    status: NDArray[Any]  # one STATUS
    losses: Floats  # a ring of blocks' means
    levels: Floats  # the same, transformed
    samples: Floats  # [sample, feature], a ring


def new_alarm(features: int) -> Cusum:
    return Cusum(
        np.zeros(1, STATUS), np.zeros(HISTORY), np.zeros(HISTORY), np.zeros((SAMPLES, features))
    )


def restart(alarm: Cusum) -> None:
    """Start again after an alarm: quality is now compared with what follows it."""
    status = alarm.status[0]
    status["evidence"] = status["reference_blocks"] = 0
    status["restart"] = status["calibrated"] = status["onset"] = status["labels"] // BLOCK


@kernel
def watch_rows(
    statuses: NDArray[Any],
    losses: Floats,
    levels: Floats,
    samples: Floats,
    regression: bool,
    values: Floats,
    labels: Floats,
    predictions: Floats,
    first_row: int,
) -> int:
    """Feed losses to the test. Returns the row after an alarm, or 0 if there was none."""
    status = statuses[0]
    count, loss, roots = status["labels"], status["loss"], status["roots"]
    resume = 0
    for row in range(first_row, len(labels)):
        label, prediction = labels[row], predictions[row]
        if np.isnan(label):
            continue
        if count % SAMPLE_EVERY == 0:
            for feature in range(len(values)):
                samples[count // SAMPLE_EVERY % SAMPLES, feature] = values[feature, row]
        if regression:
            error = abs(label if np.isnan(prediction) else label - prediction)
            loss += error
            roots += math.sqrt(error + _NEGLIGIBLE * abs(label - status["last_label"]) + 1e-30)
            status["last_label"] = label
        else:
            loss += prediction != label
        count += 1
        if count % BLOCK == 0:
            block = count // BLOCK - 1
            losses[block % HISTORY] = loss / BLOCK
            levels[block % HISTORY] = _level(levels, block, loss, roots, regression)
            loss = roots = 0.0
            if _weigh(status, levels, block, regression):
                resume = row + 1
                break
    status["labels"], status["loss"], status["roots"] = count, loss, roots
    return resume


@subkernel
def _level(levels: Floats, block: int, loss: float, roots: float, regression: bool) -> float:
    if not regression:
        return math.asin(math.sqrt((loss + 0.375) / (BLOCK + 0.75)))  # Anscombe's transform
    level = 2 * math.log(roots / BLOCK)
    return min(level, levels[(block - 1) % HISTORY] + _MOST_LOG_STEP) if block else level


@subkernel
def _weigh(status: Any, levels: Floats, block: int, regression: bool) -> bool:
    if status["reference_blocks"]:
        deviations = (levels[block % HISTORY] - status["reference"]) / status["noise"]
        ratio = _RISE * (min(deviations, _MOST_DEVIATIONS) - _RISE / 2)
        status["evidence"] = max(0.0, status["evidence"] + ratio)
    if status["evidence"] == 0:
        # Only now, so that a suspected fall never becomes part of its own reference.
        status["onset"] = end = block + 1
        if end - status["calibrated"] >= _SHORTEST_REFERENCE:
            status["calibrated"] = end
            status["noise"] = _noise(levels, end, regression)
            _choose_reference(status, levels, end)
    return bool(status["evidence"] > _THRESHOLD)


@subkernel
def _choose_reference(status: Any, levels: Floats, end: int) -> None:
    """The best recent level that is sure: long spans are precise, short ones follow learning."""
    available = min(end - status["restart"], _LONGEST_REFERENCE)
    status["reference"], total, tried = math.inf, 0.0, 2 * _SHORTEST_REFERENCE
    for blocks in range(1, available + 1):
        total += levels[(end - blocks) % HISTORY]
        if blocks in (tried, available):
            tried *= 2
            doubt = 1 / math.sqrt(blocks) - 1 / math.sqrt(_LONGEST_REFERENCE)
            bound = total / blocks + _CAUTION * status["noise"] * doubt
            if bound < status["reference"]:
                status["reference"], status["reference_blocks"] = bound, blocks


@subkernel
def _noise(levels: Floats, end: int, regression: bool) -> float:
    """A level's standard deviation, raised to what it acts like if errors come in runs."""
    groups = min(end, HISTORY) // _GROUP
    steps, newer = 0.0, 0.0
    for group in range(groups):
        total = 0.0
        for block in range(end - (group + 1) * _GROUP, end - group * _GROUP):
            total += levels[block % HISTORY]
        if group:
            steps += abs(total - newer)
        newer = total
    # The mean step between neighbours, unlike a variance, is little moved by a few true drifts.
    measured = steps / max(1, groups - 1) * math.sqrt(math.pi / _GROUP) / 2
    if regression:
        return max(_LEAST_NOISE_OF_NUMBERS, _NOISE_MARGIN * measured)
    least = _LEAST_NOISE_OF_CLASSES
    excess = measured - _NOISE_MARGIN * least
    return max(least, min(least + 2 * excess, _NOISE_MARGIN * measured))
