"""Noticing that a topic has grown, gone or been replaced, without ever waiting for Kafka."""

import time
from concurrent.futures import Future

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import TopicDescription

from driftline.broker.cluster import Cluster, TopicIdentity

ASK_EVERY_SECONDS = 2.0


class TopicWatch:
    """Polls one topic's description in the background."""

    def __init__(self, cluster: Cluster, topic: str, known: TopicIdentity) -> None:
        self._cluster, self._topic, self._known = cluster, topic, known
        self._answer: Future[TopicDescription] | None = None
        self._asked_at = time.monotonic()

    def has_changed(self) -> bool:
        if self._answer is None and time.monotonic() - self._asked_at > ASK_EVERY_SECONDS:
            self._answer = self._cluster.ask_description(self._topic)
            self._asked_at = time.monotonic()
        if self._answer is None or not self._answer.done():
            return False
        answer, self._answer = self._answer, None
        try:
            now = TopicIdentity.of(answer.result())
        except KafkaException as failure:
            return bool(failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART)
        # Fewer partitions are only a broker that has not heard of the new ones.
        return now.id != self._known.id or now.partitions > self._known.partitions
