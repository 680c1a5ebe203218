"""Thresholds that people can read, and that mean exactly what is printed."""

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.math import shortest_between
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.evolution.genetic.genomes import Genome, Scratch, length
from driftline.learners.oga.genome import ABOVE, AT_MOST


@subkernel
def round_thresholds(genome: Genome, window: Window, scratch: Scratch) -> None:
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
        if high - low == 1 and low == np.floor(low):
            # Between whole numbers: `hour > 17.5` would be read as half past five.
            condition["values"][0] = low + 0.0
        elif np.isfinite(high - low):
            margin = (high - low) / 4
            condition["values"][0] = shortest_between(low + margin, high - margin)
