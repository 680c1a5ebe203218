"""The worker: read the input and the log, run the models, and commit all in one transaction."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from confluent_kafka import KafkaException, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.group_offsets import group_offset_reader
from driftline.broker.together import map_together
from driftline.broker.topic_watch import TopicWatch
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import Manifest
from driftline.consumer.ingest.back_pressure import BackPressure
from driftline.consumer.ingest.reader import InputReader
from driftline.consumer.ingest.task import IngestResult, IngestTask
from driftline.consumer.log.batches import MAX_RECORD_EVENTS, Events
from driftline.consumer.log.reader import LogReader
from driftline.consumer.log.rollout import Rollout
from driftline.consumer.log.trimming import Trimmer
from driftline.consumer.membership import GroupMembership
from driftline.consumer.recovery import Recovery
from driftline.consumer.shard import Shard
from driftline.consumer.state.offsets import OffsetTracker, offsets_output
from driftline.consumer.transaction import OutputBatch, TransactionWriter
from driftline.monitoring.metrics import Metrics

IDLE_SECONDS = 0.05
# An iteration starts no further log record after this long.
PROCESS_SECONDS = 0.2
# A transaction that a rebalance overtook is sent again after each of these pauses.
_RESEND_SECONDS = (0.0, 0.1, 0.5)
# The part of a checkpoint that is held in memory. Any more is made as it is sent.
HELD_CHECKPOINT_BYTES = 16 << 20


@dataclass(slots=True)
class _Iteration:
    """One transaction's contents, computed before it begins, so a slow model cannot time it out."""

    outputs: list[OutputBatch] = field(default_factory=list)
    # The rest of large checkpoints, which can be sent only once.
    streams: list[Iterator[OutputBatch]] = field(default_factory=list)
    ingested: IngestResult | None = None
    predicted: list[tuple[int, Events]] = field(default_factory=list)
    # The shards with a new status to report.
    reporting: set[int] = field(default_factory=set)
    # For each shard saved in this iteration, the checkpoint before.
    saved: dict[int, Manifest | None] = field(default_factory=dict)

    @property
    def event_count(self) -> int:
        return sum(len(events) for _, events in self.predicted)

    def add_checkpoint(self, outputs: Iterator[OutputBatch]) -> None:
        held = 0
        for output in outputs:
            self.outputs.append(output)
            held += sum(map(len, filter(None, output.values)))
            if held > HELD_CHECKPOINT_BYTES:
                self.streams.append(outputs)
                return


class Worker:
    """Serves one set of shards. To roll back, close it and build another from what Kafka holds.

    Args:
        in_memory: the previous worker's shards. Only those that Kafka contradicts are read again.
    """

    def __init__(
        self,
        cluster: Cluster,
        membership: GroupMembership,
        config: ServiceConfig,
        metrics: Metrics,
        ingest: IngestTask,
        rollout: Rollout,
        in_memory: Mapping[int, Shard],
    ) -> None:
        self._config, self._metrics = config, metrics
        self._trimmer = Trimmer(cluster, config.topic("log"))
        self._ingest, owned = ingest, membership.shards or frozenset()
        self._rollout = rollout
        rollout.restart()
        with ExitStack() as opened:
            opened.callback(metrics.forget_assignment)
            writer = TransactionWriter(cluster, membership, config, owned)
            self._writer = opened.enter_context(closing(writer))
            others = opened.enter_context(closing(group_offset_reader(cluster, config.name)))
            self._pressure = BackPressure(others, config.topic("log"))
            recovery = Recovery(cluster, membership, others, config)
            restored = map_together(lambda n: recovery.shard(n, in_memory.get(n)), sorted(owned))
            self.shards = {shard.number: shard for shard in restored}
            topics = {topic: cluster.identify(topic) for topic in config.source_topics}
            self._offsets, starts = OffsetTracker(config, topics), dict[int, int]()
            self._watches = [TopicWatch(cluster, *each) for each in topics.items()]
            for topic, identity in topics.items():
                starts |= recovery.input_starts(topic, identity, self.shards)
            self._input = opened.enter_context(closing(InputReader(cluster, config, starts)))
            log = LogReader(cluster, config, [shard.log_start for shard in self.shards.values()])
            self._log = opened.enter_context(closing(log))
            self.hanging_transaction = self._log.hanging_transaction
            self.close = opened.pop_all().close

    @property
    def replaying(self) -> bool:
        return any(shard.replaying for shard in self.shards.values())

    def input_has_changed(self) -> bool:
        """Whether a topic has grown, gone or been replaced, which takes a new worker."""
        return any(watch.has_changed() for watch in self._watches)

    def run_once(self) -> None:
        work = _Iteration()
        self._follow_config(work)
        self._read(work)
        self._predict(work)
        self._publish_models(work, forced=False)
        self._commit(work)
        for number, shard in self.shards.items():
            if shard.status_is_stale and not shard.replaying:
                self._metrics.set_shard(number, shard.status())
        self._metrics.set_lag(input=self._input.lag(), log=self._log.lag())

    def finish(self) -> None:
        """Save every live model, so that the next owner has nothing to replay."""
        work = _Iteration()
        self._publish_models(work, forced=True)
        self._commit(work)

    def _follow_config(self, work: _Iteration) -> None:
        if self.replaying:
            return
        if controls := self._rollout.look(self.shards):
            work.outputs += controls
            # With their offsets, so that the broker refuses a member that has been replaced.
            work.reporting.update(self.shards)
        self._ingest.read_as(self._rollout.input_schema)
        self._metrics.config_pending = self._rollout.pending

    def _read(self, work: _Iteration) -> None:
        """Fetch the log and ingest input. Waits only on the consumer with a record on its way."""
        ingesting = not self.replaying and not self._pressure.holds(self._positions())
        written, fetched = self._pressure.written, self._log.fetched
        own_writes_unread = any(written.get(shard, 0) > fetched[shard] for shard in fetched)
        wait = 0 if self._log.backlog else IDLE_SECONDS
        on_log = own_writes_unread or not ingesting or not self._input.positions
        self._log.fetch(wait if on_log else 0)
        if ingesting and (records := self._input.read(0 if on_log or self._log.backlog else wait)):
            work.ingested = ingested = self._ingest.prepare(records)
            self._input.put_back(records[ingested.records :])
            self._metrics.registry_outage = self._ingest.registry_outage
            work.outputs += ingested.log
            if ingested.rejections:
                values = [rejection.model_dump_json().encode() for rejection in ingested.rejections]
                topic = self._config.topic("rejected")
                work.outputs.append(OutputBatch(topic, values, ingested.rejected_keys))

    def _predict(self, work: _Iteration) -> None:
        deadline = time.monotonic() + PROCESS_SECONDS
        while self._log.backlog and time.monotonic() < deadline:
            number, offset, content = self._log.backlog.popleft()
            outputs = self.shards[number].apply(offset, content)
            if not isinstance(content, Events):
                self._rollout.look_again()
            elif outputs:
                work.outputs += outputs
                work.predicted.append((number, content))

    def _publish_models(self, work: _Iteration, forced: bool) -> None:
        # Whether events come faster than it answers them.
        backlogged = bool(self._log.backlog) or work.event_count >= MAX_RECORD_EVENTS
        for number, shard in self.shards.items():
            if shard.replaying:
                continue
            if snapshot := shard.snapshot(forced):
                work.outputs.append(snapshot)
                work.reporting.add(number)
            if not forced and (pieces := shard.continue_base()):
                work.outputs.append(pieces)
                work.reporting.add(number)
            if shard.save_due(forced, backlogged):
                work.saved[number] = shard.manifest
                work.add_checkpoint(shard.save())
                work.reporting.add(number)

    def _commit(self, work: _Iteration) -> None:
        input_offsets, copies = self._offsets.due(self._input.positions, renewed=work.saved)
        work.outputs += copies
        if not work.outputs and not work.saved:
            return
        started = time.monotonic()
        for pause in (*_RESEND_SECONDS, None):
            try:
                self._transact(work, input_offsets)
                break
            except KafkaException as failure:
                # Nobody else can have these shards before this worker has polled and let them go.
                if pause is None or work.streams or not self._writer.abort_for_retry(failure):
                    raise
                time.sleep(pause)
        self._metrics.count_transaction(time.monotonic() - started)
        self._offsets.committed = dict(self._input.positions)
        self._after_commit(work)

    def _transact(self, work: _Iteration, input_offsets: list[TopicPartition]) -> None:
        self._writer.begin()
        for output in work.outputs:
            self._writer.write(output)
        for output in chain(*work.streams):
            self._writer.write(output)
            self._writer.wait_for([output])
        if work.saved:
            self._writer.wait_for(work.outputs)  # Commit metadata says where its checkpoint landed.
        offsets, log = list(input_offsets), self._config.topic("log")
        for number in work.reporting.union(number for number, _ in work.predicted):
            commit = self.shards[number].commit_metadata()
            self._writer.write(offsets_output(self._config, number, commit))
            metadata = msgspec.json.encode(commit).decode()
            offsets.append(TopicPartition(log, number, commit.log_offset, metadata))
        self._writer.commit(offsets)

    def _after_commit(self, work: _Iteration) -> None:
        """Count and trim. Counting only here keeps a rollback from counting anything twice."""
        if ingested := work.ingested:
            self._pressure.written |= {p.partition or 0: p.offsets[-1] + 1 for p in ingested.log}
            self._metrics.count_input(
                ingested.records, ingested.skipped, ingested.rejections, ingested.batch
            )
        for number, events in work.predicted:
            self._metrics.count_predictions(number, events.timestamps[events.event_rows])
        for number in work.reporting:
            self._metrics.set_shard(number, self.shards[number].status())
        for number, previous_checkpoint in work.saved.items():
            if previous_checkpoint:
                self._trimmer.note_replaced(number, previous_checkpoint)

    def _positions(self) -> dict[int, int]:
        return {number: shard.position for number, shard in self.shards.items()}
