"""Text cells as numbers: which are missing, which are strays, and whether a column is numeric."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from driftline.decoding.values import DecimalMark, read_number

# Missing in any column of a delimited file. `None` and `-` are often real categories.
_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "\\n"])
_NAMES_LIKE_MISSING = ("Na", "Nan")  # sodium, and a province
UNKNOWN = "?"

# Stands in for a number, and so says nothing of its column's type: `-`, `?`, `#DIV/0!`.
_PLACEHOLDER = re.compile(r"\W+|#[A-Z/0]+[!?]|None|(?i:n\.?/?a\.?)")
_WITH_UNIT = re.compile(r"[-+(]?(?:([$€£¥]) ?-?\d[\d.,]*\)?|\d[\d.,]*\s?([^\d\s.,)-]{1,8}))")
# Whole numbers that parsing would damage: postcodes with leading zeros, very long ids.
_CODE = r"^(0[0-9]+|[0-9]{19,})$"
MAX_STRAY_SHARE = 0.1
_FEW_VALUES = 10


def shared_unit(cells: list[str]) -> str:
    """The currency or unit of many different amounts, as in `$5` or `5 kg`. Empty if none."""
    if not any(map(_WITH_UNIT.fullmatch, cells[:2])):
        return ""
    amounts = {cell for cell in cells if not is_placeholder(cell)}
    if len(amounts) <= _FEW_VALUES:
        return ""
    matches = map(_WITH_UNIT.fullmatch, amounts)
    units = {match[1] or match[2] if match else "" for match in matches}
    return units.pop() if len(units) == 1 else ""


def is_placeholder(cell: str) -> bool:
    return cell.lower() in _MISSING or _PLACEHOLDER.fullmatch(cell) is not None


def is_missing_text(cell: str) -> bool:
    return cell == UNKNOWN or (cell.lower() in _MISSING and cell not in _NAMES_LIKE_MISSING)


def tidy_text(column: pl.Series, is_missing: Callable[[str], bool] = is_missing_text) -> pl.Series:
    """The column without padding, and with null where a value is marked as missing."""
    changes: dict[str, str | None] = {}
    for cell in column.unique().to_list():
        if cell is not None:
            text = cell.strip()
            if is_missing(text):
                changes[cell] = None
            elif text != cell:
                changes[cell] = text
    return column.replace(changes) if changes else column


@dataclass(frozen=True, slots=True)
class NumberReading:
    """A text column, read as numbers."""

    text: pl.Series
    numbers: pl.Series  # Int64 if all are whole; null where a cell is no number
    unreadable: int  # cells that are neither a number nor marked as missing
    words: int  # those of them that are no placeholder either

    @property
    def column(self) -> pl.Series:
        """The numbers; as text if some are spelled like codes, which a consumer may want intact."""
        codes = self.text.str.contains(_CODE).fill_null(False)
        if not codes.any():
            return self.numbers
        numbers = self.numbers.cast(pl.String).str.strip_suffix(".0")
        return self.text.zip_with(codes, numbers)

    @property
    def with_words(self) -> pl.Series:
        """The numbers as text, and the words among them."""
        others = self.text.filter(self.numbers.is_null()).drop_nulls().unique()
        words = self.text.is_in([cell for cell in others if not is_placeholder(cell)])
        return self.text.zip_with(words.fill_null(False), self.column.cast(pl.String))

    @property
    def is_numeric(self) -> bool:
        """Whether numbers prevail. A word among a few values is a category, as in `2, 4, more`."""
        count = len(self.numbers) - self.numbers.null_count()
        if count == 0:
            return False
        if self.words == 0:
            return True
        rare = self.words <= MAX_STRAY_SHARE * count
        return rare and self.numbers.drop_nulls().n_unique() > _FEW_VALUES


def read_as_numbers(text: pl.Series, mark: DecimalMark, unit: str = "") -> NumberReading:
    """Read text as numbers: polars takes the plain ones, and Python each distinct other."""
    if unit:
        text = text.str.replace(rf" ?{pl.escape_regex(unit)} ?", "")
    text = text.str.strip_chars()
    whole = text.cast(pl.Int64, strict=False)
    numbers = whole if mark == "," else text.cast(pl.Float64, strict=False)
    unreadable = words = 0
    if numbers.null_count() > text.null_count():
        others = text.filter(numbers.is_null()).drop_nulls().alias("cell").value_counts()
        found = {}
        for cell, count in others.iter_rows():
            if (number := read_number(cell, mark)) is not None:
                found[cell] = number
            elif cell.lower() not in _MISSING:
                unreadable += count
                words += 0 if is_placeholder(cell) else count
        if found:
            rest = text.replace_strict(found, default=None, return_dtype=pl.Float64)
            numbers = numbers.cast(pl.Float64).fill_null(rest)
    all_whole = whole.null_count() == numbers.null_count()
    return NumberReading(text, whole if all_whole else numbers, unreadable, words)
