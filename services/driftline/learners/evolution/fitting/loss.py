"""How well a set of weighted rules explains each example in the window.

Classes use the softmax loss; with two, the first keeps a score of zero. Regression uses the
squared loss, in units of the typical error, so that one set of constants suits every scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import decay, f32
from driftline.kernels.simd import WORD, at_least, load, padded, spread, store, where
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.evolution.fitting.covers import Cover, Covers, word_count
from driftline.learners.evolution.fitting.window import Window, median_of_three
from driftline.learners.sampling import WILD_ERRORS

RIDGE = 2.5
# A class with fewer examples has a weaker ridge, or its first ones could never outweigh it.
FULL_RIDGE_EXAMPLES = 16
# Rules whose errors are this many times the labels' own spread start again from nothing.
ASTRAY = 10.0
# A long window is cut into this many blocks of time.
BLOCKS = 64

_TINY = 1e-12  # keeps probabilities clear of slow denormal numbers


class WindowFit(NamedTuple):
    """The rules' fit to the window, rebuilt for every generation. An output is a class's score."""

    example_weights: Singles  # [slot], and zeros after the last, so that words count whole
    searched_weights: Singles  # [slot]: what the search goes by; in a short window, the same array
    importances: Singles  # [slot]: in a long window, how much an example is worth keeping
    kept: Integers  # the slots that outlast its thinning
    blocks: NDArray[np.uint8]  # [slot]: its block of time
    block_sums: Singles  # [block]
    rarity: Floats  # [output]: what a fresh example of that class weighs
    ridges: Floats  # [output]
    truth: Singles  # [slot]: the class, or the error to explain
    fitted: Singles  # [output, slot]: probabilities, or how much of that error is explained
    scales: Singles  # [slot]: `fitted` is yet to be multiplied by this
    totals: Singles  # [slot]: free for any pass to use
    holds: Singles  # a word for each rule: part of its cover, as ones and zeros
    factors: Singles  # [inside or outside, output]: what a move does to probabilities
    inside: Floats  # [output]: the planned move of scores under a cover
    outside: Floats  # [output]: and of the other scores
    removal: Floats  # [inside or outside, output]: the last move that took a rule out


class FitScope(NamedTuple):
    """The part of a WindowFit that is in use."""

    size: int  # examples in the window
    first: int  # outputs first..stop have weights to fit
    stop: int
    regression: bool
    unit: float  # the weight that moves a score by one; 0 if there is nothing to explain


def new_fit(capacity: int, places: int, outputs: int, is_long: bool = False) -> WindowFit:
    example_weights, searched_weights, importances, truth, scales, totals = padded(6, capacity)
    scales[:] = 1
    return WindowFit(
        example_weights=example_weights,
        searched_weights=searched_weights if is_long else example_weights,
        importances=importances,
        kept=np.zeros(capacity + 1, np.int64),
        blocks=np.zeros(capacity, np.uint8),
        block_sums=np.zeros(BLOCKS, np.float32),
        rarity=np.ones(outputs),
        ridges=np.full(outputs, RIDGE),
        truth=truth,
        fitted=padded(outputs, capacity),
        scales=scales,
        totals=totals,
        holds=padded(1, places * WORD)[0],
        factors=np.zeros((2, outputs), np.float32),
        inside=np.zeros(outputs),
        outside=np.zeros(outputs),
        removal=np.zeros((2, outputs)),
    )


@summing_subkernel
def curvature(expected: np.float32, regression: bool) -> np.float32:
    return f32(1) if regression else expected - expected * expected


@summing_subkernel
def desired(truth: np.float32, output: int, regression: bool) -> np.float32:
    """What an output should give for an example."""
    return truth if regression else f32(truth == f32(output))


@summing_subkernel
def measure_fit(
    fit: WindowFit, window: Window, covers: Covers, weights: Floats, outputs: int, regression: bool
) -> FitScope:
    """Score the window. `weights` has a row for each rule in force, the default one first."""
    size, first = window.totals[0]["size"], int(outputs == 2)
    for word in range(word_count(size)):
        for rule in range(1, len(weights)):
            store(fit.holds, rule, where(covers[rule, word], spread(f32(1)), 0))
        for output in range(first, outputs):
            scores = spread(f32(0))
            for rule in range(1, len(weights)):
                scores += weights[rule, output] * load(fit.holds, rule)
            store(fit.fitted[output], word, scores)
    if regression:
        return FitScope(size, first, outputs, regression, _measure_errors(fit, window, weights))
    scope = FitScope(size, first, outputs, regression, 1.0 if outputs > 1 else 0.0)
    _measure_probabilities(fit, scope, window, weights[0])
    if outputs != 2:
        apply_move(fit, scope, covers[0])  # a move by nothing, for its normalising
    return scope


@summing_subkernel
def _measure_probabilities(
    fit: WindowFit, scope: FitScope, window: Window, default: Floats
) -> None:
    highest, size = fit.totals, scope.size
    for output in range(scope.stop):
        examples = max(1, window.queues[output]["size"])
        fit.ridges[output] = RIDGE * min(1.0, examples / FULL_RIDGE_EXAMPLES)
        fit.inside[output] = fit.outside[output] = 0
    for slot in range(size):
        highest[slot], fit.scales[slot] = -np.inf, 1
    for slot in range(size):
        fit.truth[slot] = np.int32(window.queue_of[slot])
    for output in range(scope.first, scope.stop):
        scores, base = fit.fitted[output], f32(default[output])
        for slot in range(size):
            scores[slot] += base
            highest[slot] = scores[slot] if scores[slot] > highest[slot] else highest[slot]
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


@summing_subkernel
def _measure_errors(fit: WindowFit, window: Window, weights: Floats) -> float:
    """Returns the typical error."""
    size, scores, errors = window.totals[0]["size"], fit.fitted[0], fit.truth
    targets = window.targets
    usual = median_of_three(targets[0], targets[size // 2], targets[size - 1])
    for slot in range(size):
        errors[slot] = targets[slot] - weights[0, 0] - scores[slot]
        scores[slot] = targets[slot] - usual
    limit = f32(2) * _nth_largest(errors[:size], WILD_ERRORS, fit.totals)
    scatter = f32(2) * _nth_largest(scores[:size], WILD_ERRORS, fit.totals)
    if limit > ASTRAY * scatter:
        limit = scatter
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


@summing_subkernel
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
def total_loss(fit: WindowFit, scope: FitScope) -> float:
    """The loss of a lone output, with a rare class's examples counting in full."""
    truth, fitted, loss = fit.truth, fit.fitted[scope.first], 0.0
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
def apply_move(fit: WindowFit, scope: FitScope, cover: Cover) -> None:
    """Update the fit for scores that move by `fit.inside` under `cover`, else by `fit.outside`."""
    words, fitted = word_count(scope.size), fit.fitted[scope.first]
    if scope.regression:
        inside, outside = f32(fit.inside[0] / scope.unit), f32(fit.outside[0] / scope.unit)
        for word in range(words):
            store(fitted, word, load(fitted, word) + where(cover[word], spread(inside), outside))
    elif scope.first:
        inside, outside = _factor(fit.inside[1]), _factor(fit.outside[1])
        for word in range(words):
            moved = load(fitted, word) * where(cover[word], spread(inside), outside)
            rest = at_least(1 - load(fitted, word), 1e-7)
            store(fitted, word, at_least(moved / (moved + rest), _TINY))
    else:
        _move_classes(fit, scope, cover)


@summing_subkernel
def _move_classes(fit: WindowFit, scope: FitScope, cover: Cover) -> None:
    """Scaling by the old totals while adding up the new ones saves a pass for each class."""
    inside, outside = fit.factors[0], fit.factors[1]
    for output in range(scope.stop):
        inside[output], outside[output] = _factor(fit.inside[output]), _factor(fit.outside[output])
    for word in range(word_count(scope.size)):
        scales, totals = load(fit.scales, word), spread(f32(0))
        scales_in = where(cover[word], scales, 0)
        scales_out = scales - scales_in
        for output in range(scope.stop):
            fitted = fit.fitted[output]
            factors = inside[output] * scales_in + outside[output] * scales_out
            moved = at_least(load(fitted, word) * factors, _TINY)
            store(fitted, word, moved)
            totals += moved
        store(fit.scales, word, 1 / totals)


@summing_subkernel
def _factor(move: float) -> np.float32:
    return f32(np.exp(max(-25.0, min(25.0, move))))
