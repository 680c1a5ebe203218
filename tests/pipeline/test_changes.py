"""A Pipeline under a new spec, and beside a challenger."""

import math
from itertools import pairwise

import numpy as np
import pytest

from driftline.learners.registry import parse_options
from driftline.model.metrics.comparison import FULL_BLOCK, MAX_BLOCKS, PairedLoss
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.spec import ModelSpec, PipelineSpec
from driftline.records.batch import Batch
from driftline.records.categories import category_code
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.schema import OutputOptions, Schema
from tests.pipeline.test_history_stage import seen_by_model
from tests.streams import arrivals_in, messages

FIELDS = {"amount": "numeric", "card": "entity", "colour": "nominal", "size": "numeric"}
LABELS = [None, LabelOptions(wait="2h"), LabelOptions(wait="20m", default=0)]


def model(*names, kind="oga", task="classification", history=None, seed=0, **types) -> ModelSpec:
    features = {name: FIELDS[name] for name in names} | types
    schema = Schema(features=features, target={"name": "y", "task": task}, history=history)
    return ModelSpec.of(schema, parse_options({"kind": kind, "seed": seed}, "test"))


PLAIN_NAMES = "amount", "colour"
PLAIN, KEYED = model(*PLAIN_NAMES), model("amount", "card")


class Stream:
    """Events ten seconds apart, whose labels come fifty events later if they wait at all."""

    def __init__(self, labels, count=2000, task="classification", strays=0.0) -> None:
        rng, names = np.random.default_rng(0), {}
        colours = np.array([category_code(name, names) for name in ("red", "green", "blue")])
        amount, size = rng.random((2, count))
        card, colour = rng.integers(0, 30, count), rng.integers(0, 3, count)
        y = amount + 0.5 * size + 0.4 * (card < 5) + 0.3 * (colour == 0) + rng.normal(0, 0.1, count)
        self.y = y = y if task == "regression" else 1.0 * (y > 1)
        y[rng.random(count) < strays] = 0
        stray = np.flatnonzero(rng.random(count) < strays)
        y[stray] = 2 + np.arange(len(stray))
        late = np.flatnonzero(y >= (labels.default is not None)) if labels else np.zeros(0, int)
        places = np.append(np.arange(count), late + 50)
        order = places.argsort(kind="stable")
        rows, is_label = np.append(np.arange(count), late)[order], order >= count
        values = np.array([amount, card, colours[colour], size])[:, rows]
        targets = np.where(is_label | (labels is None), y[rows], np.nan)
        self.batch = Batch(np.ascontiguousarray(values), targets, names)
        roles = np.where(is_label, LABEL, EVENT).astype(np.uint8)
        ids = id_keys(list(map(str, rows)))
        self.metadata = RecordMetadata(ids, 10**12 + 10_000 * places[order], roles)

    def feed(self, pipeline, start=0, stop=None):
        rows = np.arange(len(self.batch))[start:stop]
        given = Schema(features=FIELDS | {"card": "nominal"})
        batch = self.batch[rows].with_columns(pipeline.input_schema.places_in(given))
        return pipeline.process(batch, arrivals_in(self.metadata, rows))


def saved_parts(model) -> dict:
    return {name: {k: a.tobytes() for k, a in p.items()} for name, p in model.state()[1].items()}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    ("own", "rival"),
    [
        (KEYED, model("amount", "card", kind="iblstreams")),
        (PLAIN, KEYED),
        (KEYED, model("size", card="nominal")),
        (KEYED, model("card", "size", history={"windows": ["1h"]})),
    ],
)
def test_each_of_a_pair_learns_and_scores_as_it_would_alone(own, rival, labels):
    stream = Stream(labels)
    pair = Pipeline.of(PipelineSpec(model=own, challenger=rival, labels=labels))
    alone = [Pipeline.of(PipelineSpec(model=each, labels=labels)) for each in (own, rival)]
    assert messages(stream.feed(pair)) == messages(stream.feed(alone[0]))
    stream.feed(alone[1])
    assert saved_parts(pair.model) == saved_parts(alone[0].model)
    assert saved_parts(pair.challenger.slot.model) == saved_parts(alone[1].model)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("strays", [0, 0.2])
def test_batching_and_saving_change_nothing_across_changes(labels, strays):
    wider = model(*FIELDS, kind="ensemble", history={"windows": ["1h", "2d"]})
    pairs = [(PLAIN, None), (KEYED, None), (KEYED, wider), (wider, KEYED), (wider, wider)]
    specs = [PipelineSpec(model=a, challenger=b, labels=labels) for a, b in pairs]
    stream, rng = Stream(labels, strays=strays), np.random.default_rng(1)
    whole, split, step = Pipeline.of(specs[0]), Pipeline.of(specs[0]), len(stream.batch) // 5
    for start, spec in zip(range(0, 5 * step, step), specs, strict=True):
        whole.reconfigure(spec), split.reconfigure(spec)
        cuts, answers = [start, *sorted(rng.integers(start, start + step, 3)), start + step], []
        for first, stop in pairwise(cuts):
            answers += messages(stream.feed(split, first, stop))
            split = Pipeline.from_bytes(split.to_bytes())
        assert answers == messages(stream.feed(whole, start, start + step))
        assert (split.to_bytes(), split.spec) == (whole.to_bytes(), spec)


@pytest.mark.parametrize("labels", LABELS)
def test_a_promotion_and_its_rollback_swap_the_models_as_they_are(labels):
    stream, spec = Stream(labels), PipelineSpec(model=PLAIN, challenger=KEYED, labels=labels)
    swapped = PipelineSpec(model=KEYED, challenger=PLAIN, labels=labels)
    pipeline, always, never = Pipeline.of(spec), Pipeline.of(swapped), Pipeline.of(spec)
    for stop, now, twin in ((900, spec, never), (1400, swapped, always), (1900, spec, never)):
        pipeline.reconfigure(now)
        start = 0 if stop == 900 else stop - 500
        answers = {each: stream.feed(each, start, stop) for each in (pipeline, always, never)}
        assert messages(answers[pipeline]) == messages(answers[twin])
        assert pipeline.comparison() == twin.comparison()
    assert pipeline.version == 3


@pytest.mark.parametrize("labels", LABELS[:2])
@pytest.mark.parametrize("rival", [model("amount", "colour", "card"), model(*PLAIN_NAMES, seed=7)])
def test_a_promotion_with_new_outputs_keeps_both_models_and_their_comparison(rival, labels):
    stream, spec = Stream(labels), PipelineSpec(model=PLAIN, challenger=rival, labels=labels)
    swapped = PipelineSpec(model=rival, challenger=PLAIN, labels=labels)
    pipeline, twin = Pipeline.of(spec), Pipeline.of(swapped)
    stream.feed(pipeline, 0, 1500), stream.feed(twin, 0, 1500)
    history = pipeline.tables().get("challenger")
    pipeline.reconfigure(swapped.with_outputs(OutputOptions(explain=2)))

    own, twins = (stream.feed(each, 1500).probabilities for each in (pipeline, twin))
    np.testing.assert_equal(own, twins)
    assert pipeline.comparison() == twin.comparison()
    assert pipeline.tables().get("history") is history  # a copy would double the memory


def test_a_model_that_loses_a_feature_does_not_go_on_from_a_challenger_that_knows_less():
    stream, own = Stream(None), model("amount", "colour", "size")
    pair = Pipeline.of(PipelineSpec(model=own, challenger=model("colour")))
    alone = Pipeline.of(PipelineSpec(model=own))
    for pipeline in (pair, alone):
        stream.feed(pipeline, 0, 1500)
        pipeline.reconfigure(PipelineSpec(model=PLAIN))
    assert messages(stream.feed(pair, 1500)) == messages(stream.feed(alone, 1500))


@pytest.mark.parametrize(
    "after",
    [
        model(*PLAIN_NAMES, "size", task="regression"),
        model("amount", task="regression"),
        model(*PLAIN_NAMES, task="regression", kind="iblstreams"),
    ],
)
def test_intervals_go_on_through_a_change_before_any_more_labels_come(after):
    stream, outputs = Stream(None, 4000, "regression"), OutputOptions(interval=0.9)
    before = PipelineSpec(model=model(*PLAIN_NAMES, task="regression"))
    stream.feed(pipeline := Pipeline.of(before.with_outputs(outputs)), 0, 3000)
    pipeline.reconfigure(PipelineSpec(model=after).with_outputs(outputs))
    stream.batch.targets[3000:] = np.nan
    low, high = stream.feed(pipeline, 3000).intervals.T
    assert 0.8 < np.mean((low <= stream.y[3000:]) & (stream.y[3000:] <= high)) < 0.97


@pytest.mark.parametrize("names", [("amount",), tuple(FIELDS)])
def test_the_intervals_memory_may_change_its_size_with_the_features(monkeypatch, names):
    monkeypatch.setattr("driftline.model.intervals._MEMORY_CELLS", 1000)
    stream, outputs = Stream(None, 700, "regression"), OutputOptions(interval=0.9)
    before, after = (
        PipelineSpec(model=model(*each, task="regression")).with_outputs(outputs)
        for each in (PLAIN_NAMES, names)
    )
    stream.feed(pipeline := Pipeline.of(before), 0, 600)
    pipeline.reconfigure(after)
    assert np.isfinite(stream.feed(pipeline, 600).intervals).all()


def test_waiting_events_and_history_outlast_a_change_of_features(monkeypatch):
    stream, spec = Stream(LABELS[1]), PipelineSpec(model=KEYED, labels=LABELS[1])
    pipeline, twin = Pipeline.of(spec), Pipeline.of(spec)
    stream.feed(pipeline, 0, 1000), stream.feed(twin, 0, 1000)
    pipeline.reconfigure(PipelineSpec(model=model("amount", "card", "size"), labels=LABELS[1]))
    rows, expected = (seen_by_model(each, monkeypatch) for each in (pipeline, twin))
    stream.feed(pipeline, 1000), stream.feed(twin, 1000)

    np.testing.assert_equal([{name: row[name] for name in expected[0]} for row in rows], expected)
    learned = [row["size"] for row in rows if not math.isnan(row["target"])]
    assert np.isnan(learned).tolist() == [True] * 50 + [False] * (len(learned) - 50)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("kind", ["oga", "l2gp", "iblstreams", "ensemble"])
def test_a_new_learner_starts_from_the_examples_of_the_old(kind, task):
    stream, names = Stream(None, 3300, task), ("amount", "colour", "size")

    def error(pipeline) -> float:
        return np.abs(np.array(stream.feed(pipeline, 3000).values, float) - stream.y[3000:]).mean()

    heir = model(*names, kind="oga" if kind != "oga" else "iblstreams", task=task)
    pipeline = Pipeline.of(PipelineSpec(model=model(*names, kind=kind, task=task)))
    twin = Pipeline.of(PipelineSpec(model=heir))
    stream.feed(pipeline, 0, 3000), stream.feed(twin, 0, 3000)
    pipeline.reconfigure(twin.spec)
    assert pipeline.model.examples_learned == pipeline.model.quality.overall().labels == 3000
    assert error(pipeline) < 1.3 * error(twin)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("kind", ["oga", "l2gp", "iblstreams", "ensemble"])
def test_with_more_features_a_learner_answers_as_it_did_and_then_better(kind, task):
    stream = Stream(None, 9000, task)
    before = model("colour", "size", kind=kind, task=task)
    after = model("amount", "colour", "size", kind=kind, task=task, card="nominal")
    pipeline, twin = (Pipeline.of(PipelineSpec(model=before)) for _ in range(2))
    stream.feed(pipeline, 0, 3000), stream.feed(twin, 0, 3000)
    pipeline.reconfigure(PipelineSpec(model=after))
    rows = stream.batch[3000:3200].unlabelled()
    assert messages(pipeline.predict(rows)) == messages(twin.predict(rows.with_columns([2, 3])))

    answers = [np.array(stream.feed(each, 3000).values, float) for each in (pipeline, twin)]
    own, twins = np.abs(answers - stream.y[3000:])[:, -1000:].mean(axis=1)
    assert own < 0.75 * twins


def test_a_key_whose_text_was_not_kept_is_missing_as_a_category():
    stream = Stream(LABELS[1])
    pipeline = Pipeline.of(PipelineSpec(model=model(colour="entity"), labels=LABELS[1]))
    stream.feed(pipeline, 0, 1000)
    pipeline.reconfigure(PipelineSpec(model=model("colour"), labels=LABELS[1]))
    unlabelled = np.full(1, np.nan)
    assert pipeline.predict(Batch(unlabelled[None], unlabelled, {})).values != [None]
    stream.feed(pipeline, 1000)
    assert "red" in Pipeline.from_bytes(pipeline.to_bytes()).model.snapshot().model_dump_json()


def compared(own, rival, cuts=()) -> PairedLoss:
    """Of two regressions with these errors."""
    comparison, zeros = PairedLoss(regression=True), np.zeros(len(own))
    for rows in np.split(np.arange(len(own)), cuts):
        figures = np.array([own, zeros, rival, zeros])[:, rows]
        comparison.record(zeros[rows], figures, zeros[rows])
    return comparison


def test_the_comparison_covers_the_recent_labels_that_both_answered():
    own, rival = np.random.default_rng(0).random((2, 200_000))
    rival[::10] = np.nan
    scores = compared(own, rival).scores()
    assert (MAX_BLOCKS - 1) * FULL_BLOCK <= scores.labels < MAX_BLOCKS * FULL_BLOCK
    recent = np.flatnonzero(rival == rival)[-scores.labels :]
    assert scores.difference == pytest.approx(np.mean(rival[recent] ** 2 - own[recent] ** 2))
    assert compared(own, rival, [1, 77, 5000, 150_001]).scores() == scores


def test_equal_models_are_seldom_told_apart_though_their_luck_comes_in_runs():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        own, rival = rng.normal(size=(2, 500)).repeat(20, axis=1)
        verdicts.append(compared(own, rival).scores().verdict)
    assert verdicts.count("undecided") >= 290
    assert compared(own, 0.7 * rival).scores().verdict == "better"
    assert compared(own[:500], 0.1 * rival[:500]).scores().interval is None
