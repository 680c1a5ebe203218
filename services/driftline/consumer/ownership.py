"""Telling a model's own consumer group and topics from another program's of the same names.

The evidence is what every release writes anyway: the metadata of its offsets, and its records.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import closing, suppress

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition

from driftline.broker.acls import require_acls
from driftline.broker.admin_commands import Acl
from driftline.broker.cluster import Cluster
from driftline.broker.group_offsets import group_offset_reader
from driftline.broker.reading import read_to_end
from driftline.consumer.config import OwnTopic, ServiceConfig
from driftline.consumer.formats import CommitMetadata, from_json
from driftline.errors import ConfigError

ADOPT = "`driftline model adopt CONFIG.yaml`"

_STATE_KEY = re.compile(rb"\d+/(chunk/|input/|manifest$|bookmark$)")


class _Logged(msgspec.Struct):
    """What every record of the log has."""

    version: int
    kind: str


class _Published(msgspec.Struct):
    """What every prediction, snapshot, drift event and rejection has."""

    model: str
    examples_learned: int | None = None
    value_size: int | None = None


def require_ownership(cluster: Cluster, config: ServiceConfig, roles: Collection[OwnTopic]) -> None:
    """Refuse a group or topic that is another program's, and a model that reads other topics."""
    group = Group(cluster, config)
    group.require_own_members()
    # A model's topics were checked before its first commit.
    if not group.commits and not holds_own_records(cluster, config, "state"):
        for role in roles:
            holds_own_records(cluster, config, role)
    group.require_own_offsets()


def require_same_sources(config: ServiceConfig, read_before: Sequence[str]) -> None:
    """Refuse another input or labels topic. Adding or removing `labels` moves no model."""
    keys = "input.topic", "labels.topic"
    for key, before, now in zip(keys, read_before, config.source_topics, strict=False):
        if before != now:
            raise ConfigError(
                f"The model {config.name} reads {before}, and this config's {key} is {now}. If "
                "this is another service, give it another name. To move the model to "
                f"{now}, stop it and run {ADOPT} with this config."
            )


class Group:
    """What the consumer group that bears the model's name holds."""

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        self._cluster, self._config = cluster, config
        self.offsets = cluster.group_offsets(config.name)
        self._in_log = [each for each in self.offsets if each.topic == config.topic("log")]
        self.commits = [
            from_json(metadata, CommitMetadata, "The group's commit metadata")
            for each in self._in_log
            if (metadata := each.metadata or "").startswith('{"version":')
        ]

    def require_own_members(self) -> None:
        name = self._config.name
        if others := self._cluster.assigned_topics(name) - {self._config.topic("log")}:
            raise ConfigError(
                f"The consumer group {name} is in use by another program, which reads "
                f"{', '.join(sorted(others))}. Give the model another name."
            )

    def require_own_offsets(self) -> None:
        # `model adopt` marks a group that has no model yet with offset 0 in the log.
        marked = self.commits or any(each.offset == 0 for each in self._in_log)
        read = set() if any(each.source_topics for each in self.commits) else self.topics_read()
        if self.offsets and not marked and not read:
            topics = ", ".join(sorted({each.topic for each in self.offsets}))
            raise ConfigError(
                f"The consumer group {self._config.name} has offsets in {topics} that driftline "
                "did not commit. If they are another program's, give the model another name. If "
                f"you set them for this model, run {ADOPT}."
            )
        for commit in self.commits:
            require_same_sources(self._config, commit.source_topics)
        # Earlier releases name no topics there, but the marks in their input tell.
        others = read.difference(self._config.source_topics)
        if others and self._config.input.topic not in read:
            require_same_sources(self._config, [" and ".join(sorted(others))])

    def topics_read(self) -> set[str]:
        """Those in which an offset bears the model's mark, which is the topic's id."""
        marks = {(each.topic, each.metadata) for each in self.offsets if each.metadata}
        return {topic for topic, mark in marks if mark == self._cluster.identify(topic).id}


def holds_own_records(cluster: Cluster, config: ServiceConfig, role: OwnTopic) -> bool:
    """False for a missing or empty topic. Refuses one whose first record is not the model's."""
    topic = config.topic(role)
    if (first := _first_record(cluster, config.name, topic)) is None:
        return False
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if _is_own(first, role, config.name):
            return True
    raise ConfigError(
        f"The topic {topic} is not this model's: driftline did not write record {first.offset()} "
        f"of its partition {first.partition()}. Nothing was changed. Give the model another name."
    )


def _is_own(record: Message, role: OwnTopic, name: str) -> bool:
    value = record.value() or b""
    if role == "state":
        return bool(_STATE_KEY.match(record.key() or b""))
    if role == "log":
        return bool(msgspec.msgpack.decode(value, type=_Logged))
    found = msgspec.json.decode(value, type=_Published)
    return found.model == name and (found.examples_learned, found.value_size) != (None, None)


def _first_record(cluster: Cluster, group: str, topic: str) -> Message | None:
    if not (partitions := cluster.partition_count(topic)):
        return None
    with closing(group_offset_reader(cluster, group)) as reader:
        ranges = [reader.watermarks(topic, partition) for partition in range(partitions)]
    for partition in (number for number, (first, end) in enumerate(ranges) if first < end):
        require_acls(cluster, [Acl("topic", topic, "Read")])
        start = TopicPartition(topic, partition, OFFSET_BEGINNING)
        with closing(read_to_end(cluster, group, start, {})) as records:
            for record in records:
                return record
    return None
