"""From the rules that hold for an event to its prediction and its reason."""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import inline_subkernel, subkernel
from driftline.learners.contract import Floats, Integers

CLASSIFICATION, ORDINAL, REGRESSION = range(3)
TASK_CODES = {"classification": CLASSIFICATION, "ordinal": ORDINAL, "regression": REGRESSION}


class Ballot(NamedTuple):
    """Scratch space for one event."""

    holding: Integers  # the rules that hold, the default one first
    steady: Floats  # [output]: scores by the steady weights
    quick: Floats  # [output]: and by the quick ones
    errors: Floats  # [output]


def new_ballot(places: int, outputs: int) -> Ballot:
    return Ballot(np.zeros(places, np.int64), *np.zeros((3, outputs)))


@inline_subkernel
def add_votes(weights: Floats, holding: Integers, scores: Floats) -> None:
    if len(scores) == 2:
        total = 0.0
        for rule in holding:
            total += weights[np.uint64(rule), 1]
        scores[0], scores[1] = 0.0, total
        return
    for output in range(len(scores)):
        scores[output] = 0
    for rule in holding:
        for output in range(len(scores)):
            scores[output] += weights[np.uint64(rule), output]


@inline_subkernel
def highest(scores: Floats) -> int:
    best, top = 0, scores[0]
    for output in range(1, len(scores)):
        if scores[output] > top:
            best, top = output, scores[output]
    return best


@inline_subkernel
def runner_up(scores: Floats, answer: int) -> int:
    """The highest other class, or `answer` itself if there is none."""
    rival = 1 if answer == 0 and len(scores) > 1 else 0
    for output in range(len(scores)):
        if output != answer and scores[output] > scores[rival]:
            rival = output
    return rival


@inline_subkernel
def softmax(scores: Floats, probabilities: Floats) -> int:
    """Returns the likeliest class."""
    best, total = highest(scores), 0.0
    for output in range(len(scores)):
        probabilities[output] = 1.0 if output == best else np.exp(scores[output] - scores[best])
        total += probabilities[output]
    for output in range(len(scores)):
        probabilities[output] /= total
    return best


@subkernel
def median_class(probabilities: Floats, ranking: Integers) -> int:
    total, median = 0.0, 0
    for index in ranking:
        if total < 0.5:
            total += probabilities[index]
            median = index
    return median


@inline_subkernel
def deciding_rule(weights: Floats, holding: Integers, scores: Floats, answer: int) -> int:
    """The rule that most favours `answer` over the runner-up; the default rule, 0, if none does."""
    rival = runner_up(scores, answer)
    best, strongest = 0, 0.0
    for rule in holding[1:]:
        support = weights[np.uint64(rule), answer] - weights[np.uint64(rule), rival]
        if support > strongest:
            best, strongest = rule, support
    return best


@subkernel
def moving_rule(weights: Floats, holding: Integers, prediction: float) -> int:
    """For regression: the rule that takes the prediction furthest from the default, or 0."""
    direction = 1.0 if prediction >= weights[0, 0] else -1.0
    best, strongest = 0, 0.0
    for rule in holding[1:]:
        if direction * weights[rule, 0] > strongest:
            best, strongest = rule, direction * weights[rule, 0]
    return best
