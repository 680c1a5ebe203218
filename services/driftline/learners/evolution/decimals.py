"""Constants that people can read."""

import numpy as np

from driftline.learners.compiling import subkernel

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
