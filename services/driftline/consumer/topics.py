"""The topics that a model owns: their layout, and making sure that they can be used."""

import logging
from collections.abc import Collection
from contextlib import suppress

from confluent_kafka import KafkaException

from driftline.broker.acls import require_acls
from driftline.broker.admin_commands import AdminCommands
from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import REQUEST_SECONDS, BrokerError
from driftline.consumer.acls import Command, acls_for
from driftline.consumer.config import OWN_TOPICS, OwnTopic, ServiceConfig
from driftline.errors import ConfigError

# Kafka never compacts or deletes the segment being written, which is 1 GiB by default. This is
# the least that Confluent Cloud allows.
_SMALL_SEGMENTS = {"segment.bytes": str(50 * 2**20)}
# Every transaction leaves a marker, which compaction keeps for a day by default.
_BRIEF_MARKERS = {"delete.retention.ms": "600000"}
# Under any other values Kafka would sooner or later delete a part of the model.
REQUIRED_SETTINGS: dict[OwnTopic, dict[str, str]] = {
    "state": {"cleanup.policy": "compact"},
    "log": {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
}
_LARGEST_BATCH_BYTES = 1_000_000  # librdkafka's default

log = logging.getLogger(__name__)


def own_topics(config: ServiceConfig, prediction_partitions: int) -> dict[OwnTopic, Topic]:
    layouts: dict[OwnTopic, tuple[int, dict[str, str], dict[str, str]]] = {
        "state": (config.shards, REQUIRED_SETTINGS["state"], _SMALL_SEGMENTS | _BRIEF_MARKERS),
        "log": (config.shards, REQUIRED_SETTINGS["log"], _SMALL_SEGMENTS),
        "predictions": (prediction_partitions, {}, {}),
        "rejected": (1, {}, {}),
        "drift": (1, {}, {}),
        "rules": (1, {"cleanup.policy": "compact"}, _SMALL_SEGMENTS),
    }
    return {role: Topic(config.topic(role), *layout) for role, layout in layouts.items()}


def require_access(cluster: Cluster, config: ServiceConfig, command: Command) -> None:
    """Check all of a command's ACLs now, and not when the first drift event is due."""
    partitions, topics = 1, []
    if command == "serve":
        with suppress(BrokerError, KafkaException):  # Only an error needs it.
            partitions = cluster.partition_count(config.input.topic) or 1
        topics = list(own_topics(config, partitions).values())
    else:
        cluster.wait_until_up(timeout=REQUEST_SECONDS)
    require_acls(cluster, acls_for(config, command), topics)


def create_own_topics(
    cluster: Cluster, config: ServiceConfig, roles: Collection[OwnTopic] = OWN_TOPICS
) -> None:
    """Create the model's missing topics, and check those that exist."""
    partitions = 1
    if "predictions" in roles:
        source = cluster.identify(config.input.topic)
        partitions = source.partitions
        if not source.has_id:
            log.warning(
                "This cluster has no topic ids, which came with Kafka 2.8. If %s is deleted and "
                "created again, its first records may be skipped unnoticed",
                config.input.topic,
            )
    topics = {role: t for role, t in own_topics(config, partitions).items() if role in roles}
    missing = {}
    for role, topic in topics.items():
        if found := cluster.partition_count(topic.name):
            if role in REQUIRED_SETTINGS and found != config.shards:
                raise ConfigError(
                    f"shards was {found}, the partition count of {topic.name}, and is now "
                    f"{config.shards}. Set it back, or start afresh with `driftline reset`. If no "
                    "model has used the topic, delete it."
                )
            check_settings(cluster, role, topic.name)
        else:
            missing[role] = topic
    cluster.create_topics(missing.values())
    for role, topic in missing.items():
        # A vendor may put its own value in the place of ours, and say nothing. A broker that has
        # not heard of the topic yet leaves this to the next start.
        with suppress(KafkaException):
            check_settings(cluster, role, topic.name)


def check_settings(cluster: Cluster, role: OwnTopic, topic: str) -> None:
    """Refuses what loses a model for certain, and warns of what may do harm."""
    found, commands = cluster.topic_settings(topic), AdminCommands(cluster.settings)

    def fault(changes: dict[str, str], harm: str) -> str:
        settings = ", ".join(f"{key}={found[key]}" for key in changes)
        command = commands.configure(topic, changes)
        return f"{topic} has {settings}, under which {harm}. Run: {command}"

    if wrong := {k: v for k, v in REQUIRED_SETTINGS.get(role, {}).items() if found.get(k, v) != v}:
        raise ConfigError(fault(wrong, "Kafka would delete a part of the model"))
    if int(found.get("max.message.bytes", _LARGEST_BATCH_BYTES)) < _LARGEST_BATCH_BYTES:
        harm = "Kafka refuses a full batch and the service stops"
        log.warning(fault({"max.message.bytes": "1048588"}, harm))
    if role in REQUIRED_SETTINGS and found.get("unclean.leader.election.enable") == "true":
        harm = "a broker's failure can lose a part of the model"
        log.warning(fault({"unclean.leader.election.enable": "false"}, harm))
    if role == "rules" and found.get("cleanup.policy", "compact") != "compact":
        harm = "rules that have not changed for a while expire"
        log.warning(fault({"cleanup.policy": "compact"}, harm))
    if role not in (*REQUIRED_SETTINGS, "rules") and "compact" in found.get("cleanup.policy", ""):
        harm = "Kafka keeps one record a key, and refuses those that have none"
        log.warning(fault({"cleanup.policy": "delete"}, harm))


def snapshot_key(shard: int) -> bytes:
    return str(shard).encode()
