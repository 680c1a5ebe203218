"""Turning input records into log records and rejections. Keeps no state."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from driftline.consumer.config import ServiceConfig
from driftline.consumer.events import Events, to_log_records
from driftline.consumer.formats import MAX_RECORD_BYTES
from driftline.consumer.merge import InputRecords
from driftline.consumer.routing import shards_of
from driftline.consumer.writer import Parcel
from driftline.records.batch import Batch
from driftline.records.decoding import Decoder
from driftline.records.rejection import Rejection, RejectionCause


@dataclass(frozen=True, slots=True)
class Ingested:
    records: int
    skipped: int
    batch: Batch
    log: list[Parcel] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    rejected_keys: list[bytes | None] = field(default_factory=list)


class Ingest:
    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        self._fingerprint = config.fingerprint
        self._decoder = Decoder(config.to_schema(), config.input.id)

    def prepare(self, records: InputRecords) -> Ingested:
        decoded = self._decoder.decode(records.payloads.tolist())
        ingested = Ingested(len(records), decoded.skipped, decoded.batch)
        for reject in decoded.rejects:
            self._reject(ingested, records, reject.index, reject.cause, reject.detail)
        good = records if len(decoded.kept) == len(records) else records[decoded.kept]
        ids = decoded.ids or _positional_ids(good)
        origin = good.timestamps, good.partitions, good.offsets
        for shard, events in self._by_shard(
            Events(decoded.batch, ids, good.keys.tolist(), *origin)
        ):
            values = []
            for piece, value in to_log_records(events, self._fingerprint):
                if len(value) <= MAX_RECORD_BYTES:
                    values.append(value)
                    continue
                same = (records.partitions == piece.partitions) & (records.offsets == piece.offsets)
                detail = f"its key and features take more than {MAX_RECORD_BYTES} bytes"
                self._reject(ingested, records, int(same.argmax()), "too_large", detail)
            if values:
                topic = self._config.topic("log")
                ingested.log.append(Parcel(topic, values, [None] * len(values), shard))
        return ingested

    def _by_shard(self, events: Events) -> Iterator[tuple[int, Events]]:
        if self._config.shards == 1:
            yield 0, events
            return
        shards = shards_of(events.ids, self._config.shards)
        for shard in np.unique(shards).tolist():
            yield shard, events[np.flatnonzero(shards == shard)]

    def _reject(
        self, into: Ingested, records: InputRecords, row: int, cause: RejectionCause, detail: str
    ) -> None:
        rejection = Rejection.quoting(
            records.payloads[row],
            model=self._config.name,
            topic=self._config.input.topic,
            partition=int(records.partitions[row]),
            offset=int(records.offsets[row]),
            cause=cause,
            detail=detail,
        )
        key = records.keys[row]
        into.rejections.append(rejection)
        into.rejected_keys.append(None if key and len(key) > MAX_RECORD_BYTES else key)


def _positional_ids(records: InputRecords) -> list[str]:
    positions = zip(records.partitions.tolist(), records.offsets.tolist(), strict=True)
    return [f"{partition}-{offset}" for partition, offset in positions]
