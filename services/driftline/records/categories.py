"""Categories and class labels as float64 codes.

A code depends on the category's text alone. So ingest needs no vocabulary, a model has none to
fill up, and no batch can reveal a category before its first row.
"""

import math
import re
from hashlib import blake2b
from typing import Any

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


# The ways in which producers spell the two classes of a flag.
FLAG_PAIRS = (("true", "false"), ("1", "0"), ("yes", "no"), ("Yes", "No"), ("YES", "NO"))
_FLAG_CODES = [[category_code(name, {}) for name in side] for side in zip(*FLAG_PAIRS, strict=True)]


def spellings_of(code: float) -> list[float]:
    """A class's code, and then any others that mean the same, as `1` does for `true`."""
    return [code, *(each for side in _FLAG_CODES if code in side for each in side if each != code)]


def same_classes(ones: NDArray[np.float64], others: Any) -> NDArray[np.bool_]:
    """Where two arrays of labels agree, however they spell a flag."""
    same: NDArray[np.bool_] = ones == others
    for side in _FLAG_CODES:
        same |= np.isin(ones, side) & np.isin(others, side)
    return same


def truth_of(name: str | None) -> bool | None:
    """What a class says if it is a flag's; else None."""
    return next((name == pair[0] for pair in FLAG_PAIRS if name in pair), None)


def opposite_of(name: str | None) -> str | None:
    """`false` for `true`, `0` for `1` and `no` for `yes`; else None."""
    return next((no for yes, no in FLAG_PAIRS if name == yes), None)


def spelled_like(name: str, example: str) -> str:
    """A flag's class in the style of `example`: `true` like `0` is `1`. Others stay as they are."""
    pair = next((pair for pair in FLAG_PAIRS if example in pair), None)
    return name if pair is None or (truth := truth_of(name)) is None else pair[not truth]
