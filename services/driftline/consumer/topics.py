"""The topics that a model owns: creating them, reading its rules, and forgetting it."""

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from pydantic import ValidationError

from driftline.broker.cluster import REQUEST_SECONDS, Cluster, Topic, attempting
from driftline.broker.reading import read_to_end
from driftline.consumer.config import ServiceConfig
from driftline.errors import ConfigError, DriftlineError, InputError
from driftline.records.snapshot import Snapshot

# Kafka never compacts or deletes the segment being written, which is 1 GiB by default.
_SMALL_SEGMENTS = {"segment.bytes": str(64 * 2**20)}
_LOG = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_STATE = {"cleanup.policy": "compact"}
_RULES = {"cleanup.policy": "compact", "segment.bytes": str(8 * 2**20)}


def create_own_topics(cluster: Cluster, config: ServiceConfig) -> None:
    for internal in (config.topic("log"), config.topic("state")):
        if (found := cluster.partition_count(internal)) not in (0, config.shards):
            raise ConfigError(
                f"shards was {found}, the partition count of {internal}, and is now "
                f"{config.shards}. Set it back, or start afresh with `driftline reset`."
            )
    cluster.create_topics(
        [
            Topic(config.topic("predictions"), cluster.partition_count(config.input.topic)),
            Topic(config.topic("rejected")),
            Topic(config.topic("drift")),
            Topic(config.topic("rules"), 1, _RULES),
            Topic(config.topic("state"), config.shards, _STATE | _SMALL_SEGMENTS),
            Topic(config.topic("log"), config.shards, _LOG | _SMALL_SEGMENTS),
        ]
    )


def newest_snapshots(cluster: Cluster, config: ServiceConfig) -> list[bytes]:
    """The latest committed message of each shard, lowest shard first."""
    cluster.wait_until_up(timeout=REQUEST_SECONDS)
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


def parse_snapshot(message: bytes) -> Snapshot:
    try:
        return Snapshot.model_validate_json(message)
    except ValidationError:
        raise InputError(
            "The newest rules are not a snapshot that this release reads. --json prints them."
        ) from None


def snapshot_key(shard: int) -> bytes:
    return str(shard).encode()


def forget_model(cluster: Cluster, config: ServiceConfig) -> None:
    """Delete all that a stopped model has learned. Predictions and other reports stay."""
    cluster.wait_until_up(timeout=REQUEST_SECONDS)
    # First, because this is the step that Kafka refuses while a worker runs.
    cluster.delete_group(config.name)
    cluster.delete_topics([config.topic("log"), config.topic("state"), config.topic("rules")])


def rewind_command(group: str, topic: str) -> str:
    """What an operator runs to move a stopped model to the first record that `topic` holds."""
    return (
        f"kafka-consumer-groups.sh --bootstrap-server BROKER --group {group} --topic {topic} "
        "--reset-offsets --to-earliest --execute"
    )
