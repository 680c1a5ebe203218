"""Arithmetic for kernels: solving small systems, a fast exp, and short decimal constants."""

import numpy as np

from driftline.kernels.jit import subkernel, summing_subkernel
from driftline.kernels.types import Floats


@summing_subkernel
def solve(system: Floats, unknowns: int) -> None:
    """Gauss-Jordan on a positive definite matrix. Column `unknowns` becomes the solution."""
    for pivot in range(unknowns):
        scale = 1 / system[pivot, pivot]
        for column in range(pivot, unknowns + 1):
            system[pivot, column] *= scale
        for row in range(unknowns):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(pivot, unknowns + 1):
                system[row, column] -= factor * system[pivot, column]


f32 = np.float32


@summing_subkernel
def decay(exponent: np.float32) -> np.float32:
    """e to a power of at most zero, within 0.1%. It stops at e**-25, well clear of denormals."""
    x = max(exponent, f32(-25)) * f32(1 / 128)
    power = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
    for _ in range(7):
        power *= power
    return power


# Up to here a power of ten is exact in float64, so a rounded threshold prints short.
_MAX_DIGITS = 22


@subkernel
def shortest_between(low: float, high: float) -> float:
    middle = (low + high) / 2
    if low <= 0 <= high or not np.isfinite(middle):
        return 0.0
    coarsest = max(-int(np.log10(abs(middle))) - 1, -_MAX_DIGITS)
    for digits in range(coarsest, _MAX_DIGITS + 1):
        power = 10.0 ** abs(digits)
        rounded = np.rint(middle * power) / power if digits > 0 else np.rint(middle / power) * power
        if low <= rounded <= high:
            return float(rounded)
    return middle
