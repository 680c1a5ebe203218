"""Taking the wire format off input records, and noticing a topic that is in another format."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from driftline.broker.settings import ClientSettings
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION, topic_partition_of
from driftline.decoding.bodies import Unreadable
from driftline.decoding.events import Reject
from driftline.errors import ConfigError
from driftline.serdes.deserializer import Deserializer
from driftline.serdes.framing import NO_REGISTRY, looks_framed

# How long one iteration waits for a schema.
LOOKUP_SECONDS = 0.05


class RecordDeserializer:
    """Deserializes values and keys with the schema registry."""

    def __init__(self, config: ServiceConfig, settings: ClientSettings) -> None:
        names = [*config.features, config.input.id, config.label_id, config.shard_by]
        target = config.target.name if config.target else None
        self._values = Deserializer(settings, filter(None, [*names, config.input.time, target]))
        formats = config.input.key_format, config.label_key_format
        # By whether a record is a label.
        self._framed_keys = np.array(formats) == "registry"
        self._keys = Deserializer(settings) if self._framed_keys.any() else None

    @property
    def outage(self) -> str | None:
        return self._values.outage or (self._keys.outage if self._keys else None)

    def deserialize(self, records: InputRecords) -> InputRecords:
        """The records with bodies for payloads, up to the first whose schema is not at hand."""
        values = self._values.deserialize(records.payloads.tolist(), LOOKUP_SECONDS)
        keys = records.keys[: len(values)]
        if self._keys and values:
            is_label = records.partitions[: len(values)] >= FIRST_LABEL_PARTITION
            framed = self._framed_keys[is_label.astype(np.intp)]
            wrapped = np.where(framed, keys, np.array(None))
            bodies = self._keys.deserialize(wrapped.tolist(), LOOKUP_SECONDS)
            count = len(bodies)
            keys = np.where(framed[:count], np.fromiter(bodies, object), keys[:count])
        payloads = np.fromiter(values, object, len(keys))
        return replace(records[: len(keys)], payloads=payloads, keys=keys)


# One such record must not stop a service, and a topic of them must not be thrown away.
LONGEST_RUN = 10
# These say nothing against the schema that a record was read with.
_OWN_FAULTS = ("bad_id", "bad_feature", "bad_label", "too_large")

log = logging.getLogger(__name__)


class FormatGuard:
    """Stops the service at a run of framed records that cannot be read."""

    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        # Positions, not counts: a rollback brings the same records again.
        self._runs = defaultdict[str, set[tuple[int, int]]](set)
        self._reported: set[str] = set()

    def review(
        self, records: InputRecords, deserialized: InputRecords, rejects: list[Reject]
    ) -> list[Reject]:
        """`rejects`, with frames named as such. Raises ConfigError at a run of unreadable ones."""
        if self._config.schema_registry is None:
            rejects = [
                replace(reject, cause=NO_REGISTRY.cause, detail=NO_REGISTRY.detail)
                if looks_framed(records.payloads[reject.index])
                else reject
                for reject in rejects
            ]
        suspects: dict[int, str] = {}
        for reject in rejects:
            # Every registry counts from 1, so a wrong one may well have another schema of this id.
            if reject.cause not in _OWN_FAULTS and looks_framed(records.payloads[reject.index]):
                suspects[reject.index] = reject.detail
            elif (
                reject.cause == "bad_id"
                and type(key := deserialized.keys[reject.index]) is Unreadable
            ):
                suspects[reject.index] = f"in the key, {key.detail}"
        if suspects or self._runs:
            self._follow_runs(records, suspects)
        return rejects

    def _follow_runs(self, records: InputRecords, suspects: dict[int, str]) -> None:
        source_partitions, offsets = records.partitions.tolist(), records.offsets.tolist()
        topics = {
            source_partition: topic_partition_of(self._config, source_partition).topic
            for source_partition in set(source_partitions)
        }
        first: dict[str, str] = {}
        for row, source_partition in enumerate(source_partitions):
            topic = topics[source_partition]
            if fault := suspects.get(row):
                first.setdefault(topic, fault)
                self._extend_run(topic, (source_partition, offsets[row]), fault)
            elif records.payloads[row]:
                self._runs.pop(topic, None)
        for topic in first.keys() - self._reported:
            log.error("Rejecting a record of %s: %s", topic, first[topic])
        self._reported |= first.keys()

    def _extend_run(self, topic: str, position: tuple[int, int], fault: str) -> None:
        if self._config.input.wrong_format == "reject":
            return
        self._runs[topic].add(position)
        if len(self._runs[topic]) >= LONGEST_RUN:
            raise ConfigError(
                f"{topic} has {LONGEST_RUN} records in a row that cannot be read: {fault}. Check "
                "that schema_registry.url is the registry that their producer uses; started again, "
                "the service carries on from its last commit. To go on without such records, set "
                "input.wrong_format to reject."
            )
