"""A Kafka cluster's topics and groups: looking at them, creating and deleting them."""

import logging
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from itertools import combinations
from threading import Event
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
    Uuid,
)
from confluent_kafka.admin import ConfigResource, ResourceType, TopicDescription
from confluent_kafka.cimpl import NewTopic

from driftline.broker.connection import REQUEST_SECONDS, BrokerError, Connection, attempting
from driftline.broker.settings import MAX_TOPIC_LENGTH, TOPIC_NAME, UNCOMMITTED
from driftline.errors import ConfigError

_SPREAD_SECONDS = 5.0
_DENIALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
_OFFSETS_PER_REQUEST = 2000
_TOPIC_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION)
_SETTING_REFUSALS = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
)

Resource = tuple[str, str]  # its kind and its name

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Topic:
    """A topic to create. It needs its `config`, and gets what the cluster allows of `tuning`."""

    name: str
    partitions: int = 1
    config: Mapping[str, str] = field(default_factory=dict)
    tuning: Mapping[str, str] = field(default_factory=dict)


def replication_settings(replicas: int) -> dict[str, str]:
    return {"min.insync.replicas": "2" if replicas > 2 else "1"}


class CreationDeniedError(BrokerError):
    """The account may not create topics that it needs."""

    def __init__(self, topics: list[Topic]) -> None:
        names = ", ".join(topic.name for topic in topics)
        super().__init__(f"This Kafka account may not create topics, and needs {names}.")
        self.topics = topics


@dataclass(frozen=True, slots=True)
class TopicIdentity:
    """A topic's id and size."""

    id: str  # differs for a topic that was deleted and created again
    partitions: int

    @property
    def has_id(self) -> bool:
        """False on brokers before Kafka 2.8, where every topic's is zero."""
        return self.id != str(Uuid(0, 0))

    @classmethod
    def of(cls, described: TopicDescription) -> "TopicIdentity":
        return cls(str(described.topic_id), len(described.partitions))


class Cluster(Connection):
    """A connection with administrative requests."""

    commits_offsets_in_transactions = True

    def wait_for_topic(
        self, topic: str, stop: Event | None = None, timeout: float | None = None
    ) -> bool:
        """Block until `topic` exists. False if `stop` is set first; an error after `timeout`."""
        return self._wait(f"topic {topic}", lambda: self.partition_count(topic) > 0, stop, timeout)

    def partition_count(self, topic: str) -> int:
        """The number of partitions, or 0 if there is no such topic."""
        _require_topic_name(topic)
        found = self.admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        if found.error is not None and found.error.code() in _TOPIC_REFUSALS:
            raise BrokerError(f"Cannot use topic {topic}: {found.error.str()}.")
        return len(found.partitions)

    def require_topic(self, topic: str) -> None:
        """Refuse a missing topic, after a wait: one broker can learn of it later than another."""
        deadline = time.monotonic() + _SPREAD_SECONDS
        while not self.partition_count(topic):
            if time.monotonic() > deadline:
                raise BrokerError(f"The topic {topic} was deleted while the model was using it.")
            time.sleep(0.1)

    def identify(self, topic: str) -> TopicIdentity:
        self.require_topic(topic)
        return TopicIdentity.of(self.ask_description(topic).result())

    def ask_description(self, topic: str) -> Future[TopicDescription]:
        wanted = TopicCollection([topic])
        return self.admin.describe_topics(wanted, request_timeout=REQUEST_SECONDS)[topic]

    def has_members(self, group: str) -> bool:
        groups = self.admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result().valid
        idle = (ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)
        return any(each.group_id == group and each.state not in idle for each in groups)

    def assigned_topics(self, group: str) -> set[str]:
        """The topics that a group's members are reading."""
        if not self.has_members(group):
            return set()
        described = self.admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
        members = described[group].result().members
        return {each.topic for member in members for each in member.assignment.topic_partitions}

    def group_offsets(self, group: str) -> list[TopicPartition]:
        """A group's committed offsets, in all the topics that this account may describe."""
        # The admin client can list them in one call, but librdkafka crashes in it if the group's
        # coordinator has moved or is still starting.
        topics = self.admin.list_topics(timeout=REQUEST_SECONDS).topics
        wanted = [TopicPartition(name, n) for name in topics for n in topics[name].partitions]
        found: list[TopicPartition] = []
        with closing(self.consumer(group, fixed=UNCOMMITTED)) as reader:
            for start in range(0, len(wanted), _OFFSETS_PER_REQUEST):
                asked = wanted[start : start + _OFFSETS_PER_REQUEST]
                found += reader.committed(asked, REQUEST_SECONDS)
        return [each for each in found if each.offset >= 0]

    def member_client_ids(self, group: str) -> list[str]:
        described = self.admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
        try:
            return [member.client_id for member in described[group].result().members]
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            return []

    def allowed_operations(self, resources: Collection[Resource]) -> dict[Resource, set[str]]:
        """What this account may do to each topic and group, as kafka-acls spells it."""
        asking = {"include_authorized_operations": True, "request_timeout": REQUEST_SECONDS}
        answers: dict[Resource, Future[Any]] = {}
        for kind, name in resources:
            if kind == "topic":
                _require_topic_name(name)
                wanted = TopicCollection([name])
                answers[kind, name] = self.admin.describe_topics(wanted, **asking)[name]
            elif kind == "group":
                answers[kind, name] = self.admin.describe_consumer_groups([name], **asking)[name]
        allowed: dict[Resource, set[str]] = {}
        for resource, answer in answers.items():
            try:
                operations = answer.result().authorized_operations or ()
            except KafkaException as failure:
                if failure.args[0].code() in _DENIALS:
                    allowed[resource] = set()
                continue
            names = {operation.name.title().replace("_", "") for operation in operations}
            # A list without the operation that has just succeeded is not to be believed.
            if "Describe" in names:
                allowed[resource] = names
        return allowed

    def replicas(self) -> int:
        """The replication factor for a new topic."""
        return min(3, self._broker_count())

    def topic_settings(self, topic: str) -> Mapping[str, str]:
        """A topic's configuration, which is empty if this client may not see it."""
        resource = ConfigResource(ResourceType.TOPIC, topic)
        described = self.admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
        try:
            entries = described[resource].result()
            return {key: entry.value for key, entry in entries.items() if entry.value is not None}
        except KafkaException as failure:
            if failure.args[0].code() not in _DENIALS:
                raise
            return {}

    def create_topics(self, topics: Iterable[Topic]) -> None:
        """Create those that are missing. One that exists is left exactly as it is."""
        missing = [topic for topic in topics if not self.partition_count(topic.name)]
        for done, topic in enumerate(missing):
            with attempting(f"create topic {topic.name}", KafkaError.TOPIC_ALREADY_EXISTS):
                if not self._create(topic):
                    raise CreationDeniedError(missing[done:])
            log.info("Created topic %s", topic.name)
        for topic in missing:
            self.wait_for_topic(topic.name, timeout=REQUEST_SECONDS)

    def delete_topics(self, topics: Iterable[str]) -> None:
        for name, deleted in self.admin.delete_topics(list(topics)).items():
            with attempting(f"delete topic {name}", KafkaError.UNKNOWN_TOPIC_OR_PART):
                deleted.result()

    def delete_group(self, group: str) -> None:
        """Forget a group's offsets. Kafka refuses while the group has members."""
        with attempting(f"delete consumer group {group}", KafkaError.GROUP_ID_NOT_FOUND):
            self.admin.delete_consumer_groups([group])[group].result()

    def trim(self, topic: str, partition: int, offset: int) -> None:
        """Delete the records below `offset`, in the background. A failure is only logged."""

        def report(trimmed: Future[Any]) -> None:
            if error := trimmed.exception():
                log.warning("Cannot trim %s, so it keeps growing: %s", topic, error)

        below = TopicPartition(topic, partition, offset)
        self.admin.delete_records([below])[below].add_done_callback(report)

    def _create(self, topic: Topic) -> bool:
        """False if this account may not."""
        replicas = self.replicas()
        tuning = {**replication_settings(replicas), **topic.tuning}
        # Each vendor words a refusal in its own way, so the most that it allows is found by trial.
        for kept in _largest_first(tuning):
            config = {**kept, **topic.config}
            request = NewTopic(topic.name, topic.partitions, replicas, config=config)
            try:
                self.admin.create_topics([request])[topic.name].result()
            except KafkaException as failure:
                error: KafkaError = failure.args[0]
                if error.code() in _DENIALS:
                    return False
                if error.code() not in _SETTING_REFUSALS:
                    raise
            else:
                if refused := ", ".join(key for key in tuning if key not in kept):
                    log.info("The cluster chooses %s for %s itself", refused, topic.name)
                return True
        needs = ", ".join(f"{key}={value}" for key, value in topic.config.items())
        raise BrokerError(
            f"Cannot create topic {topic.name}{needs and f', which needs {needs}'}: {error.str()}"
        )


def _largest_first(settings: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Every subset of `settings`."""
    for size in range(len(settings), -1, -1):
        yield from map(dict, combinations(settings.items(), size))


def _require_topic_name(name: str) -> None:
    if not re.fullmatch(TOPIC_NAME, name) or len(name) > MAX_TOPIC_LENGTH:
        raise ConfigError(
            f"{name!r} cannot name a topic. Use up to {MAX_TOPIC_LENGTH} of A-Z, a-z, 0-9, dot, "
            "_ and -."
        )
