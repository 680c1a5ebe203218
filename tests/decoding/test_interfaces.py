"""Every type of feature, under awkward names, gives the same answers through every interface."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import yaml

from driftline import LateLabels, Model
from driftline.consumer.service import Service
from tests.cli.test_evaluate import lines, run
from tests.consumer.deployment import metric, wait_until

FEATURES = {
    "order.created": "timestamp",
    "is new": "boolean",
    "金額 (円)": "numeric",
    "страна.код.": "nominal",
    'say "a" > b': "numeric",
    "^.*$": "numeric",
}
TARGET = "احتيال"
ROWS = 4000


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(3)
    start = datetime(2024, 1, 1)
    times = [start + timedelta(minutes=int(each)) for each in random.integers(0, 10**5, ROWS)]
    new, amounts = random.random(ROWS) < 0.3, random.integers(0, 100, ROWS)
    nights = np.array([time.hour > 17 and time.weekday() > 4 for time in times])
    columns = [times, new, amounts, random.choice(["РФ", "JP"], ROWS), *random.random((2, ROWS))]
    labels = (nights | (new & (amounts > 70))).astype(int)
    return pl.DataFrame({**dict(zip(FEATURES, columns, strict=True)), TARGET: labels})


def learned(orders, learner="oga"):
    model = Model(FEATURES, TARGET, learner=learner)
    answers = model.learn(orders)
    return model, list(zip(answers.values, answers.reasons, strict=True))


def answers_in(messages):
    return [(message["prediction"], message["reason"]) for message in messages]


def test_reasons_name_the_hour_and_the_weekday_and_are_true(orders):
    model, answers = learned(orders)
    texts = [rule.text for rule in model.snapshot().rules]
    assert "order.created.hour > 17 and order.created.weekday in {Sat, Sun}" in texts
    assert any("is new in {true}" in text for text in texts)
    for (_, reason), time in zip(answers, orders["order.created"], strict=True):
        for condition in (reason or "").split(" and "):
            feature, _, operand = condition.rpartition(" in " if " in " in condition else " ")
            if feature == "order.created.weekday":
                assert time.strftime("%a") in operand
            elif feature.startswith("order.created.hour"):
                assert (time.hour > float(operand)) == feature.endswith(">")


@pytest.mark.parametrize("learner", ["oga", "l2gp", "iblstreams", "ensemble"])
def test_a_saved_model_goes_on_with_events_that_wait(orders, learner):
    model, _ = learned(orders[:2000], learner)
    ids = np.arange(2000)
    LateLabels(model).predict(orders[2000:], ids)
    models = model, Model.from_bytes(model.to_bytes())
    for each in models:
        LateLabels(each).learn(ids, orders[TARGET][2000:])
    assert models[0].snapshot() == models[1].snapshot()
    assert (orders[TARGET].cast(str) == pl.Series(models[1].predict(orders).values)).mean() > 0.9


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_evaluate_and_score_answer_as_python_does(orders, tmp_path, kind):
    table, config = tmp_path / f"orders.{kind}", tmp_path / "config.yaml"
    getattr(orders, f"write_{kind}")(table)
    settings = {"features": FEATURES, "target": {"name": TARGET}}
    settings |= {"name": "m", "input": {"topic": "t", "id": "$key"}}
    config.write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")
    out, rules = tmp_path / "out.jsonl", tmp_path / "rules.json"
    run("evaluate", table, "--config", config, "--predictions", out, "--snapshot", rules)
    model, expected = learned(orders)
    assert answers_in(lines(out.read_text(encoding="utf-8"))) == expected
    scored = lines(run("score", rules, table))
    assert [message["prediction"] for message in scored] == model.predict(orders).values


def as_events(orders):
    events = orders.to_dicts()
    for number, event in enumerate(events):
        created = event.pop("order.created")
        elapsed = (created - datetime(1970, 1, 1)).total_seconds()
        event["order"] = {"created": (created.isoformat(), elapsed, elapsed * 1000)[number % 3]}
    return events


def test_serve_answers_as_python_does_under_the_records_keys(orders, deployment):
    deployment.settings |= {"features": FEATURES, "target": {"name": TARGET}}
    deployment.settings["input"]["id"] = "$key"
    keys = [number.to_bytes(8) for number in range(ROWS)]
    deployment.send([json.dumps(event).encode() for event in as_events(orders)], keys)
    service = Service(deployment.config)
    with service.running():
        deployment.wait_for_predictions(ROWS)
        assert metric(service, "missing_values_total", field="金額 (円)") == 0
    messages = deployment.read("predictions")
    assert [message["id"] for message in messages] == list(map(str, range(ROWS)))
    assert answers_in(messages) == learned(orders)[1]


def test_labels_find_their_events_by_key_across_shards(deployment):
    deployment.settings |= {"shards": 2, "labels": {"topic": f"{deployment.name}-labels"}}
    deployment.settings["input"]["id"] = "$key"
    deployment.send([b'{"amount": 1}'] * 50, [number.to_bytes(4) for number in range(50)])
    deployment.send_labels([b'{"fraud": 1}'] * 50, keys=[b"%d" % number for number in range(50)])
    service = Service(deployment.config)

    def joined():
        return sum(metric(service, "labels_total", shard=s, outcome="joined") or 0 for s in "01")

    with service.running():
        wait_until(lambda: joined() == 50)
