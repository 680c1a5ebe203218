"""The service's first step, without Kafka."""

import numpy as np

from driftline.consumer.ingest.merge import InputRecords


def as_read(payloads: list[bytes]) -> InputRecords:
    """As one partition's reader would pass them on."""
    rows = np.arange(len(payloads))
    keys, partitions = np.full(len(rows), None), np.zeros(len(rows), np.int32)
    return InputRecords(np.fromiter(payloads, object), keys, rows, partitions, rows)
