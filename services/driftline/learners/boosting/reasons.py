"""A tree's path as a reason, in the syntax of a rule."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.learners.boosting.forest import DEPTH
from driftline.learners.quoting import exact, listed, quoted
from driftline.records.categories import category_name
from driftline.records.names import Names

ABOVE, AT_MOST, AMONG, MISSING, PRESENT = range(1, 6)

_TEST = np.dtype([("feature", "i4"), ("op", "i4"), ("value", "f8")])
_TEXTS_KEPT = 4096


def new_paths(rows: int) -> NDArray[Any]:
    """[row, level] of tests. One whose op is 0 says nothing."""
    return np.zeros((rows, DEPTH), _TEST)


class PathFormatter:
    """Words paths, and remembers the recent ones."""

    def __init__(self, features: list[str]) -> None:
        self._features = list(map(quoted, features))
        self._texts: dict[bytes, str] = {}

    def reasons(self, paths: NDArray[Any], names: Names) -> list[str | None]:
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.clear()
        keys = paths.view(f"V{DEPTH * _TEST.itemsize}").ravel().tolist()
        for key in set(keys).difference(self._texts):
            self._texts[key] = self._phrase(np.frombuffer(key, _TEST).tolist(), names)
        return list(map(self._texts.__getitem__, keys))

    def _phrase(self, tests: list[tuple[int, int, float]], names: Names) -> str:
        """Of two bounds on one side, only the tighter is printed."""
        tightest: dict[tuple[int, int], float] = {}
        for feature, op, value in tests:
            if op:
                known = tightest.get((feature, op), value)
                tightest[feature, op] = max(known, value) if op == ABOVE else min(known, value)
        phrases = [
            f"{self._features[feature]} {_predicate(op, value, names)}"
            for (feature, op), value in sorted(tightest.items())
        ]
        return " and ".join(phrases) or "default"


def _predicate(op: int, value: float, names: Names) -> str:
    if op == AMONG:
        return f"in {listed([category_name(value, names)])}"
    if op in (MISSING, PRESENT):
        return "is missing" if op == MISSING else "is not missing"
    return f"{'>' if op == ABOVE else '<='} {exact(value)}"
