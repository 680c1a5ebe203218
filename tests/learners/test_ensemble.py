import numpy as np
import pytest

from driftline import DriftlineError, Model
from driftline.evaluation.setup import learner_options
from driftline.model.scorer import scorer_for
from tests.streams import mixed_model, mixed_stream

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
    for member in members:
        assert member.accuracy == pytest.approx(accuracy[member.learner], abs=0.03)


@pytest.mark.parametrize("task", ["classification", "ordinal"])
def test_the_reason_is_that_of_a_member_that_gave_the_same_answer(task):
    frame = mixed_stream(task, rows=3000)
    ensemble, *members = (mixed_model(task, kind).learn(frame) for kind in ["ensemble", *MEMBERS])
    speakers = set()
    for row, (answer, reason) in enumerate(zip(ensemble.values, ensemble.reasons, strict=True)):
        agreeing = {m.reasons[row]: n for n, m in enumerate(members) if m.values[row] == answer}
        assert reason in (agreeing or ["default"])
        speakers.add(agreeing.get(reason))
    assert speakers >= {0, 1, 2}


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
    assert model.snapshot().members[2].weight > 0.9
