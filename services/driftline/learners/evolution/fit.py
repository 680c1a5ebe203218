"""How well a set of weighted rules explains each example in the window.

Classes use the softmax loss; with two, the first keeps a score of zero. Regression uses the
squared loss, in units of the typical error, so that one set of constants suits every scale.
"""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import subkernel, summing_subkernel
from driftline.learners.contract import Floats, Singles
from driftline.learners.evolution.approximate import decay, f32
from driftline.learners.evolution.window import Window, median_of_three, padded

RIDGE = 2.5
# A class with fewer examples has a weaker ridge, or its first ones could never outweigh it.
FULL_RIDGE_EXAMPLES = 16
# Regression errors are capped near the one of this rank: those above may be typing mistakes.
WILD_ERRORS = 3
# Rules whose errors are this many times the labels' own spread start again from nothing.
ASTRAY = 10.0

_TINY = 1e-12  # keeps probabilities clear of slow denormal numbers


class Fit(NamedTuple):
    """Scratch space, rebuilt for every generation. An output is a class, or regression's one."""

    example_weights: Singles  # [slot]
    rarity: Floats  # [output]: what a fresh example of that class weighs
    ridges: Floats  # [output]
    truth: Singles  # [output, slot]: one-hot classes, or the error to explain
    fitted: Singles  # [output, slot]: probabilities, or how much of that error is explained
    scales: Singles  # [slot]: `fitted` is yet to be multiplied by this
    totals: Singles  # [slot]: free for any pass to use
    inside: Floats  # [output]: the planned move of scores under a cover
    outside: Floats  # [output]: and of the other scores
    removal: Floats  # [inside or outside, output]: the last move that took a rule out


class Scope(NamedTuple):
    size: int  # examples in the window
    first: int  # outputs first..stop have weights to fit
    stop: int
    regression: bool
    unit: float  # the weight that moves a score by one; 0 if there is nothing to explain


def new_fit(capacity: int, outputs: int) -> Fit:
    return Fit(
        example_weights=np.zeros(capacity, np.float32),
        rarity=np.ones(outputs),
        ridges=np.full(outputs, RIDGE),
        truth=padded(outputs, capacity),
        fitted=padded(outputs, capacity),
        scales=np.ones(capacity, np.float32),
        totals=np.zeros(capacity, np.float32),
        inside=np.zeros(outputs),
        outside=np.zeros(outputs),
        removal=np.zeros((2, outputs)),
    )


@summing_subkernel
def curvature(expected: np.float32, regression: bool) -> np.float32:
    return f32(1) if regression else expected * (f32(1) - expected)


@summing_subkernel
def measure_fit(
    fit: Fit, window: Window, covers: Singles, weights: Floats, outputs: int, regression: bool
) -> Scope:
    """`weights` has a row for each rule in force, the default one first."""
    size, first = window.totals[0]["size"], int(outputs == 2)
    for output in range(first, outputs):
        scores = fit.fitted[output]
        for slot in range(size):
            scores[slot] = 0
        for rule in range(1, len(weights)):
            cover, weight = covers[rule], f32(weights[rule, output])
            for slot in range(size):
                scores[slot] += weight * cover[slot]
    if regression:
        return Scope(size, first, outputs, regression, _measure_errors(fit, window, weights))
    scope = Scope(size, first, outputs, regression, 1.0 if outputs > 1 else 0.0)
    _measure_probabilities(fit, scope, window, weights[0])
    return scope


@summing_subkernel
def _measure_probabilities(fit: Fit, scope: Scope, window: Window, default: Floats) -> None:
    highest, size = fit.totals, scope.size
    for output in range(scope.stop):
        examples = max(1, window.queues[output]["size"])
        fit.ridges[output] = RIDGE * min(1.0, examples / FULL_RIDGE_EXAMPLES)
        fit.inside[output] = fit.outside[output] = 0
    for slot in range(size):
        highest[slot], fit.scales[slot] = -np.inf, 1
    for output in range(scope.first, scope.stop):
        scores, truth, base = fit.fitted[output], fit.truth[output], f32(default[output])
        for slot in range(size):
            truth[slot] = f32(window.queue_of[slot] == output)
        for slot in range(size):
            scores[slot] += base
            highest[slot] = _at_least(scores[slot], highest[slot])
    if scope.first:  # one score stands for both classes
        fit.rarity[1] = min(fit.rarity[0], fit.rarity[1])
        fit.ridges[1] = min(fit.ridges[0], fit.ridges[1])
        scores = fit.fitted[1]
        for slot in range(size):
            odds = decay(-abs(scores[slot]))
            scores[slot] = (f32(1) if scores[slot] > 0 else odds) / (f32(1) + odds)
        return
    for output in range(scope.stop):
        scores = fit.fitted[output]
        for slot in range(size):
            scores[slot] = decay(scores[slot] - highest[slot])
    apply_move(fit, scope, fit.example_weights)  # a move by nothing, for its normalising


@summing_subkernel
def _measure_errors(fit: Fit, window: Window, weights: Floats) -> float:
    """Returns the typical error."""
    size, scores, errors = window.totals[0]["size"], fit.fitted[0], fit.truth[0]
    targets = window.targets
    usual = median_of_three(targets[0], targets[size // 2], targets[size - 1])
    for slot in range(size):
        errors[slot] = targets[slot] - weights[0, 0] - scores[slot]
        scores[slot] = targets[slot] - usual
    limit = f32(2) * _nth_largest(errors[:size], WILD_ERRORS, fit.totals)
    spread = f32(2) * _nth_largest(scores[:size], WILD_ERRORS, fit.totals)
    if limit > ASTRAY * spread:
        limit = spread
        for rule in range(len(weights)):
            weights[rule, 0] = 0 if rule else usual
        for slot in range(size):
            errors[slot] = scores[slot]
    for slot in range(size):
        scores[slot] = 0
    if limit < 1e-30:
        return 0.0
    squares = total = f32(0)
    for slot in range(size):
        errors[slot] = max(-limit, min(limit, errors[slot])) / limit
        squares += fit.example_weights[slot] * errors[slot] * errors[slot]
        total += fit.example_weights[slot]
    typical = max(np.sqrt(squares / total), f32(1e-3))
    for slot in range(size):
        errors[slot] /= typical
    return np.float64(typical) * np.float64(limit)


@subkernel
def _nth_largest(values: Singles, n: int, largest: Singles) -> np.float32:
    """By magnitude."""
    for rank in range(n):
        largest[rank] = 0
    for value in values:
        if abs(value) > largest[n - 1]:
            rank = n - 1
            while rank and largest[rank - 1] < abs(value):
                largest[rank] = largest[rank - 1]
                rank -= 1
            largest[rank] = abs(value)
    return f32(largest[n - 1])


@subkernel
def total_loss(fit: Fit, scope: Scope) -> float:
    """Of a lone output, with a rare class's examples counting in full."""
    truth, fitted, loss = fit.truth[scope.first], fit.fitted[scope.first], 0.0
    for slot in range(scope.size):
        error = abs(truth[slot] - fitted[slot])
        each = (
            f32(0.5) * error * error
            if scope.regression
            else -np.log(max(f32(1) - error, f32(1e-7)))
        )
        loss += fit.example_weights[slot] * each
    return float(loss / fit.rarity[scope.first])


@summing_subkernel
def apply_move(fit: Fit, scope: Scope, cover: Singles) -> None:
    """Update the fit for scores that move by `fit.inside` under `cover`, else by `fit.outside`."""
    if scope.regression:
        inside, outside = f32(fit.inside[0] / scope.unit), f32(fit.outside[0] / scope.unit)
        fitted = fit.fitted[0]
        for slot in range(scope.size):
            fitted[slot] += inside if cover[slot] > 0 else outside
    elif scope.first:
        inside, outside, fitted = _factor(fit.inside[1]), _factor(fit.outside[1]), fit.fitted[1]
        for slot in range(scope.size):
            moved = fitted[slot] * (inside if cover[slot] > 0 else outside)
            rest = _at_least(f32(1) - fitted[slot], f32(1e-7))
            fitted[slot] = _at_least(moved / (moved + rest), f32(_TINY))
    else:
        # Scaling by the old totals while adding up the new ones saves a pass for each class.
        totals, scales = fit.totals, fit.scales
        for slot in range(scope.size):
            totals[slot] = 0
        for output in range(scope.stop):
            inside, outside = _factor(fit.inside[output]), _factor(fit.outside[output])
            fitted = fit.fitted[output]
            for slot in range(scope.size):
                moved = fitted[slot] * scales[slot] * (inside if cover[slot] > 0 else outside)
                fitted[slot] = _at_least(moved, f32(_TINY))
                totals[slot] += fitted[slot]
        for slot in range(scope.size):
            scales[slot] = f32(1) / totals[slot]


@subkernel
def _factor(move: float) -> np.float32:
    return f32(np.exp(max(-25.0, min(25.0, move))))


@summing_subkernel
def _at_least(value: np.float32, floor: np.float32) -> np.float32:
    return value if value > floor else floor
