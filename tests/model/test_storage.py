import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.api.inputs import unlabelled_batch
from driftline.model.scorer import scorer_for
from driftline.pipeline import storage
from driftline.records.snapshot import Snapshot
from tests.learners import naive
from tests.streams import mixed_model, mixed_stream

# Files written by a release. They are never regenerated: users' files are not either.
RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def model():
    model = mixed_model("classification", window=64)
    model.learn(mixed_stream("classification", rows=400))
    return model


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.model")), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens_and_answers_the_same(path):
    events = pl.read_csv(RELEASED / "events.csv")
    expected = json.loads(path.with_suffix(".answers.json").read_text())
    model = Model.load(path)
    answers = [model.predict(events)]
    snapshot = Snapshot.model_validate_json(path.with_suffix(".snapshot.json").read_bytes())
    if snapshot.case_base:
        assert snapshot.case_base.cases == model.rule_count
    elif snapshot.members:
        assert [m.weight for m in snapshot.members] == [m.weight for m in model.snapshot().members]
    else:
        answers.append(scorer_for(snapshot).predict(unlabelled_batch(events, model.schema)))
    for each in answers:
        assert each.values == pytest.approx(expected["values"])
        reasons = zip(each.reasons, expected["reasons"], events.rows(named=True), strict=True)
        for reason, stored, event in reasons:
            # Some counts of neighbours have since become conditions.
            assert reason == stored or ("nearest case" in stored and naive.holds(reason, event))
    learned = model.examples_learned
    assert model.quality.overall().labels == learned > 0
    more = mixed_stream(model.schema.target.task, rows=300).drop_nulls("y")
    model.learn(more)
    assert model.examples_learned == learned + len(more)


def test_save_and_load_through_a_file(model, tmp_path):
    model.save(tmp_path / "m.model")
    assert Model.load(tmp_path / "m.model").snapshot() == model.snapshot()
    assert [path.name for path in tmp_path.iterdir()] == ["m.model"]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "m.model"
    path.write_bytes(b"earlier")
    with pytest.raises(TypeError), storage.replacing(path) as file:
        file.write("not bytes")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_another_file_or_a_later_format_is_refused_by_name(model):
    with pytest.raises(DriftlineError, match="not a saved driftline model"):
        Model.from_bytes(b"\x80\x04a pickle, perhaps, or anything else")
    saved = model.to_bytes()
    with pytest.raises(DriftlineError, match=r"format 999.*Upgrade"):
        Model.from_bytes(saved[:16] + (999).to_bytes(2) + saved[18:])


def test_flipped_and_missing_bytes_are_noticed(model):
    saved, rng = model.to_bytes(), np.random.default_rng(0)
    for place in rng.integers(0, len(saved), 100):
        flipped = saved[:place] + bytes([saved[place] ^ 0x55]) + saved[place + 1 :]
        with pytest.raises(DriftlineError):
            Model.from_bytes(saved[:place])
        # Among repeated bytes, a flip can give another spelling of the same content.
        with suppress(DriftlineError):
            assert Model.from_bytes(flipped).to_bytes() == saved


@pytest.mark.parametrize(
    "options",
    [{"window": 64}, {"learner": "l2gp", "window": 64}, {"learner": "iblstreams", "max_cases": 64}],
    ids=["oga", "l2gp", "cases"],
)
def test_arrays_that_make_no_sense_give_an_error_or_a_working_model(options):
    model = mixed_model("classification", **options)
    model.learn(mixed_stream("classification", rows=400))
    settings, parts = storage.unpack(model.to_bytes())
    frame, refused = mixed_stream("classification", rows=300), 0
    for part, arrays in parts.items():
        for key, array in arrays.items():
            wrong_values = [np.full(array.shape, n).astype(array.dtype) for n in (-7, 0, 30_000)]
            for wrong in [array.ravel()[1:], np.append(array, array), *wrong_values]:
                data = storage.pack(settings, {**parts, part: {**arrays, key: wrong}})
                try:
                    loaded = Model.from_bytes(data)
                except DriftlineError:
                    refused += 1
                else:
                    assert len(loaded.learn(frame).reasons) == len(frame)
                    loaded.quality.recent()
    assert refused > 50
