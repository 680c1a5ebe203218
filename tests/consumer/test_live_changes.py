"""Editing the config of a running model."""

import json
from contextlib import ExitStack

import msgspec
import pytest
from typer.testing import CliRunner

from driftline.admin.control import load_control
from driftline.admin.export import export_model
from driftline.admin.status import read_status
from driftline.broker import cluster
from driftline.cli import app
from driftline.consumer.log import batches, rollout
from driftline.consumer.log.rollout import SETTLE_SECONDS
from driftline.consumer.service import Service
from driftline.errors import ConfigError
from driftline.history.features import learner_schema
from driftline.pipeline.join.options import MAX_PENDING_BYTES
from tests.consumer.deployment import answers, metric, payments, wait_until
from tests.consumer.edits import EDITS, FIRST, Orders
from tests.driver import Driver

ORDERS, DELAY = Orders(20_000), 150


class Shop:
    """Sends orders, each with the label of the one that came `DELAY` before."""

    def __init__(self, driver, **settings) -> None:
        self.driver, self.sent = driver, 0
        labels = {"topic": "returns", "wait": "30d"}
        driver.settings |= {"target": {"name": "returned"}, "labels": labels, **FIRST, **settings}

    def send(self, count: int) -> None:
        numbers = range(self.sent, self.sent + count)
        due = [number for number in numbers if number >= DELAY]
        labels = [ORDERS.label(number - DELAY) for number in due]
        self.driver.send(map(ORDERS.event, numbers), timestamps=[1 + 2000 * n for n in numbers])
        self.driver.send_labels(labels, timestamps=[2 + 2000 * n for n in due])
        self.sent += count

    def trade(self, count: int, seconds: float = 1) -> None:
        self.send(count)
        self.driver.run(seconds)
        self.driver.run(1)  # The merge waits a moment for the topic that is behind.

    def roll_out(self, edit: dict) -> None:
        """One replica at a time, under traffic."""
        self.driver.settings |= edit
        for old in [each for each in self.driver.replicas if each.running]:
            self.driver.start_replica()
            self.trade(50)
            old.stop()
            self.trade(50)
        self.trade(50, SETTLE_SECONDS)

    def predictions(self) -> list[dict]:
        return sorted(self.driver.read("predictions"), key=lambda each: each["offset"])

    def features_in_log(self) -> dict[str, str]:
        return msgspec.msgpack.decode(self.driver.messages("log")[-1].value())["features"]

    def versions(self) -> list[int]:
        """Each model_version in turn."""
        found = [each["model_version"] for each in self.predictions()]
        return [now for before, now in zip([0, *found], found, strict=False) if now != before]


def status(driver, monkeypatch, *options) -> str:
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "Cluster", lambda settings: driver.cluster)
        result = CliRunner().invoke(app, ["status", str(driver.config_file()), *options])
    assert result.exit_code == 0, result.exception
    return result.output


@pytest.mark.parametrize("shards", [1, 2])
def test_every_edit_rolls_out_and_no_event_or_label_is_lost(driver, shards):
    shop = Shop(driver, shards=shards)
    driver.start_replica(), driver.start_replica()
    shop.trade(2000)
    for edit, version in EDITS.values():
        shop.roll_out(edit)
        shop.trade(1000)
        assert {each["model_version"] for each in shop.predictions()[-1000:]} == {version}

    predictions = shop.predictions()
    assert [each["id"] for each in predictions] == list(map(str, range(shop.sent)))
    assert None not in [each["prediction"] for each in predictions[2 * DELAY :]]
    assert any("account_age" in each["reason"] for each in predictions[-1000:])
    models = [export_model(driver.cluster, driver.config, n).model for n in range(shards)]
    assert sum(model.examples_learned for model in models) == shop.sent - DELAY


def test_replicas_with_two_configs_change_the_model_once(driver):
    shop, old_settings = Shop(driver), dict(driver.settings)
    new_settings = old_settings | {"features": {"amount": "numeric", "device": "nominal"}}

    def start(settings):
        driver.settings = settings
        return driver.start_replica()

    old = start(old_settings)
    shop.trade(1000)
    new = start(new_settings)
    shop.trade(100, 3600)
    old.crash()
    shop.trade(100)
    old = start(old_settings)  # It was only restarted.
    shop.trade(100)
    shop.trade(100, 3600)
    assert (shop.versions(), new.metric("config_pending")) == ([1], 1)
    # The new replica has kept the model fed with the features that its own config lacks.
    assert "shop" in shop.features_in_log()

    old.stop()
    shop.trade(100)
    shop.trade(100, SETTLE_SECONDS)
    assert (shop.versions(), new.metric("config_pending")) == ([1, 2], 0)

    old = start(old_settings)
    shop.trade(100)
    new.crash()
    shop.trade(100)
    start(new_settings)
    shop.trade(100)
    shop.trade(100, 3600)
    assert shop.versions() == [1, 2]
    assert "device" in shop.features_in_log()


def test_on_kafka_the_members_show_each_other_their_configs(deployment, monkeypatch):
    monkeypatch.setattr(rollout, "SETTLE_SECONDS", 0.0)
    deployment.settings["kafka"]["client.id"] = "ours"
    deployment.send(payments(100))
    with ExitStack() as old:
        old.enter_context(Service(deployment.config).running())
        deployment.wait_for_predictions(100)
        deployment.settings["features"]["id"] = "numeric"
        with (new := Service(deployment.config)).running():
            report = read_status(deployment.cluster, deployment.config)
            assert (report.replicas, report.replicas_with_this_config) == (2, 1)
            assert not report.shards[0].has_this_config
            old.close()
            wait_until(lambda: metric(new, "model_version", shard="0") == 2)
            (client_id,) = deployment.cluster.member_client_ids(deployment.name)
    assert client_id.startswith("ours-")


def edited_with_crashes(driver, crash_at: int | None, after: bool = False) -> list[dict]:
    """After each edit, the replica dies at its commit number `crash_at` and is started again."""
    shop = Shop(driver)
    shop.trade(400)
    for edit, _ in EDITS.values():
        driver.replica.stop()
        driver.settings |= edit
        replica = driver.start_replica()
        if crash_at is not None:
            replica.fail("commit_transaction", crash=True, after=after, skip=crash_at)
        for _ in range(2):
            shop.trade(100)
            shop.trade(0)
        assert replica.running == (crash_at is None)
    return [each | {"model": None} for each in shop.predictions()]


def test_a_crash_at_any_commit_around_an_edit_changes_no_prediction(monkeypatch, tmp_path):
    def run(*crash):
        with monkeypatch.context() as patch:
            driver = Driver(patch, tmp_path)
            predictions = edited_with_crashes(driver, *crash)
            driver.kill_replicas()
        return predictions

    undisturbed = run(None)
    assert undisturbed[-1]["model_version"] == 5
    for crash_at in range(4):
        for after in (False, True):
            assert run(crash_at, after) == undisturbed, (crash_at, after)


def test_unread_log_records_of_0_2_0_open_under_an_edited_config(driver, monkeypatch):
    events, encode = payments(600), batches._encode

    def without_names(*arguments):
        record = msgspec.msgpack.decode(encode(*arguments))
        del record["features"]
        return msgspec.msgpack.encode(record)

    expected = driver.offline(events)
    with monkeypatch.context() as patch:
        patch.setattr(batches, "_encode", without_names)
        driver.send(events[:300])
        driver.run()
        driver.send(events[300:])
        driver.replica.fail("commit_transaction", crash=True, after=True)
        driver.run()
    assert len(driver.read("predictions")) == 300

    driver.settings["features"] = {"amount": "numeric", "hour": "numeric", "risk": "numeric"}
    driver.send(payments(10, 600))
    driver.run()
    predictions = driver.read("predictions")
    assert answers(predictions[:600]) == expected
    assert [each["model_version"] for each in predictions[599:]] == [1] + [2] * 10


def test_settings_that_cannot_be_taken_on_are_refused_once_and_the_model_goes_on(driver, caplog):
    shop = Shop(driver)
    shop.trade(300)
    driver.replica.stop()
    # The config's own check counts only the columns that the learner sees.
    width = len(learner_schema(driver.config).features)
    driver.settings["labels"] |= {"max_pending": MAX_PENDING_BYTES // (8 * width + 64)}
    shop.trade(100)
    shop.trade(100, 3600)
    (refusal,) = (text for text in caplog.messages if text.startswith("Refused"))
    assert "labels.max_pending" in refusal
    assert (len(shop.predictions()), shop.versions()) == (500, [1])


def test_after_refused_settings_ingest_still_reads_the_features_in_force(driver):
    shop = Shop(driver)
    shop.trade(300)
    driver.replica.stop()
    driver.settings["features"] = {"amount": "nominal", "shop": "entity"}
    width = len(learner_schema(driver.config).features)
    driver.settings["labels"] |= {"max_pending": MAX_PENDING_BYTES // (8 * width + 64)}
    driver.run()
    shop.trade(100)
    assert shop.versions() == [1]
    assert shop.features_in_log() == FIRST["features"]


def test_status_and_metrics_compare_the_challenger(driver, monkeypatch):
    features = {"amount": "numeric", "account_age": "numeric"}
    shop = Shop(driver, features={"country": "nominal"}, challenger={"features": features})
    shop.trade(4000)

    (shard,) = json.loads(status(driver, monkeypatch, "--json"))["shards"]
    paired, metric = shard["comparison"], driver.replica.metric
    served = [(each["probabilities"] or {}).get("1", 0) for each in shop.predictions()]
    losses = ORDERS.log_losses(served)[: shop.sent - DELAY][-paired["labels"] :]
    assert paired["model"] == pytest.approx(losses.mean())
    assert (paired["verdict"], shard["pending_events"]) == ("better", DELAY)
    assert metric("compared_loss", shard="0", role="challenger") == paired["challenger"]
    assert metric("compared_loss_difference", shard="0", estimate="high") == paired["interval"][1]
    assert metric("challenger_accuracy_ratio", shard="0") > metric("accuracy_ratio", shard="0")
    text = status(driver, monkeypatch)
    assert "1 replica, 1 with this config" in text
    assert "The challenger is better." in text

    driver.settings["challenger"] = None
    assert "It has other settings than this config" in status(driver, monkeypatch)
    assert export_model(driver.cluster, driver.config, None).challenger is None


def test_a_file_of_other_features_and_another_learner_is_carried_over(driver, tmp_path):
    trained, file = driver.new_model(), tmp_path / "model.dlm"
    driver.offline(payments(3000), trained)
    file.write_bytes(trained.to_bytes())
    features = {"amount": "numeric", "hour": "numeric", "card.country": "nominal", "a": "numeric"}
    driver.settings |= {"features": features, "learner": {"kind": "l2gp"}}
    driver.run()
    assert driver.control("load", load_control(driver.config, file).model)
    driver.send(events := payments(100, 3000))
    driver.run()

    predictions, labels = driver.read("predictions"), [json.loads(e)["fraud"] for e in events]
    assert (predictions[0]["examples_learned"], predictions[0]["model_version"]) == (3000, 2)
    assert sum(p["prediction"] == str(y) for p, y in zip(predictions, labels, strict=True)) > 90
    driver.settings["features"] = {"a": "numeric"}
    with pytest.raises(ConfigError, match="no feature in common"):
        load_control(driver.config, file)


def test_a_file_that_is_loaded_between_an_edit_and_the_restart_stays_whole(driver):
    driver.send(payments(100))
    driver.run()
    driver.replica.stop()
    driver.settings["features"] = {"amount": "numeric", "hour": "numeric", "id": "numeric"}
    trained = driver.new_model()
    driver.offline(payments(1000, 100), trained)
    assert not driver.control("load", trained.to_bytes())
    driver.send(events := payments(200, 1100))
    driver.run()
    assert answers(driver.read("predictions")[100:]) == driver.offline(events, trained)


@pytest.mark.parametrize(
    ("challenger", "problem"),
    [
        ({"features": {"amount": "nominal"}}, "'amount' is nominal, but numeric for the model"),
        ({"features": {"fraud": "numeric"}}, "cannot also be a feature"),
        ({"learner": {"kind": "armga"}}, "target"),
        ({"history": {"of": ["amonut"]}}, "Did you mean 'amount'"),
    ],
)
def test_a_challenger_that_cannot_run_is_refused(driver, challenger, problem):
    driver.settings["challenger"] = challenger
    with pytest.raises(ValueError, match=problem):
        driver.start_replica()
