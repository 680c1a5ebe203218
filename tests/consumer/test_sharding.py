import numpy as np
import pytest

from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION
from driftline.consumer.ingest.task import IngestTask
from driftline.consumer.log.batches import from_log_record
from driftline.records.metadata import EVENT


@pytest.mark.parametrize("label_id", ["$key", "id"])
def test_a_label_reaches_its_events_shard_though_the_topics_are_keyed_differently(label_id):
    config = ServiceConfig(
        name="m",
        input={"topic": "events", "id": "id"},
        labels={"topic": "labels", "id": label_id},
        features={"x": "numeric"},
        target={"name": "y"},
        shards=4,
        shard_by="$key",
    )
    rows = [
        row
        for n in range(20)
        for row in (
            (b'{"id": %d, "y": 1}' % n, b"%d" % n, FIRST_LABEL_PARTITION),
            (b'{"id": %d, "x": 1}' % n, b"customer %d" % n if n else None, 0),
        )
    ]
    payloads, keys, lanes = (np.array(column, object) for column in zip(*rows, strict=True))
    places = np.arange(len(rows))
    found = IngestTask(config).prepare(
        InputRecords(payloads, keys, places, lanes.astype("i4"), places, np.full(len(rows), None))
    )

    assert [(each.offset, each.cause) for each in found.rejections] == [(1, "bad_shard_key")]
    met = []
    for output in found.log:
        logged = from_log_record(*output.values, config, "")
        ids = np.array(logged.ids)
        met += set(ids[logged.roles == EVENT]) & set(ids[logged.roles != EVENT])
    assert sorted(map(int, met)) == list(range(1, 20))
