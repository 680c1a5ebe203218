"""A rule set's two tables of weights.

The steady weights are fitted to the window once a generation. The quick ones add a gradient step
after every example, which follows local drift but adds noise, so they answer only while they have
lately been the more accurate.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import softmax
from driftline.learners.evolution.schedule import MIN_INTERVAL
from driftline.learners.evolution.voting import Ballot

CLASS_RATE = 3.0
NUMBER_RATE = 0.3
# In typical errors: no example moves a regression's quick weights as if it were further off.
MAX_CORRECTION = 4.0
CORRECTION_KEPT = 0.5  # from one generation to the next
LEAD_MEMORY = 0.998

STATUS = np.dtype(
    [
        ("rules", "i8"),  # in force, the default included
        ("outputs", "i8"),  # classes met so far, or 1 for regression
        ("unit", "f8"),  # regression's typical error
        ("quick_lead", "f8"),  # by how much the quick weights have lately beaten the steady ones
    ]
)


class Weights(NamedTuple):
    steady: Floats  # [rule, output]; rule 0 is the default, which always holds
    quick: Floats
    status: NDArray[Any]  # one STATUS


def new_weights(places: int, outputs: int) -> Weights:
    status = np.zeros(1, STATUS)
    status["rules"], status["outputs"] = 1, outputs
    return Weights(np.zeros((places, outputs)), np.zeros((places, outputs)), status)


@subkernel
def set_corrections_aside(weights: Weights) -> None:
    """While a generation moves the steady weights, the quick table holds only its difference."""
    for rule in range(weights.status[0]["rules"]):
        for output in range(weights.status[0]["outputs"]):
            weights.quick[rule, output] -= weights.steady[rule, output]


@subkernel
def reapply_corrections(weights: Weights) -> None:
    for rule in range(weights.status[0]["rules"]):
        for output in range(weights.status[0]["outputs"]):
            correction = CORRECTION_KEPT * weights.quick[rule, output]
            weights.quick[rule, output] = weights.steady[rule, output] + correction


@inline_subkernel
def compare_tables(
    weights: Weights, steady: float, quick: float, target: float, regression: bool
) -> None:
    """Keep score between the answers that the two tables gave for an event."""
    status = weights.status[0]
    lead = float(int(quick == target) - int(steady == target))
    if regression and status["unit"]:
        gained = (abs(target - steady) - abs(target - quick)) / (MAX_CORRECTION * status["unit"])
        lead = max(-1.0, min(1.0, gained))
    status["quick_lead"] = LEAD_MEMORY * status["quick_lead"] + lead


@inline_subkernel
def correct_for_class(weights: Weights, ballot: Ballot, holding: Integers, label: int) -> None:
    outputs = weights.status[0]["outputs"]
    softmax(ballot.quick[:outputs], ballot.errors)
    ballot.errors[label] -= 1
    rate = CLASS_RATE / len(holding)
    if outputs == 2:  # one score moves for both classes
        for rule in holding:
            weights.quick[np.uint64(rule), 1] -= 2 * rate * ballot.errors[1]
        return
    for rule in holding:
        for output in range(outputs):
            weights.quick[np.uint64(rule), output] -= rate * ballot.errors[output]


@inline_subkernel
def correct_for_number(
    weights: Weights, ballot: Ballot, holding: Integers, target: float, seen: int
) -> None:
    if seen < MIN_INTERVAL:  # until the first generation, the mean
        weights.steady[0, 0] += (target - weights.steady[0, 0]) / (seen + 1)
        weights.quick[0, 0] = weights.steady[0, 0]
        return
    limit, error = MAX_CORRECTION * weights.status[0]["unit"], target - ballot.quick[0]
    step = NUMBER_RATE * max(-limit, min(limit, error)) / len(holding)
    for rule in holding:
        weights.quick[np.uint64(rule), 0] += step
