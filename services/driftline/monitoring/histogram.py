"""A histogram that takes a whole array at once; prometheus_client's takes one value a call."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString


class Histogram:
    """Counts of values by bucket, and their sum."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds = np.array([*bounds, np.inf])
        self._counts = np.zeros(len(self._bounds), np.int64)
        self._sum = 0.0

    def observe(self, values: ArrayLike) -> None:
        buckets = np.searchsorted(self._bounds, values)
        self._counts += np.bincount(buckets, minlength=len(self._bounds))
        self._sum += float(np.sum(np.asarray(values)))

    def family(self, name: str, meaning: str, model: str) -> HistogramMetricFamily:
        family = HistogramMetricFamily(name, meaning, labels=["model"])
        bounds, totals = map(floatToGoString, self._bounds.tolist()), self._counts.cumsum().tolist()
        family.add_metric([model], list(zip(bounds, totals, strict=True)), self._sum)
        return family
