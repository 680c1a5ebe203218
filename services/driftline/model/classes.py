"""The classes that a model has met, numbered in order of first appearance."""

import numpy as np

from driftline.learners.contract import Floats, Integers
from driftline.records.categories import category_code, category_name
from driftline.records.schema import MAX_CLASSES, Target


class Classes:
    def __init__(self, target: Target, names: list[str]) -> None:
        self._ranked_by_value = target.task == "ordinal" and target.classes is None
        self._rename(names)

    def _rename(self, names: list[str]) -> None:
        self.names = names
        codes = np.array([category_code(name, {}) for name in names])
        by_code = np.argsort(codes)
        # NaN sorts last, so every search lands on an entry, and a missing label on this one.
        self._codes = np.append(codes[by_code], np.nan)
        self._indexes = np.append(by_code, np.nan)
        order = [float(name) for name in names] if self._ranked_by_value else range(len(names))
        self.ranking: Integers = np.argsort(order, kind="stable")

    def number(
        self, labels: Floats, names: dict[float, str], closed: bool = False
    ) -> tuple[Floats, int]:
        """Each label's class index, and how many labels were of a class that cannot be added."""
        if not self.names and len(labels) > MAX_CLASSES:
            self.number(labels[:MAX_CLASSES], names, closed)  # usually meets them all, cheaply
        indexes, unknown = self._look_up(labels)
        if unknown.any() and len(self.names) < MAX_CLASSES and not closed:
            arriving = dict.fromkeys(labels[unknown].tolist())
            self._rename([*self.names, *(category_name(c, names) for c in arriving)][:MAX_CLASSES])
            indexes, unknown = self._look_up(labels)
        indexes[unknown] = np.nan
        return indexes, int(np.count_nonzero(unknown))

    def _look_up(self, labels: Floats) -> tuple[Floats, np.ndarray]:
        places = self._codes.searchsorted(labels)
        return self._indexes[places], (self._codes[places] != labels) & (labels == labels)
