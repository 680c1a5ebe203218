import json

import numpy as np
import polars as pl
import pytest

from driftline import Model
from driftline.learners.l2gp import tree
from tests.learners import naive
from tests.streams import hit_rate, mixed_model, mixed_stream

COLOURS = ["red", "blue", "green", "grey"]
LAW = "x*y > z and colour in {blue, red}"


def law_stream(seed, low, high, rows=12_000):
    rng = np.random.default_rng(seed)
    x, y, z, noise = rng.uniform(low, high, (4, rows))
    colour = rng.choice(COLOURS[: 3 + seed % 2], rows)
    labels = ((x * y > z) & np.isin(colour, ["red", "blue"])).astype(int)
    return pl.DataFrame({"x": x, "y": y, "z": z, "noise": noise, "colour": colour}), labels


def law_model(**options):
    features = dict.fromkeys(["x", "y", "z", "noise"], "numeric") | {"colour": "nominal"}
    return Model(features, "label", classes=[0, 1], learner="l2gp", **options)


@pytest.mark.parametrize("max_rules", [1, 32])
@pytest.mark.parametrize(("seed", "low", "high"), [(0, 0, 1), (1, -1, 1), (2, 0, 3)])
def test_it_finds_a_law_over_both_kinds_of_feature(seed, low, high, max_rules):
    """A search finds it about nine times in ten, and a lone run's luck differs between CPUs."""
    (frame, labels), found = law_stream(seed, low, high), 0
    for search_seed in range(7):
        model = law_model(max_rules=max_rules, seed=search_seed)
        accurate = hit_rate(model.learn(frame, labels), labels, last=8000) > 0.98
        best = model.snapshot().rules[0]
        found += accurate and (best.text, best.prediction) == (LAW, "1")
    assert found >= 5


def test_constants_are_fitted_in_the_users_units():
    rng = np.random.default_rng(3)
    frame = pl.DataFrame({"grams": rng.normal(5000, 800, 8000), "unit price": rng.random(8000)})
    labels = (frame["grams"] + 2500 * frame["unit price"] > 6300).cast(int)
    model = Model(frame.columns, "y", learner="l2gp", max_rules=1)
    assert hit_rate(model.learn(frame, labels), labels, last=4000) > 0.985
    rule = model.snapshot().rules[0]
    (leaf,), *other_branches = rule.conditions[0].branches
    grams, price = (term.constant for term in leaf.terms)
    assert not other_branches
    assert (price / grams, leaf.threshold / grams) == pytest.approx((2500, 6300), rel=0.05)
    assert '"unit price"' in rule.text


def test_a_single_tree_can_be_a_disjunction():
    rows = np.random.default_rng(4).random((15_000, 4))
    labels = ((rows[:, :2] > 0.6).all(axis=1) | (rows[:, 2:] < 0.4).all(axis=1)).astype(int)
    model = Model(list("abcd"), "y", learner="l2gp", max_rules=1)
    assert hit_rate(model.learn(rows, labels), labels, last=3000) > 0.97
    assert " or " in model.snapshot().rules[0].text


def test_division_by_zero_and_overflow_leave_predictions_finite():
    rng = np.random.default_rng(5)
    rows = rng.integers(-9, 10, (20_000, 3)).astype(float)
    labels = rows[:, 0] / (rows[:, 1] + 0.01) > 1.1
    rows[::50, 2] = 1e37
    predictions = Model(list("abc"), "y", task="regression", learner="l2gp").learn(rows, labels)
    assert any("/" in reason for reason in predictions.reasons[1:])
    assert np.isfinite(predictions.raw[1:]).all()
    assert np.abs(predictions.raw - labels)[-5000:].mean() < 0.05


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_trees_keep_their_layers_and_limits_and_print_as_their_structure(task):
    model, frame = mixed_model(task, "l2gp"), mixed_stream(task, rows=6000)
    events, leaves_seen = frame.tail(40).to_dicts(), set()
    for piece in frame.iter_slices(200):
        model.learn(piece)
        for rule in json.loads(model.snapshot().to_json())["rules"]:
            (branches,) = (condition["branches"] for condition in rule["conditions"])
            assert len(branches) <= tree.MAX_BRANCHES
            assert max(map(len, branches)) <= tree.MAX_LEAVES
            leaves_seen |= {leaf["op"] for branch in branches for leaf in branch}
            for event in events:
                assert naive.tree_holds(branches, event) == naive.holds(rule["text"], event)
    assert leaves_seen >= {"sum above", "any"}
