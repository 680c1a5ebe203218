"""Freezing a model, and putting one in another's place."""

import numpy as np
import pytest

from driftline.api.model import Model
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, RecordMetadata

VALUES = np.random.default_rng(0).random((1, 3000))
LABELS = (VALUES[0] > 0.5).astype(float)


def arriving(role: int, count: int) -> RecordMetadata:
    roles = np.full(count, role, np.uint8)
    return RecordMetadata(id_keys(list(map(str, range(count)))), np.arange(count), roles)


def test_a_frozen_model_reports_its_fall_and_learns_neither_labels_nor_classes():
    model = Model(["x"], "y")
    model.pipeline.process(Batch(VALUES, LABELS, {}))
    rules, model.pipeline.frozen = model.snapshot(), True
    answers = model.pipeline.process(Batch(VALUES, np.append(1 - LABELS[:-1], 7), {}))

    assert model.snapshot() == rules
    assert set(answers.examples_learned) == {3000}
    assert [event.kind for event in answers.drift_events] == ["fell"]
    assert (model.quality.overall().labels, model.pipeline.model.labels_dropped) == (5999, 1)


@pytest.mark.parametrize("learner", ["oga", "ensemble"])
def test_a_successor_that_numbers_classes_otherwise_scores_what_was_served(learner):
    old, new = (Model(["x"], "y", learner=learner) for _ in range(2))
    for model, first in ((old, 0.0), (new, 1.0)):
        model.pipeline.process(Batch(np.array([[first]]), np.array([first]), {}))
        model.pipeline.process(Batch(VALUES, LABELS, {}))
    old.pipeline.expect_labels(LabelOptions())
    served = old.pipeline.process(Batch(VALUES, np.full(3000, np.nan), {}), arriving(EVENT, 3000))

    old.pipeline.replace_model(new.pipeline.model)
    new = Model.from_bytes(old.to_bytes())
    before = new.quality.tally()
    new.pipeline.process(Batch(VALUES * np.nan, LABELS, {}), arriving(LABEL, 3000))

    assert new.examples_learned == 6001
    right = np.array(served.values, float) == LABELS
    assert new.quality.since(before).accuracy == pytest.approx(right.mean())
    assert np.mean(np.array(new.predict(VALUES.T).values, float) == LABELS) > 0.95


def test_a_model_frozen_before_its_first_label_meets_no_class():
    model = Model(["x"], "y")
    model.pipeline.frozen = True
    model.learn(np.zeros((400, 1)), np.arange(400) % 3)
    model.pipeline.frozen = False
    assert model.learn(np.zeros((50, 1)), [2] * 50).values[-1] == "2"
    assert model.classes == ["2"]
