import heapq

import numpy as np
import pytest
from confluent_kafka import Message

from driftline.consumer.ingest.merge import InputRecords, Merge


def as_records(rows) -> InputRecords:
    return InputRecords.from_messages(
        [Message("t", partition, offset, timestamp=(1, time)) for time, partition, offset in rows]
    )


def merged(unread, random):
    order, merge = [], Merge(lookahead=8)
    while backlogged := [partition for partition, rows in unread.items() if rows]:
        partition, count = random.choice(backlogged), random.integers(1, 15)
        arrived, unread[partition] = unread[partition][:count], unread[partition][count:]
        merge.add(partition, as_records(arrived))
        ready = merge.take([p for p in unread if unread[p]])
        order += zip(ready.partitions.tolist(), ready.offsets.tolist(), strict=True)
    return order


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

    assert merged(unread, random) == expected


@pytest.mark.parametrize("seed", range(20))
def test_strays_and_old_records_move_no_other_record(seed):
    random = np.random.default_rng(seed)
    times = 10**9 + 1000 * np.arange(400)
    sound = list(zip(times.tolist(), random.integers(4, size=400).tolist(), strict=True))
    unread, expected = {partition: [] for partition in range(4)}, []
    for row, (time, partition) in enumerate(sound):
        rows = unread[partition]
        if row > 40 and random.random() < 0.05:
            for wrong in [time + random.choice([-(10**8), 10**6, 10**12])] * random.integers(1, 5):
                rows.append((wrong, partition, len(rows)))
        rows.append((time, partition, len(rows)))
        expected.append(rows[-1][1:])
    order = merged(dict(unread), random)
    assert [each for each in order if each in expected] == expected
    assert merged(unread, random) == order


@pytest.mark.parametrize("others_behind", [False, True])
def test_a_stray_that_was_its_partitions_last_record_holds_up_no_later_one(others_behind):
    merge, order = Merge(lookahead=8), []
    merge.add(0, as_records([(10**12, 0, 0)]))
    merge.add(1, as_records([(1000 * n, 1, n) for n in range(1, 11)]))
    merge.take([1] if others_behind else [])
    for partition in range(2):
        merge.add(partition, as_records([(1000 * n, partition, n) for n in range(11, 60)]))
    for backlogged in ([0, 1], []):
        order += [time for time in merge.take(backlogged).timestamps.tolist() if time < 10**12]
    assert order == sorted(order)
