"""What a label teaches, besides being a case: tuning, editing and the drift test."""

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.alarm import stale_share
from driftline.learners.iblstreams.answering import answer_from, count_regressors, count_voters
from driftline.learners.iblstreams.case_base.editing import (
    CANDIDATES,
    REGION,
    mark_contradicted,
    mark_redundant,
)
from driftline.learners.iblstreams.case_base.simd import LANES, sum_differences
from driftline.learners.iblstreams.case_base.tuning import AGES, AXES, WIDTH, add_gradient
from driftline.learners.iblstreams.engine import ADAPT_K, ADAPT_SIGMA, WEIGHTED_MEAN, CaseEngine
from driftline.learners.iblstreams.regression import backprop_estimate, dot
from driftline.learners.iblstreams.voting import YARDSTICK, backprop_votes

# Examples on which neighbouring values of k are compared.
K_TRIALS = 100
# An answer that gave the label this probability has too little to teach about the distance.
SURE = 0.995
# Numbers agree if they are within this share of the labels' deviation.
ALIKE = 0.1


@inline_subkernel
def learn(
    engine: CaseEngine,
    found: int,
    voters: int,
    searched: int,
    ranking: Integers,
    probabilities: Floats,
    answer: float,
    label: float,
) -> float:
    plan, near, tuning, totals = engine.plan[0], engine.near, engine.tuning, engine.cases.totals[0]
    status, schedule = tuning.status[0], engine.schedule[0]
    regression = plan["prediction"] >= WEIGHTED_MEAN
    status["settled"] += 1
    traced = regression
    if regression:
        push = np.sign(answer - label) / engine.axes.spreads[-1]
        backprop_estimate(engine.fit, near, voters, tuning, count_regressors(engine), push)
    elif label < len(probabilities):
        backprop_votes(near, voters, tuning, probabilities, int(label))
        traced = probabilities[int(label)] < SURE
    if traced:
        _backprop_distances(engine, voters, searched)
    if plan["adaptation"] == ADAPT_K:
        _try_other_k(engine, found, ranking, label)
    if found < REGION:
        return 0.0
    spacing = near.squares[CANDIDATES - 1]
    schedule["spacing"] += (spacing - schedule["spacing"]) / 100
    if totals["seen"] < plan["initial_width"]:
        return 0.0
    mark_contradicted(engine.cases, engine.search.places, near.labels, label)
    if spacing <= schedule["spacing"]:
        tolerance = ALIKE * engine.axes.spreads[-1] * regression
        mark_redundant(engine.cases, engine.search.places, near.labels, label, tolerance)
    error = abs(answer - label) if regression else 1.0 * (answer != label)
    return stale_share(engine.alarm, error, totals["classes"], engine.axes.spreads[-1])


@inline_subkernel
def _backprop_distances(engine: CaseEngine, voters: int, searched: int) -> None:
    """From each neighbour's gradient to those of the kernel's width and the axes' weights."""
    plan, near, tuning, axes = engine.plan[0], engine.near, engine.tuning, engine.axes
    gradients, yardstick = near.gradients, near.summary[0]["yardstick"]
    if plan["adaptation"] == ADAPT_SIGMA:
        add_gradient(tuning, WIDTH, dot(gradients, near.exponents, voters))
    if not plan["relevance"]:
        return
    # More weight on an axis takes votes from the neighbours that differ on it, but it lengthens
    # the yardstick too, which gives some back.
    nearest, stretch = min(voters, YARDSTICK), dot(gradients, near.squares, voters)
    for index in range(voters):
        gradients[index] *= np.float32(-1 / yardstick)
    for index in range(nearest):
        gradients[index] += stretch / (yardstick**2 * nearest)

    size, counts, curves = engine.cases.totals[0]["size"], axes.counts[0], engine.space.age_curves
    brief = fading = linear = np.float32(0)
    for index in range(voters):
        age = np.uint64(searched - 1 - engine.search.places[index])
        brief += gradients[index] * curves[0, age]
        fading += gradients[index] * curves[1, age]
        linear += gradients[index] * curves[2, age]
    add_gradient(tuning, AGES, brief)
    add_gradient(tuning, AGES + 1, fading)
    add_gradient(tuning, AGES + 2, linear)
    event = engine.cases.slots[size] * counts["stride"]
    for first in range(0, counts["columns"], LANES):
        scores, sums = axes.scores[first:], engine.sums[first:]
        sum_differences(
            scores, near.offsets, gradients, voters, scores[event:], axes.caps[first:], sums
        )
    for column in range(counts["columns"]):
        add_gradient(tuning, AXES + column, np.float64(engine.sums[column]))


@subkernel
def _try_other_k(engine: CaseEngine, found: int, ranking: Integers, label: float) -> None:
    """Score k - 1, k and k + 1 on this example, and after K_TRIALS of them take the best."""
    plan, status, trial = engine.plan[0], engine.tuning.status[0], engine.near.trial
    losses, k = status["k_losses"], status["k"]
    for step in range(3):
        voters = count_voters(engine.near, found, max(1, k + step - 1))
        answer = answer_from(engine, voters, ranking[:0], trial)
        if plan["prediction"] >= WEIGHTED_MEAN:
            losses[step] += abs(answer - label)
        elif label < engine.cases.totals[0]["classes"]:
            losses[step] -= np.log(trial[int(label)])
    status["k_trials"] += 1
    if status["k_trials"] >= K_TRIALS:
        if losses[0] < min(losses[1], losses[2]) and k > plan["min_k"]:
            status["k"] -= 1
        elif losses[2] < losses[1] and k < plan["max_k"]:
            status["k"] += 1
        status["k_trials"], losses[0], losses[1], losses[2] = 0, 0, 0, 0
