"""What every learner must do. To hold a new one to it, add it to SMALL_LEARNERS."""

import json
import tracemalloc
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.decoding.frames import batch_from_frame
from driftline.learners.contract import NO_NOTES
from driftline.learners.registry import new_learner
from driftline.pipeline.join.options import LabelOptions
from tests.streams import arrivals_in, hit_rate, late_stream, messages, mixed_model, mixed_stream

# Options small enough that a short stream fills the learner's memory several times.
SMALL_LEARNERS = {
    "oga": {"window": 256, "max_rules": 8},
    "l2gp": {"window": 256, "max_rules": 8},
    "iblstreams": {"max_cases": 256},
}
SMALL_LEARNERS["ensemble"] = dict(SMALL_LEARNERS)
TASKS = ["classification", "ordinal", "regression"]

pytestmark = pytest.mark.parametrize("learner", SMALL_LEARNERS)
every_task = pytest.mark.parametrize("task", TASKS)


def small_model(task, learner, **options):
    return mixed_model(task, learner, **SMALL_LEARNERS[learner], **options)


def pieces(frame, seed):
    """Random slices, some empty and some of one row."""
    cuts = np.random.default_rng(seed).integers(0, len(frame), 30)
    edges = sorted([0, 0, 1, 2, *cuts, *(cuts + 1), len(frame)])
    return [frame[start:stop] for start, stop in pairwise(edges)]


@every_task
@pytest.mark.parametrize("seed", range(3))
def test_any_batch_split_gives_the_same_answers_and_state(learner, task, seed):
    frame = mixed_stream(task, seed=seed)
    whole, split = small_model(task, learner), small_model(task, learner)
    expected = messages(whole.learn(frame))
    answers = [split.learn(piece) for piece in pieces(frame, seed)]
    assert [message for each in answers for message in messages(each)] == expected
    assert split.to_bytes() == whole.to_bytes()


@every_task
def test_one_row_at_a_time_equals_one_batch(learner, task):
    frame = mixed_stream(task, rows=500)
    model = small_model(task, learner)
    singly = [messages(model.learn(row))[0] for row in frame.iter_slices(1)]
    assert singly == messages(small_model(task, learner).learn(frame))


@every_task
@pytest.mark.parametrize("seed", range(3))
def test_saving_and_loading_anywhere_changes_nothing(learner, task, seed):
    frame = mixed_stream(task, seed=seed)
    whole, model, answers = small_model(task, learner), small_model(task, learner), []
    for piece in pieces(frame, seed):
        model = Model.from_bytes(model.to_bytes())
        answers += messages(model.learn(piece))
    assert answers == messages(whole.learn(frame))
    assert model.to_bytes() == whole.to_bytes()
    assert model.snapshot() == whole.snapshot()


@every_task
@pytest.mark.parametrize("waiting", ["open-ended", "evicting", "default", "sampling"])
def test_late_labels_depend_on_neither_batches_nor_saving(learner, task, waiting):
    default = {"classification": "unheard of", "ordinal": "low", "regression": 0}[task]
    options = {
        "open-ended": LabelOptions(),
        "evicting": LabelOptions(max_pending=120),
        "default": LabelOptions(default=default, wait="300ms"),
        "sampling": LabelOptions(default=default, wait="300ms", max_pending=50),
    }[waiting]
    whole, split, saved = models = [small_model(task, learner) for _ in range(3)]
    for model in models:
        model.pipeline.expect_labels(options)
    batch, metadata = late_stream(mixed_stream(task), whole)
    expected = messages(whole.pipeline.process(batch, metadata))
    answers, answers_of_saved = [], []
    for rows in pieces(np.arange(len(batch)), 0):
        answers.append(split.pipeline.process(batch[rows], arrivals_in(metadata, rows)))
        saved = Model.from_bytes(saved.to_bytes())
        answers_of_saved += messages(
            saved.pipeline.process(batch[rows], arrivals_in(metadata, rows))
        )
    assert [message for each in answers for message in messages(each)] == expected
    assert answers_of_saved == expected
    assert split.to_bytes() == saved.to_bytes() == whole.to_bytes()
    assert whole.examples_learned > 300


@every_task
def test_drift_events_depend_on_neither_batches_nor_saving(learner, task):
    frame = mixed_stream(task, rows=17_000)
    whole, model, answers = small_model(task, learner), small_model(task, learner), []
    for number, piece in enumerate(pieces(frame, 1)):
        model = Model.from_bytes(model.to_bytes()) if number % 3 == 0 else model
        answers.append(model.learn(piece))
    expected = whole.learn(frame)
    assert [event for each in answers for event in each.drift_events] == expected.drift_events
    assert [message for each in answers for message in messages(each)] == messages(expected)
    assert model.to_bytes() == whole.to_bytes()
    kinds = {event.kind for event in expected.drift_events}
    assert "fell" in kinds
    assert kinds & {"recovered", "settled"}


@every_task
def test_predicting_and_taking_snapshots_change_nothing(learner, task):
    frame = mixed_stream(task)
    left_alone, watched = small_model(task, learner), small_model(task, learner)
    left_alone.learn(frame)
    for piece in pieces(frame, 0):
        watched.predict(frame.tail(50))
        watched.snapshot()
        watched.learn(piece)
    assert watched.to_bytes() == left_alone.to_bytes()


@every_task
def test_an_answer_never_depends_on_its_own_label_or_on_later_rows(learner, task):
    frame, other = mixed_stream(task), mixed_stream(task, seed=9)
    expected = messages(small_model(task, learner).learn(frame))
    first_odd = frame["y"].cast(pl.String).index_of("odd") or 900
    for row in (0, 1, 7, 8, 300, first_odd):
        unlabelled = frame[row].with_columns(pl.lit(None, frame["y"].dtype).alias("y"))
        changed = pl.concat([frame[:row], unlabelled, other[row + 1 :]])
        answers = messages(small_model(task, learner).learn(changed))
        assert answers[: row + 1] == expected[: row + 1]


@every_task
def test_inputs_are_left_untouched(learner, task):
    frame = mixed_stream(task)
    small_model(task, learner).learn(frame)
    assert frame.equals(mixed_stream(task))  # made anew, since a clone shares its buffers

    model = small_model(task, learner)
    batch, original = (batch_from_frame(mixed_stream(task), model.schema) for _ in range(2))
    model.pipeline.model.process(batch, True, None)
    np.testing.assert_array_equal(batch.values, original.values)
    np.testing.assert_array_equal(batch.targets, original.targets)

    rows = np.asfortranarray([[1.0, np.inf], [2.0, 1e300], [np.nan, 4.0]] * 50)
    labels = np.array([1.0, 2.0, np.nan] * 50)
    rows.flags.writeable = labels.flags.writeable = False
    answers = Model(["a", "b"], "y", task=task, learner=learner).learn(rows, labels)
    assert answers.values[-1] is not None


@every_task
def test_it_beats_both_baselines(learner, task):
    model = small_model(task, learner)
    model.learn(mixed_stream(task, rows=4000))
    scores = model.quality.overall()
    if task == "regression":
        assert scores.mae < 0.5 * min(scores.mean_mae, scores.last_label_mae)
    else:
        assert scores.accuracy > 0.25 + max(scores.majority_accuracy, scores.last_label_accuracy)


@every_task
def test_only_a_model_with_no_labels_gives_null(learner, task):
    frame = mixed_stream(task).drop_nulls("y")
    model = small_model(task, learner)
    assert set(model.predict(frame).values) == {None}
    first, *rest = map(json.loads, messages(model.learn(frame)))
    assert (first["prediction"], first["probabilities"], first["reason"]) == (None, None, None)
    assert all(each["prediction"] is not None and each["reason"] for each in rest)
    if task != "regression":
        assert all(sum(each["probabilities"].values()) == pytest.approx(1) for each in rest)


def test_memory_stays_bounded_when_a_nominal_feature_is_an_identifier(learner):
    def chunk(number):
        frame = mixed_stream("classification", rows=2000, seed=number)
        return frame.with_columns(zone=pl.Series([f"user-{number}-{n}" for n in range(2000)]))

    model = small_model("classification", learner)
    for number in range(4):
        model.learn(chunk(number))
    saved_early = len(model.to_bytes())
    tracemalloc.start()
    for number in range(4, 30):
        assert model.learn(chunk(number)).reasons
    still_held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert still_held < 3_000_000  # the names alone would take 6 MB
    assert len(model.to_bytes()) < 1.3 * saved_early


@every_task
def test_extreme_values_leave_answers_finite_and_learning_intact(learner, task):
    rng = np.random.default_rng(3)
    rows = rng.random((4000, 3))
    labels = (rows[:, 0] > 0.5).astype(float)
    rows[:, 1] = 7.0
    rows[[0, 50, 900], 0] = 1e300, -1e300, np.inf
    rows[::3, 2] = rng.choice([1e300, -1e300, np.nan, 1e-310], len(rows[::3]))
    if task == "regression":
        labels[[0, 700]] = 1e300
    model = Model(["a", "constant", "wild"], "y", task=task, learner=learner)
    answers = model.learn(rows, labels)
    assert np.isfinite(answers.raw[1:]).all()
    assert np.isfinite(answers.probabilities).all()
    assert np.abs(np.array(answers.values[-1000:], float) - labels[-1000:]).mean() < 0.1
    model.snapshot().to_json()


def test_a_class_that_comes_late_is_learned(learner):
    rows = np.random.default_rng(4).random((32_000, 2))
    labels = np.where(rows[:, 0] > 0.5, "b", "a")
    labels[30_000:][rows[30_000:, 1] > 0.8] = "c"
    answers = Model(["p", "q"], "y", learner=learner).learn(rows, labels)
    assert hit_rate(answers, labels, last=500) > 0.93


def test_it_recovers_from_an_abrupt_drift(learner):
    rows = np.random.default_rng(5).random((7000, 3))
    labels = np.append(rows[:5000, 0] > 0.5, rows[5000:, 1] > 0.5).astype(int)
    answers = Model(["p", "q", "r"], "y", learner=learner).learn(rows, labels)
    assert hit_rate(answers, labels, last=1000) > 0.93


def test_a_very_rare_but_clean_class_is_learned(learner):
    rows = np.random.default_rng(6).random((400_000, 2))
    rare = np.arange(len(rows)) % 50_000 == 25_000
    rows[rare, 1] += 5
    model = Model(["p", "q"], "y", learner=learner)
    model.learn(rows, rare)
    scores = model.quality.overall().classes["true"]
    assert scores.recall >= 0.5
    assert scores.precision >= 0.5


@pytest.mark.parametrize("kept", [[1, 3], [0, 1, 3], [3], [0]])
def test_a_learner_goes_on_with_only_some_of_its_classes(learner, kept):
    model = Model(["x"], "y", learner=learner, **SMALL_LEARNERS[learner]).pipeline.model
    x = np.random.default_rng(0).random((1, 4000))
    labels = np.where(x[0] < 0.5, 1.0, 3.0)
    labels[:4] = range(4)  # 0 and 2 come once
    old = new_learner(model.schema, model.options, 0)
    old.process(x, labels, np.arange(4), {}, NO_NOTES)

    new, ranking = new_learner(model.schema, model.options, len(kept)), np.arange(len(kept))
    new.restore(old.state_with_classes(np.array(kept)))
    answers = new.process(x, np.full(4000, np.nan), ranking, {}, NO_NOTES)
    assert answers.probabilities.sum(axis=1) == pytest.approx(1)
    known = np.isin(labels, kept) & (labels % 2 == 1)
    right = np.array(kept)[answers.predictions.astype(int)] == labels
    assert right[known].sum() >= 0.9 * known.sum()

    # A new class takes the next number.
    labels = np.where(x[0] < 0.2, len(kept), 0.0)
    answers = new.process(x, labels, np.arange(len(kept) + 1), {}, NO_NOTES)
    assert (answers.predictions == labels)[-1000:].mean() > 0.9
