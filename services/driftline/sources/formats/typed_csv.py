"""Blocks of regular rows, which polars parses straight into typed columns."""

import polars as pl

from driftline.decoding.frames import nameless
from driftline.sources.source import MAX_COLUMNS

Dtypes = dict[str, pl.DataType]
TEXT, WHOLE, DECIMAL = pl.String(), pl.Int64(), pl.Float64()


def read_tidy(
    data: bytes,
    dtypes: Dtypes,
    separator: str,
    quote: str = '"',
    *,
    decimal_comma: bool = False,
    missing: list[str],
) -> pl.DataFrame | None:
    """Parse a block with polars. None if it cannot read the block, or might misread it."""
    if quote.encode() in data and f"{separator} {quote}".encode() in data:
        return None
    # polars would first make a column, of 500 bytes, for each cell of the first row.
    if data.count(separator.encode(), 0, data.find(b"\n")) > 2 * MAX_COLUMNS:
        return None
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            schema=dtypes,
            separator=separator,
            quote_char=quote,
            decimal_comma=decimal_comma,
            null_values=missing or None,
        )
    except pl.exceptions.PolarsError:
        return None
    # polars fills up short rows, which would hide a lost separator.
    if frame.to_series(-1).has_nulls():
        separators = (frame.width - 1) * frame.height
        if data.count(separator.encode()) != separators + _count_in_cells(frame, separator):
            return None
    return frame


def _count_in_cells(frame: pl.DataFrame, separator: str) -> int:
    texts = (nameless(column) for column in frame.get_columns() if column.dtype == TEXT)
    return sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
