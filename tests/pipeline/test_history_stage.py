"""History between the label join and the model."""

import math

import numpy as np
import pytest

from driftline import DriftlineError, Model
from driftline.learners.registry import parse_options
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.schema import Schema
from tests.streams import arrivals_in, messages

START, HOUR = 1_700_000_000_000, 3_600_000
SCHEMA = Schema(features={"amount": "numeric", "card": "entity"}, target={"name": "fraud"})
LABELS = [None, LabelOptions(wait="2h"), LabelOptions(wait="2h", default=0)]


def new_pipeline(labels=None, learner="oga", schema=SCHEMA):
    pipeline = Pipeline.new(schema, parse_options({"kind": learner}, "test"))
    pipeline.expect_labels(labels)
    return pipeline


def seen_by_model(pipeline, monkeypatch):
    """A list that fills with a dict for each row that the model is given."""
    rows, process = [], pipeline.model.process

    def spying(batch, *arguments, **options):
        names = [*pipeline.model.schema.feature_names, "target"]
        cells = np.vstack([batch.values, batch.targets]).T.tolist()
        rows.extend(dict(zip(names, row, strict=True)) for row in cells)
        return process(batch, *arguments, **options)

    monkeypatch.setattr(pipeline.model, "process", spying)
    return rows


def send(pipeline, *records):
    """Each is (id, time, card) for an event, or (id, time, None) for a report of fraud."""
    ids, times, cards = zip(*records, strict=True)
    cards = np.array(cards, float)
    roles = np.where(np.isnan(cards), LABEL, EVENT).astype(np.uint8)
    batch = Batch(np.array([np.ones(len(ids)), cards]), np.where(roles, 1.0, np.nan), {})
    return pipeline.process(batch, RecordMetadata(id_keys(ids), START + np.array(times), roles))


def stream(seed, labels, events=3000):
    """Cards 0 to 4 of 100 are stolen. With strays, ties, missing keys and late labels."""
    rng = np.random.default_rng(seed)
    cards = np.where(rng.random(events) < 0.02, np.nan, rng.integers(0, 100, events))
    times = START + np.cumsum(rng.choice([0, 5000, 60_000], events))
    targets = 1.0 * (cards < 5)
    reported = (
        np.flatnonzero(targets >= (labels.default is not None)) if labels else np.zeros(0, int)
    )
    order = np.append(np.arange(events), reported + rng.integers(-5, 200, len(reported)))
    order = order.argsort(kind="stable")
    rows = np.append(np.arange(events), reported)[order]
    roles = np.where(order < events, EVENT, LABEL).astype(np.uint8)
    times = np.maximum.accumulate(np.where(roles == EVENT, times[rows], 0))
    times[rng.random(len(rows)) < 0.005] += 10**9
    own = np.where((roles == LABEL) | (labels is None), targets[rows], np.nan)
    batch = Batch(np.array([rng.random(events), cards])[:, rows].copy(), own, {})
    return batch, RecordMetadata(id_keys(list(map(str, rows))), times, roles)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("learner", ["oga", "ensemble"])
def test_batching_and_saving_change_nothing(learner, labels):
    batch, metadata = stream(0, labels)
    whole, split, answers = new_pipeline(labels, learner), new_pipeline(labels, learner), []
    expected = messages(whole.process(batch, metadata))
    cuts = np.sort(np.random.default_rng(1).integers(0, len(batch), 25))
    for rows in np.split(np.arange(len(batch)), cuts):
        answers += messages(split.process(batch[rows], arrivals_in(metadata, rows)))
        split = Pipeline.from_bytes(split.to_bytes())
    assert answers == expected
    assert split.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("labels", LABELS)
def test_a_stolen_card_is_known_by_its_history_alone(labels):
    pipeline = new_pipeline(labels)
    pipeline.process(*stream(2, labels))
    before = pipeline.to_bytes()
    answers = pipeline.predict(Batch(np.array([[0.5, 0.5], [3, 50]]), np.full(2, np.nan), {}))
    assert answers.values == ["1", "0"]
    assert "fraud, card" in answers.reasons[0]
    assert pipeline.to_bytes() == before


def test_a_report_counts_when_it_comes_and_its_event_is_learned_as_it_was_answered(monkeypatch):
    pipeline = new_pipeline(LABELS[2])
    rows = seen_by_model(pipeline, monkeypatch)
    send(pipeline, ("a", 0, 7), ("b", 1, 7), ("a", 2, None), ("c", 3, 7))
    first, second, _, third = rows
    assert [row["decayed_count(card, 30d)"] for row in (first, second, third)] == pytest.approx(
        [0, 1, 2]
    )
    assert second["decayed_rate(fraud, card, 1d)"] == 0
    assert third["decayed_rate(fraud, card, 1d)"] == pytest.approx(0.5)
    assert pipeline.model.examples_learned == 0

    send(pipeline, ("d", 3 * HOUR, 8), ("e", 3 * HOUR, 7))
    learned = [row for row in rows if not math.isnan(row["target"])]
    np.testing.assert_equal(
        learned, [first | {"target": 1}, second | {"target": 0}, third | {"target": 0}]
    )
    assert rows[-1]["decayed_rate(fraud, card, 30d)"] == pytest.approx(0.3, abs=0.01)


def test_rates_are_true_while_the_join_keeps_only_a_sample(monkeypatch):
    pipeline = new_pipeline(LabelOptions(wait="2h", default=0, max_pending=500))
    rows, records = seen_by_model(pipeline, monkeypatch), []
    for n in range(20_000):
        records.append((str(n), 3000 * n, 7))
        if n % 5 == 0:
            records.append((str(n - 100), 3000 * n, None))
    send(pipeline, *records, ("last", 3000 * n, 7))
    assert pipeline.join_status().sampled_share < 0.3
    assert rows[-1]["decayed_rate(fraud, card, 1d)"] == pytest.approx(0.2, abs=0.04)


def test_a_stray_time_fades_nothing_and_a_weekly_stream_is_on_time(monkeypatch):
    pipeline = new_pipeline(LABELS[1])
    rows = seen_by_model(pipeline, monkeypatch)
    send(pipeline, *[(str(n), n, 7) for n in range(100)], ("stray", 9 * HOUR, 7), ("z", 100, 7))
    assert rows[-1]["decayed_count(card, 1h)"] == pytest.approx(101, abs=0.1)
    for week in range(1, 5):
        send(pipeline, *[(f"{week}-{n}", week * 168 * HOUR, 1000 + n) for n in range(200)])
    assert {row["seconds_since_last(card)"] for row in rows[-200:]} == {7 * 86_400}


def test_a_loaded_model_brings_its_history_only_where_there_is_none():
    trained, fresh, live = (new_pipeline() for _ in range(3))
    trained.process(*stream(3, None))
    live.process(*stream(4, None, events=10))
    keys = live.history_status().keys
    for pipeline in (fresh, live):
        pipeline.take_from(Pipeline.from_bytes(trained.to_bytes()))
    assert (fresh.history_status().keys, live.history_status().keys) == (100, keys)
    batch, metadata = stream(5, None, events=200)
    assert messages(fresh.process(batch, metadata)) == messages(trained.process(batch, metadata))


def test_a_key_over_the_limit_is_refused():
    with pytest.raises(DriftlineError, match=r"'card', row 1.*may have 200 characters"):
        Model(SCHEMA.features, "fraud").predict([{"card": "c"}, {"card": "c" * 201}])
