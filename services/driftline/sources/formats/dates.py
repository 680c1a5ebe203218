"""Dates as spreadsheets spell them, in ISO 8601.

Whether the day or the month comes first shows only in a whole column, so a file's reader can
settle what a single record could not.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from driftline.decoding.frames import nameless
from driftline.decoding.timestamps import as_iso, date_formats
from driftline.sources.cleaning.cells import MAX_STRAY_SHARE
from driftline.sources.source import SourceChunk

_GLANCE = 8


def with_iso_dates(chunks: Iterable[SourceChunk]) -> Iterator[SourceChunk]:
    """Rewrite dates in ISO 8601. A column stays as it is if its first rows are ambiguous."""
    spellings: dict[str, str] | None = None
    for chunk in chunks:
        if spellings is None and chunk.frame.height:
            texts = (column for column in chunk.frame if column.dtype == pl.String)
            spellings = {text.name: found for text in texts if (found := _spelling(nameless(text)))}
        if spellings:
            columns = (_respelled(column, spellings.get(column.name)) for column in chunk.frame)
            chunk = replace(chunk, frame=pl.DataFrame(list(columns)))
        yield chunk


def _spelling(column: pl.Series) -> str | None:
    """The one format that fits a column's dates, if there is one."""
    filled = column.drop_nulls() if column.has_nulls() else column
    formats = next(filter(None, map(date_formats, filled.head(_GLANCE).to_list())), None)
    if formats is None:
        return None
    unread = [_iso(filled, each).null_count() for each in formats]
    clear = unread.count(min(unread)) == 1 and min(unread) <= MAX_STRAY_SHARE * len(filled)
    return formats[unread.index(min(unread))] if clear else None


def _respelled(column: pl.Series, date_format: str | None) -> pl.Series:
    if date_format is None:
        return column
    text = nameless(column).cast(pl.String)
    return _iso(text, date_format).fill_null(text).alias(column.name)


def _iso(texts: pl.Series, date_format: str) -> pl.Series:
    """Null for a cell that is not so spelled."""
    return pl.Series(
        [text and as_iso(text, date_format) for text in texts.to_list()], dtype=pl.String
    )
