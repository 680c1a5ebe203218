"""The classes that a model has met, numbered in order of first appearance."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers
from driftline.records.categories import category_code, category_name
from driftline.records.schema import MAX_CLASSES, Target


class Classes:
    """Maps labels to class indexes, and adds the classes that are new."""

    def __init__(self, target: Target, names: list[str]) -> None:
        self._ranked_by_value = target.task == "ordinal" and target.classes is None
        self._declared = target.classes is not None
        self._rename(names)

    def _rename(self, names: list[str]) -> None:
        self.names = names
        codes = np.array([category_code(name, {}) for name in names])
        self._indexes = np.argsort(codes)
        self._codes = codes[self._indexes]
        order = [float(name) for name in names] if self._ranked_by_value else range(len(names))
        self.ranking: Integers = np.argsort(order, kind="stable")

    def keep(self, kept: Integers) -> Floats:
        """Drop all other classes. Returns each old class's new index, or NaN."""
        indexes = np.full(len(self.names), np.nan)
        indexes[kept] = np.arange(len(kept))
        self._rename([self.names[index] for index in kept])
        return indexes

    def number_known(self, labels: Floats, lessons: Floats, known: int) -> tuple[Floats, int]:
        """As `number`, but only `lessons`, which are numbered, add to the `known` classes."""
        indexes, unknown = self.number(labels, {}, closed=True)
        met = np.fmax.accumulate(np.fmax(lessons, known - 1))
        indexes[too_soon := indexes > met] = np.nan
        return indexes, unknown + int(too_soon.sum())

    def number(
        self, labels: Floats, names: dict[float, str], closed: bool = False
    ) -> tuple[Floats, int]:
        """Each label's class index, and how many labels were of a class that cannot be added."""
        if not self.names and len(labels) > MAX_CLASSES:
            self.number(labels[:MAX_CLASSES], names, closed)  # usually meets them all, cheaply
        indexes = labels.copy()
        unknown = _look_up(self._codes, self._indexes, indexes)
        if unknown and len(self.names) < MAX_CLASSES and not (closed or self._declared):
            arriving = dict.fromkeys(labels[np.isnan(indexes) & ~np.isnan(labels)].tolist())
            self._rename([*self.names, *(category_name(c, names) for c in arriving)][:MAX_CLASSES])
            return self.number(labels, names, closed=True)
        return indexes, unknown


@kernel
def _look_up(codes: Floats, indexes: Integers, labels: Floats) -> int:
    """Turn codes into indexes, in place. Counts the unknown labels, which become NaN."""
    unknown = 0
    for row, label in enumerate(labels):
        place, span = 0, len(codes)
        while span > 1:
            half = span // 2
            place += half * (codes[place + half] <= label)
            span -= half
        if span and codes[place] == label:
            labels[row] = indexes[place]
        else:
            unknown += not np.isnan(label)
            labels[row] = np.nan
    return unknown
