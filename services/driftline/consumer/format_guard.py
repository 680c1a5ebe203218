"""Telling a stray record from a topic in a format that this config cannot read."""

import logging
from collections import defaultdict
from dataclasses import replace

from driftline.consumer.config import ServiceConfig
from driftline.consumer.lanes import partition_of
from driftline.consumer.merge import InputRecords
from driftline.errors import ConfigError
from driftline.records.bodies import Unreadable
from driftline.records.decoding import Reject
from driftline.wire.framing import NO_REGISTRY, looks_framed

# One such record must not stop a service, and a topic of them must not be thrown away.
LONGEST_RUN = 10
# These say nothing against the schema that a record was read with.
_OWN_FAULTS = ("bad_id", "bad_feature", "bad_label", "too_large")

log = logging.getLogger(__name__)


class FormatGuard:
    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        # Positions, not counts: a rollback brings the same records again.
        self._runs = defaultdict[str, set[tuple[int, int]]](set)
        self._reported: set[str] = set()

    def review(
        self, records: InputRecords, opened: InputRecords, rejects: list[Reject]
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
            elif reject.cause == "bad_id" and type(key := opened.keys[reject.index]) is Unreadable:
                suspects[reject.index] = f"in the key, {key.detail}"
        if suspects or self._runs:
            self._follow_runs(records, suspects)
        return rejects

    def _follow_runs(self, records: InputRecords, suspects: dict[int, str]) -> None:
        lanes, offsets = records.partitions.tolist(), records.offsets.tolist()
        topics = {lane: partition_of(self._config, lane).topic for lane in set(lanes)}
        first: dict[str, str] = {}
        for row, lane in enumerate(lanes):
            topic = topics[lane]
            if fault := suspects.get(row):
                first.setdefault(topic, fault)
                self._extend_run(topic, (lane, offsets[row]), fault)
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
