"""Telling a stray record from a topic in a format that this config cannot read."""

import logging
from collections import defaultdict
from dataclasses import replace

from driftline.consumer.config import ServiceConfig
from driftline.consumer.lanes import partition_of
from driftline.consumer.merge import InputRecords
from driftline.errors import ConfigError
from driftline.records.decoding import Reject
from driftline.wire.framing import NO_REGISTRY, looks_framed

# One such record must not stop a service, and a topic of them must not be thrown away.
LONGEST_RUN = 10

log = logging.getLogger(__name__)


class FormatGuard:
    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        # Positions, not counts: a rollback brings the same records again.
        self._runs = defaultdict[str, set[tuple[int, int]]](set)
        self._reported: set[str] = set()

    def review(self, records: InputRecords, rejects: list[Reject]) -> list[Reject]:
        """`rejects`, with frames named as such. Raises ConfigError at a run of them."""
        if self._config.schema_registry is None:
            rejects = [
                replace(reject, cause=NO_REGISTRY.cause, detail=NO_REGISTRY.detail)
                if looks_framed(records.payloads[reject.index])
                else reject
                for reject in rejects
            ]
        suspects = {r.index: r for r in rejects if r.cause in ("no_registry", "unusable_schema")}
        if suspects or self._runs:
            self._follow_runs(records, suspects)
        return rejects

    def _follow_runs(self, records: InputRecords, suspects: dict[int, Reject]) -> None:
        lanes, offsets = records.partitions.tolist(), records.offsets.tolist()
        topics = {lane: partition_of(self._config, lane).topic for lane in set(lanes)}
        first: dict[str, Reject] = {}
        for row, lane in enumerate(lanes):
            topic = topics[lane]
            if suspect := suspects.get(row):
                first.setdefault(topic, suspect)
                self._runs[topic].add((lane, offsets[row]))
                if len(self._runs[topic]) >= LONGEST_RUN:
                    raise ConfigError(
                        f"{topic} has {LONGEST_RUN} records in a row that cannot be read: "
                        f"{suspect.detail}. The service carries on from its last commit when it "
                        "is started again."
                    )
            elif records.payloads[row]:
                self._runs.pop(topic, None)
        for topic in first.keys() - self._reported:
            log.error("Rejecting a record of %s: %s", topic, first[topic].detail)
        self._reported |= first.keys()
