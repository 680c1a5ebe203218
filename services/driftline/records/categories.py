"""Categories and class labels as float64 codes.

A code depends on the category's text alone. So ingest needs no vocabulary, a model has none to
fill up, and no batch can reveal a category before its first row.
"""

import math
import re
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

MAX_CATEGORY_LENGTH = 200
# Whole numbers up to here are their own code, and exact in float32.
MAX_PLAIN_CODE = 2**24
# Stands for any text over the length limit: present, but never named by a rule.
OVERLONG = float(2**25)

_FIRST_HASHED_CODE = 2**26
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+)?")

Scalar = str | int | float | bool | None


def category_text(value: Scalar) -> str | None:
    """One spelling for `1`, `1.0` and `"1"`, or for `true` and `"True"`. None if missing."""
    if value is None or value == "":
        return None
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return None
        return str(int(value)) if value.is_integer() else str(value)
    text = str(value)
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def category_code(value: Scalar, names: dict[float, str]) -> float:
    """The code of `value`, NaN if it is missing. A hashed code's text is noted in `names`."""
    text = category_text(value)
    if text is None:
        return math.nan
    if len(text) > MAX_CATEGORY_LENGTH:
        return OVERLONG
    if _WHOLE_NUMBER.fullmatch(text) and abs(int(text)) <= MAX_PLAIN_CODE:
        return float(text)
    digest = blake2b(text.encode(), digest_size=8).digest()
    code = float(_FIRST_HASHED_CODE + (int.from_bytes(digest) >> 12))
    names[code] = text
    return code


def are_named(codes: NDArray[np.float64], names: dict[float, str]) -> bool:
    """Whether each of these stored codes is missing, or one that `category_code` gave."""
    plain = (np.abs(codes) <= MAX_PLAIN_CODE) & (codes == np.floor(codes))
    others = np.unique(codes[~plain & (codes == codes)])
    return names.keys() >= set(others.tolist()) - {OVERLONG}


def category_name(code: float, names: dict[float, str]) -> str:
    return str(int(code)) if abs(code) <= MAX_PLAIN_CODE else names[code]


Label = str | bool | int | float


def spelled_as_label(value: object) -> object:
    """A class from a config, as a label would be read. What cannot be one is left as it is."""
    plain = value.item() if isinstance(value, np.generic) else value
    return category_text(plain) if isinstance(plain, str | int | float) else plain
