"""The classes that a model has met, numbered in order of first appearance."""

from collections.abc import Iterable

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers
from driftline.records.categories import (
    category_code,
    category_name,
    spelled_like,
    spellings_of,
    truth_of,
)
from driftline.records.schema import MAX_CLASSES, Target


class Classes:
    """Maps labels to class indexes, and adds the classes that are new.

    Unless classes are declared, `true`, `1` and `yes` are one, and so are their opposites.

    Args:
        example: a class that the config names, in whose style a flag is to be spelled.
    """

    def __init__(self, target: Target, names: list[str], example: str | None = None) -> None:
        self._ranked_by_value = target.task == "ordinal" and target.classes is None
        self._declared, self._example = target.classes is not None, example
        self._rename(names)

    def _rename(self, names: list[str]) -> None:
        self.names = names
        self.by_code: dict[float, int] = {}
        for index, name in enumerate(names):
            code = category_code(name, {})
            for each in [code] if self._declared else spellings_of(code):
                self.by_code.setdefault(each, index)
        codes = sorted(self.by_code)
        self._codes = np.array(codes, np.float64)
        self._indexes = np.array([self.by_code[code] for code in codes], np.int64)
        order = [float(name) for name in names] if self._ranked_by_value else range(len(names))
        self.ranking: Integers = np.argsort(order, kind="stable")

    def index_of(self, name: str) -> int | None:
        """The index that a label of this name would get, if its class is known."""
        return self.by_code.get(category_code(name, {}))

    def _add(self, arriving: Iterable[str]) -> None:
        """Add these new classes while there is room, and a flag's in one spelling."""
        names, truths = list(self.names), set(map(truth_of, self.names)) - {None}
        for name in arriving:
            if len(names) < MAX_CLASSES and (truth := truth_of(name)) not in truths:
                example = self._example or (names[0] if len(names) == 1 else name)
                names.append(spelled_like(name, example))
                truths |= {truth} - {None}
        self._rename(names)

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
            self._add(category_name(code, names) for code in arriving)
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
