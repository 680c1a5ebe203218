"""A source's rows as Batches. A stray cell is missing and counted, so it never ends a run."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.decoding.frames import batch_from_frame, without_target
from driftline.decoding.values import RowErrors, first_error, raise_first_error, warn_once
from driftline.records.batch import Batch
from driftline.records.schema import Schema
from driftline.sources.cleaning.cells import MAX_STRAY_SHARE
from driftline.sources.source import Source


def batches(
    source: Source, schema: Schema, labelled: bool = True
) -> Iterator[tuple[pl.DataFrame, Batch]]:
    """Each frame of the source, and what the schema reads in it."""
    done = 0
    for frame in source.frames():
        wanted = frame if labelled else without_target(frame, schema)
        batch = batch_from_frame(wanted, schema, partial(_forgive, source, done))
        yield frame, batch
        done += frame.height


def _forgive(
    source: Source, first_row: int, name: str, errors: RowErrors, column: NDArray[np.float64]
) -> None:
    """Read stray cells as missing. Many from the start mean that the column has another type."""
    column[list(errors)] = np.nan
    filled = len(errors) + np.count_nonzero(column == column)
    if not first_row and len(errors) > MAX_STRAY_SHARE * filled:
        raise_first_error(name, errors)
    if not source.unreadable[name]:
        warn_once(f"{first_error(name, errors, first_row)} Such cells are read as missing.")
    source.unreadable[name] += len(errors)
