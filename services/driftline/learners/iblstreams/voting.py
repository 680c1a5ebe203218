"""From the neighbours to an answer, and from its loss back to each neighbour's part in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel, summing_subkernel
from driftline.kernels.math import decay, f32
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.iblstreams.case_base.simd import Distances
from driftline.learners.iblstreams.case_base.space import UNIT
from driftline.learners.iblstreams.case_base.tuning import FLOOR, POWER, Tuning, add_gradient
from driftline.records.schema import MAX_CLASSES

EQUAL, INVERSE_DISTANCE, LINEAR, GAUSSIAN, EXPONENTIAL = range(5)
# `sigma: auto` is in units of the distance to this many nearest cases, as a root mean square.
YARDSTICK = 12


class NeighbourScratch(NamedTuple):
    """Scratch space for one event, by neighbour."""

    labels: Floats
    offsets: Integers  # where its scores start
    squares: Singles  # its squared distance
    exponents: Singles  # under a kernel, minus the logarithm of its weight
    weights: Singles  # the nearest's is 1
    gradients: Singles  # how the loss grows with the logarithm of its weight
    votes: Floats  # [class]
    trial: Floats  # [class]: probabilities that nobody is given
    summary: NDArray[Any]


def new_neighbour_scratch(capacity: int) -> NeighbourScratch:
    squares, exponents, weights, gradients = np.zeros((4, capacity), f32)
    votes, trial = np.zeros((2, MAX_CLASSES))
    summary = np.zeros(1, [("yardstick", "f8"), ("low", "f8"), ("high", "f8")])
    offsets = np.zeros(capacity, np.int64)
    return NeighbourScratch(
        np.zeros(capacity), offsets, squares, exponents, weights, gradients, votes, trial, summary
    )


@inline_subkernel
def take_distances(near: NeighbourScratch, distances: Distances, count: int) -> None:
    for index in range(count):
        near.squares[index] = f32(distances[index]) * f32(UNIT**-2)
    total, nearest = 0.0, min(count, YARDSTICK)
    for index in range(nearest):
        total += near.squares[index]
    near.summary[0]["yardstick"] = total / nearest + UNIT**-2


@summing_subkernel
def weigh(near: NeighbourScratch, count: int, weighting: int, sigma: float, scale: float) -> None:
    """Weigh the neighbours by distance. `scale` turns a squared one into the units of `sigma`."""
    squares, weights, exponents = near.squares, near.weights, near.exponents
    nearest, farthest = squares[0], squares[count - 1]
    if weighting == GAUSSIAN:
        rate = f32(min(scale / (2 * sigma**2), 1e30))
        for index in range(count):
            exponents[index] = min(rate * (squares[index] - nearest), f32(25))
            weights[index] = decay(-exponents[index])
    elif weighting == EXPONENTIAL:
        rate = f32(min(np.sqrt(scale) / (2 * sigma**2), 1e30))
        for index in range(count):
            exponents[index] = min(rate * (np.sqrt(squares[index]) - np.sqrt(nearest)), f32(25))
            weights[index] = decay(-exponents[index])
    elif weighting == EQUAL or farthest == 0:
        for index in range(count):
            weights[index] = 1
    elif weighting == LINEAR:
        top = f32(1) - f32(0.999) * np.sqrt(nearest / farthest)
        for index in range(count):
            weights[index] = (f32(1) - f32(0.999) * np.sqrt(squares[index] / farthest)) / top
    else:
        for index in range(count):
            weights[index] = np.sqrt(nearest / squares[index]) if squares[index] else f32(1)


@subkernel
def vote(near: NeighbourScratch, count: int, hyperparameters: Floats, probabilities: Floats) -> int:
    """Returns the weighted mode. Of tied classes, that is the one with the nearest case."""
    votes, labels, classes = near.votes, near.labels, len(probabilities)
    for label in range(classes):
        votes[label] = 0
    for index in range(count):
        votes[np.uint64(labels[index])] += near.weights[index]
    most = 0.0
    for label in range(classes):
        most = max(most, votes[label])
    index = 0
    while votes[np.uint64(labels[index])] < most:
        index += 1

    floor, power, total = hyperparameters[FLOOR] / classes, f32(hyperparameters[POWER]), 0.0
    unvoted = -1.0
    for label in range(classes):
        if votes[label] == most:
            share = 1.0
        elif votes[label] == 0 and unvoted >= 0:
            share = unvoted
        else:
            share = np.exp(power * np.log(f32((votes[label] + floor) / (most + floor)))) + 1e-9
            unvoted = share if votes[label] == 0 else unvoted
        probabilities[label] = share
        total += share
    for label in range(classes):
        probabilities[label] /= total
    return int(labels[index])


@subkernel
def weighted_median(near: NeighbourScratch, ranking: Integers) -> int:
    """The first class at which the votes reach half of their total."""
    total = reached = 0.0
    for label in ranking:
        total += near.votes[label]
    for label in ranking:
        reached += near.votes[label]
        if 2 * reached >= total:
            return int(label)
    return 0


@subkernel
def backprop_votes(
    near: NeighbourScratch, count: int, tuning: Tuning, probabilities: Floats, truth: int
) -> None:
    """The gradients of the log loss. It uses up the votes."""
    votes, classes = near.votes, len(probabilities)
    floor, power = tuning.hyperparameters[FLOOR] / classes, tuning.hyperparameters[POWER]
    floor_gradient = power_gradient = 0.0
    log_floor = np.log(f32(floor))
    for label in range(classes):
        excess, support = probabilities[label] - (label == truth), votes[label] + floor
        power_gradient += excess * (np.log(f32(support)) if votes[label] else log_floor)
        votes[label] = power * excess / support
        floor_gradient += votes[label] * floor
    add_gradient(tuning, POWER, power_gradient)
    add_gradient(tuning, FLOOR, floor_gradient)
    for index in range(count):
        near.gradients[index] = near.weights[index] * votes[np.uint64(near.labels[index])]


@summing_subkernel
def deciding(near: NeighbourScratch, count: int) -> int:
    """How many of the nearest it takes to hold nine tenths of the weight. Equals stay together."""
    total = f32(0)
    for index in range(count):
        total += near.weights[index]
    rest, taken = f32(0.9) * total, 0
    while taken < count and (rest > 0 or near.weights[taken] == near.weights[taken - 1]):
        rest -= near.weights[taken]
        taken += 1
    return taken
