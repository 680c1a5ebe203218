"""Dates as spreadsheets spell them, in ISO 8601.

Whether the day or the month comes first shows only in a whole column, so a file's reader can
settle what a single record could not.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from driftline.decoding.frames import nameless
from driftline.errors import InputError
from driftline.sources.cleaning.cells import MAX_STRAY_SHARE
from driftline.sources.source import Source, SourceChunk

# Each shape of a date, and what it may mean.
_FORMATS = {
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d? [A-Za-z]{3,9} \d{4}": ["%d %B %Y"],
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
}
_TIME = r"(?:[ T,]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?))?"
_TIME_FORMATS = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"]
_ANY_DATE = re.compile(f"(?:{'|'.join(_FORMATS)}){_TIME}")
# A spreadsheet's day numbers from 1954 to 2119. As epoch seconds they all lie in one day.
_DAY_NUMBERS = (20_000, 80_000)
_GLANCE = 8


class _Spelling(NamedTuple):
    shape: str
    format: str


def with_iso_dates(chunks: Iterable[SourceChunk]) -> Iterator[SourceChunk]:
    """Rewrite dates in ISO 8601. A column stays as it is if its first rows are ambiguous."""
    spellings: dict[str, _Spelling] | None = None
    for chunk in chunks:
        if spellings is None and chunk.frame.height:
            texts = (column for column in chunk.frame if column.dtype == pl.String)
            spellings = {text.name: found for text in texts if (found := _spelling(nameless(text)))}
        if spellings:
            columns = (_respelled(column, spellings.get(column.name)) for column in chunk.frame)
            chunk = replace(chunk, frame=pl.DataFrame(list(columns)))
        yield chunk


def refuse_day_numbers(source: Source, timestamps: Iterable[str]) -> None:
    for name in timestamps:
        column = nameless(next(source.frames())[name]).drop_nulls().cast(pl.String)
        numbers = column.str.replace(",", ".").cast(pl.Float64, strict=False)
        if len(numbers) and numbers.is_between(*_DAY_NUMBERS).fill_null(False).all():
            raise InputError(
                f"{source.name}: {name!r} holds numbers such as {column[0]}, which may be a "
                "spreadsheet's days or seconds since 1970. Save the column as dates."
            )


def _spelling(column: pl.Series) -> _Spelling | None:
    filled = column.drop_nulls() if column.has_nulls() else column
    first = next(filter(_ANY_DATE.fullmatch, filled.head(_GLANCE).to_list()), None)
    if first is None:
        return None
    shape = next(shape for shape in _FORMATS if re.fullmatch(shape + _TIME, first))
    spellings = [_Spelling(shape, each) for each in _FORMATS[shape]]
    unread = [_iso(filled, spelling).null_count() for spelling in spellings]
    clear = unread.count(min(unread)) == 1 and min(unread) <= MAX_STRAY_SHARE * len(filled)
    return spellings[unread.index(min(unread))] if clear else None


def _respelled(column: pl.Series, spelling: _Spelling | None) -> pl.Series:
    if spelling is None:
        return column
    text = nameless(column).cast(pl.String)
    return _iso(text, spelling).fill_null(text).alias(column.name)


def _iso(texts: pl.Series, spelling: _Spelling) -> pl.Series:
    """Null for a cell that is not so spelled."""
    day, time = texts.str.extract_groups(f"^({spelling.shape}){_TIME}$").struct.unnest()
    spaced = pl.lit(time).str.to_uppercase().str.replace(" ?([AP]M)", " $1")
    clock = pl.coalesce(spaced.str.to_time(each, strict=False) for each in _TIME_FORMATS)
    date = pl.lit(day).str.to_date(spelling.format, strict=False).dt.to_string("%Y-%m-%d")
    suffix = pl.when(spaced.is_null()).then(pl.lit("")).otherwise(clock.dt.to_string(" %T%.f"))
    return pl.select(date + suffix).to_series()
