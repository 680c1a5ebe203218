"""Parquet, with structs flattened to dotted columns."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

import msgspec
import polars as pl

from driftline.decoding.frames import flat_columns, nameless
from driftline.errors import InputError
from driftline.records.schema import FeatureType
from driftline.sources.io.lines import BLOCK_BYTES, BLOCK_CELLS, opened
from driftline.sources.io.origins import File, Origin
from driftline.sources.source import SourceChunk, check_width, same_names, type_of


def read_parquet(
    origin: Origin, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    with opened(origin) as stream, ExitStack() as stack:
        plain: IO[bytes] = stream.stored
        # Parquet is read from its end, which neither gzip nor a pipe can seek to.
        if stream.gzipped or not isinstance(origin, File):
            plain = stack.enter_context(TemporaryFile())
            plain.writelines(iter(lambda: stream.read(BLOCK_BYTES), b""))
            plain.seek(0)
        try:
            yield from _chunks(str(origin), pl.scan_parquet(plain), rows, text_columns)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {origin}: {str(error).splitlines()[0]}") from None


def _chunks(
    name: str, table: pl.LazyFrame, rows: int | None, text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    width = len(table.collect_schema())
    check_width(name, width)
    total = table.select(pl.len()).collect().item()
    end = min(total, rows or total)
    step = BLOCK_CELLS // max(width, 16)
    for start in range(0, end, step):
        stored = table.slice(start, min(step, end - start)).collect()
        flat = list(flat_columns(stored))
        as_text = same_names([column.name for column in flat], text_columns)
        frame = pl.DataFrame({c.name: _plain(nameless(c), c.name in as_text) for c in flat})
        columns: dict[str, FeatureType] = {
            name: "nominal" if name in as_text else type_of(dtype)
            for name, dtype in frame.schema.items()
        }
        yield SourceChunk(frame, columns, (start + frame.height) / total)


def _plain(column: pl.Series, nominal: bool) -> pl.Series:
    """The column in a dtype that JSON carries unchanged."""
    dtype = column.dtype
    if dtype.is_integer() or dtype in (
        pl.Boolean,
        pl.String,
        pl.List(pl.String),
        pl.List(pl.Int64),
    ):
        return column
    if dtype.is_float() or (dtype.is_decimal() and not nominal):
        return column.cast(pl.Float64)
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype.is_nested():
        texts = [None if v is None else msgspec.json.encode(v).decode() for v in column.to_list()]
        return pl.Series(texts, dtype=pl.String)
    return column.cast(pl.String)
