"""The examples that candidates are judged on, and fitness over them.

Examples that the rules already explain say little about a new rule. Drawing each one in
proportion to its error, and weighing it inversely, keeps nearly all the evidence in a quarter of
the window.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel, summing_subkernel
from driftline.kernels.math import f32
from driftline.kernels.random import Generator, below
from driftline.kernels.simd import WORD, fold, load, padded, spread, total, where
from driftline.kernels.types import Integers, Singles
from driftline.learners.evolution.fitting.covers import Cover, new_covers
from driftline.learners.evolution.fitting.loss import FitScope, WindowFit, curvature, desired
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.sampling import draw

WINDOW_PER_SAMPLE = 4
MIN_SAMPLE = 256
# Even a perfectly predicted example is sometimes drawn: a new rule must not spoil it.
CLASS_ERROR_FLOOR = 0.01
NUMBER_ERROR_FLOOR = 0.5

SUMMARY = np.dtype(
    [
        ("size", "i8"),  # in whole words: members that weigh nothing fill the last one
        ("gradient", "f8"),
        ("hessian", "f8"),
        ("ridge", "f8"),
        ("one_sided", "?"),  # only examples scored too low are worth building a rule around
    ]
)


class FitnessSample(NamedTuple):
    """The examples that candidate rules are judged on."""

    slots: Integers  # [member]: where it is in the window
    gradients: Singles  # [member]
    hessians: Singles  # [member]
    columns: Singles  # [feature, member], filled when a feature is first asked for
    gathered: NDArray[np.bool_]  # [feature]
    cover: Cover  # of the candidate being judged
    summary: NDArray[Any]  # one SUMMARY


def new_sample(window_capacity: int, features: int, is_long: bool = False) -> FitnessSample:
    searched = window_capacity // 2 if is_long else window_capacity
    capacity = max(MIN_SAMPLE, searched // WINDOW_PER_SAMPLE)
    capacity += -capacity % WORD
    gradients, hessians = padded(2, capacity)
    return FitnessSample(
        slots=np.zeros(capacity + 1, np.int64),
        gradients=gradients,
        hessians=hessians,
        columns=padded(features, capacity),
        gathered=np.zeros(features, np.bool_),
        cover=new_covers(1, capacity)[0],
        summary=np.zeros(1, SUMMARY),
    )


@subkernel
def neediest_output(fit: WindowFit, scope: FitScope, window: Window, generator: Generator) -> int:
    """The class of a badly predicted example: each class's rules evolve on their own."""
    if scope.stop <= 2:
        return scope.first
    neediest, worst = 0, -1.0
    for _ in range(16):
        slot = below(generator, scope.size)
        label = window.queue_of[slot]
        error = 1 - fit.fitted[label, slot] * fit.scales[slot]
        error *= fit.example_weights[slot] / fit.rarity[label]
        if error > worst:
            neediest, worst = label, error
    return neediest


@summing_subkernel
def draw_sample(
    sample: FitnessSample, fit: WindowFit, scope: FitScope, output: int, generator: Generator
) -> None:
    """Systematic sampling, by the errors of one output."""
    truth, fitted, chances = fit.truth, fit.fitted[output], fit.totals
    capacity, summary = len(sample.cover) * WORD, sample.summary[0]
    _fill_importances(chances, fit, scope, output)
    size = draw(chances[: scope.size], capacity, generator, sample.slots)
    per_example = f32(1 / fit.rarity[output])
    gradient = hessian = f32(0)
    for member in range(size):
        slot = sample.slots[member]
        weight = per_example * fit.searched_weights[slot] / chances[slot]
        expected = fitted[slot] * fit.scales[slot]
        sample.gradients[member] = weight * (
            desired(truth[slot], output, scope.regression) - expected
        )
        sample.hessians[member] = weight * curvature(expected, scope.regression)
        gradient += sample.gradients[member]
        hessian += sample.hessians[member]
    while size % WORD or size == 0:
        sample.slots[size] = sample.slots[0]
        sample.gradients[size] = sample.hessians[size] = 0
        size += 1
    summary["size"], summary["gradient"], summary["hessian"] = size, gradient, hessian
    summary["ridge"], summary["one_sided"] = fit.ridges[output], scope.stop > 2
    for feature in range(len(sample.gathered)):
        sample.gathered[feature] = False


@summing_subkernel
def _fill_importances(chances: Singles, fit: WindowFit, scope: FitScope, output: int) -> None:
    truth, fitted = fit.truth, fit.fitted[output]
    floor = f32(NUMBER_ERROR_FLOOR if scope.regression else CLASS_ERROR_FLOOR * fit.rarity[output])
    for slot in range(scope.size):
        error = abs(
            desired(truth[slot], output, scope.regression) - fitted[slot] * fit.scales[slot]
        )
        chances[slot] = fit.searched_weights[slot] * (error + floor)


@inline_subkernel
def gather(sample: FitnessSample, window: Window, feature: int) -> None:
    if not sample.gathered[feature]:
        sample.gathered[feature] = True
        source, column = window.columns[feature], sample.columns[feature]
        for member in range(sample.summary[0]["size"]):
            column[member] = source[np.uint64(sample.slots[member])]


@subkernel
def badly_predicted(sample: FitnessSample, generator: Generator) -> int:
    """The window slot of a member with a large error."""
    summary, worst, largest = sample.summary[0], 0, -np.inf
    for _ in range(8):
        member = below(generator, summary["size"])
        error = sample.gradients[member] if summary["one_sided"] else abs(sample.gradients[member])
        if error > largest:
            worst, largest = member, error
    return int(sample.slots[worst])


@inline_subkernel
def sums_under(sample: FitnessSample, cover: Cover) -> tuple[float, float]:
    """The sums of the gradients and of the hessians under a cover."""
    gradient = hessian = fold(spread(f32(0)))
    for word in range(sample.summary[0]["size"] // WORD):
        gradient += fold(where(cover[word], load(sample.gradients, word), 0))
        hessian += fold(where(cover[word], load(sample.hessians, word), 0))
    return total(gradient), total(hessian)


@inline_subkernel
def gain(sample: FitnessSample) -> float:
    """The loss that a rule with `sample.cover` would save, to second order."""
    summary = sample.summary[0]
    gradient, hessian = sums_under(sample, sample.cover)
    # What the default weights would explain anyway does not count.
    share = min(1.0, hessian / (summary["hessian"] + 1e-9))
    excess = gradient - share * summary["gradient"]
    return float(0.5 * excess**2 / (hessian * (1 - share) + summary["ridge"]))
