"""The files in golden/ were written by a release. Add new ones; never change or regenerate them."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import (
    MAX_RECORD_BYTES,
    CommitMetadata,
    InputOffsets,
    LogControl,
    from_json,
    from_msgpack,
)
from driftline.consumer.log.batches import Events, from_log_record, to_log_records
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.decoding.events import Decoder
from driftline.errors import ConfigError, InputError
from driftline.records.categories import category_code

GOLDEN = Path(__file__).with_name("golden")
LOG_RECORD = (GOLDEN / "v1-log-events.msgpack").read_bytes()
CONFIG = ServiceConfig.model_validate(
    {
        "name": "m",
        "input": {"topic": "t"},
        "features": {"country": "nominal", "amount": "numeric"},
        "target": {"name": "fraud"},
    }
)


def read_log(data: bytes) -> Events:
    return from_log_record(data, CONFIG, "The record")


def changed(**fields) -> bytes:
    return msgspec.msgpack.encode(msgspec.msgpack.decode(LOG_RECORD) | fields)


def test_a_version_1_log_record_opens():
    events, names = read_log(LOG_RECORD), {}
    expected = [[912.5, np.nan], [category_code("FR", names), 75001]]
    np.testing.assert_array_equal(events.batch.values, expected)
    np.testing.assert_array_equal(events.batch.targets, [category_code("yes", names), np.nan])
    assert events.batch.names == names
    assert (events.ids, events.keys) == (["p17", "é"], [b"\xff", None])
    assert events.timestamps.tolist() == [1_700_000_000_000, -1]
    assert (events.partitions.tolist(), events.offsets.tolist()) == ([2, 0], [2**40, 7])


def test_a_version_1_checkpoint_and_its_bookmark_open():
    bookmark = from_json((GOLDEN / "v1-bookmark.json").read_text(), CommitMetadata, "")
    records = [
        (b"0/chunk/0", (GOLDEN / "v1-chunk.msgpack").read_bytes()),
        (b"0/manifest", (GOLDEN / "v1-manifest.json").read_bytes()),
    ]
    checkpoint = Checkpoint.from_records(records, bookmark.checkpoint, "")
    assert (bookmark.state_offset, bookmark.log_offset, bookmark.events_since) == (12, 42, 4096)
    assert checkpoint.model == b"a saved model"
    assert checkpoint.manifest.log_offset == 40


def test_a_version_1_control_opens():
    part = from_msgpack((GOLDEN / "v1-log-control.msgpack").read_bytes(), LogControl, "")
    assert (part.action, part.index, part.count, part.data) == ("load", 0, 1, b"a saved model")


def test_version_1_input_offsets_open():
    stored = from_json((GOLDEN / "v1-input-offsets.json").read_text(), InputOffsets, "")
    assert (stored.topic, stored.offsets) == ("t", {0: 8, 2: 9})


def test_an_added_key_is_ignored():
    assert read_log(changed(added_later=[1])).ids == ["p17", "é"]


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (changed(version=2, ids=None), InputError, "version 2.*newer release"),
        (changed(kind="labels"), InputError, "kind 'labels'.*newer release"),
        (changed(fingerprint="0"), ConfigError, "other features"),
        (changed(offsets=bytes(8)), InputError, "damaged"),
        (changed(keys=[]), InputError, "damaged"),
        (LOG_RECORD[:-1], InputError, "damaged"),
        (b"", InputError, "damaged"),
    ],
    ids=["version", "kind", "fingerprint", "column", "keys", "cut", "empty"],
)
def test_a_log_record_that_cannot_be_trusted_is_refused(data, error, cause):
    with pytest.raises(error, match=cause):
        read_log(data)


def test_long_categories_and_keys_are_split_into_records_that_fit():
    rows = np.arange(6000)
    payloads = [b'{"amount": %d, "country": "c%0190d"}' % (row, row) for row in rows]
    batch = Decoder(CONFIG, None).decode(payloads).batch
    events = Events(batch, list(map(str, rows)), [b"k" * 300] * 6000, rows, rows, rows)

    records = [data for _, data in to_log_records(events, CONFIG)]
    assert max(map(len, records)) <= MAX_RECORD_BYTES
    pieces = [read_log(data).batch for data in records]
    countries = [piece.names[code] for piece in pieces for code in piece.values[1]]
    assert countries == [f"c{row:0190d}" for row in rows]


def test_a_large_checkpoint_is_found_among_another_writers_records():
    model = np.random.default_rng(0).bytes(2 * MAX_RECORD_BYTES + 1)
    ours, theirs = Checkpoint.of(model, CONFIG, 5), Checkpoint.of(model[::-1], CONFIG, 6)
    pairs = zip(theirs.to_records(0, 0), ours.to_records(0, 0), strict=True)
    records = [record for pair in pairs for record in pair]

    assert Checkpoint.from_records(records, ours.manifest.checkpoint, "") == ours
    with pytest.raises(InputError, match="do not match its hash"):
        Checkpoint.from_records(records[2:], ours.manifest.checkpoint, "")
    with pytest.raises(InputError, match="manifest is missing"):
        Checkpoint.from_records(records[:-1], ours.manifest.checkpoint, "")


def test_a_smaller_checkpoint_leaves_tombstones_for_the_surplus_chunks():
    records = Checkpoint.of(b"small", CONFIG, 0).to_records(3, previous_chunks=3)
    assert [key for key, value in records if value is None] == [b"3/chunk/1", b"3/chunk/2"]
