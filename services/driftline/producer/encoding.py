"""A source's rows as record values."""

import io
from collections.abc import Callable, Iterator

import polars as pl

from driftline.sources.source import ID_COLUMN, Source


def encoded_rows(
    source: Source,
    *,
    loop: bool = False,
    skip: int = 0,
    prepare: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame,
) -> Iterator[list[bytes]]:
    """One flat JSON object a row. Rows without an id get their number, which a loop keeps on.

    The first `skip` rows are left out, and leave empty lists.
    """
    done = 0
    while True:
        for frame in source.frames():
            if ID_COLUMN not in frame.columns:
                numbers = pl.int_range(done, done + frame.height, eager=True).alias(ID_COLUMN)
                frame = pl.DataFrame([numbers, *frame.get_columns()])
            wanted = frame.slice(max(0, skip - done))
            done += frame.height
            yield json_lines(prepare(wanted)) if wanted.height else []
        if not loop:
            return


def json_lines(frame: pl.DataFrame) -> list[bytes]:
    lines = io.BytesIO()
    frame.write_ndjson(lines)
    return lines.getvalue().split(b"\n")[:-1]
