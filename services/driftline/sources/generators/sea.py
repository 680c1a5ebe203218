"""The SEA concepts of Street and Kim (2001), told as a machine's sensors."""

import numpy as np
import polars as pl

from driftline.kernels.types import Floats
from driftline.sources.generators.concepts import BinaryConceptGenerator, Verdicts

_THRESHOLDS = (8, 9, 7, 9.5)


class Sea(BinaryConceptGenerator):
    """An alarm sounds when heat plus vibration passes a threshold that drifts."""

    target = "status"
    classes = ("normal", "alarm")
    concept_count = len(_THRESHOLDS)

    @property
    def draws(self) -> int:
        return 3

    def examples(self, uniform: Floats) -> tuple[pl.DataFrame, Verdicts]:
        heat, vibration, humidity = np.round(10 * uniform, 3)
        features = pl.DataFrame({"heat": heat, "vibration": vibration, "humidity": humidity})
        return features, [heat + vibration > threshold for threshold in _THRESHOLDS]
