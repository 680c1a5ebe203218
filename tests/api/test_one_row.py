"""The one-row calls leave what a batch would."""

import math
import pickle
from decimal import Decimal

import numpy as np
import pytest

from driftline import DriftlineError, Model
from driftline.decoding.rows import DictReader, batch_from_dicts
from driftline.model import sightings
from tests.streams import mixed_model, mixed_stream


@pytest.mark.parametrize(
    ("task", "options", "rows"),
    [
        ("classification", {}, 4500),  # past an inspection of the rules
        ("ordinal", {}, 700),
        ("regression", {}, 700),
        ("regression", {"interval": 0.9}, 200),
        ("classification", {"learner": "ensemble"}, 700),
    ],
)
def test_one_row_at_a_time_gives_the_answers_and_state_of_a_batch(task, options, rows):
    frame = mixed_stream(task, rows)
    whole, single = mixed_model(task, **options), mixed_model(task, **options)
    expected = whole.learn(frame)
    for at, row in enumerate(frame.to_dicts()):
        assert single.predict_one(row) == expected.values[at]
        known = expected.classes_known[at] * (expected.values[at] is not None)
        shares = zip(expected.classes[:known], expected.probabilities[at], strict=False)
        assert single.predict_proba_one(row) == dict(shares)
        single.learn_one(row, row["y"])
        if at == 150:
            single = pickle.loads(pickle.dumps(single))
    assert single.quality.overall() == whole.quality.overall()
    assert single.to_bytes() == whole.to_bytes()


def test_a_class_leaves_at_the_same_label(monkeypatch):
    monkeypatch.setattr(sightings, "PATIENCE", 50)
    monkeypatch.setattr(sightings, "REVIEW_EVERY", 70)
    whole, single, labels = Model(["x"], "y"), Model(["x"], "y"), ["stray"] + ["a", "b"] * 100
    whole.learn([[row % 2] for row in range(len(labels))], labels)
    for row, label in enumerate(labels):
        single.learn_one({"x": row % 2}, label)
    assert single.classes == ["a", "b"]
    assert single.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("kind", ["numeric", "nominal", "boolean", "timestamp"])
def test_a_lone_dict_is_read_as_one_of_many(kind):
    schema = Model({"b": "numeric", "a.x": kind}, "y").schema
    cells = [None, 1, True, 2.5, "1", "", math.nan, math.inf, 1e38, 10**400, np.float32(0.1)]
    for cell in [*cells, Decimal("0.1"), "word", [1]]:
        for row in ({"a.x": cell, "b": 3}, {"a": {"x": cell}, "b": 3}):
            try:
                expected = batch_from_dicts([row, row], schema)
            except DriftlineError:
                with pytest.raises(DriftlineError, match=r"'a\.x'"):
                    DictReader(schema).read(row)
            else:
                found = DictReader(schema).read(row)
                np.testing.assert_array_equal(found.values, expected.values[:, :1])
                assert found.names == expected.names


def test_bad_input_changes_nothing():
    model = Model(["x"], "y", classes=["a", "b"])
    model.learn_one({"x": 1}, "a")
    before = model.to_bytes()
    for row, label, cause in [
        ({"x": "?!"}, "a", "number"),
        ({}, "c", "declared"),
        ([1], "a", "dict"),
    ]:
        with pytest.raises(DriftlineError, match=cause):
            model.learn_one(row, label)
    assert model.to_bytes() == before
