"""The rules topic, which keeps the newest snapshot of each shard."""

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.connection import attempting
from driftline.broker.reading import read_to_end
from driftline.consumer.config import ServiceConfig
from driftline.consumer.topics import require_access, snapshot_key
from driftline.errors import DriftlineError


def newest_snapshots(cluster: Cluster, config: ServiceConfig) -> list[bytes]:
    """The latest committed message of each shard, lowest shard first."""
    require_access(cluster, config, "rules")
    topic, newest = config.topic("rules"), {}
    with attempting(f"read {topic}"):
        for partition in range(cluster.partition_count(topic)):
            start = TopicPartition(topic, partition, OFFSET_BEGINNING)
            for message in read_to_end(cluster, config.name, start, {}):
                newest[message.key()] = message.value()
    snapshots = [newest.get(snapshot_key(shard)) for shard in range(config.shards)]
    if not any(snapshots):
        raise DriftlineError(f"{topic} holds no rules yet. `driftline serve` publishes them.")
    return list(filter(None, snapshots))
