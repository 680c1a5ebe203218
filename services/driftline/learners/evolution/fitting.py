"""Rule weights fitted to the window by Newton steps, whatever a rule's genome may be.

A rule is seen only through its cover: 1 for each example that it holds for, else 0. Classes use
the softmax loss; with two, the first keeps a score of zero. Regression uses the squared loss, in
units of the typical error, so that one set of constants suits every scale.
"""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import subkernel, summing_subkernel
from driftline.learners.contract import Floats, Singles
from driftline.learners.evolution.approximate import decay, f32, logarithm
from driftline.learners.evolution.window import Window, padded

RIDGE = 1.0
# The ridge lets go of weights beyond this size, so that a clean rule can become certain.
RIDGE_REACH = 3.0
DEFAULT_RULE_RIDGE = 0.05
MAX_STEP = 2.0
# Rival classes step at once, each unaware of the other, and would overshoot.
RIVAL_DAMPING = 0.6
# Regression errors beyond this many typical errors count as that many.
OUTLIER_ERRORS = 4.0
MIN_PROBABILITY = 1e-12


class Fit(NamedTuple):
    """Scratch space: how the rules fit the window. It is rebuilt for every generation."""

    example_weights: Singles  # [slot]
    rarity: Floats  # [output]: what one example of that class weighs
    truth: Singles  # [output, slot]: one-hot classes, or the error to explain
    fitted: Singles  # [output, slot]: probabilities, or how much of that error is explained
    totals: Singles  # [slot]
    inside: Floats  # [output]: a move of the scores under some cover
    outside: Floats  # [output]: and of the other scores
    shares: Floats


class Scope(NamedTuple):
    size: int  # examples in the window
    first: int  # outputs first..stop have weights to fit
    stop: int
    regression: bool
    unit: float  # the weight that moves `fitted` by one


def new_fit(capacity: int, outputs: int) -> Fit:
    return Fit(
        example_weights=np.zeros(capacity, np.float32),
        rarity=np.ones(outputs),
        truth=padded(outputs, capacity),
        fitted=padded(outputs, capacity),
        totals=np.zeros(capacity, np.float32),
        inside=np.zeros(outputs),
        outside=np.zeros(outputs),
        shares=np.zeros(outputs),
    )


@summing_subkernel
def _add_up_scores(fit: Fit, scope: Scope, covers: Singles, weights: Floats, count: int) -> None:
    """Every rule but the default one."""
    for output in range(scope.first, scope.stop):
        scores = fit.fitted[output]
        for slot in range(scope.size):
            scores[slot] = 0
        for rule in range(1, count):
            cover, weight = covers[rule], f32(weights[rule, output])
            for slot in range(scope.size):
                scores[slot] += weight * cover[slot]


@summing_subkernel
def start_classification(
    fit: Fit, scope: Scope, window: Window, covers: Singles, weights: Floats, count: int
) -> None:
    _add_up_scores(fit, scope, covers, weights, count)
    highest, size = fit.totals, scope.size
    for slot in range(size):
        highest[slot] = 0 if scope.first else -np.inf
    for output in range(scope.first, scope.stop):
        scores, truth, default = fit.fitted[output], fit.truth[output], f32(weights[0, output])
        for slot in range(size):
            truth[slot] = f32(1) if window.targets[slot] == output else f32(0)
        for slot in range(size):
            scores[slot] += default
            highest[slot] = scores[slot] if scores[slot] > highest[slot] else highest[slot]
    if scope.first:
        fit.rarity[1] = min(fit.rarity[0], fit.rarity[1])
        scores = fit.fitted[1]
        for slot in range(size):
            odds = decay(-abs(scores[slot]))
            scores[slot] = (f32(1) if scores[slot] > 0 else odds) / (f32(1) + odds)
        return
    for output in range(scope.stop):
        scores = fit.fitted[output]
        for slot in range(size):
            scores[slot] = decay(scores[slot] - highest[slot])
    for output in range(scope.stop):
        fit.inside[output] = fit.outside[output] = 0
    apply_move(fit, scope, covers[0])  # a move by nothing still normalises


@summing_subkernel
def start_regression(
    fit: Fit, scope: Scope, window: Window, covers: Singles, weights: Floats, count: int
) -> float:
    """Returns the typical error, which follows `scope.unit`, the last one."""
    _add_up_scores(fit, scope, covers, weights, count)
    scores, errors = fit.fitted[0], fit.truth[0]
    limit = OUTLIER_ERRORS * scope.unit if scope.unit else np.inf
    error_sum = weight_sum = 0.0
    for slot in range(scope.size):
        error = window.targets[slot] - weights[0, 0] - scores[slot]
        error_sum += fit.example_weights[slot] * min(abs(error), limit)
        weight_sum += fit.example_weights[slot]
    unit = 1.25 * error_sum / weight_sum  # a normal error's deviation, from its mean size
    per_unit = 1 / unit if unit > 1e-30 else 0.0
    for slot in range(scope.size):
        error = (window.targets[slot] - weights[0, 0] - scores[slot]) * per_unit
        errors[slot] = max(-OUTLIER_ERRORS, min(OUTLIER_ERRORS, error))
        scores[slot] = 0
    return unit if per_unit else 0.0


@summing_subkernel
def _sum_rescaled(fit: Fit, scope: Scope, cover: Singles) -> None:
    """Into `totals`: what each example's probabilities would add up to after the move."""
    totals = fit.totals
    if scope.first:
        inside, outside, fitted = (
            f32(np.exp(fit.inside[1])),
            f32(np.exp(fit.outside[1])),
            fit.fitted[1],
        )
        for slot in range(scope.size):
            factor = inside if cover[slot] > 0 else outside
            totals[slot] = max(f32(1) - fitted[slot], f32(1e-7)) + factor * fitted[slot]
        return
    for slot in range(scope.size):
        totals[slot] = 0
    for output in range(scope.stop):
        inside, outside = f32(np.exp(fit.inside[output])), f32(np.exp(fit.outside[output]))
        fitted = fit.fitted[output]
        for slot in range(scope.size):
            totals[slot] += (inside if cover[slot] > 0 else outside) * fitted[slot]


@summing_subkernel
def apply_move(fit: Fit, scope: Scope, cover: Singles) -> None:
    """Update the fit for scores that move by `fit.inside` under `cover`, else by `fit.outside`."""
    if scope.regression:
        inside, outside = f32(fit.inside[0] / scope.unit), f32(fit.outside[0] / scope.unit)
        fitted = fit.fitted[0]
        for slot in range(scope.size):
            fitted[slot] += inside if cover[slot] > 0 else outside
        return
    _sum_rescaled(fit, scope, cover)
    totals = fit.totals
    for slot in range(scope.size):
        totals[slot] = f32(1) / totals[slot]
    for output in range(scope.first, scope.stop):
        inside, outside = f32(np.exp(fit.inside[output])), f32(np.exp(fit.outside[output]))
        fitted = fit.fitted[output]
        for slot in range(scope.size):
            moved = fitted[slot] * totals[slot] * (inside if cover[slot] > 0 else outside)
            fitted[slot] = moved if moved > f32(MIN_PROBABILITY) else f32(MIN_PROBABILITY)


@summing_subkernel
def curvature(fitted: np.float32, regression: bool) -> np.float32:
    return f32(1) if regression else fitted * (f32(1) - fitted)


@summing_subkernel
def _derivatives(
    fit: Fit, scope: Scope, cover: Singles, output: int
) -> tuple[float, float, float, float]:
    """The loss's downhill slope and its curvature: under `cover`, then over the whole window."""
    truth, fitted = fit.truth[output], fit.fitted[output]
    slope_in = curve_in = slope = curve = f32(0)
    for slot in range(scope.size):
        gradient = fit.example_weights[slot] * (truth[slot] - fitted[slot])
        hessian = fit.example_weights[slot] * curvature(fitted[slot], scope.regression)
        slope_in += cover[slot] * gradient
        curve_in += cover[slot] * hessian
        slope += gradient
        curve += hessian
    return float(slope_in), float(curve_in), float(slope), float(curve)


@summing_subkernel
def newton_step(fit: Fit, scope: Scope, cover: Singles, weights: Floats, default: Floats) -> float:
    """Improve one rule's `weights` and the `default` ones together, and the fit with them."""
    damping = RIVAL_DAMPING if scope.stop - scope.first > 1 else 1.0
    worth = 0.0
    for output in range(scope.first, scope.stop):
        slope_in, curve_in, slope, curve = _derivatives(fit, scope, cover, output)
        current = weights[output] / scope.unit
        pull = RIDGE * fit.rarity[output] / (1 + (current / RIDGE_REACH) ** 2)
        curve += DEFAULT_RULE_RIDGE * fit.rarity[output]
        share = curve_in / curve
        stiffness = curve_in * (1 - share) + pull
        step = damping * (slope_in - share * slope - pull * current) / stiffness
        base = damping * slope / curve
        if not scope.regression:
            step = max(-MAX_STEP, min(MAX_STEP, step))
            base = max(-MAX_STEP, min(MAX_STEP, base))
        base -= share * step
        fit.inside[output], fit.outside[output] = (base + step) * scope.unit, base * scope.unit
        fit.shares[output] = share
        weights[output] += step * scope.unit
        default[output] += base * scope.unit
        worth += 0.5 * stiffness * (current + step) ** 2 / fit.rarity[output]
    apply_move(fit, scope, cover)
    return worth


@summing_subkernel
def plan_removal(fit: Fit, scope: Scope, cover: Singles, weights: Floats) -> None:
    """Set the move that takes a rule out, with the default weights making up what they can."""
    for output in range(scope.first, scope.stop):
        _, curve_in, _, curve = _derivatives(fit, scope, cover, output)
        fit.outside[output] = (
            weights[output] * curve_in / (curve + DEFAULT_RULE_RIDGE * fit.rarity[output])
        )
        fit.inside[output] = fit.outside[output] - weights[output]


@summing_subkernel
def loss_saved(fit: Fit, scope: Scope, cover: Singles, weights: Floats) -> float:
    """How much the loss would rise without this rule, in examples of the class it favours."""
    plan_removal(fit, scope, cover, weights)
    total = f32(0)
    if scope.regression:
        inside, outside = f32(fit.inside[0] / scope.unit), f32(fit.outside[0] / scope.unit)
        for slot in range(scope.size):
            move = inside if cover[slot] > 0 else outside
            error = fit.truth[0, slot] - fit.fitted[0, slot]
            total += fit.example_weights[slot] * move * (f32(0.5) * move - error)
        return float(total) - _penalty(weights[0] / scope.unit)
    _sum_rescaled(fit, scope, cover)
    for slot in range(scope.size):
        total += fit.example_weights[slot] * logarithm(fit.totals[slot])
    saved = float(total)
    for output in range(scope.first, scope.stop):
        truth, total = fit.truth[output], f32(0)
        inside, outside = f32(fit.inside[output]), f32(fit.outside[output])
        for slot in range(scope.size):
            total += (
                fit.example_weights[slot] * truth[slot] * (inside if cover[slot] > 0 else outside)
            )
        saved -= total + fit.rarity[output] * _penalty(weights[output])
    return float(saved / fit.rarity[favoured_output(scope, weights)])


@subkernel
def _penalty(weight: float) -> float:
    return float(0.5 * RIDGE * RIDGE_REACH**2 * np.log1p((weight / RIDGE_REACH) ** 2))


@subkernel
def favoured_output(scope: Scope, weights: Floats) -> int:
    best = scope.first
    for output in range(scope.first + 1, scope.stop):
        if weights[output] > weights[best]:
            best = output
    return best
