"""Passing a source through a model, as `serve` would pass a one-partition topic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, repeat
from typing import BinaryIO

import numpy as np
import polars as pl

from driftline.decoding.field_watch import FieldWatch
from driftline.errors import ConfigError, InputError
from driftline.evaluation.reading import batches
from driftline.model.base import OnlineModel
from driftline.model.metrics.values import MetricValues
from driftline.model.supervised import SupervisedModel
from driftline.pipeline.pipeline import Pipeline
from driftline.records.batch import Batch
from driftline.records.categories import category_text
from driftline.records.drift import DriftEvent
from driftline.records.metadata import RecordMetadata
from driftline.records.predictions import Predictions
from driftline.records.schema import MAX_CLASSES, Schema, SupervisedSchema
from driftline.sources.source import MAX_ROW, Source

# Bounds the memory that probabilities and messages take when classes are many.
ROWS_AT_ONCE = 16_384
# Joining more would take fresh memory from the system each time.
_LINES_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive rows of a source, as a Batch and as they were read."""

    rows: range
    stretch: int  # from 0
    batch: Batch
    chunk: pl.DataFrame  # holds these rows, from `offset` on
    offset: int


def pieces(
    source: Source, schema: Schema, stretches: Sequence[int] = (MAX_ROW,), labelled: bool = True
) -> Iterator[Piece]:
    """The source, cut into stretches of these lengths in turn, and each stretch into pieces."""
    lengths = cycle(stretches)
    done, stretch, left = 0, 0, next(lengths)
    for chunk, batch in batches(source, schema, labelled):
        offset = 0
        while size := min(len(batch) - offset, left, ROWS_AT_ONCE):
            part = batch[offset : offset + size]
            yield Piece(range(done, done + size), stretch, part, chunk, offset)
            done, offset, left = done + size, offset + size, left - size
            if not left:
                stretch, left = stretch + 1, next(lengths)


@dataclass(frozen=True, slots=True)
class PredictionWriter:
    """Writes prediction messages as JSON Lines."""

    file: BinaryIO
    model: str
    shard: int
    id_column: str | None  # absent from the source: the row number; None: partition-offset

    def write(self, predictions: Predictions, piece: Piece) -> None:
        self.write_lines(self.messages(predictions, self.ids(piece), piece.rows))

    def ids(self, piece: Piece) -> list[str]:
        return row_ids(piece, self.id_column)

    def messages(self, answers: Predictions, ids: list[str], rows: Sequence[int]) -> list[bytes]:
        return answers.to_messages(ids, self.model, self.shard, repeat(0), rows)

    def write_lines(self, messages: list[bytes]) -> None:
        for start in range(0, len(messages), _LINES_AT_ONCE):
            self.file.write(b"\n".join([*messages[start : start + _LINES_AT_ONCE], b""]))


def row_ids(piece: Piece, id_column: str | None) -> list[str]:
    if id_column is None:
        return [f"0-{row}" for row in piece.rows]
    if id_column not in piece.chunk.columns:
        return list(map(str, piece.rows))
    values = piece.chunk[id_column].slice(piece.offset, len(piece.rows))
    return list(map(_id_text, values.to_list(), piece.rows))


def _id_text(value: object, row: int) -> str:
    text = category_text(value) if value is None or isinstance(value, float) else str(value)
    return text or str(row)


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The scores of one stretch of rows, or of one fold."""

    rows: range
    examples_learned: int
    rules: int
    scores: MetricValues
    passes: int = 1


@dataclass(slots=True)
class Trial:
    """One model's way through one source, and what it leaves behind."""

    source: Source
    pipeline: Pipeline
    id_column: str | None = None
    # Takes the place of predicting each row and learning it at once.
    teach: Callable[[Piece], Predictions] | None = None
    writer: PredictionWriter | None = None
    on_progress: Callable[[int], object] = lambda rows: None
    keeps_events: bool = False
    rows: int = 0
    points: list[CurvePoint] = field(default_factory=list)
    events: list[tuple[int, DriftEvent]] = field(default_factory=list)  # with the rows done by then
    fields: FieldWatch = field(init=False)

    def __post_init__(self) -> None:
        self.fields = FieldWatch(self.model.schema)

    def pieces(self, stretches: Sequence[int] = (MAX_ROW,)) -> Iterator[Piece]:
        for piece in pieces(self.source, self.model.schema, stretches):
            self.fields.count(piece.batch)
            yield piece

    @property
    def model(self) -> OnlineModel:
        return self.pipeline.model

    @property
    def labelled_model(self) -> SupervisedModel:
        if not isinstance(self.model, SupervisedModel):
            raise ConfigError("--holdout, --folds and --label-delay need labels; armga has none.")
        return self.model

    def answer(self, piece: Piece, *, learn: bool) -> Predictions:
        if not learn:
            predictions = self.pipeline.predict(piece.batch.unlabelled())
        elif self.teach:
            predictions = self.teach(piece)
        else:
            # With no label to come, a row's number serves as its id and as its time.
            numbers = np.arange(piece.rows.start, piece.rows.stop)
            metadata = RecordMetadata.of_events(numbers, numbers)
            predictions = self.pipeline.process(piece.batch, metadata)
        self.take_note(predictions)
        if self.writer:
            self.writer.write(predictions, piece)
        self.rows = piece.rows.stop
        self.on_progress(self.rows)
        return predictions

    def take_note(self, predictions: Predictions) -> None:
        """Keep the drift events of these answers, and refuse a target with too many classes."""
        if isinstance(self.model, SupervisedModel) and self.model.labels_dropped:
            raise too_many_classes(self.model.schema)
        for event in predictions.drift_events if self.keeps_events else ():
            rows = predictions.examples_learned.searchsorted(event.examples_learned)
            self.events.append((self.rows + int(rows), event))

    def add_point(self, first_row: int, scores: MetricValues) -> None:
        rows, model = range(first_row, self.rows), self.model
        self.points.append(CurvePoint(rows, model.examples_learned, model.rule_count, scores))


def too_many_classes(schema: SupervisedSchema) -> InputError:
    return InputError(
        f"The target {schema.target.name!r} has more than {MAX_CLASSES} classes. "
        "Choose another with --target or, if it is a quantity, use --task regression."
    )
