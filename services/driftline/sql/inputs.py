"""Reading a table's columns as `decoding` reads a frame's. A missing value becomes NULL."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from driftline.decoding.timestamps import (
    COMPACT_DATES,
    END_OF_DAYS,
    FIRST_DAY,
    FIRST_SHEET_DAY,
    SHEET_DAYS_TO_1970,
    UNIT_ENDS,
    WEEKDAYS,
)
from driftline.decoding.values import FALSE_WORDS, TRUE_WORDS
from driftline.records.batch import MAX_MAGNITUDE
from driftline.records.categories import category_text
from driftline.records.schema import FeatureType, columns_of
from driftline.sql.dialects import Dialect, Step


class _Input(NamedTuple):
    alias: str
    feature: str
    categories: set[str]  # those that a rule names


class Inputs:
    """The columns that conditions ask for, and the steps that derive them from `events`."""

    def __init__(self, features: Mapping[str, FeatureType], dialect: Dialect) -> None:
        self._types, self._dialect = features, dialect
        self._features = {
            column: name for name, kind in features.items() for column in columns_of(name, kind)
        }
        self._used: dict[str, _Input] = {}
        self._factors: set[str] = set()

    @property
    def features(self) -> list[str]:
        """The features that were asked for."""
        return list(dict.fromkeys(each.feature for each in self._used.values()))

    def alias(self, column: str, categories: Iterable[str] = ()) -> str:
        """The column's name in the steps, which is safe without quotes and is no keyword."""
        if column not in self._used:
            words = "_".join(re.findall("[a-z][a-z0-9]*", column.lower()))[:48]
            alias = f"{words}_{len(self._used) + 1}"
            self._used[column] = _Input(alias, self._features[column], set())
        self._used[column].categories.update(categories)
        return self._used[column].alias

    def factor(self, column: str) -> str:
        """As `alias`, for a number that takes part in arithmetic."""
        self._factors.add(column)
        return self.alias(column)

    def steps(self) -> list[Step]:
        """Call it after the last `alias`. Every step has a column for each input."""
        chains = {each.alias: self._chain(column, each) for column, each in self._used.items()}
        return [
            {alias: chain[at] if at < len(chain) else alias for alias, chain in chains.items()}
            for at in range(max(map(len, chains.values()), default=0))
        ]

    def _chain(self, column: str, used: _Input) -> list[str]:
        """Expressions in turn. The first reads `events`, and each other the one before."""
        dialect, value, kind = self._dialect, used.alias, self._types[used.feature]
        cell = dialect.column(used.feature)
        if kind == "numeric":
            chain = [dialect.as_number(cell), _clipped(value, dialect)]
            guarded = dialect.factor(value) if column in self._factors else value
            return chain if guarded == value else [*chain, guarded]
        text = f"nullif({dialect.as_text(cell)} COLLATE {dialect.bytewise}, '')"
        if kind == "boolean":
            return [text, _boolean(value)]
        if kind == "timestamp":
            part = _hour(value) if column.endswith(".hour") else _weekday(value)
            return [text, _iso_date(value, dialect), _hours_since_1970(value, dialect), part]
        return [text, _category(value, used.categories)]


def _clipped(number: str, dialect: Dialect) -> str:
    limit = dialect.number(MAX_MAGNITUDE)
    return (
        f"CASE WHEN abs({number}) <= {limit} THEN {number} "
        f"WHEN abs({number}) < {dialect.infinity} THEN sign({number}) * {limit} END"
    )


def _boolean(text: str) -> str:
    word = f"lower(trim({text}))"
    cases = (
        f"WHEN {word} IN ({_quoted(words)}) OR {_is_padded(word, [digit])} THEN '{name}'"
        for name, words, digit in (("true", TRUE_WORDS, "1"), ("false", FALSE_WORDS, "0"))
    )
    return f"CASE {' '.join(cases)} END"


def _category(text: str, named: set[str]) -> str:
    """Respells what `category_text` does, as far as a rule could tell."""
    cases = [
        f"WHEN {text} IN ({_quoted([word.title(), word.upper()])}) THEN '{word}'"
        for word in sorted(named & {"true", "false"})
    ]
    if whole := sorted(name for name in named if category_text(f"{name}.0") == name):
        cases.append(f"WHEN {_is_padded(text, whole)} THEN rtrim(rtrim({text}, '0'), '.')")
    return f"CASE {' '.join(cases)} ELSE {text} END" if cases else text


def _is_padded(text: str, numbers: list[str]) -> str:
    """Whether the text is one of these whole numbers with a point and zeros."""
    points = _quoted(f"{number}." for number in numbers)
    return f"rtrim({text}, '0') IN ({points}) AND {text} LIKE '%0'"


def _iso_date(text: str, dialect: Dialect) -> str:
    """Puts the dashes in a date such as 20240302."""
    first, last = COMPACT_DATES
    dashed = f"substr({text}, 1, 4) || '-' || substr({text}, 5, 2) || '-' || substr({text}, 7, 2)"
    return (
        f"CASE WHEN {text} LIKE '____-%' THEN {text} "
        f"WHEN {dialect.as_number(text)} BETWEEN {first} AND {last} THEN {dashed} ELSE {text} END"
    )


def _hours_since_1970(text: str, dialect: Dialect) -> str:
    """From ISO 8601 or an epoch number. A database's own parser would use the session's zone."""
    zone = f"replace(ltrim(substr({text}, 17), ':.,0123456789 '), ':', '')"
    hours, minutes = f"substr({zone}, 1, 3)", f"substr({zone}, 1, 1) || '0' || substr({zone}, 4, 2)"
    offset = (
        f"CASE WHEN substr({zone}, 1, 1) IN ('+', '-') "
        f"THEN 3600 * CAST({hours} AS INTEGER) + 60 * CAST({minutes} AS INTEGER) ELSE 0 END"
    )
    number = dialect.as_number(text)
    units = " ".join(
        f"WHEN abs({number}) < {end:.0e} THEN {3600 * 1000**power}"
        for power, end in enumerate(UNIT_ENDS)
    )
    return (
        f"floor(CASE WHEN {text} LIKE '____-%' "
        f"THEN ({dialect.epoch(f'substr({text}, 1, 16)')} - {offset}) / 3600 "
        f"WHEN {number} >= {FIRST_SHEET_DAY} AND {number} < {END_OF_DAYS} "
        f"THEN floor(({number} - {SHEET_DAYS_TO_1970}) * 86400 + 0.5) / 3600 "
        f"WHEN {number} BETWEEN {FIRST_DAY} AND {FIRST_SHEET_DAY} AND {number} = floor({number}) "
        f"THEN 24 * {number} "
        f"ELSE {number} / CASE {units} END END)"
    )


def _hour(hours: str) -> str:
    return f"{hours} - 24 * floor({hours} / 24)"


def _weekday(hours: str) -> str:
    day = f"CAST(floor({hours} / 24) - 7 * floor({hours} / 168) AS INTEGER)"
    return f"substr('{''.join(WEEKDAYS)}', 1 + 3 * {day}, 3)"


def _quoted(words: Iterable[str]) -> str:
    """Only for our own words and for numbers."""
    return ", ".join(f"'{word}'" for word in words)
