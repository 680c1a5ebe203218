"""Source partitions: one numbering for those of the events topic and of the labels topic.

The merge gives a tie to the lower number, and so to events.
"""

from confluent_kafka import TopicPartition

from driftline.consumer.config import ServiceConfig

FIRST_LABEL_PARTITION = 2**24


def source_partition_of(config: ServiceConfig, topic: str | None, partition: int) -> int:
    return partition if topic == config.input.topic else FIRST_LABEL_PARTITION + partition


def topic_partition_of(config: ServiceConfig, source_partition: int) -> TopicPartition:
    topic, partition = divmod(source_partition, FIRST_LABEL_PARTITION)
    return TopicPartition(config.source_topics[topic], partition)
