"""Asking where a model's consumer group stands, which takes no membership."""

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS
from driftline.broker.settings import UNCOMMITTED


class GroupOffsets:
    """Reads a group's offsets. Under read_committed, it waits out pending transactions."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def committed(
        self, topic: str, partitions: list[int], timeout: float = REQUEST_SECONDS
    ) -> dict[int, TopicPartition]:
        """The group's offsets, without the partitions in which it has none."""
        if not partitions:
            return {}
        wanted = [TopicPartition(topic, partition) for partition in partitions]
        found = self._consumer.committed(wanted, timeout)
        for offset in found:
            if offset.error:
                raise KafkaException(offset.error)
        return {offset.partition: offset for offset in found if offset.offset >= 0}

    def commit(self, offsets: list[TopicPartition]) -> None:
        """Commit outside any transaction. Kafka lets a non-member do so only in an empty group."""
        self._consumer.commit(offsets=offsets, asynchronous=False)

    def watermarks(self, topic: str, partition: int) -> tuple[int, int]:
        """The offsets of the first record and of the end."""
        where = TopicPartition(topic, partition)
        return self._consumer.get_watermark_offsets(where, REQUEST_SECONDS)

    def close(self) -> None:
        self._consumer.close()


def group_offset_reader(cluster: Cluster, group: str) -> GroupOffsets:
    """A reader of the last commit that waits for no pending one, as a busy worker has."""
    return GroupOffsets(cluster.consumer(group, fixed=UNCOMMITTED))
