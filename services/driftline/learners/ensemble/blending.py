"""Combining the members' answers, row by row.

Classes: the scores are a weighted sum of the members' log probabilities. The weights are a logistic
regression on recent labels, so they also set the overall confidence, which calibrates it.
Numbers: a weighted mean, in which a member's weight falls steeply with its recent error.
"""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.math import solve
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import ORDINAL, REGRESSION, median_class, runner_up, softmax
from driftline.learners.contract import Notes

MEMBERS = 3
# The weights remember about this many labels.
MEMORY = 1000.0
# How hard they are pulled towards equal shares, in labels' worth of evidence.
PRIOR = 8.0
# No member's probability counts as lower than this, so that none has a veto.
FLOOR = 1e-5
ERROR_POWER = 6.0
MAX_ERROR = 20.0  # times the worst member's recent error

# An event's notes: each member's answer, the ensemble's two likeliest classes, and each member's
# log odds between those two. Odds between two classes are all that a softmax needs to be fitted.
_ANSWERS, _FIRST, _SECOND, _ODDS = 0, MEMBERS, MEMBERS + 1, MEMBERS + 2
NOTE_COUNT = 2 * MEMBERS + 2


class Blend(NamedTuple):
    """The members' weights, and what they are learned from."""

    weights: Floats  # [member]
    curvature: Floats  # [member, member]: of the recent log loss
    errors: Floats  # [member]: recent share of wrong classes, or recent absolute error
    counts: Integers  # classes met, and labels scored


class BlendScratch(NamedTuple):
    """Scratch space for one row."""

    noted: Floats  # [note]
    logs: Floats  # [member, class]
    scores: Floats  # [class]
    system: Floats  # [member, member + 1]


def new_blend(class_count: int) -> Blend:
    counts = np.array([class_count, 0])
    return Blend(
        np.full(MEMBERS, 1 / MEMBERS), np.zeros((MEMBERS, MEMBERS)), np.zeros(MEMBERS), counts
    )


def new_scratch(class_count: int) -> BlendScratch:
    logs, system = np.zeros((MEMBERS, class_count)), np.zeros((MEMBERS, MEMBERS + 1))
    return BlendScratch(np.zeros(NOTE_COUNT), logs, np.zeros(class_count), system)


@kernel
def blend_rows(
    blend: Blend,
    scratch: BlendScratch,
    task: int,
    ranking: Integers,
    answers: tuple[Floats, ...],
    shares: tuple[Floats, ...],
    targets: Floats,
    notes: Notes,
    predictions: Floats,
    probabilities: Floats,
    explainers: Integers,
) -> None:
    """Answer and learn each row. `explainers` receives the member that gives its reason, or -1."""
    noted, table, sources = scratch.noted, notes.table, notes.sources
    for row in range(len(targets)):
        for member in range(MEMBERS):
            noted[_ANSWERS + member] = answers[member][row]
        predictions[row], explainers[row] = np.nan, -1
        if len(sources) and sources[row] >= 0:
            for note in range(NOTE_COUNT):
                noted[note] = table[note, sources[row]]
        elif np.isnan(noted[_ANSWERS]):
            for note in range(_FIRST, NOTE_COUNT):
                noted[note] = 0
        elif task == REGRESSION:
            predictions[row], explainers[row] = _blend_numbers(blend, noted)
        else:
            answer = _blend_classes(blend, scratch, shares, row, probabilities[row])
            if task == ORDINAL:
                answer = median_class(probabilities[row], ranking)
            predictions[row], explainers[row] = answer, _explainer(blend, scratch, answer)
        if len(sources) and sources[row] < 0:
            for note in range(NOTE_COUNT):
                table[note, notes.first + row] = noted[note]
        target = targets[row]
        if np.isnan(target):
            continue
        if task != REGRESSION:
            blend.counts[0] = max(blend.counts[0], int(target) + 1)
        if not np.isnan(noted[_ANSWERS]):
            _score_members(blend, noted, target, task == REGRESSION)
            if task != REGRESSION:
                _refit_weights(blend, scratch, target)


@inline_subkernel
def _blend_numbers(blend: Blend, noted: Floats) -> tuple[float, int]:
    prediction, heaviest = 0.0, 0
    for member in range(MEMBERS):
        prediction += blend.weights[member] * noted[_ANSWERS + member]
        if blend.weights[member] > blend.weights[heaviest]:
            heaviest = member
    return prediction, heaviest


@inline_subkernel
def _blend_classes(
    blend: Blend, scratch: BlendScratch, shares: tuple[Floats, ...], row: int, probabilities: Floats
) -> int:
    scores, logs, noted = scratch.scores[: blend.counts[0]], scratch.logs, scratch.noted
    for output in range(len(scores)):
        scores[output] = 0
        for member in range(MEMBERS):
            logs[member, output] = np.log(shares[member][row, output] + FLOOR)
            scores[output] += blend.weights[member] * logs[member, output]
    first = softmax(scores, probabilities)
    second = runner_up(scores, first)
    noted[_FIRST], noted[_SECOND] = first, second
    for member in range(MEMBERS):
        noted[_ODDS + member] = logs[member, first] - logs[member, second]
    return first


@inline_subkernel
def _explainer(blend: Blend, scratch: BlendScratch, answer: int) -> int:
    """Of the members that gave this answer, the one that put it furthest ahead."""
    rival = runner_up(scratch.scores[: blend.counts[0]], answer)
    explainer, strongest = -1, -np.inf
    for member in range(MEMBERS):
        support = blend.weights[member] * (
            scratch.logs[member, answer] - scratch.logs[member, rival]
        )
        if scratch.noted[_ANSWERS + member] == answer and support > strongest:
            explainer, strongest = member, support
    return explainer


@inline_subkernel
def _score_members(blend: Blend, noted: Floats, target: float, regression: bool) -> None:
    blend.counts[1] += 1
    rate, least = 1 / min(blend.counts[1], MEMORY), np.inf
    # A wild label must not drown the differences between members for ever after.
    limit = (
        MAX_ERROR * max(blend.errors[0], blend.errors[1], blend.errors[2])
        if regression and blend.counts[1] > 1
        else np.inf
    )
    for member in range(MEMBERS):
        error = min(abs(noted[_ANSWERS + member] - target), limit or np.inf)
        blend.errors[member] += rate * ((error if regression else error > 0) - blend.errors[member])
        least = min(least, blend.errors[member])
    if regression:
        total = 0.0
        for member in range(MEMBERS):
            error = blend.errors[member]
            blend.weights[member] = (least / error) ** ERROR_POWER if error else 1.0
            total += blend.weights[member]
        for member in range(MEMBERS):
            blend.weights[member] /= total


@inline_subkernel
def _refit_weights(blend: Blend, scratch: BlendScratch, label: float) -> None:
    """One step of online Newton, if the label is one of the two classes that were noted."""
    noted, system, weights = scratch.noted, scratch.system, blend.weights
    if label != noted[_FIRST] and label != noted[_SECOND]:
        return
    odds, lead = noted[_ODDS:], 0.0
    for member in range(MEMBERS):
        lead += weights[member] * odds[member]
    expected = 1 / (1 + np.exp(-lead))
    error = (label == noted[_FIRST]) - expected
    # A confident mistake has almost no curvature, and would otherwise take a huge step.
    steepness = max(expected * (1 - expected), error * error / 2)
    for member in range(MEMBERS):
        for other in range(MEMBERS):
            blend.curvature[member, other] *= 1 - 1 / MEMORY
            blend.curvature[member, other] += steepness * odds[member] * odds[other]
            system[member, other] = blend.curvature[member, other]
        system[member, member] += PRIOR
        pull = PRIOR / MEMORY * (weights[member] - 1 / MEMBERS)
        system[member, MEMBERS] = error * odds[member] - pull
    solve(system, MEMBERS)
    for member in range(MEMBERS):
        weights[member] = max(0.0, weights[member] + system[member, MEMBERS])
