"""Labels as the numbers that history averages."""

import math
from collections.abc import Mapping

import numpy as np

from driftline.history.features import rated_classes
from driftline.kernels.types import Floats
from driftline.records.categories import MAX_PLAIN_CODE, category_code, same_classes
from driftline.records.schema import Target

_AFFIRMATIVE = frozenset(
    category_code(spell(text), {})
    for text in ("1", "true", "yes", "y", "t")
    for spell in (str.lower, str.title, str.upper)
)


class Outcomes:
    """Turns a Batch's targets into an [outcome, row] array, with NaN where there is no label."""

    def __init__(self, target: Target) -> None:
        self._task = target.task
        classes = (target.classes or ()) if target.task == "ordinal" else rated_classes(target)
        self._codes = np.array([category_code(name, {}) for name in classes])[:, None]

    def of(self, targets: Floats, first_label: float, names: Mapping[float, str]) -> Floats:
        """Undeclared classes are split in two by `first_label`, the first that was counted."""
        if self._task == "regression":
            return targets[None].copy()
        if self._task == "ordinal" and not len(self._codes):
            return _as_numbers(targets, names)[None]
        if self._task == "ordinal":
            matches = self._codes == targets
            found = np.where(matches.any(axis=0), matches.argmax(axis=0) + 1, np.nan)[None]
        elif len(self._codes):
            found = self._codes == targets
        else:
            # The first label is most likely of the usual class, unless it says "yes" itself.
            found = (same_classes(targets, first_label) == (first_label in _AFFIRMATIVE))[None]
        return np.where(np.isnan(targets), np.nan, found)


def _as_numbers(codes: Floats, names: Mapping[float, str]) -> Floats:
    numbers = codes.copy()
    for code in np.unique(codes[codes > MAX_PLAIN_CODE]).tolist():
        numbers[codes == code] = float(names.get(code, math.nan))
    return numbers
