"""The SEA concepts of Street and Kim (2001), told as a machine's sensors."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.sources.generators.generator import Concepts, Generator

_THRESHOLDS = (8, 9, 7, 9.5)


class Sea(Generator):
    """An alarm sounds when heat plus vibration passes a threshold that drifts."""

    target = "status"
    classes = ("normal", "alarm")
    draws = 3

    def examples(self, uniform: NDArray[np.float64]) -> tuple[pl.DataFrame, Concepts]:
        heat, vibration, humidity = np.round(10 * uniform, 3)
        features = pl.DataFrame({"heat": heat, "vibration": vibration, "humidity": humidity})
        return features, [heat + vibration > threshold for threshold in _THRESHOLDS]
