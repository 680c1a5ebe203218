"""Starting over: forgetting a model, or moving it back to the start of a topic."""

from driftline.broker.cluster import Cluster
from driftline.consumer.config import ServiceConfig
from driftline.consumer.topics import require_access


def forget_model(cluster: Cluster, config: ServiceConfig) -> None:
    """Delete all that a stopped model has learned. Predictions and other reports stay."""
    require_access(cluster, config, "reset")
    # First, because this is the step that Kafka refuses while a worker runs.
    cluster.delete_group(config.name)
    cluster.delete_topics([config.topic("log"), config.topic("state"), config.topic("rules")])
