"""A source's rows as record values."""

import io
from collections.abc import Iterator

import polars as pl

from driftline.sources.source import Source

ID_FIELD = "id"


def encoded_rows(source: Source, *, loop: bool = False) -> Iterator[list[bytes]]:
    """One flat JSON object a row. Rows without an id get their number, which a loop keeps on."""
    done = 0
    while True:
        for frame in source.frames():
            if ID_FIELD not in frame.columns:
                numbers = pl.int_range(done, done + frame.height, eager=True).alias(ID_FIELD)
                frame = pl.DataFrame([numbers, *frame.get_columns()])
            lines = io.BytesIO()
            frame.write_ndjson(lines)
            done += frame.height
            yield lines.getvalue().split(b"\n")[:-1]
        if not loop:
            return
