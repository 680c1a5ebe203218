"""Taking the wire format off input records."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION
from driftline.decoding.changes import envelope_fields
from driftline.records.schema import Schema
from driftline.serdes.deserializer import Deserializer, RegistryDeserializer, value_deserializer
from driftline.serdes.framing import KEY_HEADER, VALUE_HEADER, with_frames

# How long one iteration waits for a schema.
LOOKUP_SECONDS = 0.05


class RecordDeserializer:
    """Deserializes values and keys, with the schema registry or a descriptor set."""

    def __init__(self, config: ServiceConfig, schema: Schema) -> None:
        names = [*schema.features, config.input.id, config.label_id, config.shard_by]
        target = config.target.name if config.target else None
        wanted = list(filter(None, [*names, config.input.time, target]))
        wanted += envelope_fields(wanted)
        registry = config.schema_registry
        # By whether they read labels, and by their header. An id may differ by subject.
        self._deserializers: dict[tuple[bool, str], Deserializer] = {}
        for is_label, source, key_format in (
            (False, config.input, config.input.key_format),
            (True, config.labels, config.label_key_format),
        ):
            if source is None:
                continue
            if values := value_deserializer(source.topic, registry, source.protobuf, wanted):
                self._deserializers[is_label, VALUE_HEADER] = values
            if registry and key_format == "registry":
                keys = RegistryDeserializer(registry, f"{source.topic}-key")
                self._deserializers[is_label, KEY_HEADER] = keys

    @property
    def outage(self) -> str | None:
        return next((each.outage for each in self._deserializers.values() if each.outage), None)

    def deserialize(self, records: InputRecords) -> InputRecords:
        """The records with bodies for payloads, up to the first whose schema is not at hand."""
        if not self._deserializers:
            return records
        columns = {VALUE_HEADER: records.payloads.copy(), KEY_HEADER: records.keys.copy()}
        are_labels, count = records.partitions >= FIRST_LABEL_PARTITION, len(records)
        for (is_label, header), deserializer in self._deserializers.items():
            rows: NDArray[np.intp] = np.flatnonzero(are_labels == is_label)
            framed = with_frames(columns[header][rows].tolist(), records.headers(rows), header)
            bodies = deserializer.deserialize(framed, LOOKUP_SECONDS)
            columns[header][rows[: len(bodies)]] = np.fromiter(bodies, object, len(bodies))
            if len(bodies) < len(rows):
                count = min(count, int(rows[len(bodies)]))
        return replace(records, payloads=columns[VALUE_HEADER], keys=columns[KEY_HEADER])[:count]
