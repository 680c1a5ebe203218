"""Passing a source through a model, as `serve` would pass a one-partition topic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import BinaryIO

import polars as pl

from driftline.errors import InputError
from driftline.model.inputs import without_target
from driftline.model.model import Model
from driftline.records.batch import Batch
from driftline.records.categories import category_text
from driftline.records.frames import batch_from_frame
from driftline.records.predictions import Predictions
from driftline.records.schema import MAX_CLASSES, Schema
from driftline.sources.source import Source

# Bounds the memory that probabilities and messages take when classes are many.
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, slots=True)
class PredictionWriter:
    """Writes prediction messages as JSON Lines."""

    file: BinaryIO
    model: str
    shard: int
    id_column: str | None  # absent from the source: the row number; None: partition-offset

    def write(self, predictions: Predictions, frame: pl.DataFrame, first_row: int) -> None:
        rows = range(first_row, first_row + len(predictions))
        if self.id_column is None:
            ids = [f"0-{row}" for row in rows]
        elif self.id_column in frame.columns:
            ids = list(map(_id_text, frame[self.id_column].to_list(), rows))
        else:
            ids = list(map(str, rows))
        messages = predictions.to_messages(ids, self.model, self.shard, repeat(0), rows)
        self.file.write(b"\n".join([*messages, b""]))


def _id_text(value: object, row: int) -> str:
    text = category_text(value) if value is None or isinstance(value, float) else str(value)
    return text or str(row)


def answer_source(
    source: Source,
    schema: Schema,
    answer: Callable[[Batch], Predictions],
    writer: PredictionWriter | None,
    labelled: bool = True,
) -> Iterator[int]:
    """Yields the number of rows answered so far."""
    done = 0
    for chunk in source.frames():
        rows = chunk if labelled else without_target(chunk, schema)
        batch = batch_from_frame(rows, schema, done)
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            predictions = answer(batch[start : start + _ROWS_AT_ONCE])
            if writer:
                writer.write(predictions, chunk.slice(start, _ROWS_AT_ONCE), done)
            done += len(predictions)
            yield done


def run_test_then_train(
    source: Source,
    model: Model,
    writer: PredictionWriter | None = None,
    on_progress: Callable[[int], object] = lambda rows: None,
) -> int:
    """Predict every row and then learn it. Returns the number of rows."""
    rows = 0
    for rows in answer_source(source, model.schema, model.process, writer):
        if model.labels_dropped:
            raise too_many_classes(model.schema)
        on_progress(rows)
    return rows


def too_many_classes(schema: Schema) -> InputError:
    return InputError(
        f"The target {schema.target.name!r} has more than {MAX_CLASSES} classes. "
        "Choose another with --target or, if it is a quantity, use --task regression."
    )
