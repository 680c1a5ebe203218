"""The topics that a model owns: their layout, and making sure that they can be used."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from driftline.broker.acls import require_rights
from driftline.broker.admin_commands import AdminCommands
from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import BrokerError
from driftline.consumer.acls import Command, rights_for
from driftline.consumer.config import OWN_TOPICS, OwnTopic, ServiceConfig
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


# Under any other values Kafka would sooner or later delete a part of the model.
VITAL: dict[OwnTopic, dict[str, str]] = {
    "state": {"cleanup.policy": "compact"},
    "log": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
_LARGEST_BATCH_BYTES = 1_000_000  # librdkafka's default


class _Hazard(NamedTuple):
    roles: Collection[OwnTopic]
    key: str
    is_harmful: Callable[[str], bool]
    better: str
    harm: str


_HAZARDS = (
    _Hazard(
        OWN_TOPICS,
        "max.message.bytes",
        lambda size: int(size) < _LARGEST_BATCH_BYTES,
        "1048588",
        "Kafka refuses a full batch and the service stops",
    ),
    _Hazard(
        VITAL,
        "unclean.leader.election.enable",
        lambda enabled: enabled == "true",
        "false",
        "a broker's failure can lose a part of the model",
    ),
    _Hazard(
        ["predictions", "rejected", "drift"],
        "cleanup.policy",
        lambda policy: "compact" in policy,
        "delete",
        "Kafka keeps one record a key, and refuses those that have none",
    ),
    _Hazard(
        ["rules"],
        "cleanup.policy",
        lambda policy: policy != "compact",
        "compact",
        "rules that have not changed for a while expire",
    ),
)

log = logging.getLogger(__name__)


def check_settings(cluster: Cluster, role: OwnTopic, topic: str) -> None:
    """Refuses what loses a model for certain, and warns of what may do harm."""
    found, commands = cluster.topic_settings(topic), AdminCommands(cluster.settings)

    def fault(changes: dict[str, str], harm: str) -> str:
        settings = ", ".join(f"{key}={found[key]}" for key in changes)
        command = commands.configure(topic, changes)
        return f"{topic} has {settings}, under which {harm}. Run: {command}"

    if wrong := {k: v for k, v in VITAL.get(role, {}).items() if found.get(k, v) != v}:
        raise ConfigError(fault(wrong, "Kafka would delete a part of the model"))
    for roles, key, is_harmful, better, harm in _HAZARDS:
        if role in roles and key in found and is_harmful(found[key]):
            log.warning("%s", fault({key: better}, harm))


def snapshot_key(shard: int) -> bytes:
    return str(shard).encode()
