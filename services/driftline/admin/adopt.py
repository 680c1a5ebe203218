"""Claiming a consumer group, and the offsets and source topics that an operator has chosen."""

from contextlib import closing

import msgspec
from confluent_kafka import TopicPartition

from driftline.broker.acls import explaining_denials
from driftline.broker.cluster import Cluster
from driftline.broker.connection import attempting
from driftline.broker.group_offsets import group_offset_reader
from driftline.consumer.acls import acls_for
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ownership import Group, holds_own_records
from driftline.consumer.recovery import Recovery
from driftline.consumer.topics import REQUIRED_SETTINGS, create_own_topics, require_access


def adopt_model(cluster: Cluster, config: ServiceConfig) -> None:
    """Mark a stopped group as the model's, and tie the model to the config's source topics."""
    require_access(cluster, config, "adopt")
    with (
        attempting(f"adopt {config.name}"),
        explaining_denials(cluster, acls_for(config, "adopt")),
        closing(group_offset_reader(cluster, config.name)) as reader,
    ):
        group = Group(cluster, config)
        group.require_own_members()
        if not group.commits:
            for role in REQUIRED_SETTINGS:
                holds_own_records(cluster, config, role)
        create_own_topics(cluster, config, REQUIRED_SETTINGS)
        recovery, log = Recovery(cluster, reader, reader, config), config.topic("log")
        marks = {}
        for shard in range(config.shards):
            if commit := recovery.commit_metadata(shard):
                moved = msgspec.structs.replace(commit, source_topics=config.source_topics)
                metadata = msgspec.json.encode(moved).decode()
                marks[shard] = TopicPartition(log, shard, commit.log_offset, metadata)
        # Before a shard's first commit, a mark in its input would say that its model was lost.
        inputs = [
            TopicPartition(at.topic, at.partition, at.offset, cluster.identify(at.topic).id)
            for at in group.offsets
            if at.topic in config.source_topics and config.ingesting_shard(at.partition) in marks
        ]
        reader.commit([*marks.values(), *inputs] or [TopicPartition(log, 0, 0)])
