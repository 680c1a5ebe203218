"""Classes that were a mistake leave the model, and rare ones stay."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.evaluation.pooling import PooledQuality
from driftline.model import sightings
from driftline.pipeline.join.options import LabelOptions
from tests.learners.test_contract import SMALL_LEARNERS
from tests.streams import arrivals_in, late_stream, messages


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sightings, "PATIENCE", 290)
    monkeypatch.setattr(sightings, "REVIEW_EVERY", 50)


def stream(rows, seed=0, strays=0.0):
    """Two classes that `x` decides, and a share of strays, some of which come again."""
    random = np.random.default_rng(seed)
    x, ids = random.random(rows), random.integers(2, 40, rows)
    labels = np.where(random.random(rows) < strays, ids, x > 0.5)
    return pl.DataFrame({"x": x, "y": labels.astype(str)})


def labelled(labels):
    return pl.DataFrame({"x": 0.5, "y": list(labels)})


def ids(count):
    return labelled(f"id-{number}" for number in range(count))


def test_ids_leave_within_300_000_labels_and_make_room():
    model = Model(["x"], "y", window=256, max_rules=2)
    model.learn(pl.concat([stream(4999), ids(300)]))
    assert len(model.classes) == 256
    for piece in stream(299_700).iter_slices(20_000):
        model.learn(piece)
    assert sorted(model.classes) == ["0", "1"]
    model.learn(labelled(["new"]))
    assert model.classes[2:] == ["new"]


def test_a_class_that_is_one_in_50_000_at_random_stays():
    random, seen = np.random.default_rng(0), sightings.Sightings()
    for gap in random.geometric(1 / 50_000, 400):
        labels = np.append(1.0, np.zeros(gap - 1))
        while rows := seen.rows_until_review(labels):
            seen.record(labels[:rows], labels[:rows])
            assert seen.review(2).tolist() == [0, 1]
            labels = labels[rows:]
        seen.record(labels, labels)


def test_a_message_lists_the_classes_of_its_own_row(impatient):
    frame = pl.concat([labelled("abc"), labelled("c" * 397), labelled("ac")])
    answers = Model(["x"], "y").learn(frame)
    shown = ["".join(json.loads(each)["probabilities"] or "") for each in messages(answers)]
    assert shown == ["", "a", "ab", *["abc"] * 297, *["c"] * 101, "ca"]
    assert answers.values[350:400] == ["c"] * 50
    assert answers.probabilities[350].tolist() == [0, 0, 1]


def test_a_model_that_0_2_0_filled_with_ids_recovers(impatient):
    model = Model.from_bytes(Path(__file__).with_name("v1-full-of-ids.model").read_bytes())
    assert len(model.classes) == 256
    model.learn(stream(300))
    assert sorted(model.classes) == ["0", "1"]
    assert model.predict([[0.1], [0.9]]).values == ["0", "1"]


def test_declared_classes_stay(impatient):
    model = Model(["x"], "y", classes=["0", "1", "once", "never"])
    model.learn(pl.concat([labelled(["once"]), stream(2000)]))
    assert model.classes == ["0", "1", "once", "never"]


def test_no_class_leaves_while_frozen(impatient):
    model = Model(["x"], "y")
    model.learn(pl.concat([stream(100), ids(1)]))
    model.pipeline.frozen = True
    model.learn(stream(2000))
    assert "id-0" in model.classes


@pytest.mark.parametrize("learner", SMALL_LEARNERS)
def test_a_model_that_knew_only_ids_recovers(impatient, learner):
    model = Model(["x"], "y", learner=learner, **SMALL_LEARNERS[learner])
    model.learn(ids(300))
    answers = model.learn(frame := stream(3000))
    assert sorted(model.classes) == ["0", "1"]
    assert None not in answers.values
    assert (np.array(answers.values) == frame["y"].to_numpy())[-500:].mean() > 0.9


def test_scores_still_count_the_labels_of_classes_that_left(impatient):
    model = Model(["x"], "y")
    frame = pl.concat([labelled("aaa"), stream(4000, strays=0.02)])
    values = model.learn(frame[:500]).values
    before = model.quality.tally()
    values += model.learn(frame[500:]).values
    said, labels = np.array(values), frame["y"].to_numpy()
    assert "a" not in model.classes
    for scores, rows in [(model.quality.overall(), 0), (model.quality.since(before), 500)]:
        hits = (said == labels)[rows:]
        assert (scores.labels, scores.accuracy) == (len(hits), hits.mean())
        assert scores.classes["1"].precision == hits[said[rows:] == "1"].mean()
    assert PooledQuality(model.schema.target, [model]).since([before]) == scores
    assert list(model.pipeline.model.status().scores.classes) == model.classes


@pytest.mark.parametrize("learner", SMALL_LEARNERS)
@pytest.mark.parametrize("task", ["classification", "ordinal"])
@pytest.mark.parametrize("waiting", [None, {}, {"default": "0", "wait": "300ms"}])
def test_leaving_depends_on_neither_batches_nor_saving(impatient, learner, task, waiting):
    def run(cuts):
        model = Model(["x"], "y", task=task, learner=learner, **SMALL_LEARNERS[learner])
        model.pipeline.expect_labels(None if waiting is None else LabelOptions(**waiting))
        frame, answers = stream(3000, strays=0.02), []
        batch, metadata = late_stream(frame, model)
        for number, (start, stop) in enumerate(pairwise(sorted({0, 1500, 1700, *cuts, 9999}))):
            model = Model.from_bytes(model.to_bytes()) if number % 2 else model
            model.pipeline.frozen = 1500 <= start < 1700
            if waiting is None:
                answers += messages(model.learn(frame[start:stop]))
            else:
                rows = np.arange(len(batch))[start:stop]
                records = batch[rows], arrivals_in(metadata, rows)
                answers += messages(model.pipeline.process(*records))
        model.learn(stream(600))  # events go on waiting meanwhile
        return answers, Model.from_bytes(model.to_bytes()).to_bytes()

    whole = run([])
    assert run(np.random.default_rng(1).integers(0, 6000, 60).tolist()) == whole
    counts = [len(json.loads(each)["probabilities"] or ()) for each in whole[0]]
    assert (np.diff(counts) < 0).sum() >= 3


def test_a_late_label_is_scored_by_the_class_that_was_served(impatient):
    model = Model(["x"], "y")
    model.learn(pl.concat([ids(5), stream(200)]))
    model.pipeline.expect_labels(LabelOptions())
    before, frame = model.quality.tally(), stream(1500, seed=1)
    model.pipeline.process(*late_stream(frame, model))
    assert sorted(model.classes) == ["0", "1"]
    assert model.quality.since(before).accuracy > 0.93


def test_a_decision_stays_with_its_class_while_others_leave(impatient):
    decision = {"class": 1, "actions": {"act": {"probability": 0.6}}}
    whole, parts = (Model(["x"], "y", decision=decision).pipeline for _ in range(2))
    frame = pl.concat([ids(3), stream(1500, strays=0.02)])
    batch, metadata = late_stream(frame, whole, spread=40)
    for pipeline in (whole, parts):
        pipeline.expect_labels(LabelOptions())
    served = messages(whole.process(batch, metadata))
    assert "id-0" not in whole.model.classes
    for each in map(json.loads, served):
        assert (each["decision"] == "act") == ((each["probabilities"] or {}).get("1", 0) >= 0.6)
    assert whole.model.quality.overall().actions["act"].precision > 0.85
    for rows in np.array_split(np.arange(len(batch)), 20):
        parts.process(batch[rows], arrivals_in(metadata, rows))
    assert parts.model.quality.overall() == whole.model.quality.overall()
