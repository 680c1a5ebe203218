"""Parquet, with structs flattened to dotted columns."""

import os
import sys
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import IO

import msgspec
import polars as pl

from driftline.decoding.frames import flat_columns, nameless
from driftline.errors import InputError, printable
from driftline.records.schema import FeatureType
from driftline.sources.formats import parquet_decoder
from driftline.sources.formats.parquet_decoder import FAILED, HEADER, Limits
from driftline.sources.io.lines import BLOCK_BYTES, BLOCK_CELLS, MAX_LINE_BYTES, opened
from driftline.sources.io.origins import File, Origin
from driftline.sources.source import MAX_COLUMNS, SourceChunk, same_columns, type_of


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
        frames = stack.enter_context(closing(_decoded(str(origin), plain, rows)))
        try:
            yield from _chunks(frames, text_columns)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {origin}: {str(error).splitlines()[0]}") from None


def _decoded(
    name: str, file: IO[bytes], rows: int | None
) -> Generator[tuple[pl.DataFrame, int], None, None]:
    """Each frame with the file's number of rows, from a process that a bad file may abort."""
    limits = Limits(rows or 0, MAX_COLUMNS, BLOCK_CELLS, MAX_LINE_BYTES)
    with Popen(
        [sys.executable, "-P", parquet_decoder.__file__, *map(str, limits)],
        stdin=file,
        stdout=PIPE,
        stderr=DEVNULL,
        # Each thread's stack counts against its memory limit.
        env=os.environ | {"POLARS_MAX_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for this process to act on.
    ) as decoder:
        assert decoder.stdout
        try:
            while len(header := decoder.stdout.read(HEADER.size)) == HEADER.size:
                size, total = HEADER.unpack(header)
                if len(data := decoder.stdout.read(size)) < size:
                    break
                if total == FAILED:
                    raise InputError(f"Cannot read {name}: {printable(data.decode())}")
                yield pl.read_ipc_stream(data), total
            if decoder.wait():
                raise InputError(
                    f"Cannot read {name}: it is damaged, or a row group takes over 1 GiB to unpack."
                )
        finally:
            decoder.kill()


def _chunks(
    frames: Iterable[tuple[pl.DataFrame, int]], text_columns: Collection[str]
) -> Iterator[SourceChunk]:
    done = 0
    for stored, total in frames:
        done += stored.height
        flat = list(flat_columns(stored))
        as_text = same_columns([column.name for column in flat], text_columns)
        frame = pl.DataFrame({c.name: _plain(nameless(c), c.name in as_text) for c in flat})
        columns: dict[str, FeatureType] = {
            name: "nominal" if name in as_text else type_of(dtype)
            for name, dtype in frame.schema.items()
        }
        yield SourceChunk(frame, columns, done / total)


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
