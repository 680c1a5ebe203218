"""Drawing examples in proportion to what they can teach, and forgetting the old ones."""

import numpy as np

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.math import f32
from driftline.kernels.random import Generator, uniform
from driftline.kernels.types import Integers, Singles

# In a long memory, an example's weight never takes more labels than this to fall by e.
MAX_HORIZON = 1_000_000
# Regression errors are capped near the one of this rank: those above may be typing mistakes.
WILD_ERRORS = 3

_WHOLE_CHANCE = 2**20


@summing_subkernel
def scale_chances(chances: Singles, wanted: int) -> None:
    """Turn importances into chances that add up to at most `wanted`."""
    # Chances stop at 1, which frees room for the others; a few rounds hand it out.
    for _ in range(4):
        expected = f32(1e-20)
        for slot in range(len(chances)):
            expected += chances[slot]
        scale = f32(wanted) / expected
        for slot in range(len(chances)):
            chances[slot] = min(f32(1), scale * chances[slot])


@subkernel
def draw(chances: Singles, wanted: int, generator: Generator, drawn: Integers) -> int:
    """Systematic sampling of at most `wanted` slots, in order. Returns how many were drawn.

    `chances` holds importances, and receives each slot's chance. `drawn` needs one place to spare.
    """
    scale_chances(chances, wanted - 1)
    size, position = 0, int(uniform(generator) * _WHOLE_CHANCE)
    for slot in range(len(chances)):
        drawn[np.uint64(size)] = slot
        position += int(chances[slot] * f32(_WHOLE_CHANCE))
        size = max(0, min(position // _WHOLE_CHANCE, wanted))  # in bounds even after a NaN
    return size
