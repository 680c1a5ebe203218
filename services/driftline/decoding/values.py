"""Columns of plain Python values, read as declared. Frames and Kafka records share these rules."""

import logging
import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.wrappers import unwrapped
from driftline.errors import InputError
from driftline.records.batch import MAX_MAGNITUDE
from driftline.records.categories import (
    MAX_CATEGORY_LENGTH,
    OVERLONG,
    category_code,
    category_name,
    category_text,
)
from driftline.records.schema import Target

# What is wrong with each unreadable row, by its index.
RowErrors = dict[int, str]
DecimalMark = Literal[".", ","]

_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE
)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'\s])\d{3}(?:\1\d{3})*(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'\s])\d{3}(?:\1\d{3})*(?:,\d*)?"),
}
_BOOKKEEPERS_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,5}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=")
_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}
_BOOLEANS = {bool, np.bool_}
_SHOWN_LENGTH = 60

logger = logging.getLogger(__name__)


@cache  # A file may be opened several times in one run, and a topic has many batches.
def warn_once(message: str) -> None:
    logger.warning(message)


def short_repr(value: object) -> str:
    """`value` for a message: short, and safe to print."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "an array"
    text = repr(value[: _SHOWN_LENGTH + 1] if isinstance(value, str) else value)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."


def is_blank(text: str) -> bool:
    """Whether text is empty, or a mere mark such as `-` or `?`."""
    return len(text) <= _SHOWN_LENGTH and not any(map(str.isalnum, text))


def raise_first_error(column: str, errors: RowErrors) -> None:
    """Raise for the first error, if there is one."""
    if errors:
        raise InputError(first_error(column, errors))


def first_error(column: str, errors: RowErrors, first_row: int = 0) -> str:
    row = min(errors)
    return f"Column {column!r}, row {first_row + row} (counting from 0): {errors[row]}."


def read_numbers(values: Sequence[Any], out: NDArray[np.float64]) -> RowErrors:
    """Fill `out` from numbers, booleans and their text. None and empty text are missing."""
    try:
        out[:] = np.fromiter(values, np.float64, len(values))
    except (ValueError, TypeError, OverflowError):
        numbers = [value if type(value) is float else _number(value) for value in values]
        out[:] = np.fromiter(numbers, np.float64, len(values))
        unread = (row for row, number in enumerate(numbers) if number is None)
        return {row: _not_a_number(values[row]) for row in unread}
    return {}


def read_number(cell: str, mark: DecimalMark) -> float | None:
    """The number in `cell`. `mark` settles whether `1,234` is about one or about a thousand."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if negative := _BOOKKEEPERS_NEGATIVE.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    if grouped := _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def is_padded_base64(value: object) -> bool:
    """Whether a value looks like a short run of bytes, such as one of Connect's decimals."""
    return isinstance(value, str) and bool(_BASE64.fullmatch(value))


def _readings(text: str) -> set[float]:
    """A lone value has no column around it to settle its decimal mark, so `1,234` has two."""
    return {each for each in (read_number(text, "."), read_number(text, ",")) if each is not None}


def _not_a_number(value: object) -> str:
    if isinstance(value, str) and len(_readings(value)) > 1:
        return f"the comma in {short_repr(value)} may mark decimals or thousands; send a number"
    hint = ". If it is a Connect Decimal in base64, set the converter's decimal.format=NUMERIC"
    return f"{short_repr(value)} is not a number{hint * is_padded_base64(value)}"


def _number(value: Any) -> float | None:
    value = unwrapped(value)
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return MAX_MAGNITUDE if value > 0 else -MAX_MAGNITUDE
    except ValueError:
        word = _WORDS.get(value.strip().lower())
        if word is not None or not isinstance(value, str):
            return word
        readings = _readings(value)
        return readings.pop() if len(readings) == 1 else None
    except TypeError:
        return value.timestamp() if isinstance(value, datetime) and value.tzinfo else None


def read_categories(
    values: Sequence[Any], out: NDArray[np.float64], names: dict[float, str]
) -> RowErrors:
    """Fill `out` with category codes, hashing each distinct value once."""
    errors: RowErrors = {}
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        values = list(map(unwrapped, values))
        nested = (row for row, value in enumerate(values) if not isinstance(value, Hashable))
        errors = {row: f"{short_repr(values[row])} is not a category" for row in nested}
        values = [None if row in errors else value for row, value in enumerate(values)]
        distinct = dict.fromkeys(values)
    if 0 in distinct or 1 in distinct:  # As dictionary keys, True and 1 would be one category.
        kinds = set(map(type, values)) - {type(None), str}
        if kinds & _BOOLEANS and kinds - _BOOLEANS:
            values = [category_text(each) if type(each) in _BOOLEANS else each for each in values]
            distinct = dict.fromkeys(values)
    codes = {}
    broken = set()
    for value in distinct:
        try:
            codes[value] = category_code(value, names)
        except UnicodeEncodeError:
            codes[value] = math.nan
            broken.add(value)
    out[:] = np.fromiter(map(codes.__getitem__, values), np.float64, len(values))
    if broken:
        rows = (row for row, value in enumerate(values) if value in broken)
        errors |= {row: f"{short_repr(values[row])} is not valid Unicode" for row in rows}
    return errors


def key_errors(codes: NDArray[np.float64]) -> RowErrors:
    """The rows whose entity is too long to be told from others."""
    error = f"an entity's key may have {MAX_CATEGORY_LENGTH} characters, and this has more"
    return dict.fromkeys((codes == OVERLONG).nonzero()[0].tolist(), error)


def label_errors(codes: NDArray[np.float64], names: dict[float, str], target: Target) -> RowErrors:
    """The rows whose label cannot be a class of `target`."""
    any_label_fits = target.classes is None and target.task == "classification"
    suspects = codes[codes == OVERLONG if any_label_fits else ~np.isnan(codes)]
    by_code = {}
    for code in set(suspects.tolist()):
        label = "?" * (MAX_CATEGORY_LENGTH + 1) if code == OVERLONG else category_name(code, names)
        if error := target.label_fault(label):
            by_code[code] = error
    if not by_code:
        return {}
    return {row: by_code[code] for row, code in enumerate(codes.tolist()) if code in by_code}


_NAMES: dict[float, str] = {}
_TRUE, _FALSE = category_code(True, _NAMES), category_code(False, _NAMES)
TRUE_WORDS, FALSE_WORDS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_CODES = {**dict.fromkeys(TRUE_WORDS, _TRUE), **dict.fromkeys(FALSE_WORDS, _FALSE)}


def read_booleans(
    values: Sequence[Any], out: NDArray[np.float64], names: dict[float, str]
) -> RowErrors:
    """Fill `out` with category codes, reading each distinct value once."""
    names.update(_NAMES)
    try:
        by_value = {value: _code(value) for value in dict.fromkeys(values)}
        codes = list(map(by_value.__getitem__, values))
    except TypeError:  # an object or an array
        codes = list(map(_code, values))
    out[:] = np.fromiter(codes, np.float64, len(values))
    unread = (row for row in np.flatnonzero(np.isnan(out)).tolist() if codes[row] is None)
    return {row: f"{short_repr(values[row])} is not true/false, yes/no or 1/0" for row in unread}


def _code(value: Any) -> float | None:
    if isinstance(value := unwrapped(value), list | dict):
        return None
    text = category_text(value.strip() if isinstance(value, str) else value)
    return math.nan if text is None or is_blank(text) else _CODES.get(text.lower())
