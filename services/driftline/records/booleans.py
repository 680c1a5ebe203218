"""Booleans in their many spellings, as the categories `true` and `false`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.records.categories import category_code, category_text
from driftline.records.columns import Faults, is_blank, shown

_NAMES: dict[float, str] = {}
_TRUE, _FALSE = category_code(True, _NAMES), category_code(False, _NAMES)
_CODES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), _TRUE),
    **dict.fromkeys(("false", "f", "no", "n", "0"), _FALSE),
}


def read_booleans(
    values: Sequence[Any], out: NDArray[np.float64], names: dict[float, str]
) -> Faults:
    """Fill `out` with category codes, reading each distinct value once."""
    names.update(_NAMES)
    try:
        by_value = {value: _code(value) for value in dict.fromkeys(values)}
        codes = list(map(by_value.__getitem__, values))
    except TypeError:  # an object or an array
        codes = list(map(_code, values))
    out[:] = np.fromiter(codes, np.float64, len(values))
    unread = (row for row in np.flatnonzero(np.isnan(out)).tolist() if codes[row] is None)
    return {row: f"{shown(values[row])} is not true/false, yes/no or 1/0" for row in unread}


def _code(value: Any) -> float | None:
    if isinstance(value, list | dict):
        return None
    text = category_text(value.strip() if isinstance(value, str) else value)
    return math.nan if text is None or is_blank(text) else _CODES.get(text.lower())
