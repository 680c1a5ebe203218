"""The long memory of OGA and L2GP."""

import re

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.model.scorer import scorer_for
from tests.streams import answers_with_late_labels, hit_rate, messages

both = pytest.mark.parametrize("learner", ["oga", "l2gp"])


def noisy_boxes(rows, seed=0):
    """Twelve effects on the log odds, each of one or two features."""
    rng = np.random.default_rng(seed)
    values = rng.random((rows, 16))
    holds = np.hstack([values[:, :8] > 0.5, (values[:, 8::2] > 0.4) & (values[:, 9::2] < 0.6)])
    odds = (holds - holds.mean(axis=0)) @ np.linspace(0.4, 1.5, 12)
    frame = pl.DataFrame(values, list("abcdefghijklmnop"))
    return frame, rng.random(rows) < 1 / (1 + np.exp(-odds)), odds


def test_the_top_rules_of_a_steady_stream_stay():
    frame, labels, _ = noisy_boxes(110_000)
    model, shapes = Model(frame.columns, "y"), []
    for rows in (slice(60_000), slice(60_000, None)):
        model.learn(frame[rows], labels[rows])
        shapes.append([re.sub(r" [-\d.e]+\b", "", rule.text) for rule in model.snapshot().rules])
    assert sum(shape in shapes[1] for shape in shapes[0][:10]) >= 7


@both
def test_a_steady_concept_is_learned_more_finely_than_a_window_allows(learner):
    frame, labels, odds = noisy_boxes(60_000, seed=1)
    model = Model(frame.columns, "y", classes=[False, True], learner=learner)
    said = model.learn(frame, labels).probabilities[-10_000:, 1]
    assert np.abs(said - 1 / (1 + np.exp(-odds[-10_000:]))).mean() < 0.065
    assert model.rule_count <= 64


@both
def test_the_short_memory_takes_over_after_a_drift(learner):
    frame, labels, _ = noisy_boxes(43_000)
    labels[40_000:] = frame["a"][40_000:] < 0.3
    answers = Model(frame.columns, "y", learner=learner).learn(frame, labels.astype(int))
    assert hit_rate(answers, labels.astype(int), last=2000) > 0.97


@both
def test_a_rules_statistics_describe_the_events(learner):
    rng = np.random.default_rng(2)
    days = np.arange(140_000) // 4000 % 7
    labels = rng.random(140_000) < np.where(days < 2, 0.03, 0.002)
    frame = pl.DataFrame({"day": days})
    model = Model(frame.columns, "y", classes=[False, True], learner=learner)
    answers_with_late_labels(model, frame, labels, 10_000)
    rule = model.snapshot().rules[0]
    early = rule.prediction == "true"
    assert rule.support == pytest.approx(2 / 7 if early else 5 / 7, abs=0.08)
    assert rule.confidence == pytest.approx(0.03 if early else 0.998, abs=0.008)


@both
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_its_snapshot_scores_as_it_does_and_saving_changes_nothing(learner, task):
    frame, labels, odds = noisy_boxes(8000)
    labels = labels if task == "classification" else odds.clip(-1, 1)
    model = Model(frame.columns, "y", task=task, learner=learner, window=256)
    answers_with_late_labels(model, frame[:6000], labels, 500)
    assert model.pipeline.model._learner._serving.window.is_long
    rest = frame[6000:]
    scored = scorer_for(model.snapshot()).predict(model.read(rest))
    assert messages(scored) == messages(model.predict(rest))
    loaded = Model.from_bytes(model.to_bytes())
    assert messages(loaded.learn(rest, labels[6000:])) == messages(model.learn(rest, labels[6000:]))
    assert loaded.to_bytes() == model.to_bytes()
