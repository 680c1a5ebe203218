import numpy as np
import polars as pl
import pytest

from driftline import LateLabels, Model
from driftline.model.drift.detector import DriftDetector
from driftline.model.drift.shifts import feature_shifts
from driftline.records.batch import Batch


def falls(errors, task="classification"):
    """Where a watch that is shown these errors reports a fall."""
    watch = DriftDetector(Model(["x"], "y", task=task).schema)
    rows = Batch(np.zeros((1, len(errors))), np.zeros(len(errors)), {})
    return [event().examples_learned for event in watch.record(rows, errors.astype(float))]


def threshold_stream(seed, rows, drift):
    random = np.random.default_rng(seed)
    return random, random.random((rows, 2)), np.arange(rows) >= drift


@pytest.mark.parametrize(("accuracy", "share"), [(0.7, 0.75), (0.8, 0.85), (0.9, 0.97)])
def test_a_fall_of_ten_points_is_mostly_reported_within_500_labels(accuracy, share):
    chances = 1 - accuracy + 0.1 * (np.arange(10_500) >= 10_000)
    random = np.random.default_rng(0)
    caught = [max(falls(random.random(10_500) < chances), default=0) > 10_000 for _ in range(200)]
    assert np.mean(caught) >= share


@pytest.mark.parametrize("error_rate", [0.001, 0.1, 0.3, 0.5])
def test_steady_errors_raise_under_one_fall_in_100_000_labels(error_rate):
    assert len(falls(np.random.default_rng(1).random(4_000_000) < error_rate)) < 40


def test_errors_that_come_in_runs_raise_few_falls():
    errors = (np.random.default_rng(2).random(100_000) < 0.2).repeat(20)
    assert len(falls(errors)) < 2 * 20


@pytest.mark.parametrize("scale", [1e-12, 1, 1e20])
def test_regression_reports_a_lasting_rise_at_any_scale_but_no_outlier(scale):
    errors = scale * np.random.default_rng(3).normal(size=30_000)
    errors[[5000, 9000, 19_000]] *= 1e12
    errors[20_000:] *= 1.6
    (found,) = falls(errors, "regression")
    assert 20_000 < found <= 20_500


def test_a_new_concept_falls_and_recovers_and_names_the_rules_that_changed():
    _, rows, late = threshold_stream(4, 12_000, drift=5000)
    model = Model(["old", "new"], "y")
    answers = model.learn(rows, np.where(late, rows[:, 1], rows[:, 0]) > 0.5)
    fell, recovered = answers.drift_events
    assert (fell.kind, recovered.kind, fell.episode, recovered.episode) == (
        "fell",
        "recovered",
        1,
        1,
    )
    assert abs(fell.began - 5000) <= 32
    assert 5000 < fell.examples_learned < recovered.ended < recovered.examples_learned
    assert fell.now < 0.8 < 0.97 < min(fell.before, recovered.now)
    assert fell.features == recovered.features == []
    assert "old" in recovered.rules_gone[0].text
    assert "new" in recovered.rules_new[0].text
    assert (model.drift.episodes, model.drift.active) == (1, False)


def test_lasting_noise_settles_at_the_new_level_and_a_second_fall_deepens_an_episode():
    random, rows, _ = threshold_stream(5, 15_000, drift=0)
    noise = np.repeat([1, 2, 5], [6000, 1500, 7500])
    labels = rows[:, 0] + noise * random.normal(size=len(rows))
    events = Model(["a", "b"], "y", task="regression").learn(rows, labels).drift_events
    assert [(each.kind, each.episode) for each in events] == [
        ("fell", 1),
        ("fell", 1),
        ("settled", 1),
    ]
    assert events[-1].metric == "mae"
    assert (events[-1].before, events[-1].now) == pytest.approx((0.8, 4), rel=0.1)


def test_the_features_that_moved_are_named_with_how():
    random, rows, late = threshold_stream(6, 17_000, drift=5000)
    frame = pl.DataFrame(
        {
            "lost": np.where(late, np.nan, rows[:, 0]),
            "raised": rows[:, 1] + 3 * late,
            "shop": np.where(late & (rows[:, 1] < 0.9), "web", random.choice(list("abc"), 17_000)),
            "still": random.random(17_000),
        }
    )
    model = Model({**dict.fromkeys(frame.columns, "numeric"), "shop": "nominal"}, "y")
    events = model.learn(frame, rows[:, 0] > 0.5).drift_events
    assert len(events) == 2
    for event in events:
        moved = {shift.feature: shift for shift in event.features}
        assert {name: shift.statistic for name, shift in moved.items()} == {
            "lost": "missing",
            "raised": "median",
            "shop": "share",
        }
        assert (moved["shop"].category, moved["shop"].before) == ("web", 0)
        assert moved["raised"].after - moved["raised"].before == pytest.approx(3, abs=0.3)


def test_many_still_features_are_rarely_said_to_move():
    schema, random = Model([f"x{n}" for n in range(50)], "y").schema, np.random.default_rng(7)
    samples = ((random.random((400, 50)), random.random((30, 50))) for _ in range(50))
    assert sum(len(feature_shifts(schema, old, new, {})) for old, new in samples) <= 1


def test_a_late_label_judges_the_answer_that_was_served():
    _, rows, late = threshold_stream(8, 9000, drift=6000)
    labels, ids = (rows[:, 0] > 0.5) ^ late, np.arange(9000)
    join = LateLabels(Model(["a", "b"], "y"))
    join.model.learn(rows[:6000], labels[:6000])
    join.predict(rows[6000:], ids[6000:])
    fell, *_ = join.learn(ids[6000:], labels[6000:])
    assert 6000 < fell.examples_learned < 6200
    # The learner has long adapted, but all 3,000 answers were wrong.
    assert join.model.drift.active


def test_a_rise_in_errors_that_stay_negligible_is_no_fall():
    random, rows, late = threshold_stream(9, 20_000, drift=10_000)
    labels, watch = rows[:, 0].copy(), DriftDetector(Model(["x"], "y", task="regression").schema)
    answers = labels + random.normal(size=20_000) * np.where(late, 1e-5, 1e-8)
    assert watch.record(Batch(labels[None], labels, {}), answers) == []
