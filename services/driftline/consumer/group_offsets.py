"""Asking where a model's consumer group stands, which takes no membership."""

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftline.broker.cluster import REQUEST_SECONDS


class GroupOffsets:
    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def committed(self, topic: str, partitions: list[int]) -> dict[int, TopicPartition]:
        """The group's offsets, once no transaction is pending on them. Omits those it lacks."""
        if not partitions:
            return {}
        wanted = [TopicPartition(topic, partition) for partition in partitions]
        found = self._consumer.committed(wanted, REQUEST_SECONDS)
        for offset in found:
            if offset.error:
                raise KafkaException(offset.error)
        return {offset.partition: offset for offset in found if offset.offset >= 0}

    def watermarks(self, topic: str, partition: int) -> tuple[int, int]:
        """The offset of the first record, and the end of the committed ones."""
        where = TopicPartition(topic, partition)
        return self._consumer.get_watermark_offsets(where, REQUEST_SECONDS)

    def close(self) -> None:
        self._consumer.close()
