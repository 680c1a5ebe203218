"""A stacker's saved form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Integers, State, fields_of
from driftline.learners.contract import is_moderate, restored
from driftline.learners.stacking.baseline import RANGE_LABELS
from driftline.learners.stacking.stacker import MAX_ROUND

# A fit that these spoil only leaves the weights at zero.
_UNCHECKED = {"hessian", "moments"}


def stacker_state(stacker: NDArray[Any]) -> State:
    state = fields_of("stacker", stacker)
    del state["stacker.members"], state["stacker.defaults"]
    return state


def stacker_with_classes(state: State, kept: Integers) -> State:
    """A state whose stacker knows only the classes `kept`."""
    counts, scores = np.zeros((2, *state["stacker.counts"].shape))
    counts[0, : len(kept)] = state["stacker.counts"][0, kept]
    scores[0, : len(kept)] = state["stacker.scores"][0, kept] - state["stacker.scores"][0, kept[0]]
    classes = np.array([len(kept)])
    return state | {"stacker.counts": counts, "stacker.scores": scores, "stacker.classes": classes}


def restore_stacker(stacker: NDArray[Any], state: State, weights: Sequence[float]) -> None:
    """Fill a new stacker. A model that was saved without one starts from `weights`."""
    if "stacker.weights" not in state:
        stacker["weights"][0, : len(weights)], stacker["unbounded_for"] = weights, RANGE_LABELS
        return
    classes = stacker["classes"][0]
    for key, field in stacker_state(stacker).items():
        field[:] = restored(state[key], field)
    own = stacker[0]
    sizes = (
        "weights",
        "counts",
        "behind_mean",
        "delay",
        "variance",
        "judged",
        "round_squares",
        "reach",
    )
    if not (
        own["classes"] == classes
        and 0 <= own["fitted_at"] <= own["seen"] <= own["fitted_at"] + MAX_ROUND
        and all((own[name] >= 0).all() for name in sizes)
        and 0 <= own["impurity"] <= 1
        and all(is_moderate(own[name]) for name in set(own.dtype.names) - _UNCHECKED)
    ):
        raise ValueError("the weights of the last step are impossible")
