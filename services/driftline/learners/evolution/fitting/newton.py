"""Rule weights fitted to the window by Newton steps, whatever a rule's genome may be.

A rule is seen only through its cover: the examples that it holds for. Every change is a move,
planned and then made, that shifts the scores inside one cover and outside it.
"""

import numpy as np

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import f32
from driftline.kernels.simd import WORD, load, store, where
from driftline.kernels.types import Floats
from driftline.learners.evolution.fitting.covers import Cover, word_count
from driftline.learners.evolution.fitting.loss import (
    FitScope,
    WindowFit,
    apply_move,
    curvature,
    desired,
)

# The ridge lets go of weights beyond this size, so that a clean rule can become certain.
RIDGE_REACH = 3.0
DEFAULT_RULE_RIDGE = 0.05
MAX_STEP = 4.0
# Rival classes step at once, each unaware of the other, and would overshoot.
RIVAL_DAMPING = 0.6


@subkernel
def _weigh_cover(fit: WindowFit, scope: FitScope, cover: Cover) -> None:
    """Into `fit.totals`, for `_derivatives`."""
    for word in range(word_count(scope.size)):
        store(fit.totals, word, where(cover[word], load(fit.example_weights, word), 0))


@summing_subkernel
def _derivatives(fit: WindowFit, scope: FitScope, output: int) -> tuple[float, float, float, float]:
    """The loss's negative gradient and its hessian: under the cover, then over the whole window."""
    fitted, weights, weights_in = fit.fitted[output], fit.example_weights, fit.totals
    gradient_in = hessian_in = gradient = hessian = f32(0)
    for slot in range(word_count(scope.size) * WORD):
        expected = fitted[slot] * fit.scales[slot]
        error = desired(fit.truth[slot], output, scope.regression) - expected
        variance = curvature(expected, scope.regression)
        gradient_in += weights_in[slot] * error
        hessian_in += weights_in[slot] * variance
        gradient += weights[slot] * error
        hessian += weights[slot] * variance
    held = DEFAULT_RULE_RIDGE * fit.rarity[output]
    return (
        np.float64(gradient_in),
        np.float64(hessian_in),
        np.float64(gradient),
        np.float64(hessian) + held,
    )


@subkernel
def plan_newton_step(fit: WindowFit, scope: FitScope, cover: Cover, weights: Floats) -> float:
    """Plan the move that improves one rule's `weights` together with the default ones.

    Returns the loss that the rule would then save, to second order. A rare class's examples count
    in full here, so that its rules can compete with those of common classes.
    """
    damping = RIVAL_DAMPING if scope.stop - scope.first > 1 else 1.0
    saved = 0.0
    _weigh_cover(fit, scope, cover)
    for output in range(scope.first, scope.stop):
        gradient_in, hessian_in, gradient, hessian = _derivatives(fit, scope, output)
        current, rarity = weights[output] / scope.unit, fit.rarity[output]
        pull = fit.ridges[output] * rarity / (1 + (current / RIDGE_REACH) ** 2)
        share = hessian_in / hessian
        stiffness = hessian_in * max(0.0, 1 - share) + pull
        step, base = (
            (gradient_in - share * gradient - pull * current) / stiffness,
            gradient / hessian,
        )
        if not scope.regression:
            step, base = max(-MAX_STEP, min(MAX_STEP, step)), max(-MAX_STEP, min(MAX_STEP, base))
        saved += 0.5 * stiffness * (current + step) ** 2 / rarity
        fit.outside[output] = damping * (base - share * step) * scope.unit
        fit.inside[output] = fit.outside[output] + damping * step * scope.unit
    return saved * damping


@subkernel
def plan_removal(fit: WindowFit, scope: FitScope, cover: Cover, weights: Floats) -> None:
    """Plan the move that zeroes a rule's `weights`; the default ones make up what they can."""
    _weigh_cover(fit, scope, cover)
    for output in range(scope.first, scope.stop):
        _, hessian_in, _, hessian = _derivatives(fit, scope, output)
        fit.outside[output] = weights[output] * hessian_in / hessian
        fit.inside[output] = fit.outside[output] - weights[output]
        fit.removal[0, output], fit.removal[1, output] = fit.inside[output], fit.outside[output]


@subkernel
def plan_reinstatement(fit: WindowFit, scope: FitScope) -> None:
    """Plan the move that undoes the last removal."""
    for output in range(scope.first, scope.stop):
        fit.inside[output], fit.outside[output] = -fit.removal[0, output], -fit.removal[1, output]


@subkernel
def make_move(fit: WindowFit, scope: FitScope, cover: Cover, weights: Floats, rule: int) -> None:
    for output in range(scope.first, scope.stop):
        weights[rule, output] += fit.inside[output] - fit.outside[output]
        weights[0, output] += fit.outside[output]
    apply_move(fit, scope, cover)


@subkernel
def penalty(fit: WindowFit, scope: FitScope, weight: float) -> float:
    """What the ridge charges for a weight of a lone output."""
    relative = weight / scope.unit / RIDGE_REACH
    return float(0.5 * fit.ridges[scope.first] * RIDGE_REACH**2 * np.log1p(relative**2))
