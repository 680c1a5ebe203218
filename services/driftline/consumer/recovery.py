"""Finding out from Kafka where a shard and its input partitions stand.

Nothing here starts afresh or skips ahead on a doubt.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TypeVar

import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from driftline.broker.admin_commands import AdminCommands, rewind_command
from driftline.broker.cluster import Cluster, TopicIdentity
from driftline.broker.connection import BrokerError
from driftline.broker.group_offsets import GroupOffsets, group_offset_reader
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, InputOffsets, damaged, from_json
from driftline.consumer.ingest.source_partitions import source_partition_of
from driftline.consumer.ownership import ADOPT, require_same_sources
from driftline.consumer.shard import Shard
from driftline.consumer.state.checkpoints import Checkpoint, read_checkpoint
from driftline.consumer.state.compatibility import pipeline_of_checkpoint
from driftline.consumer.state.offsets import StoredOffsets
from driftline.errors import ConfigError, InputError

_PENDING = KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def read_latest(
    cluster: Cluster,
    config: ServiceConfig,
    shard: int,
    use: Callable[[Checkpoint, CommitMetadata], Result],
) -> Result | None:
    """`use` a shard's newest checkpoint, even as its owner replaces it. None if it has none."""
    with closing(group_offset_reader(cluster, config.name)) as group:
        failure, tried = None, None
        while commit := Recovery(cluster, group, group, config).commit_metadata(shard):
            if failure and commit.checkpoint == tried:
                raise failure
            try:
                return use(read_checkpoint(cluster, config, shard, commit), commit)
            except InputError as error:
                # A running service deletes what its newer checkpoints have made needless.
                failure, tried = error, commit.checkpoint
    return None


def require_fit(config: ServiceConfig, checkpoint: Checkpoint, commit: CommitMetadata) -> None:
    """Refuse a config under which this checkpoint could not be taken over."""
    require_same_sources(config, commit.source_topics or checkpoint.manifest.source_topics)
    pipeline_of_checkpoint(config, checkpoint)


class Recovery:
    """Restores shards and input offsets. An owner must fence the previous one first.

    Args:
        fresh: waits for no pending offsets, and knows of partitions that were added lately.
    """

    def __init__(
        self, cluster: Cluster, group: GroupOffsets, fresh: GroupOffsets, config: ServiceConfig
    ) -> None:
        self._fresh, self._watermarks = fresh, fresh.watermarks
        # Whether a transaction hangs on the group's offsets, which may then be behind their copy.
        self._hanging = False
        self._cluster, self._group, self._config = cluster, group, config
        self._stored = StoredOffsets(cluster, config)

    def shard(self, number: int, in_memory: Shard | None = None) -> Shard:
        """Restore a shard, or keep `in_memory` if it stands exactly where Kafka says."""
        topic = self._config.topic("log")
        if (commit := self.commit_metadata(number)) is None:
            return Shard.fresh(self._config, number)
        if self._watermarks(topic, number)[1] < commit.log_offset:
            raise damaged(topic, f"partition {number} ends before offset {commit.log_offset}")
        if in_memory and in_memory.manifest:
            sources = commit.source_topics or in_memory.manifest.source_topics
            require_same_sources(self._config, sources)
            if in_memory.resume_at(commit):
                return in_memory
        if in_memory:
            in_memory.discard()
        checkpoint = read_checkpoint(self._cluster, self._config, number, commit)
        require_same_sources(
            self._config, commit.source_topics or checkpoint.manifest.source_topics
        )
        return Shard.restored(self._config, number, checkpoint, commit)

    def commit_metadata(self, number: int) -> CommitMetadata | None:
        """That of a shard's last commit, or None if it has never committed."""
        topic, state = self._config.topic("log"), self._config.topic("state")
        committed = self._committed(topic, [number]).get(number)
        if committed and committed.metadata:
            where = f"The commit metadata of partition {number} of {topic}"
            in_group = from_json(committed.metadata, CommitMetadata, where)
            if self._hanging and (copy := self._stored.commit_metadata(number)):
                # `model adopt` writes only to the group.
                return msgspec.structs.replace(copy, source_topics=in_group.source_topics)
            return in_group
        if commit := self._stored.commit_metadata(number):
            log.info("The group has lost its place; %s has it", state, extra={"shard": number})
        elif not self._stored.is_empty(number) or self._watermarks(state, number)[0] > 0:
            raise damaged(f"Partition {number} of {state}", "its commit metadata is missing")
        return commit

    def input_starts(
        self, topic: str, identity: TopicIdentity, shards: Mapping[int, Shard]
    ) -> dict[int, int]:
        """Where to read each source partition of `topic` that comes with `shards`."""
        config = self._config
        owners = {p: config.ingesting_shard(p) for p in range(identity.partitions)}
        owners = {partition: shard for partition, shard in owners.items() if shard in shards}
        committed, starts = self._committed(topic, list(owners)), {}
        for partition, shard in owners.items():
            manifest = shards[shard].manifest
            if found := committed.get(partition):
                # An offset that an operator has set carries no id, and may come before any model.
                if found.metadata and manifest is None:
                    raise damaged(
                        f"Partition {shard} of {config.topic('state')}",
                        f"it holds no model, though the model has read {topic}",
                    )
                self._require_same_topic(topic, found.metadata or identity.id, identity.id)
                starts[partition] = found.offset
                if manifest and not found.metadata:
                    self._require_no_skip(found, identity)
                elif manifest and self._hanging:
                    starts[partition] = max(found.offset, self._read_up_to(found, identity))
            elif manifest and (stored := self._stored_offsets(topic, partition)):
                self._require_same_topic(topic, stored.topic_id, identity.id)
                starts[partition] = stored.offsets[partition]
            else:
                first, end = self._watermarks(topic, partition)
                # A partition added to a topic that is being read is all new, whatever `start` says.
                added = manifest is not None and topic in manifest.source_topics
                starts[partition] = end if config.input.start == "latest" and not added else first
        return {source_partition_of(config, topic, p): offset for p, offset in starts.items()}

    def _committed(self, topic: str, partitions: list[int]) -> dict[int, TopicPartition]:
        """The group's offsets. If a transaction on them never ends, those from before it.

        That is safe because a transaction that can still commit, or that did, shows on the state
        topic too. From then on the copy there, which is read past any open one, has the last word.
        """
        if not self._hanging:
            try:
                return self._group.committed(topic, partitions)
            except KafkaException as failure:
                if failure.args[0].code() not in _PENDING:
                    raise
        found = self._fresh.committed(topic, partitions)
        if not self._hanging:
            log.warning(
                "A transaction is still open on __consumer_offsets, so the copy of the offsets on "
                "%s is used. %s",
                self._config.topic("state"),
                AdminCommands(self._cluster.settings).end_hanging_transaction("__consumer_offsets"),
            )
        self._hanging = True
        return found

    def _read_up_to(self, at: TopicPartition, identity: TopicIdentity) -> int:
        stored = self._stored_offsets(at.topic, at.partition)
        return stored.offsets[at.partition] if stored and stored.topic_id == identity.id else 0

    def _require_no_skip(self, moved: TopicPartition, identity: TopicIdentity) -> None:
        """An offset set from outside may be a rewind, or another program's progress."""
        first, _ = self._watermarks(moved.topic, moved.partition)
        if (unread := max(first, self._read_up_to(moved, identity))) < moved.offset:
            raise ConfigError(
                f"The group {self._config.name} was moved to offset {moved.offset} in partition "
                f"{moved.partition} of {moved.topic}, past unread records from offset {unread}. If "
                "another program uses this group, give it its own, and set the offset back. To "
                f"skip those records, run {ADOPT}."
            )

    def _stored_offsets(self, topic: str, partition: int) -> InputOffsets | None:
        """Adding or removing `labels` moves a partition between these two shards."""
        shards = {0, partition % self._config.shards}
        stored = filter(None, (self._stored.input_offsets(shard, topic) for shard in shards))
        holding = [each for each in stored if partition in each.offsets]
        return max(holding, key=lambda each: each.offsets[partition], default=None)

    def _require_same_topic(self, topic: str, read_before: str, found: str) -> None:
        if read_before != found:
            raise BrokerError(
                f"{topic} was deleted and created again, so the model's place in it means nothing. "
                f"To read the new topic from its start, run: "
                f"{rewind_command(self._config.name, topic)}"
            )
