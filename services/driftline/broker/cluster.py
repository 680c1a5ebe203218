"""A Kafka cluster as its clients see it: making clients, waiting for it, managing topics."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType, TopicDescription
from confluent_kafka.cimpl import NewTopic

from driftline.broker.client_log import ClientLog
from driftline.broker.handshake import refusal, setup_advice, stated_refusal
from driftline.broker.secrets import Redactor
from driftline.broker.settings import (
    COMMON_DEFAULTS,
    CONSUMER_DEFAULTS,
    CONSUMER_FIXED,
    MAX_TOPIC_LENGTH,
    PRODUCER_DEFAULTS,
    PRODUCER_FIXED,
    TOPIC_NAME,
    ClientSettings,
    resolved,
)
from driftline.errors import ConfigError, DriftlineError

REQUEST_SECONDS = 10.0
_PROBE_SECONDS = 1.0
_SPREAD_SECONDS = 5.0
_REMINDER_SECONDS = 15.0

_NONE: ClientSettings = {}

Client = TypeVar("Client")
Resource = tuple[str, str]  # its kind and its name

log = logging.getLogger(__name__)


class BrokerError(DriftlineError):
    """Kafka cannot be reached, or refuses a request."""


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    partitions: int = 1
    config: Mapping[str, str] = field(default_factory=dict)


def replication_settings(replicas: int) -> dict[str, str]:
    return {"min.insync.replicas": "2" if replicas > 2 else "1"}


class CreationDeniedError(BrokerError):
    def __init__(self, topics: list[Topic]) -> None:
        names = ", ".join(topic.name for topic in topics)
        super().__init__(f"This Kafka account may not create topics, and needs {names}.")
        self.topics = topics


@dataclass(frozen=True, slots=True)
class TopicIdentity:
    id: str  # differs for a topic that was deleted and created again
    partitions: int

    @classmethod
    def of(cls, described: TopicDescription) -> "TopicIdentity":
        return cls(str(described.topic_id), len(described.partitions))


class Cluster:
    """Built from a user's librdkafka settings, which every client made here receives.

    A client's `defaults` yield to the user's settings, and its `fixed` settings override them.
    """

    commits_offsets_in_transactions = True

    def __init__(self, settings: ClientSettings) -> None:
        self.settings = settings
        self._expanded = resolved(settings)
        self._log = ClientLog(self._expanded)

    def producer(self, defaults: ClientSettings = _NONE, fixed: ClientSettings = _NONE) -> Producer:
        return self._client(
            Producer, {**PRODUCER_DEFAULTS, **defaults}, {**PRODUCER_FIXED, **fixed}
        )

    def consumer(
        self, group: str, defaults: ClientSettings = _NONE, fixed: ClientSettings = _NONE
    ) -> Consumer:
        """Reads committed records from explicit offsets, and never commits or skips by itself."""
        fixed = {**CONSUMER_FIXED, "group.id": group, **fixed}
        return self._client(Consumer, {**CONSUMER_DEFAULTS, **defaults}, fixed)

    @property
    def group_protocol(self) -> str:
        return str(self._expanded.get("group.protocol", "classic"))

    @cached_property
    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {"allow.auto.create.topics": False})

    def wait_until_up(self, stop: Event | None = None, timeout: float | None = None) -> bool:
        """Block until a broker answers. False if `stop` is set first.

        An error after `timeout`, or as soon as the brokers refuse this client.
        """
        return self._wait(f"Kafka at {self._address}", self._answers, stop, timeout)

    def require_welcome(self, suspect: bool = False) -> None:
        """Raise if the brokers have come to refuse these credentials, as after their rotation.

        Open connections outlive that, so a new client asks, if one was refused or on `suspect`.
        """
        failures = list(self._log.failures)
        self._log.failures.clear()
        if suspect or stated_refusal(failures):
            newcomer = copy(self)  # A new Cluster would read the secrets' files again.
            vars(newcomer).pop("admin", None)
            newcomer._log = ClientLog(self._expanded)
            newcomer._answers()

    def wait_for_topic(
        self, topic: str, stop: Event | None = None, timeout: float | None = None
    ) -> bool:
        """Block until `topic` exists. False if `stop` is set first; an error after `timeout`."""
        return self._wait(f"topic {topic}", lambda: self.partition_count(topic) > 0, stop, timeout)

    def partition_count(self, topic: str) -> int:
        """0 if there is no such topic."""
        _require_topic_name(topic)
        found = self.admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        if found.error is not None and found.error.code() in _TOPIC_REFUSALS:
            raise BrokerError(f"Cannot use topic {topic}: {found.error.str()}.")
        return len(found.partitions)

    def require_topic(self, topic: str) -> None:
        """Waits a little, since one broker can learn of a topic later than another."""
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

    def allowed_operations(self, resources: Collection[Resource]) -> dict[Resource, set[str]]:
        """For each topic and group that Kafka tells of, spelled as kafka-acls spells them."""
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
        """For a new topic."""
        return min(3, self._broker_count())

    def topic_settings(self, topic: str) -> Mapping[str, str]:
        """Empty if this client may not see them."""
        resource = ConfigResource(ResourceType.TOPIC, topic)
        described = self.admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
        try:
            return {key: entry.value for key, entry in described[resource].result().items()}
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

        for trimmed in self.admin.delete_records(
            [TopicPartition(topic, partition, offset)]
        ).values():
            trimmed.add_done_callback(report)

    def _create(self, topic: Topic) -> bool:
        """False if this account may not."""
        replicas = self.replicas()
        config = {**replication_settings(replicas), **topic.config}
        request = NewTopic(topic.name, topic.partitions, replicas, config=config)
        try:
            self.admin.create_topics([request])[topic.name].result()
        except KafkaException as failure:
            if failure.args[0].code() not in _DENIALS:
                raise
            return False
        return True

    @property
    def _address(self) -> object:
        return self.settings.get("bootstrap.servers")

    def _answers(self) -> bool:
        self._log.holding = True
        try:
            answered = self._broker_count() > 0
        except KafkaException:
            answered = False
        self.admin.poll(0)
        if answered:
            self._log.failures.clear()
        elif cause := refusal(list(self._log.failures), self._expanded):
            raise BrokerError(f"Cannot connect to Kafka at {self._address}: {cause}")
        self._log.release()
        return answered

    def _broker_count(self) -> int:
        return len(self.admin.list_topics(timeout=2 * _PROBE_SECONDS).brokers)

    def _wait(
        self, what: str, is_there: Callable[[], bool], stop: Event | None, timeout: float | None
    ) -> bool:
        stop = stop or Event()
        started = time.monotonic()
        remind_at = started + _PROBE_SECONDS
        while not stop.is_set():
            try:
                if is_there():
                    return True
            except KafkaException:
                self.admin.poll(0)  # Logs librdkafka's own account of the failure.
            now = time.monotonic()
            if timeout is not None and now - started > timeout:
                raise BrokerError(f"Cannot reach {what} after {timeout:g} s.")
            if now >= remind_at:
                log.warning("Waiting for %s", what)
                remind_at = now + _REMINDER_SECONDS
            stop.wait(min(_PROBE_SECONDS, 0.05 + (now - started) / 4))
        return False

    def _client(
        self,
        kind: Callable[[dict[str, Any]], Client],
        defaults: ClientSettings,
        fixed: ClientSettings,
    ) -> Client:
        settings = {**COMMON_DEFAULTS, **defaults, **self._expanded, **fixed}
        try:
            return kind({**settings, "logger": self._log})
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            redact = Redactor(self.settings, self._expanded)
            raise ConfigError(setup_advice(cause) or f"kafka: {redact(cause)}") from None


_IN_USE = "it has members. Stop every replica first; a killed one counts until its session ends."
_DENIALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
_TOPIC_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION)


def _require_topic_name(name: str) -> None:
    if not re.fullmatch(TOPIC_NAME, name) or len(name) > MAX_TOPIC_LENGTH:
        raise ConfigError(
            f"{name!r} cannot name a topic. Use up to {MAX_TOPIC_LENGTH} of A-Z, a-z, 0-9, dot, "
            "_ and -."
        )


@contextmanager
def attempting(action: str, harmless: int | None = None) -> Iterator[None]:
    """Report a client's failure as "Cannot `action`", unless its code is `harmless`."""
    try:
        yield
    except KafkaException as failure:
        error: KafkaError = failure.args[0]
        if error.code() != harmless:
            cause = _IN_USE if error.code() == KafkaError.NON_EMPTY_GROUP else error.str()
            raise BrokerError(f"Cannot {action}: {cause}") from None
