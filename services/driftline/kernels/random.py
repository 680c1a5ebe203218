"""Random numbers whose whole state is one integer inside the model (SplitMix64)."""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import subkernel

Generator = NDArray[np.uint64]


def new_generator(seed: int) -> Generator:
    return np.array([seed], np.uint64)


@subkernel
def uniform(generator: Generator) -> float:
    """A random number in [0, 1)."""
    generator[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = generator[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@subkernel
def below(generator: Generator, limit: int) -> int:
    return int(uniform(generator) * limit)
