"""Thresholds that people can read, and that mean exactly what is printed."""

import numpy as np

from driftline.learners.compiling import subkernel
from driftline.learners.evolution.window import Window
from driftline.learners.oga.genome import ABOVE, AT_MOST, Genome, length

# Up to here a power of ten is exact in float64, so a rounded threshold prints short.
_MAX_DIGITS = 22


@subkernel
def round_thresholds(genome: Genome, window: Window) -> None:
    """Move each threshold to a short decimal between the examples on either side of it."""
    for index in range(length(genome)):
        condition = genome[index]
        if condition["op"] != ABOVE and condition["op"] != AT_MOST:
            continue
        threshold = condition["values"][0]
        low, high = -np.inf, np.inf
        for slot in range(window.totals[0]["size"]):
            value = window.rows[slot, condition["feature"]]
            low = max(low, value if value <= threshold else -np.inf)
            high = min(high, value if value > threshold else np.inf)
        if np.isfinite(high - low):
            margin = (high - low) / 4
            condition["values"][0] = shortest_between(low + margin, high - margin)


@subkernel
def shortest_between(low: float, high: float) -> float:
    middle = (low + high) / 2
    if low <= 0 <= high:
        return 0.0
    coarsest = max(-int(np.log10(abs(middle))) - 1, -_MAX_DIGITS)
    for digits in range(coarsest, _MAX_DIGITS + 1):
        power = 10.0 ** abs(digits)
        rounded = np.rint(middle * power) / power if digits > 0 else np.rint(middle / power) * power
        if low <= rounded <= high:
            return float(rounded)
    return middle
