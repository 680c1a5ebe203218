"""A program that turns the Parquet file on its standard input into frames of bounded size.

polars trusts the sizes that a file states, and aborts when it cannot have that much memory. So
this runs in a process of its own, under a limit. It imports nothing of driftline, to start soon.

Its arguments are the fields of `Limits`. It writes `HEADER` before each frame, in Arrow's format.
"""

import io
import os
import resource
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

# The bytes that follow, and the file's rows. If those are `FAILED`, an error's text follows.
HEADER = struct.Struct("<qq")
FAILED = -1

_MEMORY_BYTES = 2**30
_FRAME_BYTES = 2**25
_ITEM_BYTES = 16
_PROBE_ROWS = 64


class Limits(NamedTuple):
    """How much to read in all, and at once."""

    rows: int  # 0 for all
    columns: int
    frame_cells: int
    row_bytes: int


def _frames(table: pl.LazyFrame, total: int, limits: Limits) -> Iterator[pl.DataFrame]:
    if (width := len(table.collect_schema())) > limits.columns:
        raise ValueError(f"it has {width:,} columns; the limit is {limits.columns:,}.")
    start, end = 0, min(total, limits.rows or total)
    sizes = _row_bytes(table.head(_PROBE_ROWS).collect())
    while start < end:
        # Each slice decodes its row group anew, so one is worth several frames.
        affordable = 4 * _FRAME_BYTES * len(sizes) // max(1, int(sizes.sum()))
        step = max(1, min(limits.frame_cells // max(width, 16), affordable, end - start))
        frame = table.slice(start, step).collect()
        if not frame.height:
            raise ValueError("it has fewer rows than it states.")
        sizes = _row_bytes(frame)
        if len(long := (sizes > limits.row_bytes).arg_true()):
            row, most = start + long[0], limits.row_bytes >> 20
            raise ValueError(f"row {row} (counting from 0) holds more than {most} MiB.")
        done = 0
        for length in (sizes.cum_sum() // _FRAME_BYTES).rle().struct.field("len"):
            yield frame.slice(done, length)
            done += length
        start += frame.height


def _row_bytes(frame: pl.DataFrame) -> pl.Series:
    """What each row's text and lists take once repeated values are written out."""
    sizes = [_cell_bytes(pl.nth(at), dtype) for at, dtype in enumerate(frame.dtypes)]
    nothing = pl.zeros(frame.height, pl.Int64)
    return frame.select(
        pl.sum_horizontal(nothing, *(s for s in sizes if s is not None))
    ).to_series()


def _cell_bytes(cell: pl.Expr, dtype: object) -> pl.Expr | None:
    if isinstance(dtype, pl.String):
        return cell.str.len_bytes().cast(pl.Int64)
    if isinstance(dtype, pl.Binary):
        return cell.bin.size().cast(pl.Int64)
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return cell.cat.len_bytes().cast(pl.Int64)
    if isinstance(dtype, pl.Array):
        return _cell_bytes(cell.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        own = _ITEM_BYTES * cell.list.len().cast(pl.Int64)
        item = _cell_bytes(pl.element(), dtype.inner)
        return own if item is None else own + cell.list.eval(item).list.sum()
    if isinstance(dtype, pl.Struct):
        fields = (_cell_bytes(cell.struct[at], f.dtype) for at, f in enumerate(dtype.fields))
        sizes = [size for size in fields if size is not None]
        return pl.sum_horizontal(sizes) if sizes else None
    return None


def _send(data: bytes, total: int) -> None:
    sys.stdout.buffer.writelines([HEADER.pack(len(data), total), data])
    sys.stdout.buffer.flush()


def main() -> None:
    file = sys.stdin.buffer
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    # A row group is read whole, and may be all of the file.
    memory = _MEMORY_BYTES + os.fstat(file.fileno()).st_size
    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, memory)):
        with suppress(ValueError, OSError):  # A lower limit stands.
            resource.setrlimit(kind, (most, most))
    try:
        table = pl.scan_parquet(file)
        total = table.select(pl.len()).collect().item()
        for frame in _frames(table, total, Limits(*map(int, sys.argv[1:]))):
            frame.write_ipc_stream(data := io.BytesIO())
            _send(data.getvalue(), total)
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        _send(str(error).partition("\n")[0].encode(errors="replace"), FAILED)


if __name__ == "__main__":
    main()
