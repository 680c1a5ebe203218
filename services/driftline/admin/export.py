"""Copying a model out of Kafka. This only reads, so the service may be running or stopped."""

import time
from contextlib import closing

from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, BrokerError, attempting
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata
from driftline.consumer.log.reader import LogReader
from driftline.consumer.ownership import Group, holds_own_records
from driftline.consumer.recovery import read_latest
from driftline.consumer.shard import Shard
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.consumer.topics import require_access
from driftline.errors import ConfigError, DriftlineError
from driftline.pipeline.pipeline import Pipeline


def export_model(
    cluster: Cluster, config: ServiceConfig, shard: int | None, replay: bool = True
) -> Pipeline:
    if shard is None and config.shards > 1:
        raise ConfigError(f"{config.name} is {config.shards} models. Choose one with --shard.")
    (number,) = config.chosen_shards(shard)
    pipeline = committed_pipeline(cluster, config, number, replay)
    pipeline.keep_only_model()
    pipeline.time_field = config.input.time
    return pipeline


def committed_pipeline(
    cluster: Cluster, config: ServiceConfig, shard: int, replay: bool = True
) -> Pipeline:
    """A shard's pipeline at its last commit, or without `replay` at its last checkpoint."""
    require_access(cluster, config, "export")

    def rebuilt(checkpoint: Checkpoint, commit: CommitMetadata) -> Pipeline:
        if not replay:
            pipeline = Pipeline.from_bytes(checkpoint.model)
            pipeline.restore_tables(checkpoint.pieces)
            return pipeline
        return _replayed(cluster, config, Shard.restored(config, shard, checkpoint, commit))

    with attempting(f"read the model {config.name}"):
        exists = cluster.partition_count(config.topic("state")) > shard
        if exists and not Group(cluster, config).commits:
            holds_own_records(cluster, config, "state")
        if exists and (pipeline := read_latest(cluster, config, shard, rebuilt)):
            return pipeline
    raise DriftlineError(f"There is no model named {config.name} yet.")


def _replayed(cluster: Cluster, config: ServiceConfig, shard: Shard) -> Pipeline:
    with closing(LogReader(cluster, config, [shard.log_start])) as log:
        heard_at = time.monotonic()
        while shard.replaying:
            if log.backlog:
                entry = log.backlog.popleft()
                shard.apply(entry.offset, entry.content)
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > REQUEST_SECONDS:
                raise BrokerError(
                    f"{config.topic('log')} ends before the model's place in it. --checkpoint "
                    "exports the model as it was last saved."
                )
            else:
                log.fetch(1)
    return shard.pipeline
