"""Starting over: forgetting a model."""

from driftline.broker.cluster import Cluster
from driftline.broker.connection import attempting
from driftline.consumer.config import OwnTopic, ServiceConfig
from driftline.consumer.ownership import Group, holds_own_records
from driftline.consumer.topics import require_access
from driftline.errors import ConfigError

_DELETED: tuple[OwnTopic, ...] = ("log", "state", "rules")


def forget_model(cluster: Cluster, config: ServiceConfig) -> bool:
    """Delete all that a stopped model has learned, but not its reports. False if there is none."""
    require_access(cluster, config, "reset")
    with attempting(f"reset {config.name}"):
        group = Group(cluster, config)
        group.require_own_members()
        # A log that the model has read from is its own, however damaged it is now.
        read_log = any(commit.log_offset for commit in group.commits)
        held = [
            (role == "log" and read_log) or holds_own_records(cluster, config, role)
            for role in _DELETED
        ]
        group.require_own_offsets()
        own = {config.topic("log"), *config.source_topics, *group.topics_read()}
    if others := {each.topic for each in group.offsets} - own:
        raise ConfigError(
            f"The consumer group {config.name} also has offsets in {', '.join(sorted(others))}, "
            "which the model never read. If no other program needs them, remove them with "
            "`kafka-consumer-groups.sh --delete-offsets`, and reset again."
        )
    if not group.offsets and not any(held):
        return False  # Empty topics may be anyone's.
    # First, because this is the step that Kafka refuses while a worker runs.
    cluster.delete_group(config.name)
    cluster.delete_topics(list(map(config.topic, _DELETED)))
    return True
