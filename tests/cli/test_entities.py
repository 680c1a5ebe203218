"""Entities from a file, from Python and through the service."""

import json
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import DriftlineError, LateLabels, Model
from driftline.cli import app
from driftline.sources.open import open_source

FEATURES = {"amount": "numeric", "card_id": "entity", "merchant_id": "entity"}


@pytest.fixture
def payments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.concat(open_source("payments", rows=20_000).frames())
    frame = frame.rename({"time": "created"}).select("created", *FEATURES, "is_fraud")
    frame.write_csv("payments.csv")
    return frame


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def evaluate(*options):
    run("evaluate", "payments.csv", "--predictions", "out.jsonl", *options)
    return pl.read_ndjson("out.jsonl", infer_schema_length=None)


def test_evaluate_and_python_give_the_same_answers(payments):
    options = "--time", "created", "--entity", "card_id,merchant_id", "--ignore", "created"
    expected = evaluate(*options, "--save", "cards.model")
    model = Model(FEATURES, "is_fraud", time="created")
    answers = [model.learn(payments[:19_000]), model.learn(payments[19_000:].to_dicts())]
    assert answers[0].reasons + answers[1].reasons == expected["reason"].to_list()
    assert any("card_id" in reason or "merchant_id" in reason for reason in answers[0].reasons[1:])
    assert Model.load("cards.model").to_bytes() == model.to_bytes()


def test_score_takes_history_as_columns(payments):
    evaluate("--time", "created", "--entity", "card_id", "--snapshot", "rules.json")
    snapshot = json.loads(Path("rules.json").read_text())
    assert snapshot["features"]["seconds_since_last(card_id)"] == "numeric"
    row = dict.fromkeys(snapshot["features"], 1) | {"created": "2026-01-01T00:00:00Z"}
    pl.DataFrame([row]).write_csv("rows.csv")
    assert json.loads(run("score", "rules.json", "rows.csv"))["prediction"] in ("0", "1")


def test_a_backtest_seeds_a_service_that_knows_its_keys(payments, driver):
    driver.settings |= {"features": FEATURES, "target": {"name": "is_fraud"}}
    driver.settings["input"] = {"topic": driver.input, "time": "created"}
    expected = evaluate("--config", driver.config_file())[19_000:]
    evaluate("--config", driver.config_file(), "--rows", 19_000, "--save", "seed.model")
    driver.run()
    assert driver.control("load", Model.load("seed.model").to_bytes())
    driver.send(payments[19_000:].write_ndjson().encode().splitlines())
    driver.run()
    served = driver.read("predictions")
    assert [each["probabilities"] for each in served] == expected["probabilities"].to_list()


def test_a_smaller_key_limit_keeps_the_model(payments, driver):
    driver.settings |= {"features": FEATURES, "target": {"name": "is_fraud"}}
    driver.settings["input"] = {"topic": driver.input, "time": "created"}
    driver.send([*payments[:3000].write_ndjson().encode().splitlines(), {"card_id": "c" * 201}])
    driver.run()
    (rejection,) = driver.read("rejected")
    assert "'card_id': an entity's key may have 200 characters" in rejection["detail"]
    driver.replica.crash()
    driver.settings["history"] = {"max_keys": 128}
    driver.run()
    assert driver.replica.metric("history_keys", shard="0") == 128
    assert driver.replica.metric("examples_learned", shard="0") == 3000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--entity", "card_id"], "needs --time"),
        (["--entity", "card_id", "--folds", "3"], "no history"),
        (["--entity", "cardid", "--time", "created"], "Did you mean 'card_id'"),
    ],
)
def test_mistakes_are_named(payments, options, message):
    with pytest.raises(DriftlineError, match=message):
        run("evaluate", "payments.csv", *options)


def test_python_needs_times_to_learn_but_not_to_predict(payments):
    model = Model(FEATURES, "is_fraud")
    with pytest.raises(DriftlineError, match="time="):
        model.learn(payments)
    late = LateLabels(Model(FEATURES, "is_fraud", time="created"), default=0, wait="1h")
    late.predict(payments, range(len(payments)))
    late.learn([19_999], [1])
    assert late.status.labels["joined"] == 1
    assert late.model.predict([{"card_id": "new", "amount": 5}]).values == ["0"]
