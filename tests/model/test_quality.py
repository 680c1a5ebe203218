from collections import Counter

import numpy as np
import pytest

from driftline import Model
from driftline.model.metrics.tracker import RECENT_LABELS
from tests.streams import GRADES, mixed_model, mixed_stream


def scored(task, rows):
    frame, model = mixed_stream(task, rows).drop_nulls("y"), mixed_model(task)
    return model, model.learn(frame).values, frame["y"].to_list()


@pytest.mark.parametrize("recent", [False, True])
def test_class_scores_match_a_plain_count(recent):
    model, said, labels = scored("classification", 7000)
    scores = model.quality.recent() if recent else model.quality.overall()
    seen, leader, majority = Counter(), None, []
    for label in labels:
        majority.append(leader)
        seen[label] += 1
        leader = label if seen[label] > seen[leader] else leader
    start = -RECENT_LABELS if recent else 0
    said, last, majority, labels = (
        np.array(each, object)[start:] for each in (said, [None, *labels[:-1]], majority, labels)
    )
    chance = sum(np.mean(labels == name) * np.mean(said == name) for name in seen)
    assert scores.labels == len(labels)
    assert scores.accuracy == pytest.approx(np.mean(said == labels))
    assert scores.kappa == pytest.approx((scores.accuracy - chance) / (1 - chance))
    assert scores.majority_accuracy == pytest.approx(np.mean(majority == labels))
    assert scores.last_label_accuracy == pytest.approx(np.mean(last == labels))
    for name, each in scores.classes.items():
        assert each.precision == pytest.approx(np.mean(labels[said == name] == name))
        assert each.recall == pytest.approx(np.mean(said[labels == name] == name))
        assert each.f1 == pytest.approx(2 / (1 / each.precision + 1 / each.recall))


def test_regression_scores_match_plain_means():
    model, said, labels = scored("regression", 800)
    scores, errors = model.quality.overall(), np.subtract(said[1:], labels[1:])
    means = np.cumsum(labels)[:-1] / np.arange(1, len(labels))
    assert scores.mae == pytest.approx(np.abs(errors).mean())
    assert scores.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert scores.mean_mae == pytest.approx(np.abs(means - labels[1:]).mean())
    assert scores.last_label_mae == pytest.approx(np.abs(np.diff(labels)).mean())
    assert scores.accuracy is None


def test_ordinal_error_counts_steps_along_the_classes():
    model, said, labels = scored("ordinal", 800)
    steps = [GRADES.index(a) - GRADES.index(b) for a, b in zip(said[1:], labels[1:], strict=True)]
    assert model.quality.overall().mae == pytest.approx(np.abs(steps).mean())


def test_undefined_scores_are_none():
    model = Model(["x"], "y", classes=["a", "b"])
    assert model.quality.recent().accuracy is None
    model.learn([[0]] * 4, ["a"] * 4)
    scores = model.quality.recent()
    assert (scores.accuracy, scores.kappa) == (0.75, None)
    assert (scores.classes["b"].precision, scores.classes["b"].recall) == (None, None)


def test_log_loss_and_calibration_error_match_plain_sums():
    frame, model = (
        mixed_stream("classification", 3000).drop_nulls("y"),
        mixed_model("classification"),
    )
    predictions = model.learn(frame)
    labels = [model.classes.index(label) for label in frame["y"]][1:]
    shares = predictions.probabilities[1:]
    likelihoods = np.maximum(shares[np.arange(len(labels)), labels], 1e-6)
    confidences, hits = shares.max(axis=1), shares.argmax(axis=1) == labels
    bins = np.minimum(confidences * 10, 9).astype(int)
    gaps = [abs((confidences - hits)[bins == each].sum()) for each in range(10)]
    assert model.calibration.log_loss == pytest.approx(-np.log(likelihoods).mean())
    assert model.calibration.error == pytest.approx(sum(gaps) / len(labels))
