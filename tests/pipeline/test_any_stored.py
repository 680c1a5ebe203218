"""Whatever is stored, however damaged, gives a clean error or something that works."""

import json
import random
import zlib
from contextlib import suppress
from functools import cache

import msgspec
import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.api.model import AssociationModel
from driftline.consumer.formats import (
    CommitMetadata,
    InputOffsets,
    LogControl,
    from_json,
    from_msgpack,
)
from driftline.consumer.log.batches import Events, from_log_record, to_log_records
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.decoding.frames import batch_from_frame
from driftline.model.scorer import scorer_for
from driftline.pipeline import storage
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.snapshot import parse_snapshot
from tests.consumer.test_formats import CONFIG, GOLDEN
from tests.decoding.mutations import (
    allocating_under,
    mutated_array,
    mutated_bytes,
    mutated_document,
)
from tests.learners.test_contract import SMALL_LEARNERS
from tests.model.test_outputs import OUTPUTS
from tests.streams import late_stream, messages, mixed_model, mixed_stream

SEEDS = range(1)
ROUNDS = 150
MODELS = [
    *(f"{kind} {task}" for kind in SMALL_LEARNERS for task in ("classification", "regression")),
    "oga ordinal",
    "armga genetic",
    "armga apriori",
]

pytestmark = [
    pytest.mark.parametrize("seed", SEEDS),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@cache
def trained(name):
    """A saved model with events that wait for labels, and more of its stream."""
    kind, variant = name.split()
    if kind == "armga":
        features = {"cart": "items", "size": "numeric", "colour": "nominal"}
        model = AssociationModel(features, search=variant, window=256)
        frame = mixed_stream("ordinal", 600).with_columns(cart=pl.concat_list("y", "colour"))
        batch, metadata = batch_from_frame(frame, model.pipeline.schema), None
    else:
        outputs = OUTPUTS.get(variant, {}) if kind == "oga" else {}
        model = mixed_model(variant, kind, **SMALL_LEARNERS[kind], **outputs)
        model.pipeline.expect_labels(LabelOptions(wait="300ms", max_pending=100))
        batch, metadata = late_stream(mixed_stream(variant, 400), model, spread=40)
    model.pipeline.process(batch, metadata)
    return model.to_bytes(), batch, metadata


def assert_works(pipeline, batch, metadata):
    predictions = pipeline.process(batch, metadata)
    assert len(messages(predictions)) == len(predictions)
    for event in predictions.drift_events:
        event.to_json("m", 0)
    pipeline.model.snapshot().to_json()
    pipeline.model.status()
    pipeline.to_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_a_damaged_saved_model(seed, name):
    saved, batch, metadata = trained(name)
    chance, (settings, parts), refused = random.Random(seed), storage.unpack(saved), 0
    places = [(part, key) for part in parts for key in parts[part]]
    for _ in range(ROUNDS):
        (part, key), kind = chance.choice(places), chance.random()
        if kind < 0.1:
            data = saved[:18] + zlib.compress(mutated_bytes(chance, zlib.decompress(saved[18:])), 0)
        elif kind < 0.3:
            data = storage.pack(mutated_document(chance, settings), parts)
        else:
            changed = {**parts[part], key: mutated_array(chance, parts[part][key])}
            data = storage.pack(settings, {**parts, part: changed})
        try:
            model = Pipeline.from_bytes(data)
        except DriftlineError:
            refused += 1
        else:
            if model.schema == Pipeline.from_bytes(saved).schema:
                assert_works(model, batch, metadata)
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("name", ["oga classification", "l2gp regression", "armga genetic"])
def test_a_damaged_snapshot(seed, name):
    saved, batch, _ = trained(name)
    chance, model, answered = random.Random(seed), Pipeline.from_bytes(saved), 0
    message = model.model.snapshot().to_json()
    for _ in range(4 * ROUNDS):
        document = json.dumps(mutated_document(chance, json.loads(message))).encode()
        data = mutated_bytes(chance, message) if chance.random() < 0.3 else document
        with suppress(DriftlineError):
            snapshot = parse_snapshot(data)
            scorer = scorer_for(snapshot)
            if snapshot.to_fields().features == model.schema.features:
                assert len(messages(scorer.predict(batch[:100]))) == 100
                answered += 1
    assert 0 < answered < 4 * ROUNDS


@pytest.mark.parametrize(
    "name", ["oga ordinal", "l2gp regression", "iblstreams classification", "armga genetic"]
)
def test_a_damaged_log_record(seed, name):
    saved, batch, metadata = trained(name)
    chance, rows, read = random.Random(seed), np.arange(200), 0
    roles, schema = metadata and metadata.roles[:200], Pipeline.from_bytes(saved).schema
    events = Events(batch[:200], list(map(str, rows % 90)), [None] * 200, rows, rows, rows, roles)
    ((_, record),) = to_log_records(events, schema)
    columns = {"values": "f8", "targets": "f8", "items": "f8", "timestamps": "i8", "roles": "u1"}
    for _ in range(ROUNDS):
        fields = msgspec.msgpack.decode(record)
        key = chance.choice(list(fields))
        if key in columns:
            fields[key] = mutated_array(chance, np.frombuffer(fields[key], columns[key])).tobytes()
        else:
            fields[key] = mutated_document(chance, fields[key])
        data = chance.choice([msgspec.msgpack.encode(fields), mutated_bytes(chance, record)])
        try:
            found = from_log_record(data, schema, "The record")
        except DriftlineError:
            continue
        assert_works(Pipeline.from_bytes(saved), found.batch, metadata and found.metadata())
        read += 1
    assert 0 < read < ROUNDS


def test_a_damaged_checkpoint_is_refused_or_whole(seed):
    chance = random.Random(seed)
    whole = Checkpoint.of(b"a saved model", CONFIG, 5)
    for _ in range(10 * ROUNDS):
        records = whole.to_records(0, 2)
        key, value = records[at := chance.randrange(len(records))]
        records[at] = chance.choice(
            [(mutated_bytes(chance, key), value), (key, mutated_bytes(chance, value or b""))]
        )
        with suppress(DriftlineError):
            assert (
                Checkpoint.from_records(records, whole.manifest.checkpoint, "").model == whole.model
            )


@pytest.mark.parametrize(
    ("file", "read", "expected"),
    [
        ("v1-bookmark.json", from_json, CommitMetadata),
        ("v1-input-offsets.json", from_json, InputOffsets),
        ("v1-log-control.msgpack", from_msgpack, LogControl),
    ],
)
def test_other_damaged_records_are_refused_or_read_as_written(seed, file, read, expected):
    chance, sound, refused = random.Random(seed), (GOLDEN / file).read_bytes(), 0
    plain = json.loads if read is from_json else msgspec.msgpack.decode
    for _ in range(10 * ROUNDS):
        data = mutated_bytes(chance, sound)
        try:
            record = read(data, expected, "")
        except DriftlineError:
            refused += 1
            continue
        fields = msgspec.to_builtins(record, builtin_types=[bytes], str_keys=True)
        required = {field.name for field in msgspec.structs.fields(expected) if field.required}
        written = plain(data)
        assert written["version"] == 1
        assert {key: written[key] for key in required} == {key: fields[key] for key in required}
    assert 0 < refused < 10 * ROUNDS


def test_a_large_model_that_packs_tightly_still_opens(seed, monkeypatch):
    model = Model(["parts", *map(str, range(300))], "y", learner="iblstreams")
    model.learn(np.zeros((90, 301)), [0, 1] * 45)
    monkeypatch.setattr(storage, "USUAL_UNPACKED_BYTES", 20_000)
    monkeypatch.setattr(storage, "USUAL_RATIO", 0)
    assert Pipeline.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("beginning", [0, 1000])
def test_a_zip_bomb_is_refused_early(seed, beginning):
    saved = trained("oga ordinal")[0]
    deflater = zlib.compressobj()
    head = deflater.compress(zlib.decompress(saved[18:])[:beginning])
    head += deflater.flush(zlib.Z_FULL_FLUSH)
    megabyte = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    bomb = saved[:18] + head + megabyte * 3000
    with allocating_under(600), pytest.raises(DriftlineError, match="damaged"):
        Pipeline.from_bytes(bomb)
