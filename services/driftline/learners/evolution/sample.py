"""The examples that a generation is judged on, and fitness over them.

Examples that the rules already explain say little about a new rule. Drawing each one in
proportion to its error, and weighing it inversely, keeps nearly all the evidence in a fraction of
the window.
"""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import subkernel, summing_subkernel
from driftline.learners.contract import Integers, Singles
from driftline.learners.evolution.approximate import f32
from driftline.learners.evolution.fitting import RIDGE, Fit, Scope, curvature
from driftline.learners.evolution.randomness import Generator, below, uniform
from driftline.learners.evolution.window import Window, padded

WINDOW_PER_SAMPLE = 4
MIN_SAMPLE = 256
# Even a perfectly predicted example is sometimes drawn: a new rule must not spoil it.
ERROR_FLOOR = 0.01
SEARCH_RIDGE = 1.0


class Sample(NamedTuple):
    slots: Integers  # [member]: where it is in the window
    gradients: Singles  # [member]
    hessians: Singles  # [member]
    columns: Singles  # [feature, member], filled when a feature is first asked for
    gathered: Integers  # [feature]: 1 once its column is filled
    cover: Singles  # [member]
    sums: Singles  # of the gradients, and of the hessians


def new_sample(window_capacity: int, features: int) -> Sample:
    capacity = max(MIN_SAMPLE, window_capacity // WINDOW_PER_SAMPLE)
    return Sample(
        slots=np.zeros(capacity + 1, np.int64),
        gradients=np.zeros(capacity, np.float32),
        hessians=np.zeros(capacity, np.float32),
        columns=padded(features, capacity),
        gathered=np.zeros(features, np.int64),
        cover=np.zeros(capacity, np.float32),
        sums=np.zeros(2, np.float32),
    )


@summing_subkernel
def draw_sample(sample: Sample, fit: Fit, scope: Scope, output: int, generator: Generator) -> int:
    """Systematic sampling for one output. Returns the sample's size."""
    truth, fitted, chances = fit.truth[output], fit.fitted[output], fit.totals
    capacity = len(sample.gradients)
    floor = f32(0.5 if scope.regression else ERROR_FLOOR * fit.rarity[output])
    for slot in range(scope.size):
        chances[slot] = fit.example_weights[slot] * (abs(truth[slot] - fitted[slot]) + floor)
    # Chances stop at 1, which frees room for the others; a few rounds hand it out.
    scale = f32(1)
    for _ in range(4):
        expected = f32(0)
        for slot in range(scope.size):
            expected += min(f32(1), scale * chances[slot]) if _ else chances[slot]
        scale *= f32(capacity - 1) / expected
    for slot in range(scope.size):
        chances[slot] = min(f32(1), scale * chances[slot])
    size, position = 0, int(uniform(generator) * 2**20)
    for slot in range(scope.size):
        sample.slots[size] = slot
        position += int(chances[slot] * f32(2**20))
        size = min(position >> 20, capacity)
    per_example = f32(1 / fit.rarity[output])
    for member in range(size):
        slot = sample.slots[member]
        weight = per_example * fit.example_weights[slot] / chances[slot]
        sample.gradients[member] = weight * (truth[slot] - fitted[slot])
        sample.hessians[member] = weight * curvature(fitted[slot], scope.regression)
    # Weightless members round the size up to whole SIMD blocks.
    while size % 32 and size < capacity:
        sample.slots[size] = sample.slots[0]
        sample.gradients[size] = sample.hessians[size] = 0
        size += 1
    sample.sums[0] = sample.sums[1] = 0
    for member in range(size):
        sample.sums[0] += sample.gradients[member]
        sample.sums[1] += sample.hessians[member]
    for feature in range(len(sample.gathered)):
        sample.gathered[feature] = 0
    return size


@subkernel
def gather(sample: Sample, size: int, window: Window, feature: int) -> None:
    if not sample.gathered[feature]:
        sample.gathered[feature] = 1
        source, column = window.columns[feature], sample.columns[feature]
        for member in range(size):
            column[member] = source[np.uint64(sample.slots[member])]


@subkernel
def badly_predicted(sample: Sample, size: int, generator: Generator, signed: bool) -> int:
    """The window slot of a member with a large error; if `signed`, one scored too low."""
    best, largest = 0, -np.inf
    for _ in range(8):
        member = below(generator, size)
        error = sample.gradients[member] if signed else abs(sample.gradients[member])
        if error > largest:
            best, largest = member, error
    return int(sample.slots[best])


@summing_subkernel
def gain(sample: Sample, size: int) -> float:
    """The loss that a rule with `sample.cover` would save, to second order."""
    gradient = hessian = f32(0)
    for member in range(size):
        gradient += sample.cover[member] * sample.gradients[member]
        hessian += sample.cover[member] * sample.hessians[member]
    share = hessian / (sample.sums[1] + 0.05)
    return (
        0.5
        * float(gradient - share * sample.sums[0]) ** 2
        / (hessian * (1 - share) + SEARCH_RIDGE * RIDGE)
    )
