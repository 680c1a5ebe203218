"""A worker's place in the model's consumer group, which decides the shards that it owns."""

from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.connection import BrokerError
from driftline.broker.group_offsets import GroupOffsets
from driftline.broker.settings import ClientSettings
from driftline.consumer.config import ServiceConfig

SESSION_SECONDS = 8
# Under the newer protocol the broker decides these, and librdkafka refuses them. A standby hears
# that the owner has gone only in the answer to a heartbeat.
_CLASSIC_DEFAULTS: ClientSettings = {
    "session.timeout.ms": 1000 * SESSION_SECONDS,
    "heartbeat.interval.ms": 100,
}
_CLASSIC_FIXED: ClientSettings = {"partition.assignment.strategy": "cooperative-sticky"}


class GroupMembership(GroupOffsets):
    """A member of the group, subscribed to the log but fetching nothing from it.

    Records come through consumers that last for one assignment, so none can outlive a rebalance.
    """

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        # None until the group has answered; empty for a standby.
        self.shards: frozenset[int] | None = None
        # Grows whenever a shard comes or goes, even if it comes straight back.
        self.changes = 0
        classic = cluster.setting("group.protocol", "classic") == "classic"
        defaults, fixed = (_CLASSIC_DEFAULTS, _CLASSIC_FIXED) if classic else ({}, {})
        # By this the other members know which config it has.
        client_id = f"{cluster.setting('client.id', 'driftline')}-{config.spec.digest}"
        super().__init__(cluster.consumer(config.name, defaults, {**fixed, "client.id": client_id}))
        self._consumer.subscribe(
            [config.topic("log")], self._on_assign, self._on_revoke, self._on_lost
        )

    def poll(self, wait: float) -> None:
        notice = self._consumer.poll(wait)
        if notice is not None and (error := notice.error()):
            if error.fatal() or error.code() == KafkaError._FATAL:
                raise BrokerError(f"Cannot stay in the consumer group: {error.str()}")
            raise KafkaException(error)

    def group_metadata(self) -> Any:
        """What lets the broker refuse a transaction from a member that it has replaced."""
        group_metadata = self._consumer.consumer_group_metadata()
        # An expelled member can end up with blank ones, and those the broker does not check.
        if not self._consumer.memberid():
            raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST, "Expelled from the group"))
        return group_metadata

    def _on_assign(self, consumer: Consumer, gained: list[TopicPartition]) -> None:
        consumer.incremental_assign(
            [TopicPartition(p.topic, p.partition, OFFSET_END) for p in gained]
        )
        consumer.pause(gained)
        self.shards = (self.shards or frozenset()) | {p.partition for p in gained}
        self.changes += bool(gained)

    def _on_revoke(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self.shards = (self.shards or frozenset()) - {p.partition for p in taken}
        self.changes += bool(taken)

    def _on_lost(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self.shards = None
        self.changes += 1
