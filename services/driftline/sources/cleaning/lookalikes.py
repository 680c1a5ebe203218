"""Categories that are different text, but were probably meant as one."""

import unicodedata
from collections.abc import Iterable

import polars as pl

from driftline.decoding.frames import nameless
from driftline.records.categories import category_text

# Among more values than this, two that look alike are likely to be chance.
_MOST_CATEGORIES = 256


def lookalikes(columns: Iterable[pl.Series]) -> dict[str, tuple[str, str]]:
    """For each text column that has one, a pair that differs only in case, spacing or form."""
    found = {}
    for column in columns:
        if column.dtype != pl.String:
            continue
        values = nameless(column).unique()
        if len(values) > _MOST_CATEGORIES:
            continue
        seen: dict[str, str] = {}
        for text in sorted(set(filter(None, map(category_text, values.to_list())))):
            plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
            # Single letters are codes, in which case matters.
            if len(plain) > 1 and seen.setdefault(plain, text) != text:
                found[column.name] = seen[plain], text
    return found
