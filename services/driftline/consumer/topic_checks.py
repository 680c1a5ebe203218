"""Settings that are harmful on a topic that somebody else has created for a model."""

import logging
from collections.abc import Callable, Collection
from typing import NamedTuple

from driftline.broker.admin_commands import AdminCommands
from driftline.broker.cluster import Cluster
from driftline.consumer.config import OWN_TOPICS, OwnTopic
from driftline.errors import ConfigError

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
