"""Rule weights fitted to the window by Newton steps, whatever a rule's genome may be.

A rule is seen only through its cover: the examples that it holds for. Every change is a move,
planned and then made, that shifts the scores inside one cover and outside it.
"""

import numpy as np

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import f32
from driftline.kernels.simd import WORD, load, store, where
from driftline.kernels.types import Floats
from driftline.learners.evolution.covers import Cover, word_count
from driftline.learners.evolution.loss import Fit, Scope, apply_move, curvature, desired

# The ridge lets go of weights beyond this size, so that a clean rule can become certain.
RIDGE_REACH = 3.0
DEFAULT_RULE_RIDGE = 0.05
MAX_STEP = 4.0
# Rival classes step at once, each unaware of the other, and would overshoot.
RIVAL_DAMPING = 0.6


@subkernel
def _weigh_cover(fit: Fit, scope: Scope, cover: Cover) -> None:
    """Into `fit.totals`, for `_derivatives`."""
    for word in range(word_count(scope.size)):
        store(fit.totals, word, where(cover[word], load(fit.example_weights, word), 0))


@summing_subkernel
def _derivatives(fit: Fit, scope: Scope, output: int) -> tuple[float, float, float, float]:
    """The loss's downhill slope and its curvature: under the cover, then over the whole window."""
    fitted, weights, weights_in = fit.fitted[output], fit.example_weights, fit.totals
    slope_in = curve_in = slope = curve = f32(0)
    for slot in range(word_count(scope.size) * WORD):
        expected = fitted[slot] * fit.scales[slot]
        gradient = desired(fit.truth[slot], output, scope.regression) - expected
        hessian = curvature(expected, scope.regression)
        slope_in += weights_in[slot] * gradient
        curve_in += weights_in[slot] * hessian
        slope += weights[slot] * gradient
        curve += weights[slot] * hessian
    held = DEFAULT_RULE_RIDGE * fit.rarity[output]
    return np.float64(slope_in), np.float64(curve_in), np.float64(slope), np.float64(curve) + held


@subkernel
def plan_newton_step(fit: Fit, scope: Scope, cover: Cover, weights: Floats) -> float:
    """Plan the move that improves one rule's `weights` together with the default ones.

    Returns the loss that the rule would then save, to second order. A rare class's examples count
    in full here, so that its rules can compete with those of common classes.
    """
    damping = RIVAL_DAMPING if scope.stop - scope.first > 1 else 1.0
    saved = 0.0
    _weigh_cover(fit, scope, cover)
    for output in range(scope.first, scope.stop):
        slope_in, curve_in, slope, curve = _derivatives(fit, scope, output)
        current, rarity = weights[output] / scope.unit, fit.rarity[output]
        pull = fit.ridges[output] * rarity / (1 + (current / RIDGE_REACH) ** 2)
        share = curve_in / curve
        stiffness = curve_in * max(0.0, 1 - share) + pull
        step, base = (slope_in - share * slope - pull * current) / stiffness, slope / curve
        if not scope.regression:
            step, base = max(-MAX_STEP, min(MAX_STEP, step)), max(-MAX_STEP, min(MAX_STEP, base))
        saved += 0.5 * stiffness * (current + step) ** 2 / rarity
        fit.outside[output] = damping * (base - share * step) * scope.unit
        fit.inside[output] = fit.outside[output] + damping * step * scope.unit
    return saved * damping


@subkernel
def plan_removal(fit: Fit, scope: Scope, cover: Cover, weights: Floats) -> None:
    """Plan the move that zeroes a rule's `weights`; the default ones make up what they can."""
    _weigh_cover(fit, scope, cover)
    for output in range(scope.first, scope.stop):
        _, curve_in, _, curve = _derivatives(fit, scope, output)
        fit.outside[output] = weights[output] * curve_in / curve
        fit.inside[output] = fit.outside[output] - weights[output]
        fit.removal[0, output], fit.removal[1, output] = fit.inside[output], fit.outside[output]


@subkernel
def plan_reinstatement(fit: Fit, scope: Scope) -> None:
    """Plan the move that undoes the last removal."""
    for output in range(scope.first, scope.stop):
        fit.inside[output], fit.outside[output] = -fit.removal[0, output], -fit.removal[1, output]


@subkernel
def make_move(fit: Fit, scope: Scope, cover: Cover, weights: Floats, rule: int) -> None:
    for output in range(scope.first, scope.stop):
        weights[rule, output] += fit.inside[output] - fit.outside[output]
        weights[0, output] += fit.outside[output]
    apply_move(fit, scope, cover)


@subkernel
def penalty(fit: Fit, scope: Scope, weight: float) -> float:
    """What the ridge charges for a weight of a lone output."""
    relative = weight / scope.unit / RIDGE_REACH
    return float(0.5 * fit.ridges[scope.first] * RIDGE_REACH**2 * np.log1p(relative**2))
