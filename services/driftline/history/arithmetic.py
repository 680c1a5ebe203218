"""Decay, hashing, and sums that stay right in float32."""

import math

import numpy as np

from driftline.history.layout import (
    RecordLayout,
)
from driftline.kernels.jit import inline_subkernel
from driftline.kernels.types import Floats

LARGEST = 1e37
_SPARE_BITS = 2**29 - 1  # those of a float64 that a float32 lacks


@inline_subkernel
def fill_decays(layout: RecordLayout, age: float, decays: Floats) -> None:
    for window in range(len(decays)):
        windows = age * layout.decay_rates[window]
        decays[window] = 1.0 if windows == 0 else math.exp(-windows) if windows < 80 else 0.0


@inline_subkernel
def rounded(value: float, dither: int) -> float:
    """To a float32, up or down at random, so that errors cancel.

    Rounding to the nearest would stop a busy key's count at 2**24, and its decay much sooner.
    """
    bits = (bits_of(clipped(value)) + dither) & ~_SPARE_BITS
    return float(np.int64(bits).view(np.float64))


@inline_subkernel
def clipped(value: float) -> float:
    return LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value


@inline_subkernel
def dither_for(serial: int) -> int:
    """The random bits of `rounded`, from the row's place in the log."""
    return mixed(serial + 1) & _SPARE_BITS


@inline_subkernel
def bits_of(value: float) -> int:
    return int(np.float64(value).view(np.int64))


@inline_subkernel
def mixed(number: int) -> int:
    """SplitMix64's finaliser."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))
