"""Parquet, with structs flattened to dotted columns."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl

from driftline.errors import InputError
from driftline.records.frames import flat_columns, nameless
from driftline.records.schema import FeatureType
from driftline.sources.files import is_gzipped, opened
from driftline.sources.source import Chunk, check_width

_CHUNK_CELLS = 2**21


def read_parquet(path: Path, rows: int | None, text_columns: Collection[str]) -> Iterator[Chunk]:
    with opened(path) as stream, TemporaryDirectory() as folder:
        plain = path
        if is_gzipped(path):  # Parquet is read from its end, which gzip cannot seek to.
            plain = Path(folder, "plain.parquet")
            with plain.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            yield from _chunks(str(path), pl.scan_parquet(plain, glob=False), rows, text_columns)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


def _chunks(
    name: str, table: pl.LazyFrame, rows: int | None, text_columns: Collection[str]
) -> Iterator[Chunk]:
    width = len(table.collect_schema())
    check_width(name, width)
    total = table.select(pl.len()).collect().item()
    end = min(total, rows or total)
    step = _CHUNK_CELLS // max(width, 16)
    for start in range(0, end, step):
        stored = table.slice(start, min(step, end - start)).collect()
        frame = pl.DataFrame(
            {c.name: _plain(nameless(c), c.name in text_columns) for c in flat_columns(stored)}
        )
        columns: dict[str, FeatureType] = {
            name: "numeric" if dtype.is_numeric() and name not in text_columns else "nominal"
            for name, dtype in frame.schema.items()
        }
        yield Chunk(frame, columns, (start + frame.height) / total)


def _plain(column: pl.Series, nominal: bool) -> pl.Series:
    """The column in a dtype that JSON carries unchanged."""
    dtype = column.dtype
    if dtype.is_integer() or dtype in (pl.Boolean, pl.String):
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
