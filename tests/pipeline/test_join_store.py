"""The join's store: its limit on names, its rounds, and its pieces and changes."""

import json
import random

import numpy as np
import pytest

from driftline.learners.options import OgaOptions
from driftline.pipeline import storage
from driftline.pipeline.join import join
from driftline.pipeline.join.names import ENTRY_BYTES
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.batch import Batch
from driftline.records.categories import category_code
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.schema import Schema

FEATURES = {"a": "nominal", "b": "nominal", "c": "entity"}
NAME_BYTES = 200_000


def new_pipeline(task="classification", **labels) -> Pipeline:
    pipeline = Pipeline.new(
        Schema(features=FEATURES, target={"name": "y", "task": task}), OgaOptions()
    )
    pipeline.expect_labels(LabelOptions(**labels))
    return pipeline


def run(pipeline, count, first=0, step=500, bits=60, time=None) -> list[tuple]:
    """Record n is the same on every call. A fifth are labels, and a few times are strays."""
    answers, numeric = [], pipeline.schema.target.task == "regression"
    for start in range(first, first + count, step):
        names, rows = {}, []
        for n in range(start, min(start + step, first + count)):
            chance = random.Random(n)
            text = f'"\\,é{chance.getrandbits(bits):0{100 if bits < 8 else chance.randrange(150)}}'
            cells = [category_code(each, names) for each in (text, f"b{n % 3}", f"c{n % 50}")]
            is_label, at = chance.random() < 0.2, time or 10**6 + n + 10**5 * (n % 997 == 0)
            label = category_code(n % 2 if numeric else f"y{n % 2}", names) if is_label else np.nan
            key = random.Random(n - is_label * chance.randrange(-50, 2000)).getrandbits(64) - 2**63
            rows.append((cells, label, key, at, LABEL if is_label else EVENT))
        cells, labels, keys, times, roles = map(np.array, zip(*rows, strict=True))
        metadata = RecordMetadata(keys, times, roles.astype(np.uint8))
        found = pipeline.process(Batch(cells.T.copy(), labels, names), metadata)
        answers += found.to_messages([""] * len(found), "m", 0, *[[0] * len(found)] * 2)
    return answers


def name_bytes(pipeline) -> int:
    names = json.loads(storage.unpack(pipeline.to_bytes())[1]["join"]["names"].tobytes())
    return sum(len(name.encode()) + 1 + ENTRY_BYTES for name in names if name[0] != "y")


@pytest.mark.parametrize("labels", [{}, {"wait": "1h", "default": "y0"}], ids=["evict", "sample"])
def test_names_count_against_the_default_limit_however_records_are_batched(monkeypatch, labels):
    monkeypatch.setattr(join, "USUAL_NAME_BYTES", NAME_BYTES)
    whole, broken = new_pipeline(**labels), new_pipeline(**labels)
    run(whole, 9000, step=9000)
    for first in range(0, 9000, 3000):
        run(broken, 3000, first, step=37)
        broken = Pipeline.from_bytes(broken.to_bytes())
    assert broken.to_bytes() == whole.to_bytes()
    assert 0.8 * NAME_BYTES < name_bytes(whole) <= NAME_BYTES


def test_repeated_names_count_once_and_max_pending_overrides_the_limit(monkeypatch):
    monkeypatch.setattr(join, "USUAL_NAME_BYTES", NAME_BYTES)
    for pipeline, bits in ((new_pipeline(), 4), (new_pipeline(max_pending=10_000), 60)):
        run(pipeline, 6000, bits=bits)
        assert pipeline.join_status().events["evicted"] == 0


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_waits_that_end_together_are_learned_in_rounds_with_the_same_result(monkeypatch, task):
    def outcome() -> tuple:
        pipeline = new_pipeline(task, wait="1h", default=0)
        run(pipeline, 5000)
        answers = run(pipeline, 3000, 5000, step=300, time=10**8)
        assert pipeline.model.examples_learned > 3000
        return answers, pipeline.to_bytes()

    at_once = outcome()
    monkeypatch.setattr(join, "CELLS_AT_ONCE", 1)
    assert outcome() == at_once


@pytest.mark.parametrize("labels", [{"max_pending": 3000}, {"wait": "3s", "default": "y0"}])
@pytest.mark.parametrize("seed", range(2))
def test_pieces_taken_while_records_come_and_then_changes_give_the_same_pipeline(labels, seed):
    live, chance, seen, base, changes = new_pipeline(**labels), random.Random(seed), 4000, [], []
    run(live, seen)
    pieces = [(name, table.pieces(60_000)) for name, table in live.tables().items()]
    for name, each in pieces:
        for piece in each:
            base.append(storage.pack({}, {name: piece}))
            run(live, count := chance.choice([1, 50, 1500]), seen)
            seen += count
            if chance.random() < 0.3:
                changes += packed_changes(live)
    changes += packed_changes(live)
    standby = Pipeline.from_bytes(live.to_bytes(with_tables=False))
    standby.restore_tables([*base, *changes])
    assert standby.to_bytes() == live.to_bytes()
    assert run(standby, 5000, seen) == run(live, 5000, seen)
    assert packed_changes(standby) == packed_changes(live)


def packed_changes(pipeline) -> list[bytes]:
    tables = pipeline.tables().items()
    return [storage.pack({}, {name: c}) for name, each in tables for c in each.changes(60_000)]
