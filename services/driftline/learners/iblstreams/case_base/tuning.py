"""The numbers that IBLStreams learns besides its cases: what matters, and how much.

Each is kept as a logarithm. Every example adds to the loss's gradient for it, and a revision
moves it by how many standard errors that gradient is from zero, so no scale needs choosing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.case_base.axes import PARTS, Axes

# Places in `logs`. WIDTH is the kernel's; POWER and FLOOR turn votes into probabilities; RIDGE
# flattens a local fit. From AGES on come the age curves' weights, and from AXES on the axes'.
WIDTH, POWER, FLOOR, RIDGE, AGES = range(5)
AXES = AGES + 3
_LOWEST = (-7.0, -1.0, -7.0, -14.0)
_HIGHEST = (7.0, 1.5, 2.0, 7.0)

# A step is the rate times the standard errors, up to MAX_STEP of them. The rate is halfway from
# the first to the last after RATE_SPAN examples, and starts again at a drift.
FIRST_RATE = 0.3
LAST_RATE = 0.1
RATE_SPAN = 1000.0
MAX_STEP = 4.0
HYPERPARAMETER_RATE = 0.25
AGE_RATE = 1.5
# Age is held against a case only on evidence: this much is taken off its own.
AGE_COST = 0.15
FIRST_AGE_WEIGHT = 0.05
# An axis is left out of the search if it would add less than this share to a usual neighbour's
# squared distance. No weight sinks much below that, so that it can return.
NEGLIGIBLE = 0.02
# A light weight that proves itself this surely comes half of the way back at once.
CERTAIN = 2.75

_STATUS = np.dtype(
    [
        ("k", "i8"),
        ("reach", "f8"),  # the logarithm of a usual neighbour's squared distance
        ("settled", "i8"),  # examples since the start, or the last drift
        ("k_trials", "i8"),
        ("k_losses", "f8", 3),  # with one neighbour fewer, as it is, and with one more
    ]
)


class Tuning(NamedTuple):
    """The learned hyperparameters and feature weights."""

    logs: Floats  # [hyperparameter], then [axis]
    gradients: Floats  # [hyperparameter], then [column]
    squares: Floats  # the same, for the gradients' squares
    status: NDArray[Any]
    # The rest follows from those.
    hyperparameters: Floats
    age_weights: Floats
    weights: Floats  # [column]: zero if left out
    shares: Floats  # [feature]
    leaders: Integers  # the features that weigh most, then -1
    regressors: Integers  # the measured columns that weigh most, then -1


def new_tuning(axes: Axes, k: int, width: float) -> Tuning:
    logs = np.zeros(AXES + len(axes.live))
    logs[:AGES] = np.log([width, 1.0, 0.1, 0.1])
    logs[AGES:AXES] = np.log(FIRST_AGE_WEIGHT * len(axes.tables))
    gradients, squares = np.zeros((2, AXES + len(axes.axis_of)))
    return Tuning(
        logs,
        gradients,
        squares,
        status=np.array([(k, 0.0, 0, 0, 0.0)], _STATUS),
        hyperparameters=np.zeros(AGES),
        age_weights=np.zeros(AXES - AGES),
        weights=np.zeros(len(axes.axis_of)),
        shares=np.zeros(len(axes.tables)),
        leaders=np.full(3, -1),
        regressors=np.full(12, -1),
    )


@inline_subkernel
def add_gradient(tuning: Tuning, index: int, gradient: float | np.float32) -> None:
    tuning.gradients[index] += gradient
    tuning.squares[index] += np.float64(gradient) ** 2


@subkernel
def _evidence(tuning: Tuning, index: int) -> float:
    """How surely the loss falls as this number rises. The gradient then starts afresh."""
    gradient, square = tuning.gradients[index], tuning.squares[index]
    tuning.gradients[index] = tuning.squares[index] = 0
    return (
        min(max(-gradient / np.sqrt(square), -MAX_STEP), MAX_STEP) if 0 < square < np.inf else 0.0
    )


@subkernel
def _total_weight(tuning: Tuning, axes: Axes) -> float:
    total = 1e-30
    for axis in axes.axis_of[: axes.counts[0]["columns"]]:
        total += np.exp(tuning.logs[AXES + axis])
    return total


@subkernel
def descend(tuning: Tuning, axes: Axes, relevance: bool) -> None:
    logs, status, columns = tuning.logs, tuning.status[0], axes.counts[0]["columns"]
    rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * RATE_SPAN / (RATE_SPAN + status["settled"])
    for which in range(AGES):
        moved = logs[which] + HYPERPARAMETER_RATE * rate * _evidence(tuning, which)
        logs[which] = min(
            max(moved, min(_LOWEST[which], logs[which])), max(_HIGHEST[which], logs[which])
        )
    if not relevance or columns == 0:
        return
    for column in range(columns):
        index = AXES + axes.axis_of[column]
        evidence = _evidence(tuning, AXES + column)
        logs[index] += rate * evidence
        if evidence > CERTAIN and logs[index] < 0:
            logs[index] /= 2
    # The mean weight stays 1, which is what an axis has when it first varies.
    excess = np.log(_total_weight(tuning, axes) / columns)
    usual = status["reach"] + np.log(columns)
    least = min(np.log(NEGLIGIBLE) + usual, -2.0) - 1
    for axis in axes.axis_of[:columns]:
        logs[AXES + axis] = max(logs[AXES + axis] - excess, least)
    for which in range(AGES, AXES):
        evidence = _evidence(tuning, which)
        moved = logs[which] + AGE_RATE * rate * (evidence - AGE_COST) - excess
        if evidence > CERTAIN:
            moved += max(0.0, usual + 1 - moved) / 2
        logs[which] = min(max(moved, usual + np.log(NEGLIGIBLE)), np.log(16.0 * columns))


@kernel
def apply(tuning: Tuning, axes: Axes, relevance: bool) -> None:
    """Work out what follows from the logarithms. The weights of the live axes add up to 1."""
    logs, weights, shares, counts = tuning.logs, tuning.weights, tuning.shares, axes.counts[0]
    total, columns = _total_weight(tuning, axes), counts["columns"]
    for which in range(AGES):
        tuning.hyperparameters[which] = np.exp(logs[which])
    for curve in range(AXES - AGES):
        tuning.age_weights[curve] = np.exp(logs[AGES + curve]) / max(total, 1.0) * relevance
    least = min(NEGLIGIBLE * np.exp(tuning.status[0]["reach"]), np.exp(-2.0) / max(1, columns))
    for feature in range(len(shares)):
        shares[feature] = 0
    for column in range(columns):
        weight = np.exp(logs[AXES + axes.axis_of[column]]) / total
        weights[column] = weight if weight > least else 0.0
        shares[axes.axis_of[column] // PARTS] += weights[column]
    _heaviest(shares, tuning.leaders)
    _heaviest(weights[: counts["measured"]], tuning.regressors)


@subkernel
def _heaviest(weights: Floats, best: Integers) -> None:
    for rank in range(len(best)):
        best[rank] = -1
    for index in range(len(weights)):
        entering = index
        for rank in range(len(best)):
            if entering < 0 or weights[entering] == 0:
                break
            if best[rank] < 0 or weights[entering] > weights[best[rank]]:
                best[rank], entering = entering, best[rank]
