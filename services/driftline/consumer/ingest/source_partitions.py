"""One numbering for the partitions of the events topic and of the labels topic.

The merge gives a tie to the lower number, and so to events.
"""

from collections.abc import Mapping

from confluent_kafka import TopicPartition

from driftline.consumer.config import ServiceConfig

FIRST_LABEL_LANE = 2**24


def lane_of(config: ServiceConfig, topic: str | None, partition: int) -> int:
    return partition if topic == config.input.topic else FIRST_LABEL_LANE + partition


def partition_of(config: ServiceConfig, lane: int) -> TopicPartition:
    topic, partition = divmod(lane, FIRST_LABEL_LANE)
    return TopicPartition(config.source_topics[topic], partition)


def by_partition(config: ServiceConfig, topic: str, by_lane: Mapping[int, int]) -> dict[int, int]:
    """The part of `by_lane` that belongs to `topic`."""
    first = lane_of(config, topic, 0)
    return {n - first: value for n, value in by_lane.items() if 0 <= n - first < FIRST_LABEL_LANE}
