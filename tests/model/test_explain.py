"""`explain`, and the reason for an action."""

import json
import math

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, LateLabels, Model
from driftline.learners.boosting.forest import TREES
from driftline.model import supervised
from driftline.pipeline.join.options import LabelOptions
from driftline.records.prediction_message import Prediction
from tests.learners import naive
from tests.streams import arrivals_in, late_stream, messages, mixed_model, mixed_stream

LEARNERS = ["oga", "l2gp", "iblstreams", "ensemble"]
REVIEW = {"class": "small", "actions": {"review": {"top": 0.7}}}


def published(predictions):
    return list(map(json.loads, messages(predictions)))


def total(message):
    return math.fsum(each["weight"] for each in message["contributions"])


def rare_frauds(rows):
    """Even the riskiest payments are mostly honest."""
    rng = np.random.default_rng(0)
    amount, noise = rng.uniform(0, 1000, rows).round(), rng.random(rows)
    fraud = rng.random(rows) < np.where(amount > 900, 0.25, 0.005)
    return pl.DataFrame({"amount": amount, "noise": noise, "fraud": fraud.astype(int)})


@pytest.mark.parametrize("learner", ["oga", "l2gp"])
@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
def test_all_adds_up_to_what_was_served(learner, task):
    decision = REVIEW if task == "classification" else None
    model = mixed_model(task, learner, explain="all", decision=decision)
    first, *rest = published(model.learn(mixed_stream(task)))
    assert first["contributions"] is None
    for message in rest[20:]:
        score = message["prediction"]
        if shares := message["probabilities"]:
            acted = message.get("decision") == "review"
            assert message["explained_class"] == ("small" if acted else score)
            own = shares.pop(message["explained_class"])
            score = math.log(own / max(shares.values()))
        assert total(message) == pytest.approx(score, abs=1e-9)


def test_all_lists_the_snapshots_rules_that_hold():
    frame, model = mixed_stream("regression"), mixed_model("regression", explain="all")
    model.learn(frame)
    rules = model.snapshot().rules
    for event, own in zip(frame.rows(named=True), model.predict(frame).contributions, strict=True):
        holding = [(rule.text, rule.weights[0]) for rule in rules if naive.holds(rule.text, event)]
        listed = [(each.condition, each.weight) for each in own if each.condition != "default"]
        assert sorted(listed) == sorted(holding)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_contributions_are_true_and_largest_first_and_change_no_answer(learner, task):
    frame = mixed_stream(task, 800)
    plain, two, every = (mixed_model(task, learner, explain=n).learn(frame) for n in (0, 2, "all"))
    assert (plain.values, plain.reasons) == (every.values, every.reasons)
    assert plain.contributions is None
    assert "contributions" not in published(plain)[-1]
    assert sum(len(each) == 2 for each in two.contributions[1:]) > 300
    for row, event in list(enumerate(frame.rows(named=True)))[1:]:
        own = [each for each in every.contributions[row] if each.condition != "default"]
        assert two.contributions[row] == own[:2]
        assert own == sorted(own, key=lambda each: -abs(each.weight))
        assert all(naive.holds(each.condition, event) for each in own)
        if learner == "ensemble" or task == "regression":
            assert naive.holds(plain.reasons[row], event)
    assert Prediction.model_validate_json(messages(two)[-1]).contributions
    assert two.to_frame()["contributions"].to_list() == [m["contributions"] for m in published(two)]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("explain", [0, 3])
def test_an_actions_reason_speaks_for_its_class_against_the_prediction(learner, explain):
    frame, decision = rare_frauds(7000), {"class": 1, "actions": {"review": {"top": 0.05}}}
    model = Model(["amount", "noise"], "fraud", learner=learner, decision=decision, explain=explain)
    for answers, rows in (
        (model.learn(frame[:6000]), frame[:6000]),
        (model.predict(frame[6000:]), frame[6000:]),
    ):
        pairs = list(zip(published(answers), rows.rows(named=True), strict=True))[-1000:]
        alerts = [(m, e) for m, e in pairs if (m["decision"], m["prediction"]) == ("review", "0")]
        assert len(alerts) > 15
        assert all(naive.holds(message["reason"], event) for message, event in alerts)
        small = [naive.holds(m["reason"], event | {"amount": 100.0}) for m, event in alerts]
        assert np.mean(small) < 0.25
        for message, _ in alerts if explain else ():
            favouring = [
                each["condition"] for each in message["contributions"] if each["weight"] > 0
            ]
            assert message["explained_class"] == "1"
            assert favouring[:1] in ([message["reason"]], [])


@pytest.mark.parametrize("learner", ["oga", "ensemble"])
def test_explanations_depend_on_neither_batches_nor_saving(learner, monkeypatch):
    def run(step):
        model = mixed_model("classification", learner, explain=4, decision=REVIEW)
        model.pipeline.expect_labels(LabelOptions())
        (batch, metadata), said = late_stream(mixed_stream("classification"), model), []
        for start in range(0, len(batch), step):
            rows = slice(start, start + step)
            said += messages(model.pipeline.process(batch[rows], arrivals_in(metadata, rows)))
            model = Model.from_bytes(model.to_bytes())
        return said

    whole = run(10_000)
    assert run(333) == whole
    monkeypatch.setattr(supervised, "MAX_EXPLAINED_ROWS", 100)
    assert run(10_000) == whole


def test_a_clock_that_the_neighbours_ignore_is_not_called_missing():
    rng, rows = np.random.default_rng(0), np.arange(3000.0)
    frame = pl.DataFrame({"clock": rows, "x": rng.random(len(rows))})
    model = Model(["clock", "x"], "y", task="regression", learner="iblstreams", max_cases=200)
    late, reasons = LateLabels(model), []
    for start in range(0, len(rows), 50):
        ids = np.arange(start, start + 50)
        reasons += late.predict(frame[start : start + 50], ids).reasons
        if start >= 500:
            late.learn(ids - 500, rows[ids - 500])
    assert all(map(naive.holds, reasons[600:], frame[600:].rows(named=True)))


def test_changing_explain_keeps_the_model_and_the_decisions_ranks():
    frame = mixed_stream("classification")
    steady, changed = (mixed_model("classification", decision=REVIEW, explain=n) for n in (2, 0))
    for model in (steady, changed):
        model.learn(frame[:1000])
    changed.change_outputs(decision=REVIEW, explain=2)
    assert messages(changed.learn(frame[1000:])) == messages(steady.learn(frame[1000:]))


def test_the_trees_credit_adds_up_to_their_score_less_a_constant():
    frame, model = mixed_stream("regression"), mixed_model("regression", "ensemble", explain=1)
    model.learn(frame)
    trees, batch = model.pipeline.model._learner._members["boosting"], model.read(frame)
    values, unknown = np.ascontiguousarray(batch.values), np.full(len(frame), np.nan)
    answers = trees.process(values, unknown, np.arange(0), batch.names, supervised.NO_NOTES)
    (terms,) = answers.terms(np.ones(len(frame), bool))
    assert np.ptp(answers.predictions - np.bincount(terms.rows, terms.weights[:, 0])) < 1e-4
    colour, noise, size, zone = np.abs(terms.weights).reshape(-1, 4).mean(axis=0)
    assert min(colour, size) > 2 * max(noise, zone)


def test_the_reasons_for_actions_do_not_depend_on_explain_or_on_batching():
    """Enough rows that trees are replaced in the middle of a batch."""
    frame = pl.concat([mixed_stream("classification")] * 8)
    lazy, eager = (
        mixed_model("classification", "ensemble", decision=REVIEW, explain=n) for n in (0, 1)
    )
    in_pieces = [reason for piece in frame.iter_slices(13) for reason in eager.learn(piece).reasons]
    assert lazy.learn(frame).reasons == in_pieces
    assert lazy.pipeline.model.learner._members["boosting"]._memory.counts["grown"] > TREES


@pytest.mark.parametrize("explain", [-1, "most", 1.5, True])
def test_an_explain_that_is_no_count_is_refused(explain):
    with pytest.raises(DriftlineError, match="explain"):
        mixed_model("regression", explain=explain)
