"""Drift events under rhythm, for a rare class, and for a few entities."""

import numpy as np
import polars as pl
import pytest

from driftline import LateLabels, Model
from driftline.model.drift.keys import MAX_KEYS
from driftline.sources.open import open_source

SHOPS = {"time": "timestamp", "shop_id": "entity", "location": "nominal", "promotion": "nominal"}
MONDAY = 1_704_067_200


def falls_of(events):
    return [event for event in events if event.kind == "fell"]


def sales(seed, days, halve_day, halved=0.05):
    """200 shops' sales, and the shops that halve."""
    specs = f"shops:seed={seed},halve_day={halve_day},halved={halved}", f"shops:seed={seed}"
    frame, steady = (pl.concat(open_source(spec, rows=200 * days).frames()) for spec in specs)
    return frame, set(frame.filter(frame["sales"] != steady["sales"])["shop_id"])


def shop_model():
    return Model(SHOPS, "sales", task="regression", time="time")


def hourly(days, worse_from, per_hour=100):
    """Noise swings with the hour, doubles on Saturdays, and doubles again from a day on."""
    random, hours = np.random.default_rng(0), np.arange(24 * days).repeat(per_hour)
    noise = (1 + (hours // 24 % 7 == 5)) * (1 + 0.5 * np.sin(hours * np.pi / 12))
    x, worse = random.random(len(hours)), hours >= 24 * worse_from
    y = 3 * x + noise * (1 + worse) * random.normal(size=len(hours))
    return pl.DataFrame({"at": MONDAY + 3600 * hours, "x": x, "moved": x + worse, "y": y})


def frauds(rows, blind_from):
    """One label in a hundred is 1. A feature shows which, until it does not."""
    random = np.random.default_rng(1)
    labels, x = random.random(rows) < 0.01, random.normal(size=rows)
    return pl.DataFrame({"x": x + 2 * labels * (np.arange(rows) < blind_from), "y": labels})


@pytest.mark.parametrize("options", [{}, {"time": "at", "history": {}}], ids=["plain", "history"])
def test_rhythm_is_passed_over_after_its_first_week_and_never_blamed(options):
    frame, features = hourly(45, worse_from=43), {"x": "numeric", "moved": "numeric"}
    model = Model({**features, "at": "timestamp"}, "y", task="regression", **options)
    events = model.learn(frame).drift_events
    false = [each for each in falls_of(events) if 7 < each.examples_learned / 2400 < 43]
    true = [each for each in falls_of(events) if each.examples_learned / 2400 > 43]
    assert len(false) <= 1
    assert true[0].examples_learned / 2400 < 43.25
    assert {shift.feature for each in events for shift in each.features} == {"moved"}

    timeless = Model(features, "y", task="regression").learn(frame).drift_events
    assert len(falls_of(timeless)) > 8


@pytest.mark.parametrize("seed", range(3))
def test_shops_that_halve_are_named_within_two_days_and_no_day_before(seed):
    frame, halved = sales(seed, days=160, halve_day=100 + seed)
    model = shop_model()
    events, start = model.learn(frame).drift_events, 200 * (100 + seed)
    assert sum(each.examples_learned <= start for each in falls_of(events)) <= 1
    soon = [each for each in events if start < each.examples_learned <= start + 400]
    named = {key.key: key for each in soon for key in each.entities.keys}
    assert len(named.keys() & halved) >= 9
    assert len(named.keys() - halved) <= 2
    assert (soon[0].entities.feature, soon[0].entities.watched) == ("shop_id", 200)
    assert sum(key.now for key in named.values()) > sum(key.before for key in named.values())
    assert abs(soon[0].began - start) < 300
    assert events[-1].kind != "fell"
    assert not model.drift.active


def test_when_most_shops_halve_none_is_named():
    frame, _ = sales(0, days=61, halve_day=60, halved=0.8)
    model = shop_model()
    model.learn(frame[:-200])
    model.pipeline.frozen = True  # or it would follow the fall within the day
    *_, last = (each.entities for each in model.learn(frame[-200:]).drift_events if each.entities)
    assert last.wrong > 50
    assert last.keys == []


def test_late_labels_name_the_entities_of_their_events():
    frame, halved = sales(3, days=66, halve_day=60)
    join, events = LateLabels(shop_model()), []
    for day in range(66):
        ids = np.arange(200 * day, 200 * day + 200)
        join.predict(frame[ids].drop("sales"), ids)
        if day >= 2:
            events += join.learn(ids - 400, frame["sales"][ids - 400])
    named = {key.key for each in events if each.entities for key in each.entities.keys}
    assert len(named & halved) >= 9


def test_a_device_whose_classes_flip_is_named_among_more_keys_than_fit():
    random, rows = np.random.default_rng(2), 8 * MAX_KEYS
    regular = random.random(rows) < 0.7
    devices = np.where(regular, random.integers(0, 50, rows), 100 + np.arange(rows))
    x, flipped = random.random(rows), (devices == 7) & (np.arange(rows) > rows - 4000)
    frame = pl.DataFrame({"at": MONDAY + np.arange(rows), "device": devices, "x": x})
    model = Model({"device": "entity", "x": "numeric"}, "y", time="at")
    model.learn(frame[:-4000], x[:-4000] > 0.5)
    model.pipeline.frozen = True
    events = model.learn(frame[-4000:], ((x > 0.5) ^ flipped)[-4000:]).drift_events
    assert [key.key for each in events if each.entities for key in each.entities.keys] == ["7"]


def test_a_model_that_goes_blind_to_a_rare_class_falls_though_accuracy_stays():
    model = Model(["x"], "y")
    first, *_, last = model.learn(frauds(200_000, blind_from=50_000)).drift_events
    assert 50_000 < first.examples_learned < 58_000
    assert 47_000 < first.began < first.examples_learned
    assert first.rare_auc.now < 0.7 < 0.85 < first.rare_auc.before
    assert first.metric == "accuracy"
    assert (first.before, first.now) == pytest.approx((0.99, 0.99), abs=0.005)
    assert (last.kind, last.rare_auc.now) == ("settled", pytest.approx(0.5, abs=0.05))


def test_an_episode_ends_when_its_rare_class_no_longer_comes():
    model, frame = Model(["x"], "y"), frauds(60_000, blind_from=50_000)
    model.learn(frame)
    assert model.drift.active
    events = model.learn(pl.concat([frame.with_columns(y=False)] * 3)).drift_events
    assert [each.kind for each in events] == ["settled"]


@pytest.mark.parametrize("stream", ["shops", "hourly", "frauds"])
def test_neither_batching_nor_saving_changes_an_event(stream):
    frame, new = {
        "shops": (sales(4, days=70, halve_day=40)[0], shop_model),
        "hourly": (
            hourly(12, worse_from=10),
            lambda: Model({"x": "numeric", "at": "timestamp"}, "y", task="regression"),
        ),
        "frauds": (frauds(40_000, blind_from=30_000), lambda: Model(["x"], "y")),
    }[stream]
    whole, model, events = new(), new(), []
    expected = whole.learn(frame).drift_events
    for part in frame.iter_slices(1637):
        events += model.learn(part).drift_events
        model = Model.from_bytes(model.to_bytes())
    assert events == expected != []
    states = (each.drift.state() for each in (whole, model))
    np.testing.assert_equal(*states)
