"""Conditions on one feature that an event meets: a range of numbers, its category, or no value."""

from functools import lru_cache
from math import inf
from struct import Struct

import numpy as np

from driftline.kernels.types import Floats
from driftline.learners.quoting import exact, listed, quoted
from driftline.records.categories import OVERLONG, category_name
from driftline.records.names import Names
from driftline.records.schema import Schema

# A range is a feature, a low and a high: low < value <= high. A category's code stands as both.
RANGE_FIELDS = 3
# As the low, it says that the value is missing.
NO_VALUE = inf

_RANGE = Struct(f"{RANGE_FIELDS}d")
_TEXTS_KEPT = 4096

_number = lru_cache(maxsize=_TEXTS_KEPT)(exact)


class RangeFormatter:
    """Words ranges in the syntax of a rule, and remembers the recent ones."""

    def __init__(self, schema: Schema) -> None:
        self._features = list(map(quoted, schema.feature_names))
        self._kinds = [schema.features[name] for name in schema.feature_names]
        self.nominal = np.array(self._kinds) == "nominal"
        self._texts: dict[bytes, str] = {}

    def texts(self, names: Names, ranges: Floats) -> list[str]:
        """`ranges` is [range, field]."""
        # Replaced, not cleared: another thread may be wording a request's answers.
        texts = self._texts = self._texts if len(self._texts) < _TEXTS_KEPT else {}
        keys = np.ascontiguousarray(ranges).view(f"V{_RANGE.size}").ravel().tolist()
        for key in set(keys).difference(texts):
            feature, low, high = _RANGE.unpack(key)
            texts[key] = self._phrase(int(feature), low + 0.0, high + 0.0, names)
        return list(map(texts.__getitem__, keys))

    def _phrase(self, feature: int, low: float, high: float, names: Names) -> str:
        name = self._features[feature]
        if low == NO_VALUE:
            return f"{name} is missing"
        if self._kinds[feature] == "nominal":
            if low != OVERLONG:
                return f"{name} in {listed([category_name(low, names)])}"
        elif low > -inf:
            above = f"{name} > {_number(low)}"
            return f"{above} and {name} <= {_number(high)}" if high < inf else above
        elif high < inf:
            return f"{name} <= {_number(high)}"
        return f"{name} is not missing"
