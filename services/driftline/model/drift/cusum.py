"""Page's CUSUM test for a rise in loss, over blocks of labels.

A block's mean loss becomes a level whose noise hardly depends on its size: the arcsine of an error
rate's root, or the logarithm of an absolute error. So one threshold serves every task and scale.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, State
from driftline.learners.contract import restored
from driftline.model.drift.rhythm import follow_rhythm, new_rhythm

BLOCK = 32  # labels
HISTORY = 512  # blocks
SAMPLE_EVERY = 4  # labels
SAMPLES = 512

# The rise that the test is best at, in standard deviations of a level: from 30% errors to 40%.
_RISE = 1.2
_THRESHOLD = 7.9  # a log likelihood ratio
_MOST_DEVIATIONS = 4.0  # so that one wild block cannot raise the alarm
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


class LossTest:
    """The test's state. A block counts against the model only beyond what is usual at its time."""

    def __init__(self, features: int, block: int = BLOCK, regression: bool = False) -> None:
        self.block, self._regression = block, regression
        self.status = np.zeros(1, STATUS)
        self.losses = np.zeros(HISTORY)  # a ring of blocks' means
        self.levels = np.zeros(HISTORY)  # the same, transformed
        self.samples = np.zeros((SAMPLES, features))  # a ring of rows
        self._surprises = np.full(HISTORY, np.nan)  # the levels, less what is usual at their times
        self._rhythm = new_rhythm()
        self._usual = np.zeros(1)  # summed over the unfinished block

    @property
    def labels(self) -> int:
        return int(self.status["labels"][0])

    def losses_of(self, labels: Floats, predictions: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its term in a block's level. NaN without a label."""
        losses = np.empty(len(labels))
        terms = np.empty(len(labels)) if self._regression else losses
        _measure(self.status, self._regression, labels, predictions, losses, terms)
        return losses, terms

    def usual(self, terms: Floats, hours: Floats | None) -> Floats:
        """What each row's term usually is at its hour, or 0. The rows then count as usual too."""
        usual = np.zeros(len(terms))
        if hours is not None:
            follow_rhythm(self._rhythm, hours, terms, usual)
        return usual

    def watch(
        self, values: Floats, losses: Floats, terms: Floats, usual: Floats, start: int, stop: int
    ) -> int:
        """Take these rows until one raises the alarm. Returns the row after it, or 0."""
        state = self.status, self.losses, self.levels, self._surprises, self.samples, self._usual
        return _watch(
            *state, self.block, self._regression, values, losses, terms, usual, start, stop
        )

    def restart(self) -> None:
        """Start again after an alarm: quality is now compared with what follows it."""
        status = self.status[0]
        status["evidence"] = status["reference_blocks"] = 0
        status["restart"] = status["calibrated"] = status["onset"] = self.labels // self.block

    def sampled(self) -> Floats:
        """A copy of the sampled rows, oldest first."""
        taken = -(-self.labels // SAMPLE_EVERY)
        return self.samples[np.arange(max(0, taken - SAMPLES), taken) % SAMPLES]

    def state(self) -> State:
        return {
            "status": self.status.view(np.uint8),
            "losses": self.losses,
            "levels": self.levels,
            "samples": self.samples,
            "surprises": self._surprises,
            "rhythm": self._rhythm.view(np.float64),
            "usual": self._usual,
        }

    def restore(self, state: State) -> None:
        for key, array in self.state().items():
            array[:] = restored(state[key], array)
        status = self.status[0]
        blocks = self.labels // self.block
        marks = [0, status["restart"], status["calibrated"], status["onset"], blocks]
        if marks != sorted(marks) or not np.isfinite([self.losses, self.levels]).all():
            raise ValueError("the drift alarm's history makes no sense")


@kernel
def _measure(
    statuses: NDArray[Any],
    regression: bool,
    labels: Floats,
    predictions: Floats,
    losses: Floats,
    terms: Floats,
) -> None:
    last = statuses[0]["last_label"]
    for row, label in enumerate(labels):
        prediction = predictions[row]
        if np.isnan(label):
            losses[row] = terms[row] = np.nan
        elif regression:
            losses[row] = error = abs(label if np.isnan(prediction) else label - prediction)
            terms[row] = math.sqrt(error + _NEGLIGIBLE * abs(label - last) + 1e-30)
            last = label
        else:
            losses[row] = prediction != label
    statuses[0]["last_label"] = last


@kernel
def _watch(
    statuses: NDArray[Any],
    means: Floats,
    levels: Floats,
    surprises: Floats,
    samples: Floats,
    usual_sum: Floats,
    size: int,
    regression: bool,
    values: Floats,
    losses: Floats,
    terms: Floats,
    usual_terms: Floats,
    start: int,
    stop: int,
) -> int:
    status = statuses[0]
    count, loss, roots, usual = status["labels"], status["loss"], status["roots"], usual_sum[0]
    resume, left = 0, size - count % size
    for row in range(start, stop):
        if np.isnan(losses[row]):
            continue
        if count % SAMPLE_EVERY == 0:
            for feature in range(len(values)):
                samples[count // SAMPLE_EVERY % SAMPLES, feature] = values[feature, row]
        loss, roots, usual = loss + losses[row], roots + terms[row], usual + usual_terms[row]
        count, left = count + 1, left - 1
        if not left:
            block = count // size - 1
            level = _level(roots if regression else loss, size, regression)
            if regression and block:
                level = min(level, levels[(block - 1) % HISTORY] + _MOST_LOG_STEP)
            means[block % HISTORY], levels[block % HISTORY] = loss / size, level
            excused = _level(usual, size, regression) if usual > 0 else -math.inf
            surprises[block % HISTORY] = level - excused if usual > 0 else np.nan
            loss, roots, usual, left = 0.0, 0.0, 0.0, size
            if _weigh(status, levels, surprises, block, excused, size, regression):
                resume = row + 1
                break
    status["labels"], status["loss"], status["roots"], usual_sum[0] = count, loss, roots, usual
    return resume


@subkernel
def _level(total: float, size: int, regression: bool) -> float:
    if regression:
        return 2 * math.log(total / size)
    return math.asin(math.sqrt((total + 0.375) / (size + 0.75)))  # Anscombe's transform


@subkernel
def _weigh(
    status: Any,
    levels: Floats,
    surprises: Floats,
    block: int,
    excused: float,
    size: int,
    regression: bool,
) -> bool:
    if status["reference_blocks"]:
        rise = levels[block % HISTORY] - max(status["reference"], excused)
        ratio = _RISE * (min(rise / status["noise"], _MOST_DEVIATIONS) - _RISE / 2)
        status["evidence"] = max(0.0, status["evidence"] + ratio)
    if status["evidence"] == 0:
        # Only now, so that a suspected fall never becomes part of its own reference.
        status["onset"] = end = block + 1
        if end - status["calibrated"] >= _SHORTEST_REFERENCE:
            status["calibrated"] = end
            status["noise"] = _noise(levels, end, size, regression)
            if _are_known(surprises):  # rhythm is no noise, once it is excused
                status["noise"] = min(status["noise"], _noise(surprises, end, size, regression))
            _choose_reference(status, levels, end)
    return bool(status["evidence"] > _THRESHOLD)


@subkernel
def _are_known(surprises: Floats) -> bool:
    known = 0
    while known < HISTORY and not np.isnan(surprises[known]):
        known += 1
    return known == HISTORY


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
def _noise(levels: Floats, end: int, size: int, regression: bool) -> float:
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
    least = 0.5 / math.sqrt(size + 0.5)
    excess = measured - _NOISE_MARGIN * least
    return max(least, min(least + 2 * excess, _NOISE_MARGIN * measured))
