"""`evaluate --config` gives the answers that `serve` gives after `produce`."""

import json
from operator import itemgetter

import numpy as np
import polars as pl
import pytest

from driftline.broker import cluster
from driftline.errors import ConfigError, InputError
from driftline.evaluation import records
from driftline.sources.open import open_source
from tests.cli.test_evaluate import lines, run, summary
from tests.memory_kafka import MemoryCluster

ROWS = 1500
CHARGEBACKS = {"value": 1, "default": 0, "wait": "2d"}


class PlainProducer:
    """Writes to Kafka in memory, outside any transaction."""

    def __init__(self, kafka):
        self._kafka = kafka

    def produce(self, topic, value, *_, timestamp=None, on_delivery=None):
        self._kafka.append(topic, value, timestamp=timestamp)

    def __len__(self):
        return 0

    def poll(self, timeout=None):
        pass

    purge = poll


@pytest.fixture
def driver(driver, monkeypatch):
    """`produce` reaches its Kafka."""
    writer = MemoryCluster(driver.kafka, driver.cluster.settings)
    writer.producer = lambda *settings: PlainProducer(driver.kafka)
    monkeypatch.setattr(cluster, "Cluster", lambda settings: writer)
    monkeypatch.setattr(records, "ROWS_AT_ONCE", 97)
    return driver


@pytest.fixture
def payments(tmp_path):
    """Fifteen days with a gap, in which some rows share a time, lack one or come a little late."""
    frame = pl.concat(open_source("payments:per_day=100,fraud=0.2,cards=40", rows=ROWS).frames())
    row, time = pl.int_range(ROWS), pl.col("time").str.to_datetime(time_zone="UTC")
    late = pl.duration(minutes=(row % 11 == 0) * 50) - pl.duration(days=(row > 900) * 3)
    shown = (time.dt.truncate("20m") - late).dt.to_string("%FT%TZ")
    frame.with_columns(time=pl.when(row % 37 > 0).then(shown)).write_csv(tmp_path / "payments.csv")
    return tmp_path / "payments.csv"


def configure(service, time=None, labels=None, **settings):
    service.settings |= {
        "features": {"amount": "numeric", "category": "nominal", "time": "timestamp"},
        "target": {"name": "is_fraud"},
        **settings,
    }
    service.settings["input"]["time"] = time
    if labels is not None:
        service.settings["labels"] = {"topic": f"{service.name}-labels", **labels}


def produce(service, source, *options):
    if labels := service.settings.get("labels"):
        options += "--labels-topic", labels["topic"]
        options += ("--label-value", labels["value"]) if "value" in labels else ()
    brokers = service.settings["kafka"]["bootstrap.servers"]
    run("produce", source, "--topic", service.input, "--brokers", brokers, *options)


def assert_equal_answers(service, source, *options):
    """Returns the summary of `evaluate`, and the predictions."""
    config = service.config_file()
    out = config.with_suffix(".jsonl")
    found = summary(source, "--config", config, "--predictions", out, *options)
    served = sorted(service.read("predictions"), key=itemgetter("offset"))
    assert lines(out.read_text()) == served
    assert served[-1]["examples_learned"] > 50
    return found, served


@pytest.mark.parametrize("time", ["time", None], ids=["input.time", "Kafka's time"])
@pytest.mark.parametrize(
    ("labels", "delay", "settings"),
    [
        (CHARGEBACKS, "1d", {}),
        ({"wait": "1d"}, "86399s", {}),
        (CHARGEBACKS, "1d", {"shards": 3}),
        ({"wait": "1d"}, "23h", {"shards": 2, "shard_by": "card_id"}),
    ],
)
def test_a_backtest_in_event_time(driver, payments, time, labels, delay, settings):
    configure(driver, time, labels, **settings)
    produce(driver, payments, "--time", "time", "--label-delay", delay)
    driver.run()
    options = () if time else ("--time", "time")
    found, _ = assert_equal_answers(driver, payments, *options, "--label-delay", delay)
    joins = [driver.replica.pipeline(n).join_status() for n in range(driver.config.shards)]
    for outcome, count in found["join"]["labels"].items():
        assert count == sum(join.labels[outcome] for join in joins)


@pytest.mark.parametrize("time", ["time", None], ids=["input.time", "a row a millisecond"])
@pytest.mark.parametrize("shard_by", [None, "card_id"])
def test_shards_with_labels_some_rows_late(driver, payments, time, shard_by):
    labels = CHARGEBACKS | {"wait": "2d" if time else "200ms"}
    configure(driver, time, labels, shards=3, shard_by=shard_by)
    produce(driver, payments, "--label-delay", 120)
    driver.run()
    assert_equal_answers(driver, payments, "--label-delay", 120)


def test_shards_are_scored_together_and_rows_without_a_key_are_left_out(driver, tmp_path):
    frame = pl.concat(open_source("shops:shops=20", rows=ROWS).frames())
    frame = frame.with_columns(shop_id=pl.when(pl.int_range(ROWS) % 50 > 0).then("shop_id"))
    frame.write_csv(table := tmp_path / "shops.csv")
    features, target = {"location": "nominal"}, {"name": "sales", "task": "regression"}
    configure(driver, features=features, target=target, shards=4, shard_by="shop_id")
    produce(driver, table)
    driver.run()
    found, served = assert_equal_answers(driver, table)
    assert found["unroutable_rows"] == len(driver.read("rejected")) == ROWS // 50
    answered = [each for each in served if each["prediction"] is not None]
    errors = [each["prediction"] - frame["sales"][each["offset"]] for each in answered]
    assert found["mae"] == pytest.approx(np.abs(errors).mean())


def test_a_saved_shard_is_the_one_that_was_served(driver, payments, tmp_path):
    configure(driver, shards=2)
    produce(driver, payments)
    driver.run()
    saved, options = tmp_path / "m.model", (payments, "--config", driver.config_file())
    run("evaluate", *options, "--shard", 1, "--save", saved)
    assert saved.read_bytes() == driver.replica.pipeline(1).to_bytes()
    # Without --shard it can seed every shard, so it has learned every row.
    run("evaluate", *options, "--save", saved, "--snapshot", tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text())["examples_learned"] == ROWS


def test_event_time_outlasts_a_crash_and_leaves_latency_to_kafkas(driver):
    driver.settings["input"]["time"] = "meta.at"
    driver.settings["labels"] = {"topic": "labels", "default": 0, "wait": "10s"}
    events = [{"id": n, "amount": n, "meta": {"at": 1e9 + n / 4}} for n in range(100)]
    driver.send([*events, {"id": "a", "meta": {"at": "soon"}}, {"id": "b"}])
    driver.run()
    assert [each["cause"] for each in driver.read("rejected")] == ["bad_time"]
    assert driver.replica.metric("prediction_latency_seconds_sum") < 1000
    before = driver.replica.pipeline().to_bytes()
    assert driver.replica.pipeline().model.examples_learned == pytest.approx(59, abs=1)
    driver.replica.crash()
    driver.run()
    assert driver.replica.pipeline().to_bytes() == before


def test_a_misspelled_time_field_is_warned_of(driver, caplog):
    driver.settings["input"]["time"] = "craeted"
    driver.send([{"id": n, "created": n} for n in range(100)])
    driver.run()
    assert "Events lack 'craeted'" in caplog.text


def test_a_model_that_has_learned_nothing_is_not_loaded(driver, payments, tmp_path):
    configure(driver)
    produce(driver, payments)
    driver.run()
    (empty := tmp_path / "empty.model").write_bytes(driver.new_model().to_bytes())
    with pytest.raises(ConfigError, match="has learned nothing"):
        run("model", "load", driver.config_file(), empty)
    with pytest.raises(ConfigError, match=r"keeps the model that it had.*has learned nothing"):
        driver.control("load", empty.read_bytes())
    assert driver.replica.pipeline().model.examples_learned == ROWS


def test_times_in_the_future_are_not_sent(driver, tmp_path):
    (tmp_path / "a.csv").write_text("time,y\n2024-01-01,a\n2999-01-01,b\n")
    with pytest.raises(InputError, match="into the future"):
        produce(driver, tmp_path / "a.csv", "--time", "time")


def test_a_backtest_on_real_kafka_whose_retention_gets_no_old_record(deployment, payments):
    configure(deployment, "time", CHARGEBACKS)
    options = "--time", "time", "--label-delay", "1d"
    deployment.create_input()
    with pytest.raises(ConfigError, match=r"would delete the first rows.*is 7\.0 days"):
        produce(deployment, payments, *options)
    deployment.configure(deployment.input, "retention.ms", "-1")
    deployment.configure(deployment.input, "message.timestamp.type", "LogAppendTime")
    with pytest.raises(ConfigError, match="replaces timestamps"):
        produce(deployment, payments, *options)
    deployment.configure(deployment.input, "message.timestamp.type", "CreateTime")
    produce(deployment, payments, *options)
    assert deployment.cluster.topic_settings(deployment.config.labels.topic)["retention.ms"] == "-1"
    deployment.serve(ROWS)
    assert_equal_answers(deployment, payments, "--label-delay", "1d")
