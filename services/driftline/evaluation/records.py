"""A source's rows as the records that `serve` would find in its log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import polars as pl

from driftline.decoding.events import read_ids
from driftline.decoding.keys import RECORD_KEY
from driftline.errors import ConfigError
from driftline.evaluation.reading import batches
from driftline.kernels.types import Integers
from driftline.pipeline.sharding import shards_of
from driftline.records.batch import Batch
from driftline.records.categories import category_text
from driftline.records.metadata import RecordMetadata
from driftline.records.schema import Schema
from driftline.sources.event_time import RowTimes, TimeReader
from driftline.sources.source import ID_COLUMN, MAX_ROW, Source

# Bounds the memory that probabilities and messages take when classes are many.
ROWS_AT_ONCE = 16_384
# In the place of a shard's number: for an event with no usable `shard_by`, and a shared label.
NO_SHARD, EVERY_SHARD = -1, -2


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive rows of a source, as a Batch and as they were read."""

    rows: range
    stretch: int  # from 0
    batch: Batch
    chunk: pl.DataFrame  # holds these rows, from `offset` on
    offset: int
    times: RowTimes | None

    @property
    def numbers(self) -> Integers:
        return np.arange(self.rows.start, self.rows.stop)

    def cells(self, column: str) -> list[object]:
        return self.chunk[column].slice(self.offset, len(self.rows)).to_list()


def pieces(
    source: Source,
    schema: Schema,
    stretches: Sequence[int] = (MAX_ROW,),
    labelled: bool = True,
    time: str | None = None,
) -> Iterator[Piece]:
    """The source, cut into stretches of these lengths in turn, and each stretch into pieces."""
    lengths, reader = cycle(stretches), TimeReader(source, time) if time else None
    done, stretch, left = 0, 0, next(lengths)
    for chunk, batch in batches(source, schema, labelled):
        offset, times = 0, reader.read(chunk) if reader else None
        while size := min(len(batch) - offset, left, ROWS_AT_ONCE):
            rows, part = range(done, done + size), slice(offset, offset + size)
            yield Piece(rows, stretch, batch[part], chunk, offset, times and times[part])
            done, offset, left = done + size, offset + size, left - size
            if not left:
                stretch, left = stretch + 1, next(lengths)


def row_ids(piece: Piece, id_column: str | None) -> list[str]:
    if id_column is None:
        return [f"0-{row}" for row in piece.rows]
    if id_column not in piece.chunk.columns:
        return list(map(str, piece.rows))
    return list(map(_id_text, piece.cells(id_column), piece.rows))


def _id_text(value: object, row: int) -> str:
    text = category_text(value) if value is None or isinstance(value, float) else str(value)
    return text or str(row)


@dataclass(frozen=True, slots=True)
class Records:
    """Events, and perhaps labels among them, in the order of the log."""

    batch: Batch
    metadata: RecordMetadata
    shards: Integers  # [record]

    def of_shard(self, shard: int) -> "Records":
        at = np.flatnonzero((self.shards == shard) | (self.shards == EVERY_SHARD))
        return Records(self.batch[at], self.metadata[at], self.shards[at])


@dataclass(frozen=True, slots=True)
class InputLayout:
    """Where a row has its id, its time and the key of its shard, as a config would say."""

    id_column: str | None = ID_COLUMN  # if the source lacks it, the row number
    time_column: str | None = None
    # Whether times reach the service only as Kafka timestamps, which labels have too.
    kafka_time: bool = False
    shards: int = 1
    shard_by: str | None = None

    @property
    def shard_column(self) -> str | None:
        """The column that chooses a row's shard, unless its id does."""
        if self.shards == 1 or self.shard_by in (None, self.id_column):
            return None
        if self.shard_by == RECORD_KEY:
            raise ConfigError(f"shard_by is {RECORD_KEY}, but rows have no key. Name a column.")
        return self.shard_by

    def events(self, piece: Piece) -> Records:
        """The rows with their own labels. A row's number is its key, and by default its time."""
        times = piece.numbers
        if piece.times:
            times = piece.times.timestamps if self.kafka_time else piece.times.own
        metadata = RecordMetadata.of_events(piece.numbers, times)
        return Records(piece.batch, metadata, self._shards_of(piece))

    def _shards_of(self, piece: Piece) -> Integers:
        if self.shards == 1:
            return np.zeros(len(piece.rows), np.int64)
        if not (column := self.shard_column):
            return shards_of(row_ids(piece, self.id_column), self.shards)
        keys, errors = read_ids(piece.cells(column))
        shards = shards_of(keys, self.shards)
        shards[list(errors)] = NO_SHARD
        return shards
