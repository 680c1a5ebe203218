"""Taking the wire format off a batch of input records."""

from dataclasses import replace

import numpy as np

from driftline.broker.settings import ClientSettings
from driftline.consumer.config import ServiceConfig
from driftline.consumer.lanes import FIRST_LABEL_LANE
from driftline.consumer.merge import InputRecords
from driftline.wire.unwrapping import Unwrapper

# How long a turn waits for a schema.
LOOKUP_SECONDS = 0.05


class Opener:
    def __init__(self, config: ServiceConfig, settings: ClientSettings) -> None:
        names = [*config.features, config.input.id, config.label_id, config.shard_by]
        target = config.target.name if config.target else None
        self._values = Unwrapper(settings, filter(None, [*names, target]))
        formats = config.input.key_format, config.label_key_format
        # By whether a record is a label.
        self._framed_keys = np.array(formats) == "registry"
        self._keys = Unwrapper(settings) if self._framed_keys.any() else None

    @property
    def outage(self) -> str | None:
        return self._values.outage or (self._keys.outage if self._keys else None)

    def open(self, records: InputRecords) -> InputRecords:
        """With bodies for payloads. It stops before the first whose schema is not at hand."""
        values = self._values.unwrap(records.payloads.tolist(), LOOKUP_SECONDS)
        keys = records.keys[: len(values)]
        if self._keys and values:
            is_label = records.partitions[: len(values)] >= FIRST_LABEL_LANE
            framed = self._framed_keys[is_label.astype(np.intp)]
            wrapped = np.where(framed, keys, np.array(None))
            bodies = self._keys.unwrap(wrapped.tolist(), LOOKUP_SECONDS)
            count = len(bodies)
            keys = np.where(framed[:count], np.fromiter(bodies, object), keys[:count])
        payloads = np.fromiter(values, object, len(keys))
        return replace(records[: len(keys)], payloads=payloads, keys=keys)
