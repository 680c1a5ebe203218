"""Turning input records into log records and rejections. What it remembers changes no row."""

import logging
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import MAX_RECORD_BYTES
from driftline.consumer.ingest.deserialize import RecordDeserializer
from driftline.consumer.ingest.format_guard import FormatGuard
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.partitioner import Partitioner
from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION, topic_partition_of
from driftline.consumer.log.batches import Events, to_log_records
from driftline.consumer.transaction import OutputBatch
from driftline.decoding.events import Decoded, Decoder, Reject
from driftline.decoding.labels import LabelDecoder, interleaved
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, NO_TIME
from driftline.records.rejection import Rejection, RejectionCause
from driftline.records.schema import Schema

_UNTIMED_BEFORE_WARNING = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class IngestResult:
    """What became of some input records."""

    records: int
    skipped: int
    batch: Batch
    log: list[OutputBatch] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    rejected_keys: list[bytes | None] = field(default_factory=list)


class IngestTask:
    """Decodes input records and partitions them among the shards."""

    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        self._use(config.spec.input_schema)
        self._partitioner = Partitioner(config)
        self._label_decoder = None
        if (labels := config.labels) and (id_field := config.label_id):
            target, key_format = config.with_target().target, config.label_key_format
            self._label_decoder = LabelDecoder(target, id_field, labels.value, key_format)
        self._guard = FormatGuard(config)
        self._untimed_events = 0

    @property
    def registry_outage(self) -> str | None:
        """Why the latest `prepare` got no answer from the schema registry."""
        return self._deserializer.outage

    def read_as(self, schema: Schema) -> None:
        """Decode these features from now on."""
        if schema.features != self._schema.features:
            self._use(schema)

    def _use(self, schema: Schema) -> None:
        config = self._config
        self._schema: Schema = schema
        self._own_places = config.places_in(schema)
        # Where labels have a topic, an event without one is waiting for it.
        target = config.target and (
            config.target.without_default() if config.labels else config.target
        )
        self._decoder = Decoder(
            schema.model_copy(update={"target": target}),
            config.input.id,
            key_format=config.input.key_format,
            time_field=config.input.time,
        )
        self._deserializer = RecordDeserializer(config, schema)

    def prepare(self, records: InputRecords) -> IngestResult:
        """Ingest the first `IngestResult.records`: the next one's schema has not come yet."""
        deserialized = self._deserializer.deserialize(records)
        records = records[: len(deserialized)]
        decoded, roles = self._decode(deserialized)
        kept = slice(None) if len(decoded.kept) == len(records) else decoded.kept
        good = records[kept]
        ids = decoded.ids or _positional_ids(good)
        origin = good.timestamps, good.partitions % FIRST_LABEL_PARTITION, good.offsets
        # Nothing is published under a label's key.
        keys = good.keys if roles is None else np.where(roles == EVENT, good.keys, np.array(None))
        rows = Events(decoded.batch, ids, keys.tolist(), *origin, roles, decoded.times)
        self._watch_times(rows)
        own = rows.batch[rows.event_rows].with_columns(self._own_places)
        ingested = IngestResult(len(records), decoded.skipped, own)
        shares, unroutable = self._partitioner.split(rows, deserialized[kept])
        rejects = decoded.rejects + [
            Reject(int(decoded.kept[each.index]), "bad_shard_key", each.detail)
            for each in unroutable
        ]
        for reject in self._guard.review(records, deserialized, rejects):
            self._reject(ingested, records, reject.index, reject.cause, reject.detail)
        for shard, events in shares.items():
            values = []
            for piece, value in to_log_records(events, self._schema):
                if len(value) <= MAX_RECORD_BYTES:
                    values.append(value)
                    continue
                same = (records.partitions == piece.partitions) & (records.offsets == piece.offsets)
                detail = f"its key and features take more than {MAX_RECORD_BYTES} bytes"
                self._reject(ingested, records, int(same.argmax()), "too_large", detail)
            if values:
                topic = self._config.topic("log")
                ingested.log.append(OutputBatch(topic, values, [None] * len(values), shard))
        return ingested

    def _decode(self, records: InputRecords) -> tuple[Decoded, NDArray[np.uint8] | None]:
        """The decoded rows, and each one's role if there are labels among them."""
        is_label = records.partitions >= FIRST_LABEL_PARTITION
        if self._label_decoder is None or not is_label.any():
            return self._decoder.decode(*records.contents()), None
        at_events, at_labels = np.flatnonzero(~is_label), np.flatnonzero(is_label)
        events = self._decoder.decode(*records[at_events].contents())
        labels = self._label_decoder.decode(*records[at_labels].contents())
        both = interleaved(events, at_events, labels, at_labels)
        return both, np.where(is_label[both.kept], LABEL, EVENT).astype(np.uint8)

    def _watch_times(self, rows: Events) -> None:
        """Warn of a run of events without `input.time`, as when the field is misspelled."""
        if rows.times is None:
            return
        times, before = rows.times[rows.event_rows], self._untimed_events
        self._untimed_events = 0 if (times != NO_TIME).any() else before + len(times)
        if before < _UNTIMED_BEFORE_WARNING <= self._untimed_events:
            field = self._config.input.time
            log.warning("Events lack %r, which input.time names, so time stands still", field)

    def _reject(
        self,
        into: IngestResult,
        records: InputRecords,
        row: int,
        cause: RejectionCause,
        detail: str,
    ) -> None:
        source = topic_partition_of(self._config, int(records.partitions[row]))
        rejection = Rejection.quoting(
            records.payloads[row],
            model=self._config.name,
            topic=source.topic,
            partition=source.partition,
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
