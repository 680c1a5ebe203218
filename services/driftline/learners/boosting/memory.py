"""The long memory: a weighted sample of all the examples so far, oldest first.

Every example gets in. A full memory is thinned: those that the trees explain well are the likeliest
to go, and the weights of the rest make up for them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.random import Generator
from driftline.kernels.simd import padded
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.boosting.forest import MAX_OUTPUTS
from driftline.learners.sampling import draw

MAX_VALUES = 6_000_000
KEPT_SHARE = 0.85

COUNTS = np.dtype(
    [
        ("size", "i8"),
        ("seen", "i8"),  # labels
        ("due", "i8"),  # the next tree is grown at this many
        ("grown_at", "i8"),  # and the last one was at this many
        ("grown", "i8"),  # trees, those since replaced included
        ("classes", "i8"),  # met so far, or 1 for regression
    ]
)

draw_slots = kernel(draw)


class TreeMemory(NamedTuple):
    """The examples that trees are grown on."""

    columns: Singles  # [feature, slot]
    margins: Singles  # [output, slot]: the sum of every tree's step
    targets: Floats  # [slot]
    weights: Singles  # [slot]
    arrivals: Integers  # [slot]: how many labels came before it
    counts: NDArray[Any]  # one COUNTS


def new_memory(capacity: int, features: int) -> TreeMemory:
    capacity = min(capacity, MAX_VALUES // features)
    return TreeMemory(
        columns=padded(features, capacity),
        margins=padded(MAX_OUTPUTS, capacity),
        targets=np.zeros(capacity),
        weights=np.zeros(capacity, np.float32),
        arrivals=np.zeros(capacity, np.int64),
        counts=np.zeros(1, COUNTS),
    )


def thin(memory: TreeMemory, importances: Singles, generator: Generator) -> None:
    """Free part of the memory. `importances` is overwritten."""
    wanted = int(KEPT_SHARE * len(memory.targets))
    kept = np.empty(wanted + 1, np.int64)
    kept = kept[: draw_slots(importances, wanted, generator, kept)]
    memory.counts["size"] = size = len(kept)
    memory.weights[:size] = memory.weights[kept] / importances[kept]
    memory.targets[:size], memory.arrivals[:size] = memory.targets[kept], memory.arrivals[kept]
    _close_gaps(memory.columns, kept)
    _close_gaps(memory.margins[: memory.counts["classes"][0]], kept)


@kernel
def _close_gaps(table: Singles, kept: Integers) -> None:
    for index in range(len(table)):
        column = table[index]
        for slot in range(len(kept)):
            column[slot] = column[np.uint64(kept[slot])]
