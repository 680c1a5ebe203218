import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.evaluation.setup import learner_options
from driftline.model.scorer import scorer_for
from tests.learners import naive
from tests.streams import answers_with_late_labels, messages, mixed_model, mixed_stream

MEMBERS = ["oga", "l2gp", "iblstreams"]


def blobs(rows):
    """Two hundred clusters: too many for a few rules."""
    rng = np.random.default_rng(0)
    centres, classes = rng.random((200, 6)), rng.integers(0, 4, 200)
    chosen = rng.integers(0, 200, rows)
    return centres[chosen] + rng.normal(0, 0.05, (rows, 6)), classes[chosen]


def product(rows):
    values = np.random.default_rng(1).uniform(-1, 1, (rows, 6))
    return values, values[:, 0] * values[:, 1] > values[:, 2] * values[:, 3]


@pytest.mark.parametrize(("stream", "suited"), [(blobs, "iblstreams"), (product, "l2gp")])
def test_it_leans_on_the_member_that_suits_the_stream(stream, suited):
    models = {kind: Model(list("abcdef"), "y", learner=kind) for kind in [*MEMBERS, "ensemble"]}
    for model in models.values():
        model.learn(*stream(15_000))
    accuracy = {kind: model.quality.recent().accuracy for kind, model in models.items()}
    members = models["ensemble"].snapshot().members
    assert max(members, key=lambda member: member.weight).learner == suited
    assert sum(member.weight for member in members) == pytest.approx(1)
    assert accuracy["ensemble"] > max(accuracy[kind] for kind in MEMBERS) - 0.005
    chosen = next(member for member in members if member.learner == suited)
    assert chosen.accuracy == pytest.approx(accuracy[suited], abs=0.03)


@pytest.mark.parametrize("task", ["classification", "ordinal"])
def test_the_reason_is_that_of_a_member_that_gave_the_same_answer(task):
    frame = mixed_stream(task, rows=2000)
    ensemble, *members = (mixed_model(task, kind).learn(frame) for kind in ["ensemble", *MEMBERS])
    explainers, events = set(), frame.iter_rows(named=True)
    for row, (answer, reason) in enumerate(zip(ensemble.values, ensemble.reasons, strict=True)):
        agreeing = {m.reasons[row]: n for n, m in enumerate(members) if m.values[row] == answer}
        event = next(events)
        assert reason is None or naive.holds(reason, event)
        explainers.add(agreeing.get(reason, "others" if reason != "default" else None))
    assert explainers >= {0, 1, "others"}


def test_a_rare_class_that_no_member_would_have_answered_has_a_true_reason():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(30_000, 4)), list("abcd"))
    labels = rng.random(len(frame)) < 1 / (1 + np.exp(7 - 1.2 * frame.sum_horizontal().to_numpy()))
    answers = Model(frame.columns, "y", learner="ensemble").learn(frame, labels)
    rare = [row for row, answer in enumerate(answers.values) if answer == "true" and row > 5000]
    assert len(rare) > 20
    for row in rare:
        assert answers.reasons[row] != "default"
        assert naive.holds(answers.reasons[row], frame.row(row, named=True))


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(30_000, 3))
    labels = rng.random(30_000) < 1 / (1 + np.exp(-2 * rows[:, 0] - rows[:, 1]))
    model = Model(list("abc"), "y", classes=[False, True], learner="ensemble")
    said = model.learn(rows, labels).probabilities[:, 1]
    for tenth in range(10):
        inside = (said * 10).astype(int) == tenth
        assert labels[inside].mean() == pytest.approx(said[inside].mean(), abs=0.04)


def test_a_members_options_are_set_by_its_name():
    options = learner_options(None, "ensemble", ["oga.window=100", "oga.max_rules=3", "seed=5"])
    oga, l2gp, _ = options.members()
    assert (oga.window, oga.max_rules, oga.seed, l2gp.window) == (100, 3, 5, 2048)
    with pytest.raises(DriftlineError, match="Did you mean 'window'"):
        learner_options(None, "ensemble", ["l2gp.windw=100"])


def test_its_snapshot_cannot_be_scored_from():
    with pytest.raises(DriftlineError, match="only summarises"):
        scorer_for(mixed_model("regression", "ensemble").snapshot())


def test_one_wild_label_does_not_level_the_weights():
    rows = np.random.default_rng(3).random((6000, 2))
    labels = 10 * rows[:, 0]
    labels[500] = 1e12
    model = Model(["a", "b"], "y", task="regression", learner="ensemble")
    model.learn(rows, labels)
    oga, l2gp, cases, _ = (member.weight for member in model.snapshot().members)
    assert cases > 5 * max(oga, l2gp)


def test_idle_members_rest_until_a_new_class_comes_whatever_the_batches():
    rng = np.random.default_rng(4)
    frame = pl.DataFrame(rng.random((9000, 3)), list("abc"))
    labels = (rng.random(9000) < 0.1 + 0.2 * (frame["a"].to_numpy() > 0.5)).astype(int)
    labels[:2], labels[8500] = (0, 1), 2
    model = Model(frame.columns, "y", learner="ensemble")
    answers_with_late_labels(model, frame[:8000], labels, 3000)
    rests, cases = model.pipeline.model._learner._rests, model.snapshot().members[2].case_base
    assert rests.resting[2]
    model.learn(frame[8000:8400], labels[8000:8400])
    assert model.snapshot().members[2].case_base == cases

    split = Model.from_bytes(model.to_bytes())
    pieces = (slice(8400, 8500), slice(8500, 8501), slice(8501, None))
    expected = [
        each for rows in pieces for each in messages(split.learn(frame[rows], labels[rows]))
    ]
    assert messages(model.learn(frame[8400:], labels[8400:])) == expected
    assert model.to_bytes() == split.to_bytes()
    assert not any(rests.resting)
