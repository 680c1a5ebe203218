"""A copy of the group's offsets on the state topic, where nothing expires.

Kafka drops a stopped group's offsets after a week, and does the same to a running group's offsets
in a topic that it does not subscribe to, such as the input. Every transaction writes both copies.
"""

from typing import TypeVar

import msgspec

from driftline.broker.cluster import Cluster
from driftline.broker.reading import read_settled
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import Bookmark, InputOffsets, from_json
from driftline.consumer.writer import Parcel

Record = TypeVar("Record", Bookmark, InputOffsets)


def progress_parcel(config: ServiceConfig, shard: int, record: Bookmark | InputOffsets) -> Parcel:
    key = _key(shard, record.topic if isinstance(record, InputOffsets) else None)
    return Parcel(config.topic("state"), [msgspec.json.encode(record)], [key], shard)


class StoredProgress:
    """Scans a shard's whole partition, so ask it only for what the group has lost."""

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        self._cluster, self._config = cluster, config
        self._newest: dict[int, dict[bytes | None, bytes | None]] = {}

    def is_empty(self, shard: int) -> bool:
        return not self._records(shard)

    def bookmark(self, shard: int) -> Bookmark | None:
        return self._read(shard, _key(shard, None), Bookmark)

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
