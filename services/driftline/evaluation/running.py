"""Passing a source through a model, as `serve` would pass a one-partition topic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import BinaryIO, NamedTuple

import numpy as np

from driftline.decoding.field_watch import FieldWatch
from driftline.errors import ConfigError, InputError
from driftline.evaluation.pooling import PooledQuality, Scored
from driftline.evaluation.records import NO_SHARD, InputLayout, Piece, Records, pieces, row_ids
from driftline.kernels.types import Integers
from driftline.model.base import OnlineModel
from driftline.model.metrics.values import MetricValues
from driftline.model.supervised import SupervisedModel
from driftline.pipeline.pipeline import Pipeline
from driftline.records.drift import DriftEvent
from driftline.records.metadata import EVENT
from driftline.records.predictions import Predictions
from driftline.records.schema import MAX_CLASSES, SupervisedSchema
from driftline.sources.source import MAX_ROW, Source

# Joining more would take fresh memory from the system each time.
_LINES_AT_ONCE = 256


class ShardAnswers(NamedTuple):
    """What one shard predicted for its rows of a piece."""

    shard: int
    rows: Integers  # counted from the piece's first
    predictions: Predictions


@dataclass(frozen=True, slots=True)
class PredictionWriter:
    """Writes prediction messages as JSON Lines."""

    file: BinaryIO
    model: str
    id_column: str | None  # absent from the source: the row number; None: partition-offset

    def write(self, answers: Sequence[ShardAnswers], piece: Piece) -> None:
        """Write the shards' answers in the order of the rows."""
        ids, lines = np.array(self.ids(piece), object), np.full(len(piece.rows), None)
        for shard, rows, predictions in answers:
            numbers = piece.numbers[rows].tolist()
            lines[rows] = self.messages(predictions, ids[rows].tolist(), numbers, shard)
        self.write_lines(list(filter(None, lines.tolist())))

    def ids(self, piece: Piece) -> list[str]:
        return row_ids(piece, self.id_column)

    def messages(
        self, answers: Predictions, ids: list[str], rows: Sequence[int], shard: int = 0
    ) -> list[bytes]:
        return answers.to_messages(ids, self.model, shard, repeat(0), rows)

    def write_lines(self, messages: list[bytes]) -> None:
        for start in range(0, len(messages), _LINES_AT_ONCE):
            self.file.write(b"\n".join([*messages[start : start + _LINES_AT_ONCE], b""]))


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The scores of one stretch of rows, or of one fold."""

    rows: range
    examples_learned: int
    rules: int
    scores: MetricValues
    passes: int = 1


class DriftMark(NamedTuple):
    """A drift event, and where it happened."""

    row: int
    shard: int
    event: DriftEvent


@dataclass(slots=True)
class Trial:
    """The way of a model's shards through one source, and what they leave behind."""

    source: Source
    shards: list[Pipeline]
    # The one that is shown and saved. If it is no shard, it is given every row and not scored.
    pipeline: Pipeline
    layout: InputLayout
    # Takes the place of learning each row as soon as it is predicted.
    to_records: Callable[[Piece], Records] | None = None
    writer: PredictionWriter | None = None
    on_progress: Callable[[int], object] = lambda rows: None
    keeps_events: bool = False
    keepers: Sequence[Scored] = ()  # of held-out rows, which the shards do not score
    rows: int = 0
    unroutable_rows: int = 0
    points: list[CurvePoint] = field(default_factory=list)
    events: list[DriftMark] = field(default_factory=list)
    fields: FieldWatch = field(init=False)

    def __post_init__(self) -> None:
        self.fields = FieldWatch(self.pipeline.schema)

    def pieces(self, stretches: Sequence[int] = (MAX_ROW,)) -> Iterator[Piece]:
        time = self.layout.time_column
        for piece in pieces(self.source, self.pipeline.schema, stretches, time=time):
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

    @property
    def labelled_shards(self) -> list[SupervisedModel]:
        return [each.model for each in self.shards if isinstance(each.model, SupervisedModel)]

    @property
    def quality(self) -> PooledQuality:
        scored = self.keepers or [shard.model for shard in self.shards]
        return PooledQuality(self.model.schema.target, scored)

    @property
    def rule_count(self) -> int:
        return sum(shard.model.rule_count for shard in self.shards)

    def answer(self, piece: Piece, *, learn: bool) -> list[ShardAnswers]:
        records = (self.to_records or self.layout.events)(piece)
        answers = self.process(records, learn)
        if self.writer:
            self.writer.write(answers, piece)
        self.unroutable_rows += int(np.count_nonzero(records.shards == NO_SHARD))
        self.rows = piece.rows.stop
        self.on_progress(self.rows)
        return answers

    def process(self, records: Records, learn: bool = True) -> list[ShardAnswers]:
        """Give each shard its records. The events among them are the next rows."""
        if learn and self.pipeline not in self.shards:
            self.pipeline.process(records.batch, records.metadata)
        answers, owners = [], records.shards[records.metadata.roles == EVENT]
        for shard, pipeline in enumerate(self.shards):
            own = records.of_shard(shard) if len(self.shards) > 1 else records
            if not len(own.batch):
                continue
            # History counts a test row's event, but is never shown its label.
            batch = own.batch if learn else own.batch.unlabelled()
            predictions = pipeline.process(batch, own.metadata)
            if isinstance(model := pipeline.model, SupervisedModel) and model.labels_dropped:
                raise too_many_classes(model.schema)
            answers.append(ShardAnswers(shard, np.flatnonzero(owners == shard), predictions))
        if self.keeps_events:
            marks = [mark for each in answers for mark in self._drift_marks(each, len(owners))]
            self.events += sorted(marks, key=lambda mark: mark.row)
        return answers

    def _drift_marks(self, answers: ShardAnswers, size: int) -> Iterator[DriftMark]:
        """Each event, at the shard's first row that was answered after it."""
        for event in answers.predictions.drift_events:
            after = answers.predictions.examples_learned.searchsorted(event.examples_learned)
            row = answers.rows[after] if after < len(answers.rows) else size
            yield DriftMark(self.rows + int(row), answers.shard, event)

    def add_point(self, first_row: int, scores: MetricValues) -> None:
        learned = sum(shard.model.examples_learned for shard in self.shards)
        self.points.append(
            CurvePoint(range(first_row, self.rows), learned, self.rule_count, scores)
        )


def too_many_classes(schema: SupervisedSchema) -> InputError:
    return InputError(
        f"The target {schema.target.name!r} has more than {MAX_CLASSES} classes. "
        "Choose another with --target or, if it is a quantity, use --task regression."
    )
