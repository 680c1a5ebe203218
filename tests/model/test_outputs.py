"""Decisions and intervals."""

import json

import numpy as np
import pytest

from driftline import LateLabels, Model
from driftline.consumer.config import load_config
from driftline.errors import ConfigError
from driftline.learners.contract import Notes
from driftline.model.decider import Decider
from driftline.model.intervals import FIGURES, Intervals
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.decision import Decision
from driftline.records.metadata import EVENT
from driftline.records.schema import Schema
from tests.streams import arrivals_in, late_stream, messages, mixed_model, mixed_stream

DECISION = {
    "class": "big",
    "actions": {"block": {"probability": 0.97}, "review": {"top": 0.6}},
    "otherwise": "allow",
}
OUTPUTS = {"classification": {"decision": DECISION}, "regression": {"interval": 0.9}}
ROWS = 60_000
SCORES = {
    "steady": lambda noise: noise,
    "all tied": lambda noise: 0 * noise + 0.02,
    "three values": lambda noise: np.ceil(3 * noise) / 4,
    "rising": lambda noise: np.linspace(0.01, 0.9, ROWS) + noise / 100,
    "falling": lambda noise: np.linspace(0.9, 0.01, ROWS) + noise / 100,
    "jumping": lambda noise: noise / np.where(np.arange(ROWS) // 14_000 % 2, 100, 1),
}


def top_decider():
    return Decider(Decision.model_validate({"class": 1, "actions": {"review": {"top": 0.01}}}))


@pytest.mark.parametrize("kind", SCORES)
def test_a_top_share_holds(kind):
    scores = SCORES[kind](np.random.default_rng(0).random(ROWS))
    flagged = top_decider().decide(scores, np.ones(ROWS, bool), np.zeros((1, ROWS)), True) == 0
    assert 0.0085 < flagged[ROWS // 5 :].mean() < 0.0115
    if kind in ("steady", "three values"):
        assert scores[1000:][flagged[1000:]].min() >= np.quantile(scores, 0.98)


def test_tied_rows_that_are_only_predicted_are_split_too():
    decider, tied = (
        top_decider(),
        (np.full(ROWS, 0.3), np.ones(ROWS, bool), np.arange(ROWS)[None] / 1),
    )
    decider.decide(*tied, True)
    assert 0.005 < np.mean(decider.decide(*tied, False) == 0) < 0.02


@pytest.mark.parametrize("task", OUTPUTS)
def test_predict_answers_as_the_next_event_would_and_changes_nothing(task):
    frame, model = mixed_stream(task, 700), mixed_model(task, **OUTPUTS[task])
    model.learn(frame[:600])
    for row in frame[600:].iter_slices(1):
        before, (_, asked) = model.to_bytes(), messages(model.predict(frame[:1].vstack(row)))
        assert model.to_bytes() == before
        assert [asked] == messages(model.learn(row))
    assert json.loads(asked)["decision" if task == "classification" else "interval"]


@pytest.mark.parametrize("task", OUTPUTS)
def test_outputs_depend_on_neither_batches_nor_saving(task):
    whole, parts = (mixed_model(task, **OUTPUTS[task]).pipeline for _ in range(2))
    batch, metadata = late_stream(mixed_stream(task, 1500), whole)
    for pipeline in (whole, parts):
        pipeline.expect_labels(LabelOptions(wait="300ms"))
    expected, got = messages(whole.process(batch, metadata)), []
    assert len(expected) == np.count_nonzero(metadata.roles == EVENT)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(batch), 25))
    for rows in np.split(np.arange(len(batch)), cuts):
        got += messages(parts.process(batch[rows], arrivals_in(metadata, rows)))
        parts = Pipeline.from_bytes(parts.to_bytes())
    assert got == expected
    assert parts.to_bytes() == whole.to_bytes()


def answered_late(task):
    frame, model = mixed_stream(task, 3000).drop_nulls("y"), mixed_model(task, **OUTPUTS[task])
    late, answers = LateLabels(model), []
    for rows in np.array_split(np.arange(len(frame)), 30):
        answers.append(late.predict(frame[rows], rows).to_frame().hstack(frame[rows][["y"]]))
        late.learn(rows, frame["y"][rows])
    return model.quality.overall(), [row for each in answers[1:] for row in each.to_dicts()]


def test_actions_are_scored_as_they_were_served():
    scores, rows = answered_late("classification")
    taken = np.array([row["decision"] for row in rows])
    big = np.array([row["y"] == "big" for row in rows])
    assert ((taken == "block") == [row["probability_big"] >= 0.97 for row in rows]).all()
    assert list(scores.actions) == ["block", "review", "allow"]
    for name, each in scores.actions.items():
        chosen = taken == name
        expected = chosen.mean(), big[chosen].mean(), chosen[big].mean()
        assert (each.share, each.precision, each.recall) == pytest.approx(expected)


def test_intervals_are_scored_as_they_were_served():
    scores, rows = answered_late("regression")
    bounded = [(row["interval_low"], row["interval_high"], row["y"]) for row in rows]
    low, high, label = np.array([each for each in bounded if each[0] is not None]).T
    distance = np.abs(label - label.clip(low, high))
    assert scores.coverage == pytest.approx(np.mean(distance == 0))
    assert scores.interval_score == pytest.approx(np.mean(high - low + 20 * distance))


@pytest.mark.parametrize("change", [0.1, 1, 10])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_follow_the_noise_of_each_event_and_of_the_stream(level, change):
    rng, rows = np.random.default_rng(0), 40_000
    values = 1.0 * (rng.random((1, rows)) < 0.5)
    labels = rng.normal(size=rows) * (1 + 4 * values[0]) * np.repeat([1, change], rows // 2)
    figures = Notes(np.empty((FIGURES, rows)), np.zeros(0, np.int64), 0)
    intervals = Intervals(Schema(features={"x": "numeric"}), level)
    intervals.process(values, np.zeros(rows), labels, np.ones(rows, bool), figures)
    covered = (figures.table[0] <= labels) & (labels <= figures.table[1])
    assert covered[22_000:26_000].mean() == pytest.approx(level, abs=0.03)
    for noisy in (0, 1):
        assert covered[25_000:][values[0, 25_000:] == noisy].mean() == pytest.approx(
            level, abs=0.04
        )


@pytest.mark.parametrize("task", OUTPUTS)
def test_adding_and_removing_an_output_keeps_the_model_and_its_waiting_events(task):
    plain, changed = mixed_model(task), mixed_model(task)
    batch, metadata = late_stream(mixed_stream(task, 1500), plain)
    for model in (plain, changed):
        model.pipeline.expect_labels(LabelOptions())
    for third, rows in enumerate(np.array_split(np.arange(len(batch)), 3)):
        changed.change_outputs(**OUTPUTS[task] if third == 1 else {})
        changed = Model.from_bytes(changed.to_bytes())
        expected, got = (
            messages(each.pipeline.process(batch[rows], arrivals_in(metadata, rows)))
            for each in (plain, changed)
        )
        assert (got == expected) == (third != 1)
    assert changed.pipeline.join_status() == plain.pipeline.join_status()


@pytest.mark.parametrize(
    ("target", "rest", "complaint"),
    [
        ("interval: 0.9", "", "line 6: target.interval: is for task: regression"),
        ("classes: [a, b]", "class: c|x: {top: 0.1}", "line 8: decision.class: 'c' is no class"),
        ("task: regression", "class: 1|x: {top: 0.1}", "line 7: decision needs a target"),
        ("", "class: 1|x: {}", "line 9: decision.actions.x: needs either"),
        ("", "class: 1|x: {top: 0.1}, y: {top: 0.01}", "line 9: .*'y' can never be taken"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, target, rest, complaint):
    text = (
        f"name: m\ninput: {{topic: t}}\nfeatures: {{x: numeric}}\ntarget:\n  name: y\n  {target}\n"
    )
    if rest:
        text += "decision:\n  {}\n  actions: {{{}}}\n".format(*rest.split("|"))
    (path := tmp_path / "m.yaml").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        load_config(path)


@pytest.mark.parametrize("task", OUTPUTS)
def test_a_promoted_challenger_serves_the_outputs_that_it_would_have_alone(task):
    first, alone = (
        mixed_model(task, kind, **OUTPUTS[task]).pipeline for kind in ("iblstreams", "oga")
    )
    alone.expect_labels(LabelOptions())
    rivals = alone.spec.model_copy(
        update={"model": first.spec.model, "challenger": alone.spec.model}
    )
    both, (batch, metadata) = Pipeline.of(rivals), late_stream(mixed_stream(task, 1000), alone)
    for rows in np.array_split(np.arange(len(batch)), 2):
        expected, got = (
            messages(each.process(batch[rows], arrivals_in(metadata, rows)))
            for each in (alone, both)
        )
        both = Pipeline.from_bytes(both.to_bytes())
        both.reconfigure(alone.spec)
    assert got == expected
    assert both.model.quality.overall() == alone.model.quality.overall()
