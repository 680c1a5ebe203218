"""A copy of the group's offsets on the state topic, where nothing expires.

Kafka drops a stopped group's offsets after a week, and does the same to a running group's offsets
in a topic that it does not subscribe to, such as the input. Every transaction writes both copies.
"""

from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster, TopicIdentity
from driftline.broker.reading import read_settled
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, InputOffsets, from_json
from driftline.consumer.transaction import OutputBatch

Record = TypeVar("Record", CommitMetadata, InputOffsets)


def offsets_output(
    config: ServiceConfig, shard: int, record: CommitMetadata | InputOffsets
) -> OutputBatch:
    key = _key(shard, record.topic if isinstance(record, InputOffsets) else None)
    return OutputBatch(config.topic("state"), [msgspec.json.encode(record)], [key], shard)


class StoredProgress:
    """Scans a shard's whole partition, so ask it only for what the group has lost."""

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        self._cluster, self._config = cluster, config
        self._newest: dict[int, dict[bytes | None, bytes | None]] = {}

    def is_empty(self, shard: int) -> bool:
        return not self._records(shard)

    def bookmark(self, shard: int) -> CommitMetadata | None:
        return self._read(shard, _key(shard, None), CommitMetadata)

    def input_offsets(self, shard: int, topic: str) -> InputOffsets | None:
        return self._read(shard, _key(shard, topic), InputOffsets)

    def _read(self, shard: int, key: bytes, expected: type[Record]) -> Record | None:
        value = self._records(shard).get(key)
        where = f"The record {key.decode()} on {self._config.topic('state')}"
        return from_json(value, expected, where) if value else None

    def _records(self, shard: int) -> dict[bytes | None, bytes | None]:
        if shard not in self._newest:
            topic = self._config.topic("state")
            self._newest[shard] = {
                message.key(): None if b"/chunk/" in (message.key() or b"") else message.value()
                for message in read_settled(self._cluster, self._config.name, topic, shard)
            }
        return self._newest[shard]


def _key(shard: int, input_topic: str | None) -> bytes:
    return (f"{shard}/input/{input_topic}" if input_topic else f"{shard}/bookmark").encode()


class OffsetTracker:
    """`owners` gives the shard that answers for each partition that this worker ingests."""

    def __init__(
        self, topic: str, identity: TopicIdentity, owners: dict[int, int], starts: dict[int, int]
    ) -> None:
        self.topic, self.identity, self.starts = topic, identity, starts
        self._owners = owners
        # Empty at first: a start that came from `latest` or from an operator is not yet stored.
        self._committed: Mapping[int, int] = {}

    def due(self, positions: Mapping[int, int], renewed: Collection[int]) -> list[TopicPartition]:
        """The offsets that have moved, and all of the `renewed` shards'."""
        return [
            TopicPartition(self.topic, partition, offset, self.identity.id)
            for partition, offset in positions.items()
            if offset != self._committed.get(partition) or self._owners[partition] in renewed
        ]

    def records(
        self, positions: Mapping[int, int], due: list[TopicPartition]
    ) -> dict[int, InputOffsets]:
        """The lasting copy of `due`, by shard."""
        offsets: dict[int, dict[int, int]] = {self._owners[each.partition]: {} for each in due}
        for partition, offset in positions.items():
            offsets.get(self._owners[partition], {})[partition] = offset
        return {
            shard: InputOffsets(topic=self.topic, topic_id=self.identity.id, offsets=own)
            for shard, own in offsets.items()
        }

    def mark_committed(self, positions: Mapping[int, int]) -> None:
        self._committed = dict(positions)
