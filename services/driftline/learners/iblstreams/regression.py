"""The neighbours' weighted mean, and a ridge regression through them."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel, summing_subkernel
from driftline.kernels.types import Floats, Singles
from driftline.learners.iblstreams.case_base.axes import tail
from driftline.learners.iblstreams.case_base.tuning import RIDGE, Tuning, add_gradient
from driftline.learners.iblstreams.voting import NeighbourScratch

# A label this many deviations beyond all but two of its neighbours counts as if it were no further.
WILD = 20.0


class RidgeScratch(NamedTuple):
    """Scratch space for one event's local regression."""

    centred: Floats  # [regressor, neighbour]; the label is the last regressor
    weighted: Floats  # [neighbour]
    leverage: Floats  # [neighbour]
    gram: Floats  # [regressor, regressor]
    offsets: Floats  # [regressor]: from the neighbours' mean to the event
    slopes: Floats  # [regressor]
    pulls: Floats  # [regressor]: the offsets, through the inverse of `gram`


def new_ridge_scratch(capacity: int, regressors: int) -> RidgeScratch:
    centred, gram = np.zeros((regressors + 1, capacity)), np.zeros((regressors, regressors))
    return RidgeScratch(
        centred, np.zeros(capacity), np.zeros(capacity), gram, *np.zeros((3, regressors))
    )


@subkernel
def clip_extremes(near: NeighbourScratch, count: int, spread: float, scratch: Floats) -> None:
    """Pull in the neighbours' absurd labels, so that one does not spoil every answer near it."""
    labels, summary = near.labels[:count], near.summary[0]
    low = high = labels[0]
    for label in labels:
        low, high = min(low, label), max(high, label)
    if high - low > WILD * spread and count > 4:
        inner_low, inner_high = tail(labels, 2, 1.0, scratch), tail(labels, 2, -1.0, scratch)
        margin = WILD * max(spread, inner_high - inner_low)
        low, high = max(low, inner_low - margin), min(high, inner_high + margin)
        for index in range(count):
            labels[index] = min(max(labels[index], low), high)
    summary["low"], summary["high"] = low, high


@summing_subkernel
def dot(left: Floats | Singles, right: Floats | Singles, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += left[index] * right[index]
    return total


@summing_subkernel
def _centre(values: Floats, weights: Singles, count: int) -> float:
    total = weight = 0.0
    for index in range(count):
        total += weights[index] * values[index]
        weight += weights[index]
    for index in range(count):
        values[index] -= total / weight
    return total / weight


@subkernel
def estimate(
    fit: RidgeScratch,
    near: NeighbourScratch,
    count: int,
    tuning: Tuning,
    scores: Singles,
    event: int,
    regressors: int,
) -> float:
    """The local regression's answer, or the mean with no regressors. Scores start at `event`."""
    centred, gram, labels = fit.centred, fit.gram, fit.centred[-1]
    for index in range(count):
        labels[index] = near.labels[index] - near.labels[0]
    answer = near.labels[0] + _centre(labels, near.weights, count)
    ridge = tuning.hyperparameters[RIDGE] * near.summary[0]["yardstick"]
    for row in range(regressors):
        column, values = tuning.regressors[row], centred[row]
        # In the distance's units, so that the ridge flattens most what matters least.
        length, asked = np.sqrt(tuning.weights[column]), scores[event + column]
        for index in range(count):
            values[index] = length * (scores[np.uint64(near.offsets[index] + column)] - asked)
        fit.pulls[row] = fit.offsets[row] = -_centre(values, near.weights, count)
        for index in range(count):
            fit.weighted[index] = near.weights[index] * values[index]
        fit.slopes[row] = dot(fit.weighted, labels, count)
        # The next row of the Cholesky factor.
        for other in range(row + 1):
            rest = dot(fit.weighted, centred[other], count)
            for earlier in range(other):
                rest -= gram[row, earlier] * gram[other, earlier]
            if other < row:
                gram[row, other] = rest * gram[other, other]
            else:
                gram[row, row] = 1 / np.sqrt(max(rest, 0.0) + ridge)
    _solve(gram, fit.slopes, regressors)
    for row in range(regressors):
        answer += fit.slopes[row] * fit.offsets[row]
    low, high = near.summary[0]["low"], near.summary[0]["high"]
    return float(min(max(answer, 2 * low - high), 2 * high - low))


@inline_subkernel
def _solve(factor: Floats, vector: Floats, size: int) -> None:
    """`factor` is lower triangular, with its diagonal inverted."""
    for row in range(size):
        for earlier in range(row):
            vector[row] -= factor[row, earlier] * vector[earlier]
        vector[row] *= factor[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] *= factor[row, row]
        for earlier in range(row):
            vector[earlier] -= factor[row, earlier] * vector[row]


@summing_subkernel
def backprop_estimate(
    fit: RidgeScratch,
    near: NeighbourScratch,
    count: int,
    tuning: Tuning,
    regressors: int,
    push: float,
) -> None:
    """The gradients of a loss that grows by `push` with the answer. It uses up the fit."""
    residuals, leverage = fit.centred[-1], fit.leverage
    _solve(fit.gram, fit.pulls, regressors)
    total = ridge_gradient = 0.0
    for index in range(count):
        total += near.weights[index]
    for index in range(count):
        leverage[index] = 1 / total
    for row in range(regressors):
        values, slope, pull = fit.centred[row], fit.slopes[row], fit.pulls[row]
        ridge_gradient -= slope * pull
        for index in range(count):
            residuals[index] -= slope * values[index]
            leverage[index] += pull * values[index]
    add_gradient(tuning, RIDGE, push * ridge_gradient * near.summary[0]["yardstick"])
    for index in range(count):
        near.gradients[index] = push * near.weights[index] * leverage[index] * residuals[index]
