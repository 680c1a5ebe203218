"""The topics that a model owns: creating them, reading its rules, and forgetting it."""

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import REQUEST_SECONDS, Cluster, Topic, attempting
from driftline.broker.reading import read_to_end
from driftline.consumer.config import OWN_TOPICS, OwnTopic, ServiceConfig
from driftline.errors import ConfigError, DriftlineError

# Kafka never compacts or deletes the segment being written, which is 1 GiB by default.
_SMALL_SEGMENTS = {"segment.bytes": str(64 * 2**20)}
_LOG = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_STATE = {"cleanup.policy": "compact"}
# Under any other values Kafka would sooner or later delete a part of the model.
_VITAL: dict[OwnTopic, dict[str, str]] = {"log": _LOG, "state": _STATE}
# Every turn leaves a transaction marker, which compaction keeps for a day by default.
_BRIEF_MARKERS = {"delete.retention.ms": "600000"}
_RULES = {"cleanup.policy": "compact", "segment.bytes": str(8 * 2**20)}


def create_own_topics(cluster: Cluster, config: ServiceConfig) -> None:
    create_internal_topics(cluster, config)
    cluster.create_topics(
        [
            Topic(config.topic("predictions"), cluster.identify(config.input.topic).partitions),
            Topic(config.topic("rejected")),
            Topic(config.topic("drift")),
            Topic(config.topic("rules"), 1, _RULES),
        ]
    )


def create_internal_topics(cluster: Cluster, config: ServiceConfig) -> None:
    """The log and the state. One that exists must be safe to keep a model in."""
    for role, needed in _VITAL.items():
        if found := cluster.partition_count(topic := config.topic(role)):
            if found != config.shards:
                raise ConfigError(
                    f"shards was {found}, the partition count of {topic}, and is now "
                    f"{config.shards}. Set it back, or start afresh with `driftline reset`."
                )
            _require_settings(cluster, topic, needed)
    cluster.create_topics(
        [
            Topic(config.topic("state"), config.shards, _STATE | _SMALL_SEGMENTS | _BRIEF_MARKERS),
            Topic(config.topic("log"), config.shards, _LOG | _SMALL_SEGMENTS),
        ]
    )


def require_own_topics(cluster: Cluster, config: ServiceConfig) -> None:
    for role in OWN_TOPICS:
        cluster.require_topic(config.topic(role))


def _require_settings(cluster: Cluster, topic: str, needed: dict[str, str]) -> None:
    found = cluster.topic_settings(topic)
    if wrong := [key for key, value in needed.items() if found.get(key, value) != value]:
        raise ConfigError(
            f"{topic} has {', '.join(f'{key}={found[key]}' for key in wrong)}, under which Kafka "
            "would delete a part of the model. Run: kafka-configs.sh --bootstrap-server BROKER "
            f"--alter --topic {topic} --add-config "
            + ",".join(f"{key}={needed[key]}" for key in wrong)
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
