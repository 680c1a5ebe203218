import json

import numpy as np
import polars as pl
import pytest

from driftline import Model
from tests.learners import naive
from tests.streams import hit_rate, mixed_model, mixed_stream


def test_a_reason_stays_true_when_an_event_sits_on_or_beside_its_threshold():
    model = mixed_model("regression")
    model.learn(mixed_stream("regression"))
    bounds = [
        condition.value
        for rule in model.snapshot().rules
        for condition in rule.conditions
        if condition.feature == "size" and condition.op != "is missing"
    ]
    sizes = [*bounds, *np.nextafter(bounds, np.inf), *np.nextafter(bounds, -np.inf)]
    frame = mixed_stream("regression", rows=len(sizes)).with_columns(size=pl.Series(sizes))
    snapshot = json.loads(model.snapshot().to_json())
    expected = [naive.scores(snapshot, event)[0] for event in frame.iter_rows(named=True)]
    assert bounds
    assert model.predict(frame).values == pytest.approx(expected)


def test_it_finds_a_planted_rule_among_noise():
    rng = np.random.default_rng(2)
    frame = pl.DataFrame({f"noise{n}": rng.random(20_000) for n in range(6)}).with_columns(
        amount=rng.integers(0, 100, 20_000), country=rng.choice(list("ABCDEF"), 20_000)
    )
    labels = ((frame["amount"] > 70) & frame["country"].is_in(["B", "E"])).cast(int)
    model = Model(dict.fromkeys(frame.columns, "numeric") | {"country": "nominal"}, "y")
    assert hit_rate(model.learn(frame, labels), labels, last=5000) > 0.998
    best = model.snapshot().rules[0]
    assert (best.text, best.prediction) == ("amount > 70 and country in {B, E}", "1")
    assert best.confidence == 1
    assert best.support == pytest.approx(0.29 / 3, abs=0.02)


def test_missing_values_can_be_the_signal():
    rows = np.random.default_rng(3).random((2000, 2))
    rows[rows[:, 0] > 0.7, 1] = np.nan
    model = Model(["other", "phone"], "y")
    model.learn(np.column_stack([np.zeros(2000), rows[:, 1]]), np.isnan(rows[:, 1]))
    answer = model.predict([[0, None]])
    assert (answer.values, answer.reasons) == (["true"], ["phone is missing"])
