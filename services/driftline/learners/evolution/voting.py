"""From the rules that hold for an event to its prediction and its reason."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import runner_up
from driftline.learners.stacking.stacker import SLOPES, new_system


class VoteScratch(NamedTuple):
    """Scratch space for one event."""

    holding: Integers  # the rules that hold, the default one first
    scores: Floats  # [batch or SGD, output]: by each table of weights
    served: Floats  # [rule, output]: the weights that answer, for the rules that hold
    spare: Floats  # [output]
    jotted: Floats  # the stacker's notes
    system: Floats  # and its scratch space


def new_vote_scratch(places: int, outputs: int) -> VoteScratch:
    tables = np.zeros((2, outputs)), np.zeros((places, outputs)), np.zeros(outputs)
    return VoteScratch(np.zeros(places, np.int64), *tables, np.zeros(SLOPES + 2), new_system())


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
