"""From class scores to probabilities and an answer, for every learner."""

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers

CLASSIFICATION, ORDINAL, REGRESSION = range(3)
TASK_CODES = {"classification": CLASSIFICATION, "ordinal": ORDINAL, "regression": REGRESSION}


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
    """Turn scores into probabilities, and return the likeliest class."""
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
