"""A rule set's two tables of weights.

The batch weights are fitted to the window once a generation. The SGD ones add a gradient step
after every example, which follows local drift but adds noise, so a stacker mixes the two
as far as each has lately paid.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import softmax
from driftline.learners.evolution.schedule import MIN_INTERVAL
from driftline.learners.evolution.voting import VoteScratch

CLASS_RATE = 3.0
NUMBER_RATE = 0.3
# In typical errors: no example moves a regression's SGD weights as if it were further off.
MAX_CORRECTION = 4.0
CORRECTION_KEPT = 0.5  # from one generation to the next

STATUS = np.dtype(
    [
        ("rules", "i8"),  # in force, the default included
        ("outputs", "i8"),  # classes met so far, or 1 for regression
        ("unit", "f8"),  # regression's typical error
    ]
)


class Weights(NamedTuple):
    """Each rule's batch weights and SGD weights."""

    batch: Floats  # [rule, output]; rule 0 is the default, which always holds
    sgd: Floats
    status: NDArray[Any]  # one STATUS


def new_weights(places: int, outputs: int) -> Weights:
    status = np.zeros(1, STATUS)
    status["rules"], status["outputs"] = 1, outputs
    return Weights(np.zeros((places, outputs)), np.zeros((places, outputs)), status)


@subkernel
def set_corrections_aside(weights: Weights) -> None:
    """Leave in the SGD table only its difference from the batch one, while that is refitted."""
    for rule in range(weights.status[0]["rules"]):
        for output in range(weights.status[0]["outputs"]):
            weights.sgd[rule, output] -= weights.batch[rule, output]


@subkernel
def reapply_corrections(weights: Weights) -> None:
    for rule in range(weights.status[0]["rules"]):
        for output in range(weights.status[0]["outputs"]):
            correction = CORRECTION_KEPT * weights.sgd[rule, output]
            weights.sgd[rule, output] = weights.batch[rule, output] + correction


@inline_subkernel
def fold_weights(weights: Weights, stacker: Any, rules: Integers, served: Floats) -> None:
    """These rules' weights as they answer. The default rule, the first, also takes the baseline."""
    batch, sgd, outputs = stacker["weights"][0], stacker["weights"][1], weights.status[0]["outputs"]
    for output in range(outputs == 2, outputs):
        for each in rules:
            rule = np.uint64(each)
            served[rule, output] = (
                batch * weights.batch[rule, output] + sgd * weights.sgd[rule, output]
            )
        served[0, output] += (1 - batch - sgd) * stacker["scores"][output]


@inline_subkernel
def correct_for_class(weights: Weights, votes: VoteScratch, holding: Integers, label: int) -> float:
    """Take an SGD step. Returns the probability that these weights gave to other classes."""
    outputs, errors = weights.status[0]["outputs"], votes.spare
    softmax(votes.scores[1][:outputs], errors)
    errors[label] -= 1
    rate = CLASS_RATE / len(holding)
    if outputs == 2:  # one score moves for both classes
        for rule in holding:
            weights.sgd[np.uint64(rule), 1] -= 2 * rate * errors[1]
    else:
        for rule in holding:
            for output in range(outputs):
                weights.sgd[np.uint64(rule), output] -= rate * errors[output]
    return float(-errors[label])


@inline_subkernel
def correct_for_number(
    weights: Weights, votes: VoteScratch, holding: Integers, target: float, seen: int
) -> None:
    if seen < MIN_INTERVAL:  # until the first generation, the mean
        weights.batch[0, 0] += (target - weights.batch[0, 0]) / (seen + 1)
        weights.sgd[0, 0] = weights.batch[0, 0]
        return
    limit, error = MAX_CORRECTION * weights.status[0]["unit"], target - votes.scores[1, 0]
    step = NUMBER_RATE * max(-limit, min(limit, error)) / len(holding)
    for rule in holding:
        weights.sgd[np.uint64(rule), 0] += step
