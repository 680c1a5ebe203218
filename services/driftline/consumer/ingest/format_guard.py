"""Noticing a topic whose records are all rejected, as when it is in another format."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION
from driftline.decoding.bodies import Unreadable
from driftline.decoding.events import Reject
from driftline.errors import ConfigError
from driftline.serdes.framing import NO_REGISTRY, looks_framed, other_framing

# One such record must not stop a service, and a topic of them must not be thrown away.
LONGEST_RUN = 10
WARNING_SECONDS = 60
# These say nothing against the schema that a record was read with.
_OWN_FAULTS = ("bad_id", "bad_feature", "bad_label", "bad_time", "bad_shard_key", "too_large")

log = logging.getLogger(__name__)


class _Run:
    """One topic's latest records in a row that have some kind of fault."""

    def __init__(self) -> None:
        # Positions, not counts: a rollback brings the same records again.
        self.positions: set[tuple[int, int]] = set()

    def follow(
        self, records: InputRecords, counted: NDArray[np.bool_], faulty: list[int]
    ) -> Iterator[int]:
        """The faulty rows at which the run is long. Any other counted row ends it."""
        sound = counted.copy()
        sound[faulty] = False
        sound_before, passed = sound.cumsum(), 0
        for row in faulty:
            if sound_before[row] > passed:
                passed = sound_before[row]
                self.positions.clear()
            if len(self.positions) < LONGEST_RUN:
                self.positions.add((int(records.partitions[row]), int(records.offsets[row])))
            if len(self.positions) == LONGEST_RUN:
                yield row
        if sound.sum() > passed:
            self.positions.clear()


class FormatGuard:
    """Stops the service at a run of records in a format it cannot read, and logs other runs."""

    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        self._unreadable = {topic: _Run() for topic in config.source_topics}
        self._rejected = {topic: _Run() for topic in config.source_topics}
        self._reported: set[str] = set()
        self._warned: dict[str, float] = {}

    def review(
        self, records: InputRecords, deserialized: InputRecords, rejects: list[Reject]
    ) -> list[Reject]:
        """`rejects`, with framings named. Raises ConfigError at a run of unreadable records."""
        if not rejects and not any(run.positions for run in self._rejected.values()):
            return rejects
        named, faults = {}, {}
        for reject in sorted(rejects):
            named[reject.index], fault = self._examined(records, deserialized, reject)
            if fault:
                faults[reject.index] = fault
        are_labels, bodies = records.partitions >= FIRST_LABEL_PARTITION, deserialized.payloads
        filled = (bodies != b"") & np.not_equal(bodies, np.array(None))
        for is_label, topic in enumerate(self._config.source_topics):
            own = are_labels == is_label
            counted, rows = own & filled, [row for row in faults if own[row]]
            for row in self._unreadable[topic].follow(records, counted, rows):
                if self._config.input.wrong_format == "stop":
                    raise self._refusal(topic, faults[row], named[row])
            if rows and topic not in self._reported:
                self._reported.add(topic)
                log.error("Rejecting a record of %s: %s", topic, faults[rows[0]])
            rows = [row for row in named if own[row]]
            if in_run := list(self._rejected[topic].follow(records, counted, rows)):
                self._warn(topic, named[in_run[0]])
        return list(named.values())

    def _examined(
        self, records: InputRecords, deserialized: InputRecords, reject: Reject
    ) -> tuple[Reject, str | None]:
        """The reject under its true cause, and what is wrong with its format, if anything."""
        row = reject.index
        if reject.cause in _OWN_FAULTS:
            key = deserialized.keys[row]
            in_key = reject.cause == "bad_id" and type(key) is Unreadable
            return reject, f"in the key, {key.detail}" if in_key else None
        payload, (headers,) = records.payloads[row], records.headers(np.s_[row : row + 1])
        # Every registry counts from 1, so a wrong one may well have another schema of this id.
        framed, as_protobuf = looks_framed(payload, headers), reject.cause == "malformed_protobuf"
        found = None if framed else other_framing(payload, headers)
        if framed and deserialized.payloads[row] is payload and not self._config.schema_registry:
            found = NO_REGISTRY
        if found:
            reject = replace(reject, cause=found.cause, detail=found.detail)
        unreadable = found or framed or as_protobuf or reject.cause == "unusable_schema"
        return reject, reject.detail if unreadable else None

    def _refusal(self, topic: str, fault: str, reject: Reject) -> ConfigError:
        source = self._config.input if topic == self._config.input.topic else self._config.labels
        check = "Check that schema_registry.url is the registry that their producer uses"
        if reject.cause == "unsupported_format":
            check = "Name a topic of JSON, or one in Confluent's wire format"
        elif source and source.protobuf and reject.cause != "bad_id":
            check = f"Check that their producer writes {source.protobuf.message}"
        return ConfigError(
            f"{topic} has {LONGEST_RUN} records in a row that cannot be read: {fault}. {check}; "
            "started again, the service carries on from its last commit. To go on without such "
            "records, set input.wrong_format to reject."
        )

    def _warn(self, topic: str, reject: Reject) -> None:
        """A reject's detail may quote the record, and so stays out of the log."""
        if (now := time.monotonic()) - self._warned.get(topic, -math.inf) >= WARNING_SECONDS:
            self._warned[topic] = now
            log.warning(
                "At least %d records in a row of %s were rejected, the last as %s. %s says why",
                *(LONGEST_RUN, topic, reject.cause, self._config.topic("rejected")),
            )
