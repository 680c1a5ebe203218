"""Weights for a few members' scores, fitted by log loss or squared error to served answers.

A served score is the baseline's, plus each member's weight times its difference from the baseline.
So a member that has been of no use gets no weight, and what is left is the running mean.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.math import solve
from driftline.kernels.types import Floats
from driftline.learners.contract import Notes
from driftline.learners.stacking.baseline import (
    BASELINE,
    count_label,
    refresh_mean,
    refresh_shares,
    start_baseline,
)

MAX_MEMBERS = 4
# The weights remember this many labels of two even classes, and more where a class is rare.
MEMORY = 1000.0
# And this many delays: what changes faster is over before its labels come.
DELAYS_REMEMBERED = 32.0
# How hard the weights are pulled towards their defaults, in labels' worth of evidence.
RIDGE = 4.0
# And more for each label of delay: neighbouring events err together, so they say less.
DELAY_RIDGE = 0.04
# At a delay of this many labels, the defaults are halfway to those for late labels.
LATE = 500.0
LABELS_A_CLASS = 100  # that the baseline remembers beyond the weights' memory
MAX_ROUND = 32  # labels between fits
# Even useless members keep this much between them, so that events are still ranked.
LEAST_WEIGHT = 0.01
MAX_ERROR = 20.0  # in typical errors: a larger one loses weight

# An event's notes: the labels known by then, the likeliest class, and that class's log odds (or the
# number) as an offset plus a slope for each member's weight.
LABELS_KNOWN, LIKELIEST, OFFSET, SLOPES = range(4)

STACKER = np.dtype(
    [
        *BASELINE.descr,
        ("members", "i8"),
        ("weights", "f8", MAX_MEMBERS),
        ("defaults", "f8", (2, MAX_MEMBERS)),  # for prompt labels, and for late ones
        ("hessian", "f8", (MAX_MEMBERS, MAX_MEMBERS)),  # of the recent loss, as a quadratic
        ("moments", "f8", MAX_MEMBERS),  # and its linear term
        ("seen", "i8"),  # labels
        ("judged", "i8"),  # those whose event had an answer
        ("fitted_at", "i8"),
        ("delay", "f8"),  # labels that lately came between an event and its own
        ("variance", "f8"),  # of a number's recent errors
        ("round_squares", "f8"),
    ]
)


def new_stacker(prompt: Sequence[float], late: Sequence[float], class_count: int) -> NDArray[Any]:
    """One STACKER, with each member's default weight for prompt labels and for late ones."""
    stacker, members = np.zeros(1, STACKER), len(prompt)
    start_baseline(stacker, class_count)
    stacker["members"], stacker["weights"][0, :members] = members, prompt
    stacker["defaults"][0, :, :members] = prompt, late
    return stacker


def new_system() -> Floats:
    """Scratch space for `learn_label`."""
    return np.zeros((MAX_MEMBERS, MAX_MEMBERS + 1))


@inline_subkernel
def lateness(stacker: Any) -> float:
    """From 0, for labels that come at once, towards 1."""
    return float(stacker["delay"] / (stacker["delay"] + LATE))


@inline_subkernel
def memory(stacker: Any) -> float:
    """How many labels the evidence lasts for."""
    rarity = 0.5 / max(1e-3, min(0.5, stacker["impurity"]))
    return float(MEMORY * rarity + DELAYS_REMEMBERED * stacker["delay"])


@inline_subkernel
def stack(stacker: Any, scores: Floats, stacked: Floats) -> None:
    """The served scores, from each member's: `scores` is [member, output]."""
    for output in range(len(stacked)):
        base = total = stacker["scores"][output]
        for member in range(stacker["members"]):
            total += stacker["weights"][member] * (scores[member, output] - base)
        stacked[output] = total


@inline_subkernel
def take_notes(stacker: Any, scores: Floats, outputs: int, spare: Floats, jotted: Floats) -> None:
    """Note how the answer depends on the weights. With two classes, the first must score zero."""
    base, members = stacker["scores"], stacker["members"]
    jotted[LABELS_KNOWN] = stacker["seen"]
    if outputs > 2:
        _note_likeliest(stacker, scores, spare[:outputs], jotted)
        return
    jotted[LIKELIEST], jotted[OFFSET] = outputs - 1, base[outputs - 1]
    for member in range(members):
        jotted[SLOPES + member] = scores[member, outputs - 1] - base[outputs - 1]


@subkernel
def _note_likeliest(stacker: Any, scores: Floats, stacked: Floats, jotted: Floats) -> None:
    """Among several classes: the log odds of the likeliest against all the rest, linearised."""
    stack(stacker, scores, stacked)
    base, first, second = stacker["scores"], 0, -np.inf
    for output in range(1, len(stacked)):
        second = max(second, min(stacked[output], stacked[first]))
        first = output if stacked[output] > stacked[first] else first
    lead, rest = stacked[first] - second, 0.0
    for output in range(len(stacked)):
        gap = stacked[output] - second
        stacked[output] = 0.0 if output == first or gap < -12 else np.exp(gap)
        rest += stacked[output]
    jotted[LIKELIEST], jotted[OFFSET] = first, lead - np.log(rest)
    for member in range(stacker["members"]):
        rivals = 0.0
        for output in range(len(stacked)):
            rivals += stacked[output] * (scores[member, output] - base[output])
        slope = scores[member, first] - base[first] - rivals / rest
        jotted[SLOPES + member] = slope
        jotted[OFFSET] -= stacker["weights"][member] * slope


@inline_subkernel
def note_no_answer(stacker: Any, jotted: Floats) -> None:
    for note in range(len(jotted)):
        jotted[note] = np.nan
    jotted[LABELS_KNOWN] = stacker["seen"]


@inline_subkernel
def is_late_label(notes: Notes, row: int) -> bool:
    return bool(len(notes.sources) and notes.sources[row] >= 0)


@inline_subkernel
def exchange_notes(notes: Notes, row: int, first: int, jotted: Floats) -> None:
    """Keep an event's notes for its late label, or get them back if this row is that label."""
    if is_late_label(notes, row):
        for note in range(len(jotted)):
            jotted[note] = notes.table[first + note, notes.sources[row]]
    elif len(notes.sources):
        for note in range(len(jotted)):
            notes.table[first + note, notes.first + row] = jotted[note]


@inline_subkernel
def learn_label(
    stacker: Any, jotted: Floats, label: float, regression: bool, system: Floats, weight: float
) -> float:
    """Judge an event's answer, as `weight` labels. Returns its loss, or NaN if it had none."""
    delay = stacker["seen"] - jotted[LABELS_KNOWN]
    if np.isnan(jotted[OFFSET]):  # its event is older than all that have been judged
        stacker["delay"] = delay if delay >= 0 else stacker["delay"] + 1
    else:
        stacker["delay"] += (max(0.0, delay) - stacker["delay"]) / 64
    loss = np.nan
    if not np.isnan(jotted[OFFSET]):
        loss = _add_evidence(stacker, jotted, label, regression, weight)
    is_new = not regression and label >= stacker["classes"]
    count_label(stacker, label, regression)
    stacker["seen"] += 1
    if is_new or stacker["seen"] - stacker["fitted_at"] >= min(MAX_ROUND, stacker["seen"] // 16):
        _end_round(stacker, regression, system)
    return loss


@inline_subkernel
def _weighted_slopes(stacker: Any, jotted: Floats) -> float:
    moved = 0.0
    for member in range(stacker["members"]):
        moved += stacker["weights"][member] * jotted[SLOPES + member]
    return moved


@inline_subkernel
def noted_probability(stacker: Any, jotted: Floats) -> float:
    """That of an event's likeliest class, by the present weights."""
    score = jotted[OFFSET] + _weighted_slopes(stacker, jotted)
    return float(1 / (1 + np.exp(-max(-14.0, min(14.0, score)))))


@inline_subkernel
def _add_evidence(
    stacker: Any, jotted: Floats, label: float, regression: bool, weight: float
) -> float:
    members, moved = stacker["members"], _weighted_slopes(stacker, jotted)
    if regression:
        error = label - jotted[OFFSET] - moved
        loss, limit = error * error, MAX_ERROR**2 * stacker["variance"]
        stacker["round_squares"] += min(loss, limit) if limit else loss
        hessian = (limit / max(loss, limit)) ** 2 / stacker["variance"] if limit else 0.0
        gradient = hessian * error
    else:
        hit = label == jotted[LIKELIEST]
        expected = noted_probability(stacker, jotted)
        gradient = hit - expected
        # A confident mistake has almost no curvature, and would otherwise take a huge step.
        hessian = max(expected * (1 - expected), gradient * gradient / 2)
        loss = -np.log(expected if hit else (1 - expected) / max(1, stacker["classes"] - 1))
    stacker["judged"] += 1
    for member in range(members):
        slope = weight * jotted[SLOPES + member]
        stacker["moments"][member] += (hessian * moved + gradient) * slope
        for other in range(members):
            stacker["hessian"][member, other] += hessian * slope * jotted[SLOPES + other]
    return float(loss)


@subkernel
def _end_round(stacker: Any, regression: bool, system: Floats) -> None:
    labels, members = stacker["seen"] - stacker["fitted_at"], stacker["members"]
    stacker["fitted_at"] = stacker["seen"]
    if regression:
        refresh_mean(stacker, labels)
        fresh, variance = stacker["round_squares"] / labels, stacker["variance"]
        if fresh > 1e-200:  # the limit lets it forget a wild start at once
            stacker["variance"] = min(variance + (fresh - variance) / 16, 1e4 * fresh)
        stacker["round_squares"] = 0
    else:
        # Shares that follow the labels help only if those are prompt, and every class has some.
        span = memory(stacker) * (1 + stacker["delay"]) + LABELS_A_CLASS * stacker["classes"]
        refresh_shares(stacker, 1 - labels / span)
    kept = 1 - labels / min(memory(stacker), stacker["judged"] + 2.0 * MAX_ROUND)
    for member in range(members):
        stacker["moments"][member] *= kept
        for other in range(members):
            stacker["hessian"][member, other] *= kept
    _fit_weights(stacker, system)


@inline_subkernel
def _fit_weights(stacker: Any, system: Floats) -> None:
    """Minimise the quadratic. While a weight is negative, the lowest is held at zero."""
    members, weights, late = stacker["members"], stacker["weights"], lateness(stacker)
    ridge, held = RIDGE + DELAY_RIDGE * stacker["delay"], 0
    for _ in range(members + 1):
        for member in range(members):
            free = not held >> member & 1
            prompt = stacker["defaults"][0, member]
            default = prompt + late * (stacker["defaults"][1, member] - prompt)
            for other in range(members):
                system[member, other] = free * stacker["hessian"][member, other]
            system[member, member] += ridge + 1e-10 * system[member, member]
            system[member, members] = free * (stacker["moments"][member] + ridge * default)
        solve(system, members)
        lowest = 0
        for member in range(members):
            lowest = member if system[member, members] < system[lowest, members] else lowest
        if system[lowest, members] >= 0:
            break
        held |= 1 << lowest
    total = 0.0
    for member in range(members):
        weights[member] = system[member, members] if 0 < system[member, members] < 1e6 else 0.0
        total += weights[member]
    weights[0] += max(0.0, LEAST_WEIGHT - total)
