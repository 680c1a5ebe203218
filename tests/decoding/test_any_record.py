"""Any bytes on a topic give a row or a rejection, in bounded memory. Limits hold to the byte."""

import json
import random

import fastavro
import numpy as np
import pytest

from driftline.consumer.ingest.source_partitions import FIRST_LABEL_PARTITION
from driftline.consumer.ingest.task import IngestTask
from driftline.decoding.bodies import whole_object
from driftline.decoding.events import Decoder
from driftline.decoding.limits import MAX_DEPTH, MAX_VALUE_BYTES
from driftline.records.schema import MAX_FEATURES, Schema
from driftline.serdes.avro import AvroReader
from driftline.serdes.fields import SchemaError
from tests.decoding.mutations import ODD_VALUES, allocating_under, mutated_bytes, mutated_document
from tests.serdes.random_avro import RandomAvro
from tests.serdes.registry import avro, frame, record_schema
from tests.serdes.test_registry import causes, config_for, ingested, records_of

SEEDS = range(3)
TYPES = ["numeric", "nominal", "boolean", "timestamp"]
EVENT = {"id": 7, "amount": 1.5, "at": "2024-03-02T23:10:00+01:00", "card": {"kind": "a"}}
EVENT |= {"new": "yes", "y": 1, "cart": ["tea", 2]}
VALUES = [*ODD_VALUES, 10**400, float("nan"), "\udc00", "0001-01-01T00:00+23:59", "9" * 5000, "²"]


def damaged_json(chance):
    event = EVENT | {chance.choice(list(EVENT)): chance.choice(VALUES)}
    payload = json.dumps(chance.choice([event, event, mutated_document(chance, event)])).encode()
    return mutated_bytes(chance, payload) if chance.random() < 0.4 else payload


def assert_all_accounted_for(found, labels=0):
    assert len(found.batch) + labels + len(found.rejections) + found.skipped == found.records
    assert not np.isinf(found.batch.values).any()
    for rejection in found.rejections:
        assert len(rejection.detail) <= 300
        rejection.model_dump_json()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"target": {"name": "y", "task": "regression"}, "shards": 2, "shard_by": "card.kind"},
        {"target": {"name": "y", "task": "ordinal"}, "input": {"topic": "t", "id": "$key"}},
        {"target": None, "features": {"cart": "items"}, "learner": {"kind": "armga"}},
    ],
    ids=["plain", "sharded", "keyed", "baskets"],
)
def test_damaged_json_gives_a_row_or_a_rejection(seed, settings):
    chance = random.Random(seed)
    payloads = [damaged_json(chance) for _ in range(2000)]
    keys = [mutated_bytes(chance, b"key") for _ in payloads]
    found = ingested(config_for(**settings), payloads, keys)
    assert_all_accounted_for(found, -sum(cause == "bad_shard_key" for _, cause in causes(found)))
    assert 200 < len(found.batch) < 1800


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
def test_damaged_labels_are_judged_as_they_would_be_alone(seed, task):
    chance = random.Random(seed)
    ingest = IngestTask(config_for(labels={"topic": "labels"}, target={"name": "y", "task": task}))
    records = records_of([damaged_json(chance) for _ in range(300)])
    records.partitions[[chance.random() < 0.8 for _ in range(300)]] = FIRST_LABEL_PARTITION
    together = ingest.prepare(records)
    alone = [ingest.prepare(records[row : row + 1]) for row in range(300)]
    assert together.rejections == [each for one in alone for each in one.rejections]
    assert 30 < len(together.rejections) < 270


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_avro_gives_a_row_or_a_rejection(seed, registry):
    chance, payloads = random.Random(seed), []
    for _ in range(60):
        schema, make = RandomAvro(chance).record()
        schema_id, parsed = registry.register(schema), fastavro.parse_schema(schema)
        bodies = [avro(parsed, make()) for _ in range(10)]
        payloads += [frame(schema_id, b) for b in bodies]
        payloads += [frame(schema_id, mutated_bytes(chance, b)) for b in bodies * 4]
    chance.shuffle(payloads)
    for _ in range(3):
        features = {f"f{n}": chance.choice(TYPES) for n in chance.sample(range(1, 5), 2)}
        chosen = {"features": features, "target": {"name": "f0"}}
        config = config_for(registry.url, input={"topic": "t", "wrong_format": "reject"}, **chosen)
        found = ingested(config, payloads, ingest=(ingest := IngestTask(config)))
        assert_all_accounted_for(found)
        assert 100 < len(found.batch) < 2500
        # A broken neighbour leaves nothing behind in the reader.
        backwards = ingested(config, payloads[::-1], ingest=ingest)
        np.testing.assert_array_equal(backwards.batch.values[:, ::-1], found.batch.values)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_schema_is_refused_or_reads_any_bytes(seed):
    chance, refused = random.Random(seed), 0
    for _ in range(400):
        schema, make = RandomAvro(chance).record()
        body = avro(schema, make())
        text = json.dumps(mutated_document(chance, schema))
        try:
            reader = AvroReader(text, (), chance.choice([None, frozenset(["f0", "f1.f0"])]))
        except SchemaError:
            refused += 1
            continue
        payloads = [
            frame(1, each) for each in (body, *(mutated_bytes(chance, body) for _ in "abc"))
        ]
        assert len(list(map(whole_object, reader.read(payloads, 5)))) == 4
    assert 40 < refused < 360


def test_short_records_that_claim_to_be_huge_cost_little(registry):
    nulls = {"type": "array", "items": {"type": "array", "items": "null"}}
    schema_id = registry.register(record_schema(amount=nulls))
    config, payloads = config_for(registry.url), [frame(schema_id, avro("long", 2**22) * 4)] * 2000
    ingested(config, payloads[:1], ingest=(ingest := IngestTask(config)))
    with allocating_under(20):
        found = ingested(config, payloads, ingest=ingest)
    assert {cause for _, cause in causes(found)} == {"too_large"}


def nested(levels, key=b"other", text=b""):
    return b'{"id": "%s", "%s": %s}' % (text, key, b"[" * (levels - 1) + b"]" * (levels - 1))


def test_json_is_read_up_to_the_limit_on_nesting():
    wide = json.dumps({"id": '["[{' * 2000, "other": [{"a": [1]}] * 2000}).encode()
    hidden = nested(MAX_DEPTH + 1, text=b'\\"]]]]\\\\')
    payloads = [nested(MAX_DEPTH, text=b"a"), hidden, nested(10**6, b"amount"), wide]
    found = Decoder(config_for(), None).decode(payloads)
    assert found.kept.tolist() == [0, 3]
    assert {reject.detail for reject in found.rejects} == {
        "the record is nested more than 500 levels deep"
    }


def test_records_are_read_up_to_the_limit_on_size(registry):
    schema = record_schema(id="long", other="string")
    as_json, as_avro = [], []
    for size in (MAX_VALUE_BYTES, MAX_VALUE_BYTES + 1):
        as_json.append(b'{"id": 1}'.ljust(size))
        as_avro += registry.framed(schema, [{"id": 1, "other": "x" * (size - 10)}])
        assert len(as_avro[-1]) == size
    found = ingested(config_for(registry.url), as_json + as_avro)
    assert causes(found) == [(1, "too_large"), (3, "too_large")]
    assert found.rejections[0].detail == "the record is larger than 8 MiB"


def test_features_are_taken_up_to_their_limit():
    features = {f"t{n}": "timestamp" for n in range(MAX_FEATURES // 2)}
    decoded = Decoder(Schema(features=features), None).decode([b'{"t7": 0}'])
    assert np.count_nonzero(~np.isnan(decoded.batch.values)) == 2
    with pytest.raises(ValueError, match=r"4,097 features.*limit is 4,096"):
        Schema(features=features | {"x": "numeric"})
