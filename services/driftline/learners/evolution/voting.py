"""From the rules that hold for an event to its prediction, and learning between generations."""

import numpy as np

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Floats, Integers

CLASSIFICATION, ORDINAL, REGRESSION = range(3)
TASK_CODES = {"classification": CLASSIFICATION, "ordinal": ORDINAL, "regression": REGRESSION}


@subkernel
def add_votes(weights: Floats, holding: Integers, count: int, outputs: int, scores: Floats) -> None:
    if outputs == 2:
        total = 0.0
        for index in range(count):
            total += weights[np.uint64(holding[index]), 1]
        scores[0], scores[1] = 0.0, total
        return
    for output in range(outputs):
        scores[output] = 0
    for index in range(count):
        rule = np.uint64(holding[index])
        for output in range(outputs):
            scores[output] += weights[rule, output]


@subkernel
def highest(scores: Floats, outputs: int) -> int:
    best = 0
    for output in range(1, outputs):
        if scores[output] > scores[best]:
            best = output
    return best


@subkernel
def softmax(scores: Floats, outputs: int, probabilities: Floats) -> None:
    best = highest(scores, outputs)
    total = 0.0
    for output in range(outputs):
        probabilities[output] = 1.0 if output == best else np.exp(scores[output] - scores[best])
        total += probabilities[output]
    for output in range(outputs):
        probabilities[output] /= total


@subkernel
def median_class(probabilities: Floats, outputs: int, ranking: Integers) -> int:
    total, median = 0.0, 0
    for index in ranking:
        if index < outputs and total < 0.5:
            total += probabilities[index]
            median = index
    return median


@subkernel
def deciding_rule(
    weights: Floats, holding: Integers, count: int, scores: Floats, outputs: int, answer: int
) -> int:
    """The rule that most favours `answer` over the runner-up; the default rule, 0, if none does."""
    rival = 1 if answer == 0 and outputs > 1 else 0
    for output in range(outputs):
        if output != answer and scores[output] > scores[rival]:
            rival = output
    best, strongest = 0, 0.0
    for index in range(1, count):
        rule = holding[index]
        support = weights[rule, answer] - weights[rule, rival]
        if support > strongest:
            best, strongest = rule, support
    return best


@subkernel
def moving_rule(weights: Floats, holding: Integers, count: int, prediction: float) -> int:
    """For regression: the rule that moves the prediction furthest the way it went."""
    direction = 1.0 if prediction >= weights[0, 0] else -1.0
    best, strongest = 0, 0.0
    for index in range(1, count):
        rule = holding[index]
        if direction * weights[rule, 0] > strongest:
            best, strongest = rule, direction * weights[rule, 0]
    return best
