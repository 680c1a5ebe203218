"""One model and its place in the log, as its owner or a follower has them."""

import logging
import math
import time
from collections.abc import Iterator
from hashlib import sha256
from threading import Lock

from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, Manifest, damaged
from driftline.consumer.log.batches import Events
from driftline.consumer.log.controls import Control
from driftline.consumer.log.reader import LogStart
from driftline.consumer.snapshots import SnapshotPublisher
from driftline.consumer.state.checkpointer import Checkpointer
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.consumer.state.compatibility import model_to_load, pipeline_of_checkpoint
from driftline.consumer.topics import snapshot_key
from driftline.consumer.transaction import OutputBatch
from driftline.errors import DriftlineError
from driftline.monitoring.status import ShardStatus
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.spec import PipelineSpec
from driftline.records.snapshot import Snapshot

STATUS_SECONDS = 1.0
# Kafka allows 4 KiB for commit metadata.
_MAX_REFUSAL_LENGTH = 500

log = logging.getLogger(__name__)


class Shard:
    """One pipeline following one log partition. It runs ahead of what Kafka has committed."""

    def __init__(self, config: ServiceConfig, number: int, pipeline: Pipeline) -> None:
        self.number = number
        # Held to change the pipeline or to use its model, which requests do on another thread.
        self.lock = Lock()
        self.discarded = False
        # While set, it is a copy of another replica's, and publishes nothing.
        self._following = False
        # The first log record that the model has not seen.
        self.position = 0
        self.checkpointer = Checkpointer(config, number)
        self._config, self.pipeline = config, pipeline
        # What was committed before this process took over, until the model has caught up with it.
        self._replay_to: CommitMetadata | None = None
        self._refusal: str | None = None
        # The latest settings in the log, if the pipeline could not take them on.
        self.refused_spec: PipelineSpec | None = None
        self._status_at, self._status_position = -math.inf, 0
        self._snapshots = SnapshotPublisher()

    @classmethod
    def fresh(cls, config: ServiceConfig, number: int) -> "Shard":
        return cls(config, number, Pipeline.of(config.spec))

    @classmethod
    def to_follow(cls, config: ServiceConfig, number: int, checkpoint: Checkpoint) -> "Shard":
        shard = cls(config, number, pipeline_of_checkpoint(config, checkpoint))
        shard.pipeline.restore_tables(checkpoint.pieces)
        shard.checkpointer = Checkpointer(config, number, checkpoint.manifest)
        shard.position, shard._following = checkpoint.manifest.log_offset, True
        return shard

    @classmethod
    def restored(
        cls, config: ServiceConfig, number: int, checkpoint: Checkpoint, at: CommitMetadata
    ) -> "Shard":
        shard = cls.to_follow(config, number, checkpoint)
        shard._take_over(at)
        return shard

    @property
    def manifest(self) -> Manifest | None:
        """That of the newest checkpoint."""
        return self.checkpointer.manifest

    @property
    def replaying(self) -> bool:
        return self._replay_to is not None

    @property
    def log_start(self) -> LogStart:
        return LogStart(self.number, self.position, self.pipeline.input_schema)

    def resume_at(self, committed: CommitMetadata) -> bool:
        """Whether it can carry on under a new worker, having lost nothing in a failed commit."""
        self._snapshots.renew()
        if self.manifest is None or self.checkpointer.is_unsent:
            return False
        if self._following:
            same = self.manifest.checkpoint == committed.checkpoint
            if usable := same and self.position <= committed.log_offset:
                self._take_over(committed)
            return usable
        return (self._replay_to or self.commit_metadata()) == committed

    def stand_by(self) -> bool:
        """Go on as a copy of the next owner's. False if it has changes that no log repeats."""
        if not self._following and self.checkpointer.must_save:
            return False
        self._following, self._replay_to = True, None
        self.checkpointer.stand_by()
        return not self.discarded

    def pass_checkpoint(self, manifest: Manifest) -> bool:
        """Take the owner's newer checkpoint for its own, if it holds this very model."""
        ours = self.position, sha256(self._saved_model()).hexdigest(), self.pipeline.frozen
        if ours != (manifest.log_offset, manifest.sha256, manifest.frozen):
            return False
        for table in self.pipeline.tables().values():
            table.mark()
        self.checkpointer = Checkpointer(self._config, self.number, manifest)
        return True

    def discard(self) -> None:
        """Free its memory for the shard that is restored in its place. It never resumes."""
        self.checkpointer = Checkpointer(self._config, self.number)
        with self.lock:
            self.discarded = True
            self.pipeline = Pipeline(self.pipeline.schema, self.pipeline.model)

    def apply(self, offset: int, content: Events | Control) -> list[OutputBatch]:
        """Take in one log entry. Gives nothing that was published before."""
        if isinstance(content, Events):
            with self.lock:
                self.position = offset + 1
                return self._process(content)
        self._apply_control(content)
        self.position = offset + 1
        return []

    def _apply_control(self, control: Control) -> None:
        """A checkpoint follows in the same transaction, so only a follower repeats a control."""
        self.checkpointer.must_save, self._refusal = True, None
        self._snapshots.renew()
        facts = {"action": control.action, "shard": self.number}
        try:
            self._obey(control)
        except (DriftlineError, ValueError) as error:
            # Stopping would not help: the record stays in the log for the next owner.
            self._refusal = str(error)[:_MAX_REFUSAL_LENGTH]
            log.error("Refused a command: %s", error, extra=facts)
        else:
            log.info("Obeyed a command", extra={**facts, "model_version": self.pipeline.version})

    def _obey(self, control: Control) -> None:
        """What is slow comes before the lock, so that requests are answered meanwhile."""
        pipeline = self.pipeline
        if control.action == "load":
            loaded = model_to_load(pipeline.schema, control.model)
            with self.lock:
                pipeline.take_from(loaded)
        elif control.action == "reconfigure":
            self.refused_spec = spec = PipelineSpec.from_json(control.model)
            if spec != pipeline.spec:
                stages = pipeline.stages_under(spec)
                with self.lock:
                    pipeline.reconfigure(spec, stages)
            self.refused_spec = None
        elif control.action == "accept-silence":
            pipeline.accept_silence()
        else:
            pipeline.frozen = control.action == "freeze"

    def _process(self, events: Events) -> list[OutputBatch]:
        started = time.perf_counter()
        batch = events.batch_for(self.pipeline.input_schema)
        predictions = self.pipeline.process(batch, events.metadata())
        self.checkpointer.count_record(len(events), time.perf_counter() - started)
        if self.replaying or self._following:
            self._go_live_if_caught_up()
            return []
        events = events.without_labels()
        origin = events.partitions.tolist(), events.offsets.tolist()
        name, version = self._config.name, self.pipeline.version
        messages = predictions.to_messages(events.ids, name, self.number, *origin, version)
        self._snapshots.count_predictions(sum(map(len, messages)))
        outputs = [OutputBatch(self._config.topic("predictions"), messages, events.keys)]
        for event in predictions.drift_events:
            message = event.to_json(self._config.name, self.number)
            outputs.append(
                OutputBatch(self._config.topic("drift"), [message], [snapshot_key(self.number)])
            )
        return outputs

    def snapshot(self, forced: bool) -> OutputBatch | None:
        """The rules, if they are due."""
        examples, topic = self.pipeline.model.examples_learned, self._config.topic("rules")
        message = self._snapshots.message(examples, self._make_snapshot, forced)
        return OutputBatch(topic, [message], [snapshot_key(self.number)]) if message else None

    def _make_snapshot(self) -> Snapshot:
        with self.lock:
            return self.pipeline.model.snapshot(self._config.name, self.number)

    def save_due(self, stopping: bool, backlogged: bool = False) -> bool:
        return self.checkpointer.is_due(self.position, stopping, backlogged)

    def save(self) -> Iterator[OutputBatch]:
        return self.checkpointer.save(self.pipeline, self.position, self._saved_model)

    def _saved_model(self) -> bytes:
        with self.lock:
            compress = self.pipeline.capture()
        return compress()

    def continue_base(self) -> OutputBatch | None:
        return self.checkpointer.continue_base()

    def commit_metadata(self) -> CommitMetadata:
        return self.checkpointer.commit_metadata(self.position, self._refusal)

    @property
    def status_is_stale(self) -> bool:
        """Whether to report again: labels can be scored with no snapshot to show for it."""
        moved = self.position != self._status_position
        return moved and time.monotonic() - self._status_at > STATUS_SECONDS

    def status(self) -> ShardStatus:
        assert self.manifest, "a shard is saved in its first transaction"
        self._status_at, self._status_position = time.monotonic(), self.position
        with self.lock:
            model = self.pipeline.model.status()
        return ShardStatus(
            model=model,
            join=self.pipeline.join_status(),
            history=self.pipeline.history_status(),
            frozen=self.pipeline.frozen,
            version=self.pipeline.version,
            challenger=self.pipeline.challenger_status(),
            comparison=self.pipeline.comparison(),
            snapshot=self._snapshots.latest,
            checkpoint_time=self.manifest.written_at,
            checkpoint_bytes=self.manifest.stored_bytes,
        )

    def _take_over(self, at: CommitMetadata) -> None:
        """Become the owner's, from anywhere between the checkpoint of `at` and its offset."""
        self._replay_to, self._refusal = at, at.refusal
        self.checkpointer.take_over(self.pipeline.tables(), at)
        with self.lock:
            self._following = False
            self._go_live_if_caught_up()

    def _go_live_if_caught_up(self) -> None:
        if self._replay_to is None or self.position < self._replay_to.log_offset:
            return
        commit, self._replay_to = self._replay_to, None
        offset, events = commit.log_offset, self.checkpointer.events_since
        if (self.position, events) != (offset, commit.events_since):
            raise damaged(
                f"Partition {self.number} of {self._config.topic('log')}",
                f"the model had seen {commit.events_since} events since its checkpoint, up to "
                f"offset {offset}, but the log gives {events}, up to offset {self.position}",
            )
        facts = {"examples_learned": self.pipeline.model.examples_learned, "shard": self.number}
        log.info("Restored the model", extra={**facts, "replayed": commit.events_since})
