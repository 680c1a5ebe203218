"""Sending a control to a model's shards, and waiting for them to obey."""

import logging
import time
from contextlib import closing, suppress
from pathlib import Path

from confluent_kafka import KafkaException

from driftline.broker.acls import explaining_denials
from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, BrokerError, attempting
from driftline.broker.group_offsets import group_offset_reader
from driftline.consumer.acls import acls_for
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata, from_json
from driftline.consumer.log.controls import CONTROL_KEY, Control
from driftline.consumer.ownership import require_ownership
from driftline.consumer.state.compatibility import model_to_load
from driftline.consumer.topics import REQUIRED_SETTINGS, create_own_topics, require_access
from driftline.consumer.transaction import OutputBatch, unmasking_fatal_errors
from driftline.errors import ConfigError, DriftlineError, InputError
from driftline.pipeline.spec import PipelineSpec

OBEY_SECONDS = 120.0
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


def load_control(config: ServiceConfig, path: Path) -> Control:
    """The file's model, carried over to the config's features and learner."""
    try:
        model = model_to_load(config, path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    was, now = model.model.options.kind, config.learner.kind
    other_kind = f"learner.kind was {was} and is now {now}" if was != now else None
    if difference := other_kind or config.difference_from(model.schema):
        log.warning("The file's model is carried over to this config: %s.", difference)
    model.reconfigure(PipelineSpec(model=config.spec.model))
    return Control("load", model.to_bytes())


def send_control(
    cluster: Cluster, config: ServiceConfig, control: Control, shard: int | None
) -> bool:
    """Write a control to the log. True once every shard has applied it; False if none runs."""
    assert control.action != "reconfigure", "only the service sends that"
    shards = config.chosen_shards(shard)
    require_access(cluster, config, control.action)
    acls = acls_for(config, control.action)
    with attempting(f"{control.action} {config.name}"), explaining_denials(cluster, acls):
        if control.action != "load" and not cluster.partition_count(config.topic("log")):
            raise DriftlineError(f"There is no model named {config.name} yet.")
        require_ownership(cluster, config, ["log"])
        create_own_topics(cluster, config, REQUIRED_SETTINGS)
        offsets = _write(cluster, config, control, shards)
    with attempting(f"see whether the {control.action}, which is in the log, has taken effect"):
        return _wait_until_passed(cluster, config, offsets)


@unmasking_fatal_errors()
def _write(
    cluster: Cluster, config: ServiceConfig, control: Control, shards: list[int]
) -> dict[int, int]:
    """Returns where it landed. One id for all commands keeps two loads from being interleaved."""
    producer = cluster.producer(
        {"transaction.timeout.ms": 30_000}, {"transactional.id": config.control_transactions}
    )
    records = control.to_log_records()
    outputs = [
        OutputBatch(config.topic("log"), records, [CONTROL_KEY] * len(records), n) for n in shards
    ]
    producer.init_transactions(REQUEST_SECONDS)
    producer.begin_transaction()
    try:
        for output in outputs:
            output.send(producer)
            producer.flush(REQUEST_SECONDS)
        producer.commit_transaction(REQUEST_SECONDS)
    except BaseException:
        # Left open, even by Ctrl-C, it would hide the log from the shards until it timed out.
        with suppress(KafkaException):
            producer.abort_transaction(REQUEST_SECONDS)
        raise
    return {shard: output.offsets[0] for shard, output in zip(shards, outputs, strict=True)}


def _wait_until_passed(cluster: Cluster, config: ServiceConfig, offsets: dict[int, int]) -> bool:
    deadline, topic = time.monotonic() + OBEY_SECONDS, config.topic("log")
    with closing(group_offset_reader(cluster, config.name)) as group:
        while True:
            committed = group.committed(topic, list(offsets))
            if all(n in committed and committed[n].offset > at for n, at in offsets.items()):
                break
            if not cluster.has_members(config.name):
                return False
            if time.monotonic() > deadline:
                raise BrokerError(
                    f"The service has not come to it in {OBEY_SECONDS:g} s; its log says why. The "
                    "command stays in force, and takes effect when the service gets there."
                )
            time.sleep(_POLL_SECONDS)
    for shard, at in committed.items():
        if refusal := from_json(at.metadata or "", CommitMetadata, "The commit metadata").refusal:
            raise ConfigError(f"Shard {shard} keeps the model that it had. {refusal}")
    return True
