"""The topics that a model owns: their layout, and making sure that they can be used."""

from contextlib import suppress

from confluent_kafka import KafkaException

from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.broker.rights import require_rights
from driftline.consumer.config import OWN_TOPICS, OwnTopic, ServiceConfig
from driftline.consumer.rights import Command, rights_for
from driftline.consumer.topic_checks import VITAL, check_settings
from driftline.errors import ConfigError

# Kafka never compacts or deletes the segment being written, which is 1 GiB by default.
_SMALL_SEGMENTS = {"segment.bytes": str(64 * 2**20)}
# Every turn leaves a transaction marker, which compaction keeps for a day by default.
_BRIEF_MARKERS = {"delete.retention.ms": "600000"}
_RULES = {"cleanup.policy": "compact", "segment.bytes": str(8 * 2**20)}


def own_topics(config: ServiceConfig, prediction_partitions: int) -> dict[OwnTopic, Topic]:
    layouts: dict[OwnTopic, tuple[int, dict[str, str]]] = {
        "state": (config.shards, VITAL["state"] | _SMALL_SEGMENTS | _BRIEF_MARKERS),
        "log": (config.shards, VITAL["log"] | _SMALL_SEGMENTS),
        "predictions": (prediction_partitions, {}),
        "rejected": (1, {}),
        "drift": (1, {}),
        "rules": (1, _RULES),
    }
    return {role: Topic(config.topic(role), *layout) for role, layout in layouts.items()}


def require_access(cluster: Cluster, config: ServiceConfig, command: Command) -> None:
    """Now, and not when the first rejection or drift event is due."""
    partitions, topics = 1, []
    if command == "serve":
        with suppress(BrokerError, KafkaException):  # Only an error needs it.
            partitions = cluster.partition_count(config.input.topic) or 1
        topics = list(own_topics(config, partitions).values())
    require_rights(cluster, rights_for(config, command), topics)


def create_own_topics(cluster: Cluster, config: ServiceConfig) -> None:
    topics = own_topics(config, cluster.identify(config.input.topic).partitions)
    _create_or_check(cluster, config, topics)


def create_internal_topics(cluster: Cluster, config: ServiceConfig) -> None:
    """The log and the state."""
    topics = own_topics(config, 1)
    _create_or_check(cluster, config, {role: topics[role] for role in VITAL})


def _create_or_check(
    cluster: Cluster, config: ServiceConfig, topics: dict[OwnTopic, Topic]
) -> None:
    for role, topic in topics.items():
        if found := cluster.partition_count(topic.name):
            if role in VITAL and found != config.shards:
                raise ConfigError(
                    f"shards was {found}, the partition count of {topic.name}, and is now "
                    f"{config.shards}. Set it back, or start afresh with `driftline reset`."
                )
            check_settings(cluster, role, topic.name)
    cluster.create_topics(topics.values())


def require_own_topics(cluster: Cluster, config: ServiceConfig) -> None:
    for role in OWN_TOPICS:
        cluster.require_topic(config.topic(role))
