import heapq

import numpy as np
import pytest
from confluent_kafka import Message

from driftline.consumer.ingest.merge import InputRecords, Merge


def as_records(rows) -> InputRecords:
    return InputRecords.from_messages(
        [Message("t", partition, offset, timestamp=(1, time)) for time, partition, offset in rows]
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_a_heap_merge_however_the_records_arrive(seed):
    random = np.random.default_rng(seed)
    unread = {
        partition: [
            # Mostly rising, with ties and steps back.
            (1 + offset // 2 + int(random.integers(6)), partition, offset)
            for offset in range(random.integers(1, 60))
        ]
        for partition in range(4)
    }
    expected = [row[1:] for row in heapq.merge(*unread.values())]

    merged, merge = [], Merge()
    while backlogged := [partition for partition, rows in unread.items() if rows]:
        partition, count = random.choice(backlogged), random.integers(1, 15)
        arrived, unread[partition] = unread[partition][:count], unread[partition][count:]
        merge.add(partition, as_records(arrived))
        ready = merge.take([p for p in unread if unread[p]])
        merged += zip(ready.partitions.tolist(), ready.offsets.tolist(), strict=True)
    assert merged == expected
