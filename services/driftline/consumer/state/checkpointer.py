"""When a shard is worth saving, and the records that save it."""

import logging
import time
from collections.abc import Callable, Iterator

import msgspec

from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, Manifest
from driftline.consumer.state.checkpoints import RELEASE, Checkpoint
from driftline.consumer.state.tables import Records, Tables, TableWriter
from driftline.consumer.transaction import OutputBatch
from driftline.pipeline.pipeline import Pipeline

# Save once a replay would take this long, and this many times as long as saving does.
MIN_REPLAY_SECONDS = 1.0
REPLAY_TO_SAVE_RATIO = 10
# However slow saving is, since a standby waits for the replay.
MAX_REPLAY_SECONDS = 3.0
# Fetching and unpacking a log record, which is most of a replay when events come one by one.
_RECORD_SECONDS = 1e-4
# Also when idle, so that the log gets trimmed and the group's offsets renewed.
MAX_CHECKPOINT_SECONDS = 300.0

log = logging.getLogger(__name__)


class Checkpointer:
    """Knows one shard's newest checkpoint and what has happened since, and writes the next.

    Args:
        manifest: that of the checkpoint which the shard is at. To write after it, `take_over`.
    """

    def __init__(self, config: ServiceConfig, shard: int, manifest: Manifest | None = None) -> None:
        self.manifest = manifest
        self.events_since = 0
        # Whether a replay from the newest checkpoint would fail to rebuild the shard.
        self.must_save = True
        self._config, self._shard = config, shard
        # Where the newest checkpoint starts, or the output that is taking it there.
        self._saved: int | OutputBatch = 0
        self._tables = TableWriter(shard, {})
        self._replay_seconds = self._save_seconds = 0.0

    @property
    def is_unsent(self) -> bool:
        """Whether Kafka has not acknowledged the latest `save`."""
        return isinstance(self._saved, OutputBatch) and not self._saved.offsets

    def count_record(self, events: int, seconds: float) -> None:
        """Note a log record that a replay would have to repeat."""
        self.events_since += events
        self._replay_seconds += seconds + _RECORD_SECONDS

    def stand_by(self) -> None:
        """Write no more until `take_over`."""
        self._saved, self._tables = 0, TableWriter(self._shard, {})

    def take_over(self, tables: Tables, at: CommitMetadata) -> None:
        """Write on after the checkpoint of `at`, which must be the one that it knows."""
        assert self.manifest, "a follower starts from a checkpoint"
        manifest, self._saved = self.manifest, at.state_offset
        self._tables = TableWriter(self._shard, tables, manifest.tables, at.table_chunks)
        self.must_save = (
            manifest.release != RELEASE or manifest.source_topics != self._config.source_topics
        )
        if at.events_since and manifest.release != RELEASE:
            log.warning(
                "Replaying events that release %s processed; what is learned from them may differ",
                manifest.release,
            )

    def is_due(self, position: int, stopping: bool, backlogged: bool) -> bool:
        if self.must_save or self.manifest is None:
            return True
        if stopping:
            return position > self.manifest.log_offset
        old = time.time() - self.manifest.written_at > MAX_CHECKPOINT_SECONDS
        if old or self._tables.base_is_ready or self._replay_seconds > MAX_REPLAY_SECONDS:
            return True
        # Small checkpoints keep pauses short, which is no gain to events that are late already.
        if backlogged or self._replay_seconds < REPLAY_TO_SAVE_RATIO * self._save_seconds:
            return False
        return self._replay_seconds > MIN_REPLAY_SECONDS or self._tables.has_a_piece_of_changes

    def save(
        self, pipeline: Pipeline, position: int, saved_model: Callable[[], bytes]
    ) -> Iterator[OutputBatch]:
        """A checkpoint's records, made as they are taken. One transaction must take them all."""
        previous, unsaved = self.manifest, self.must_save or self._tables.base_is_ready
        if previous and previous.log_offset == position and not unsaved:
            self.manifest = msgspec.structs.replace(previous, written_at=time.time())
            return
        # Until the last record is out, no commit describes this shard.
        self.manifest, started = None, time.monotonic()
        model = saved_model()
        self._save_seconds = time.monotonic() - started
        pieces = self._tables.save(pipeline.tables(), self._state_offset, len(model))
        yield from map(self._output, filter(None, pieces))
        chain = self._tables.chain
        checkpoint = Checkpoint.of(model, self._config, position, pipeline.frozen, chain)
        records = checkpoint.to_records(self._shard, previous.chunks if previous else 0)
        self.manifest, self._saved = checkpoint.manifest, self._output(records)
        self.events_since, self._replay_seconds, self.must_save = 0, 0.0, False
        yield self._saved

    def continue_base(self) -> OutputBatch | None:
        """The next pieces of the tables, while those are being written anew."""
        records = self._tables.continue_base()
        return self._output(records) if records else None

    def commit_metadata(self, position: int, refusal: str | None) -> CommitMetadata:
        """How to rebuild the shard. Valid once Kafka has acknowledged the latest `save`."""
        assert self.manifest, "a shard is saved in its first transaction"
        return CommitMetadata(
            checkpoint=self.manifest.checkpoint,
            state_offset=self._state_offset,
            log_offset=position,
            events_since=self.events_since,
            table_chunks=self._tables.written,
            refusal=refusal,
            source_topics=self._config.source_topics,
        )

    def _output(self, records: Records) -> OutputBatch:
        keys, values = zip(*records, strict=True)
        return OutputBatch(self._config.topic("state"), values, keys, self._shard)

    @property
    def _state_offset(self) -> int:
        return self._saved if isinstance(self._saved, int) else self._saved.offsets[0]
