"""From the neighbours to an answer, and from its loss back to each neighbour's part in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel, summing_subkernel
from driftline.kernels.math import decay
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.iblstreams.simd import Distances
from driftline.learners.iblstreams.space import UNIT
from driftline.learners.iblstreams.tuning import FLOOR, POWER, Tuning, add_slope
from driftline.records.schema import MAX_CLASSES

EQUAL, INVERSE_DISTANCE, LINEAR, GAUSSIAN, EXPONENTIAL = range(5)
# `sigma: auto` is in units of the distance to this many nearest cases, as a root mean square.
YARDSTICK = 12

f32 = np.float32


class Poll(NamedTuple):
    """Scratch space for one event, by neighbour."""

    labels: Floats
    offsets: Integers  # where its scores start
    squares: Singles  # its squared distance
    exponents: Singles  # under a kernel, minus the logarithm of its weight
    weights: Singles  # the nearest's is 1
    blame: Singles  # how the loss grows with the logarithm of its weight
    votes: Floats  # [class]
    trial: Floats  # [class]: probabilities that nobody is given
    summary: NDArray[Any]


def new_poll(capacity: int) -> Poll:
    squares, exponents, weights, blame = np.zeros((4, capacity), f32)
    votes, trial = np.zeros((2, MAX_CLASSES))
    summary = np.zeros(1, [("yardstick", "f8"), ("low", "f8"), ("high", "f8")])
    offsets = np.zeros(capacity, np.int64)
    return Poll(
        np.zeros(capacity), offsets, squares, exponents, weights, blame, votes, trial, summary
    )


@inline_subkernel
def take_distances(poll: Poll, distances: Distances, count: int) -> None:
    for index in range(count):
        poll.squares[index] = f32(distances[index]) * f32(UNIT**-2)
    total, nearest = 0.0, min(count, YARDSTICK)
    for index in range(nearest):
        total += poll.squares[index]
    poll.summary[0]["yardstick"] = total / nearest + UNIT**-2


@summing_subkernel
def weigh(poll: Poll, count: int, weighting: int, sigma: float, scale: float) -> None:
    """`scale` turns a squared distance into the units of `sigma`."""
    squares, weights, exponents = poll.squares, poll.weights, poll.exponents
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
def vote(poll: Poll, count: int, dials: Floats, probabilities: Floats) -> int:
    """Returns the weighted mode. Of tied classes, that is the one with the nearest case."""
    votes, labels, classes = poll.votes, poll.labels, len(probabilities)
    for label in range(classes):
        votes[label] = 0
    for index in range(count):
        votes[np.uint64(labels[index])] += poll.weights[index]
    most = 0.0
    for label in range(classes):
        most = max(most, votes[label])
    index = 0
    while votes[np.uint64(labels[index])] < most:
        index += 1

    floor, power, total = dials[FLOOR] / classes, f32(dials[POWER]), 0.0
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
def weighted_median(poll: Poll, ranking: Integers) -> int:
    """The first class at which the votes reach half of their total."""
    total = reached = 0.0
    for label in ranking:
        total += poll.votes[label]
    for label in ranking:
        reached += poll.votes[label]
        if 2 * reached >= total:
            return int(label)
    return 0


@subkernel
def blame_votes(poll: Poll, count: int, tuning: Tuning, probabilities: Floats, truth: int) -> None:
    """The slopes of the log loss. It uses up the votes."""
    votes, classes = poll.votes, len(probabilities)
    floor, power = tuning.dials[FLOOR] / classes, tuning.dials[POWER]
    floor_slope = power_slope = 0.0
    log_floor = np.log(f32(floor))
    for label in range(classes):
        excess, support = probabilities[label] - (label == truth), votes[label] + floor
        power_slope += excess * (np.log(f32(support)) if votes[label] else log_floor)
        votes[label] = power * excess / support
        floor_slope += votes[label] * floor
    add_slope(tuning, POWER, power_slope)
    add_slope(tuning, FLOOR, floor_slope)
    for index in range(count):
        poll.blame[index] = poll.weights[index] * votes[np.uint64(poll.labels[index])]


@summing_subkernel
def deciding(poll: Poll, count: int) -> int:
    """How many of the nearest it takes to hold nine tenths of the weight. Equals stay together."""
    total = f32(0)
    for index in range(count):
        total += poll.weights[index]
    rest, taken = f32(0.9) * total, 0
    while taken < count and (rest > 0 or poll.weights[taken] == poll.weights[taken - 1]):
        rest -= poll.weights[taken]
        taken += 1
    return taken
