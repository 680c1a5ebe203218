"""Finding out from Kafka where a shard and its input partitions stand.

Nothing here starts afresh or skips ahead on a doubt.
"""

import logging
from collections.abc import Mapping
from contextlib import closing, suppress

from driftline.broker.admin_commands import rewind_command
from driftline.broker.cluster import Cluster, TopicIdentity
from driftline.broker.connection import BrokerError
from driftline.broker.group_offsets import GroupOffsets, group_offset_reader
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, InputOffsets, damaged, from_json
from driftline.consumer.ingest.source_partitions import source_partition_of
from driftline.consumer.shard import Shard
from driftline.consumer.state.checkpoints import read_checkpoint
from driftline.consumer.state.compatibility import pipeline_of_checkpoint
from driftline.consumer.state.offsets import StoredOffsets
from driftline.errors import InputError

log = logging.getLogger(__name__)


def require_fit_with_running_model(cluster: Cluster, config: ServiceConfig) -> None:
    """Refuse a standby whose config does not fit, before a rollout takes it for ready."""
    if not cluster.has_members(config.name):
        return
    # Damage is for the owner to report. Here it may be only a checkpoint that is being replaced.
    with closing(group_offset_reader(cluster, config.name)) as group, suppress(InputError):
        if commit := Recovery(cluster, group, group, config).commit_metadata(0):
            pipeline_of_checkpoint(config, read_checkpoint(cluster, config, 0, commit))


class Recovery:
    """Restores shards and input offsets. An owner must fence the previous one first.

    Args:
        fresh: for watermarks. An older client may not know of partitions added since.
    """

    def __init__(
        self, cluster: Cluster, group: GroupOffsets, fresh: GroupOffsets, config: ServiceConfig
    ) -> None:
        self._watermarks = fresh.watermarks
        self._cluster, self._group, self._config = cluster, group, config
        self._stored = StoredOffsets(cluster, config)

    def shard(self, number: int, in_memory: Shard | None = None) -> Shard:
        """Restore a shard, or keep `in_memory` if it stands exactly where Kafka says."""
        topic = self._config.topic("log")
        if (commit := self.commit_metadata(number)) is None:
            return Shard.fresh(self._config, number)
        if self._watermarks(topic, number)[1] < commit.log_offset:
            raise damaged(topic, f"partition {number} ends before offset {commit.log_offset}")
        if in_memory and in_memory.resume_at(commit):
            return in_memory
        checkpoint = read_checkpoint(self._cluster, self._config, number, commit)
        return Shard.restored(self._config, number, checkpoint, commit)

    def commit_metadata(self, number: int) -> CommitMetadata | None:
        """That of a shard's last commit, or None if it has never committed."""
        topic, state = self._config.topic("log"), self._config.topic("state")
        committed = self._group.committed(topic, [number]).get(number)
        if committed and committed.metadata:
            where = f"The commit metadata of partition {number} of {topic}"
            return from_json(committed.metadata, CommitMetadata, where)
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
        committed, starts = self._group.committed(topic, list(owners)), {}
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
            elif manifest and (stored := self._stored_offsets(topic, partition)):
                self._require_same_topic(topic, stored.topic_id, identity.id)
                starts[partition] = stored.offsets[partition]
            else:
                first, end = self._watermarks(topic, partition)
                # A partition added to a topic that is being read is all new, whatever `start` says.
                added = manifest is not None and topic in manifest.source_topics
                starts[partition] = end if config.input.start == "latest" and not added else first
        return {source_partition_of(config, topic, p): offset for p, offset in starts.items()}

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
