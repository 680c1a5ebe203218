"""What holds for both learners whose model is a set of weighted rules."""

import json

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.api.inputs import unlabelled_batch
from driftline.model.scorer import scorer_for
from driftline.records.snapshot import Snapshot
from tests.learners import naive
from tests.streams import hit_rate, messages, mixed_model, mixed_stream

pytestmark = pytest.mark.parametrize("learner", ["oga", "l2gp"])
every_task = pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])


def false_reasons(predictions, frame):
    pairs = zip(predictions.reasons, frame.iter_rows(named=True), strict=True)
    return [(reason, event) for reason, event in pairs if reason and not naive.holds(reason, event)]


@every_task
def test_every_reason_is_true_of_its_event_as_printed(learner, task):
    frame = mixed_stream(task, rows=6000)
    predictions = mixed_model(task, learner).learn(frame)
    assert len(set(predictions.reasons)) > 20
    assert false_reasons(predictions, frame) == []


def test_awkward_names_and_categories_stay_unambiguous_in_reasons(learner):
    categories = ['say "hi"', "a, b", "{x}", "two\nlines", "[bold]", "=1+1", "salt and pepper", "é"]
    chosen = np.random.default_rng(0).integers(0, len(categories), 3000)
    frame = pl.DataFrame({"a > b and c": np.array(categories)[chosen], "y": chosen % 3})
    predictions = Model({"a > b and c": "nominal"}, "y", learner=learner).learn(frame)
    assert false_reasons(predictions, frame) == []
    assert hit_rate(predictions, frame["y"], last=500) == 1
    assert all(reason.isprintable() for reason in predictions.reasons[1:])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_predictions_match_a_naive_reading_of_the_snapshot(learner, task):
    model, frame = mixed_model(task, learner), mixed_stream(task, rows=300, seed=1)
    model.learn(mixed_stream(task))
    snapshot, predictions = json.loads(model.snapshot().to_json()), model.predict(frame)
    scores = [naive.scores(snapshot, event) for event in frame.iter_rows(named=True)]
    if task == "regression":
        assert predictions.values == pytest.approx(np.clip(scores, *snapshot["label_range"])[:, 0])
    else:
        expected = np.array([naive.softmax(each) for each in scores])
        assert predictions.probabilities == pytest.approx(expected)
        assert predictions.values == [snapshot["classes"][best] for best in expected.argmax(axis=1)]


def test_the_reason_is_the_rule_that_most_favours_the_answer_over_the_runner_up(learner):
    model, frame = (
        mixed_model("classification", learner),
        mixed_stream("classification", rows=300, seed=1),
    )
    model.learn(mixed_stream("classification"))
    snapshot = json.loads(model.snapshot().to_json())
    for event, reason in zip(
        frame.iter_rows(named=True), model.predict(frame).reasons, strict=True
    ):
        *_, rival, answer = np.argsort(naive.scores(snapshot, event))
        support = {"default": 0.0} | {
            rule["text"]: rule["weights"][answer] - rule["weights"][rival]
            for rule in snapshot["rules"]
            if naive.holds(rule["text"], event)
        }
        assert reason == max(support, key=support.get)


@every_task
@pytest.mark.parametrize("learned", [0, 1, 5, 100, 950, 1500])
def test_a_snapshot_alone_gives_the_models_own_messages(learner, task, learned):
    model, frame = mixed_model(task, learner), mixed_stream(task)
    model.learn(frame.head(learned))
    scorer = scorer_for(Snapshot.model_validate_json(model.snapshot().to_json()))
    scored = scorer.predict(unlabelled_batch(frame, model.schema))
    assert messages(scored) == messages(model.predict(frame))


def test_a_timestamp_keeps_its_precision(learner):
    rng = np.random.default_rng(4)
    offsets = rng.random(5000) * 20
    rows = (1.8e9 + offsets)[:, None]
    rows[0] = 0
    labels = (offsets > 12.3).astype(int)
    assert (
        hit_rate(Model(["at"], "y", learner=learner).learn(rows, labels), labels, last=1000) > 0.98
    )


def test_probabilities_of_a_rare_class_match_its_rate_though_the_window_favours_it(learner):
    rng = np.random.default_rng(5)
    rows = rng.random((100_000, 3))
    labels = rng.random(100_000) < 0.02 * rows[:, 0]
    predictions = Model(["a", "b", "c"], "y", learner=learner, classes=[False, True]).learn(
        rows, labels
    )
    assert predictions.probabilities[20_000:, 1].mean() == pytest.approx(0.01, rel=0.2)


def test_an_ordinal_prediction_is_the_median_in_numeric_order(learner):
    labels = np.random.default_rng(6).choice([10, 2, 9], 3000, p=[0.42, 0.42, 0.16])
    model = Model(["constant"], "y", learner=learner, task="ordinal", seed=1)
    predictions = model.learn(np.zeros((3000, 1)), labels)
    order = np.argsort([int(name) for name in model.classes])
    medians = (predictions.probabilities[100:, order].cumsum(axis=1) >= 0.5).argmax(axis=1)
    assert predictions.values[100:] == [["2", "9", "10"][rank] for rank in medians]
    assert predictions.values.count("9") > 1500


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_regression_is_as_good_at_any_scale(learner, scale, offset):
    rows = np.random.default_rng(7).random((4000, 2))
    labels = (rows[:, 0] > 0.9) * scale + offset
    predictions = Model(["a", "b"], "y", learner=learner, task="regression").learn(rows, labels)
    assert np.abs(predictions.raw - labels)[-1000:].mean() < 0.02 * scale


def test_the_seed_decides_the_search(learner):
    frame = mixed_stream("classification")
    first, again, other = (mixed_model("classification", learner, seed=seed) for seed in (1, 1, 2))
    assert first.learn(frame).reasons == again.learn(frame).reasons != other.learn(frame).reasons


@pytest.mark.parametrize(("window", "max_rules"), [(64, 3), (4096, 100)])
def test_new_limits_keep_the_model(learner, window, max_rules):
    model, frame = (
        mixed_model("classification", learner, window=512),
        mixed_stream("classification", 4000),
    )
    model.learn(frame.head(3500))
    tuned = Model.from_bytes(
        model.to_bytes(),
        model.options.model_copy(update={"window": window, "max_rules": max_rules}),
    )
    kept = [rule.text for rule in tuned.snapshot().rules]
    assert kept == [rule.text for rule in model.snapshot().rules][:max_rules]
    rest = frame.tail(500).drop_nulls("y")
    assert hit_rate(tuned.learn(rest), rest["y"], last=400) > 0.8
    assert tuned.rule_count <= max_rules


@pytest.mark.parametrize("period", [24, 10_000], ids=["hour of the day", "ever later"])
def test_a_clock_feature_does_not_make_a_rare_class_seem_a_thing_of_the_past(learner, period):
    rng = np.random.default_rng(8)
    risk = rng.random(200_000)
    labels = rng.random(200_000) < 0.02 * risk
    rows = np.column_stack([risk, np.arange(200_000) // 1000 % period])
    model = Model(["risk", "hour"], "y", classes=[False, True], learner=learner)
    said = model.learn(rows, labels).probabilities[50_000:, 1]
    assert said.mean() == pytest.approx(0.01, rel=0.2)


def test_a_rare_spike_in_a_number_is_learned(learner):
    rows = np.random.default_rng(9).random((60_000, 1))
    spikes = rows[:, 0] > 0.996
    predictions = Model(["x"], "y", task="regression", learner=learner).learn(rows, 100.0 * spikes)
    assert predictions.raw[spikes][20:].mean() > 50
