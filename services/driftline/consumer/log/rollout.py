"""Deciding when an edited config reaches the model, and writing that into the log."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from confluent_kafka import KafkaException

from driftline.broker.cluster import Cluster
from driftline.consumer.config import ServiceConfig
from driftline.consumer.log.controls import CONTROL_KEY, Control
from driftline.consumer.transaction import OutputBatch
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.spec import PipelineSpec, with_features_of
from driftline.records.schema import Schema

# Longer than a pod takes to restart, so that a member that is away for a moment still counts.
SETTLE_SECONDS = 20.0
_LOOK_SECONDS = 1.0

log = logging.getLogger(__name__)


class _Shard(Protocol):
    pipeline: Pipeline
    refused_spec: PipelineSpec | None


def members_with(cluster: Cluster, config: ServiceConfig) -> list[bool]:
    """For each member of the group, whether it has this config's spec. Its client id tells."""
    digest = config.spec.digest
    return [client_id.endswith(digest) for client_id in cluster.member_client_ids(config.name)]


class Rollout:
    """Sends a replica's spec to the shards once every member of the group has it.

    Until then each shard keeps the spec that it has, whichever replica owns it.
    """

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        # A replica that has always been alone waits for nobody.
        self.had_company = False
        self._cluster, self._config, self._spec = cluster, config, config.spec
        self.restart()

    def restart(self) -> None:
        """Begin afresh, for a new worker."""
        # What ingest must decode: the config's features, and those that a shard still reads.
        self.input_schema = self._spec.input_schema
        # Whether some shard has another spec than the config's.
        self.pending = False
        self._sent_to: dict[int, PipelineSpec] = {}
        self._next_look, self._agreed_at = -math.inf, math.inf

    def look_again(self) -> None:
        self._next_look = -math.inf

    def look(self, shards: Mapping[int, _Shard]) -> list[OutputBatch]:
        """The controls that are due. They must come before the events that are ingested next."""
        if (now := time.monotonic()) < self._next_look:
            return []
        self._next_look, controls = now + _LOOK_SECONDS, []
        specs = {n: each.pipeline.spec for n, each in shards.items()}
        specs = {n: spec for n, spec in specs.items() if spec != self._spec}
        if specs and not self.pending:
            log.info("The model has other settings, until every replica has this config")
        self.pending = bool(specs)
        # If the model has had this config, only another replica can change that.
        self.had_company |= not specs
        self._sent_to = {n: spec for n, spec in self._sent_to.items() if specs.get(n) == spec}
        if specs == self._sent_to:
            self._agreed_at = math.inf
        elif self._is_agreed(now):
            self._sent_to, controls = specs, self._controls()
        self.input_schema = self._spec.input_schema
        if specs != self._sent_to or any(shards[n].refused_spec == self._spec for n in specs):
            for spec in specs.values():
                self.input_schema = _for_both(spec.input_schema, self.input_schema)
        return controls

    def _is_agreed(self, now: float) -> bool:
        try:
            members = members_with(self._cluster, self._config)
        except KafkaException as failure:
            log.warning("Cannot list the group's members: %s", failure.args[0].str())
            return False
        self.had_company |= len(members) > 1
        self._agreed_at = min(self._agreed_at, now) if all(members) else math.inf
        return now >= self._agreed_at + SETTLE_SECONDS * self.had_company

    def _controls(self) -> list[OutputBatch]:
        """One for every shard, since any of them may get this replica's events."""
        records = Control("reconfigure", self._spec.model_dump_json().encode()).to_log_records()
        topic, keys = self._config.topic("log"), [CONTROL_KEY] * len(records)
        return [OutputBatch(topic, records, keys, shard) for shard in range(self._config.shards)]


def _for_both(in_force: Schema, coming: Schema) -> Schema:
    with suppress(ValueError):  # Together they may exceed a limit.
        return with_features_of(in_force, coming.features)
    return in_force
