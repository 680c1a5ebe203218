"""What sets a long window apart: it is a weighted sample, and its rules must hold over time.

Every example gets in. After a generation, those that the rules explain well are the likeliest to
make room, whatever their class or age, and the weights of the rest make up for them.
"""

import numpy as np

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import f32
from driftline.kernels.random import Generator, uniform
from driftline.kernels.simd import WORD, load, store, where
from driftline.learners.evolution.fitting.covers import Cover, word_count
from driftline.learners.evolution.fitting.loss import (
    BLOCKS,
    FitScope,
    WindowFit,
    curvature,
    desired,
)
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.sampling import draw

# The newest blocks, in which a rule must still have this share of its usual effect.
RECENT_BLOCKS, RECENT_SHARE = 12, 0.25


@summing_subkernel
def weigh_evidence(fit: WindowFit, scope: FitScope, window: Window, caution: float) -> None:
    """Rescale the weights to what the sample can prove, over `caution`. Also note importances."""
    weights, errors = fit.example_weights, fit.importances
    for slot in range(scope.size):
        if scope.stop > 2:
            errors[slot] = 1 - fit.fitted[window.queue_of[slot], slot] * fit.scales[slot]
        else:
            errors[slot] = fit.truth[slot] - fit.fitted[scope.first, slot]
    total = absolute = squares = variance = f32(1e-20)
    for slot in range(scope.size):
        errors[slot] = abs(errors[slot])
        weighted = weights[slot] * errors[slot]
        total += weights[slot]
        absolute += weighted
        squares += weighted * errors[slot]
        variance += weighted * weighted
    scale, floor = squares / variance / f32(caution), absolute / total / 2 + f32(1e-6)
    for slot in range(scope.size):
        errors[slot] = weights[slot] * (errors[slot] + floor)
        weights[slot] *= scale


@summing_subkernel
def hold_out_blocks(
    fit: WindowFit, scope: FitScope, window: Window, horizon: float, generator: Generator
) -> None:
    """Cut time into blocks, and hide every other one from the search."""
    seen = window.totals[0]["seen"]
    rate, phase = f32(BLOCKS / min(seen, 2 * horizon)), f32(2 * uniform(generator))
    for slot in range(scope.size):
        age = f32(np.int32(min(seen - window.arrivals[slot], 2**30)))
        fit.blocks[slot] = np.int32(age * rate + phase) & (BLOCKS - 1)
    for slot in range(scope.size):
        fit.searched_weights[slot] = 2 * fit.example_weights[slot] * f32(fit.blocks[slot] & 1)


@summing_subkernel
def support_over_time(
    fit: WindowFit, scope: FitScope, cover: Cover, output: int, recent_too: bool
) -> float:
    """By how many standard errors the hidden blocks bear out the effect in the searched ones.

    A rule that fits one burst or one season can be ever so significant by the number of examples.
    With `recent_too`, an effect that is over has no support.
    """
    covered, fitted, sums = fit.totals, fit.fitted[output], fit.block_sums
    for word in range(word_count(scope.size)):
        store(covered, word, where(cover[word], load(fit.example_weights, word), 0))
    inside = whole = f32(1e-20)
    for slot in range(word_count(scope.size) * WORD):
        hessian = curvature(fitted[slot] * fit.scales[slot], scope.regression)
        inside += covered[slot] * hessian
        whole += fit.example_weights[slot] * hessian
    for slot in range(scope.size):
        error = desired(fit.truth[slot], output, scope.regression) - fitted[slot] * fit.scales[slot]
        covered[slot] = (covered[slot] - inside / whole * fit.example_weights[slot]) * error
    for block in range(BLOCKS):
        sums[block] = 0
    for slot in range(scope.size):
        sums[fit.blocks[slot]] += covered[slot]
    searched = hidden = squares = f32(0)
    for block in range(0, BLOCKS, 2):
        searched += sums[block + 1]
        hidden += sums[block]
        squares += sums[block] ** 2
    spread = np.sqrt(max(0.0, float(squares - hidden**2 / (BLOCKS / 2))))
    newest, direction = f32(0), np.sign(searched)
    for block in range(RECENT_BLOCKS):
        newest += sums[block]
    usual = abs(hidden + searched) * RECENT_BLOCKS / BLOCKS
    if recent_too and newest * direction < RECENT_SHARE * usual:
        return 0.0
    return float(hidden * direction / (spread + 1e-20))


@subkernel
def thin_window(window: Window, fit: WindowFit, room: int, generator: Generator) -> None:
    """Free `room` slots, by the importances of `weigh_evidence`. The last ones fill the gaps."""
    size, wanted = window.totals[0]["size"], len(window.targets) - room
    if size <= wanted:
        return
    kept = fit.kept[: draw(fit.importances[:size], wanted, generator, fit.kept)]
    for slot in kept:
        window.stands_for[slot] /= fit.importances[slot]
    staying, moving = 0, len(kept) - 1
    for slot in range(len(kept)):
        if kept[staying] == slot:
            staying += 1
        else:
            _move_example(window, kept[moving], slot)
            moving -= 1
    window.totals[0]["size"] = len(kept)
    for queue in range(len(window.queues)):
        window.queues[queue]["size"] = 0
    for slot in range(len(kept)):
        window.queues[window.queue_of[slot]]["size"] += 1


@subkernel
def _move_example(window: Window, source: int, target: int) -> None:
    window.targets[target], window.arrivals[target] = (
        window.targets[source],
        window.arrivals[source],
    )
    window.stands_for[target] = window.stands_for[source]
    window.queue_of[target] = window.queue_of[source]
    for feature in range(len(window.origins)):
        window.rows[target, feature] = value = window.rows[source, feature]
        window.columns[feature, target] = value - window.origins[feature]
