"""A copy of the group's offsets on the state topic, where nothing expires.

Kafka drops a stopped group's offsets after a week, and does the same to a running group's offsets
in a topic that it does not subscribe to, such as the input. Every transaction writes both copies.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import TypeVar

import msgspec
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster, TopicIdentity
from driftline.broker.reading import read_settled
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, InputOffsets, from_json
from driftline.consumer.ingest.source_partitions import topic_partition_of
from driftline.consumer.transaction import OutputBatch

Record = TypeVar("Record", CommitMetadata, InputOffsets)


def offsets_output(
    config: ServiceConfig, shard: int, record: CommitMetadata | InputOffsets
) -> OutputBatch:
    key = _key(shard, record.topic if isinstance(record, InputOffsets) else None)
    return OutputBatch(config.topic("state"), [msgspec.json.encode(record)], [key], shard)


class StoredOffsets:
    """Reads the copy. It scans a whole partition, so ask only for what the group has lost."""

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        self._cluster, self._group, self._topic = cluster, config.name, config.topic("state")
        self._records = cache(self._scan)

    def is_empty(self, shard: int) -> bool:
        return not self._records(shard)

    def commit_metadata(self, shard: int) -> CommitMetadata | None:
        return self._read(shard, _key(shard, None), CommitMetadata)

    def input_offsets(self, shard: int, topic: str) -> InputOffsets | None:
        return self._read(shard, _key(shard, topic), InputOffsets)

    def _read(self, shard: int, key: bytes, expected: type[Record]) -> Record | None:
        value = self._records(shard).get(key)
        where = f"The record {key.decode()} on {self._topic}"
        return from_json(value, expected, where) if value else None

    def _scan(self, shard: int) -> dict[bytes | None, bytes | None]:
        return {
            message.key(): None if b"/chunk/" in (message.key() or b"") else message.value()
            for message in read_settled(self._cluster, self._group, self._topic, shard)
        }


def _key(shard: int, input_topic: str | None) -> bytes:
    return (f"{shard}/input/{input_topic}" if input_topic else f"{shard}/bookmark").encode()


class OffsetTracker:
    """Knows which input offsets a transaction has to carry. They go by source partition."""

    def __init__(self, config: ServiceConfig, topics: Mapping[str, TopicIdentity]) -> None:
        self._config, self._topics = config, topics
        # Empty at first: a start that came from `latest` or from an operator is not yet stored.
        self.committed: Mapping[int, int] = {}

    def due(
        self, positions: Mapping[int, int], renewed: Collection[int]
    ) -> tuple[list[TopicPartition], list[OutputBatch]]:
        """The offsets that have moved and all of the `renewed` shards', and their lasting copy."""
        offsets, changed = [], {}
        copies: dict[tuple[int, str], InputOffsets] = {}
        for source, offset in positions.items():
            at = topic_partition_of(self._config, source)
            shard, topic_id = self._config.ingesting_shard(at.partition), self._topics[at.topic].id
            empty = InputOffsets(topic=at.topic, topic_id=topic_id, offsets={})
            (copy := copies.setdefault((shard, at.topic), empty)).offsets[at.partition] = offset
            if offset != self.committed.get(source) or shard in renewed:
                offsets.append(TopicPartition(at.topic, at.partition, offset, topic_id))
                changed[shard, at.topic] = copy
        return offsets, [offsets_output(self._config, n, copy) for (n, _), copy in changed.items()]
