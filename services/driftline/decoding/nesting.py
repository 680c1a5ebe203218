"""Dotted names, which reach into nested objects."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from driftline.records.schema import MAX_FEATURES


@lru_cache(maxsize=4 * MAX_FEATURES)
def dotted_splits(name: str) -> tuple[tuple[str, str], ...]:
    """Each way to read a dotted name as an object's key and a name inside that object."""
    return tuple((name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == ".")


def dotted_column(column: Callable[[str], list[Any]], name: str) -> list[Any]:
    """Each record's value under the literal key `name`, or else down its dots."""
    values = column(name)
    if "." not in name:
        return values
    for parent, rest in dotted_splits(name):
        if any(parents := column(parent)):
            nested = dotted_column(partial(members, parents), rest)
            values = [b if a is None else a for a, b in zip(values, nested, strict=True)]
    return values


def members(objects: Sequence[Any], key: str) -> list[Any]:
    return [value.get(key) if isinstance(value, dict) else None for value in objects]
