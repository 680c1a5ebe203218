"""Probabilities can be taken at their word, and no learner is worse than no model."""

import numpy as np
import polars as pl
import pytest

from driftline import Model
from tests.streams import answers_with_late_labels

pytestmark = pytest.mark.parametrize("learner", ["oga", "l2gp", "iblstreams", "ensemble"])


def average_precision(scores, labels):
    hits = labels[np.argsort(-scores, kind="stable")]
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()


@pytest.mark.parametrize("delay", [0, 2000])
@pytest.mark.parametrize("predictable", [0.5, 0.52])
def test_coin_tosses_get_no_confident_answers(learner, predictable, delay):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.random((20_000, 4)), list("abcd"))
    labels = (frame["a"].to_numpy() > 0.5) == (rng.random(20_000) < predictable)
    model = Model(frame.columns, "y", classes=[False, True], learner=learner)
    if delay:
        said = answers_with_late_labels(model, frame, labels, delay)
    else:
        said = model.learn(frame, labels).probabilities[1:, 1]
    assert np.mean(np.abs(said[~np.isnan(said)] - 0.5) > 0.2) < 0.01


def rare_and_bursty(rows):
    """Half a percent are positive, by `x` alone. Now and then, for 300 rows, they are 15%."""
    rng = np.random.default_rng(1)
    in_burst = np.repeat(rng.random(rows // 300) < 0.012, 300)
    labels = rng.random(rows) < np.where(in_burst, 0.15, 0.0032)
    seconds = 1_700_000_000 + 10 * np.arange(rows)
    created = pl.from_epoch(pl.Series(seconds)).dt.replace_time_zone("UTC")
    return pl.DataFrame({"x": rng.normal(2.5 * labels), "created": created}), labels


def test_a_meaningless_clock_does_little_harm(learner):
    (frame, labels), scored = rare_and_bursty(120_000), slice(45_000, None)
    model = Model(
        {"x": "numeric", "created": "timestamp"}, "y", classes=[False, True], learner=learner
    )
    said = answers_with_late_labels(model, frame, labels, 20_000)[scored]
    alone = Model(["x"], "y", classes=[False, True], learner=learner)
    without = answers_with_late_labels(alone, frame.select("x"), labels, 20_000)[scored]
    labels = labels[scored]
    assert average_precision(said, labels) > 0.8 * average_precision(without, labels)
    assert (said > 0.5).sum() < labels.sum()


def test_a_season_that_is_over_before_its_labels_come_does_no_harm(learner):
    """The label is weather that lasts for some hundred rows, and `day` names its spell."""
    rng = np.random.default_rng(2)
    spells = np.arange(40_000) // 200
    labels = 50 + 10 * rng.normal(size=200)[spells] + rng.normal(size=40_000)
    frame = pl.DataFrame({"day": spells % 31, "noise": rng.random(40_000)})
    model = Model(frame.columns, "y", task="regression", learner=learner)
    errors = (answers_with_late_labels(model, frame, labels, 1000) - labels)[8000:]
    means = (labels.cumsum() / np.arange(1, 40_001))[7000:-1000]
    assert np.mean(errors**2) < 1.06 * np.mean((means - labels[8000:]) ** 2)


def test_a_number_stays_within_the_labels_so_far(learner):
    rng = np.random.default_rng(3)
    rows = rng.random((6000, 4))
    sales = rng.poisson(30 * rows.prod(axis=1) ** 2 * 8).astype(float)
    said = Model(list("abcd"), "y", task="regression", learner=learner).learn(rows, sales).raw[1:]
    assert (said >= np.minimum.accumulate(sales)[:-1]).all()
    assert (said <= np.maximum.accumulate(sales)[:-1]).all()


def test_one_stray_label_does_not_make_its_class_likely(learner):
    rng = np.random.default_rng(4)
    frame = pl.DataFrame(rng.random((14_000, 2)), ["a", "b"])
    labels = (rng.random(14_000) < frame["a"].to_numpy()).astype(int)
    labels[:2], labels[12_000] = (0, 1), 2
    model = Model(frame.columns, "y", learner=learner)
    answers_with_late_labels(model, frame[:13_100], labels[:13_100], 1000)
    assert model.classes == ["0", "1", "2"]
    assert model.predict(frame[13_100:]).probabilities[:, 2].mean() < 0.02
