"""A labels topic, on real Kafka."""

import json
import time

import numpy as np
import polars as pl
import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Topic
from driftline.broker.reading import read_to_end
from driftline.consumer.service import Service
from tests.cli.test_evaluate import lines, run
from tests.consumer.deployment import answers, metric, payments, wait_until


@pytest.fixture
def deployment(deployment):
    deployment.settings["labels"] = {"topic": f"{deployment.name}-labels"}
    return deployment


def apart(count, first=0):
    """Events without their target, and their labels."""
    events = list(map(json.loads, payments(count, first)))
    labels = [{"id": str(event["id"]), "fraud": event.pop("fraud")} for event in events]
    return encoded(events), encoded(labels)


def encoded(records):
    return [json.dumps(record).encode() for record in records]


def stamps(start, count):
    return (int(time.time()) // 3600 * 3_600_000 - 3_600_000 + start + np.arange(count)).tolist()


def outcomes(service, shard="0"):
    names = ("joined", "duplicate", "expired", "unknown", "unsampled")
    found = {name: metric(service, "labels_total", shard=shard, outcome=name) for name in names}
    return {name: count for name, count in found.items() if count}


def produce_and_evaluate(deployment, tmp_path, rows, *options):
    table, out = tmp_path / "payments.jsonl", tmp_path / "predictions.jsonl"
    frame = pl.read_ndjson(b"\n".join(payments(rows))).unnest("card", separator=".")
    frame.with_columns(pl.when(pl.col("id") % 50 > 0).then("fraud")).write_ndjson(table)
    topics = "--topic", deployment.input, "--labels-topic", deployment.settings["labels"]["topic"]
    brokers = deployment.cluster.settings["bootstrap.servers"]
    run("produce", table, *topics, "--brokers", brokers, "--label-delay", 500, *options)
    config = "--config", deployment.config_file()
    run("evaluate", table, *config, "--label-delay", 500, "--predictions", out)
    return lines(out.read_text())


def test_produce_and_serve_give_the_predictions_of_evaluate(deployment, tmp_path):
    expected = produce_and_evaluate(deployment, tmp_path, 40_000)
    service = Service(deployment.config)
    with service.running():
        wait_until(lambda: outcomes(service) == {"joined": 39_200})
        assert metric(service, "pending_events", shard="0") == 800
    assert deployment.read("predictions") == expected
    assert [expected[row]["examples_learned"] for row in (501, 502, 503)] == [0, 1, 2]
    assert metric(service, "predictions_total", shard="0") == 40_000
    assert metric(service, "field_problem", field="fraud", problem="never_present") is None


def test_they_do_with_a_default_a_small_store_and_a_kill(deployment, tmp_path):
    deployment.settings["labels"] |= {"value": 1, "default": 0, "wait": "3s", "max_pending": 1000}
    expected = produce_and_evaluate(deployment, tmp_path, 150_000, "--label-value", 1)
    replica = deployment.start_replica()
    replica.wait_for("More events are waiting")
    replica.kill()
    deployment.serve(len(expected))
    assert deployment.read("predictions") == expected
    assert expected[-1]["examples_learned"] > 40_000


def test_a_paced_replay_is_stamped_with_the_time_of_sending(deployment):
    started, labels = time.time() * 1000, deployment.settings["labels"]["topic"]
    brokers = deployment.cluster.settings["bootstrap.servers"]
    options = "--brokers", brokers, "--rows", 200, "--rate", 500, "--label-delay", 10
    run("produce", "sea", "--topic", deployment.input, "--labels-topic", labels, *options)
    of_events, of_labels = (
        [message.timestamp()[1] for message in read_to_end(deployment.cluster, "tests", start, {})]
        for start in (TopicPartition(t, 0, OFFSET_BEGINNING) for t in (deployment.input, labels))
    )
    assert started - 20 < of_events[0] < of_events[-1] <= time.time() * 1000
    assert of_labels == of_events[10:] + of_events[-1:] * 10


def test_odd_labels_are_counted_or_rejected_and_pending_events_outlive_a_restart(deployment):
    deployment.settings["labels"] |= {"id": "payment.ref", "wait": "10s"}
    events, _ = apart(5)
    deployment.send(events[:4], timestamps=stamps(100, 4))
    deployment.send_labels(encoded([{"payment": {"ref": 0}, "fraud": 0}]), timestamps=stamps(0, 1))
    deployment.serve(4)

    labels = encoded({"payment": {"ref": id}, "fraud": 1} for id in ("1", 1, "nobody", 3))
    bad = [b"{broken", b'{"fraud": 1}', b'{"payment": {"ref": 2}}', None]
    deployment.send_labels([*labels[:3], *bad], timestamps=stamps(200, 7))
    deployment.send_labels(labels[3:], timestamps=stamps(20_000, 1))
    deployment.send(events[4:], timestamps=stamps(20_000, 1))
    service = Service(deployment.config)
    with service.running():
        wait_until(lambda: outcomes(service).get("expired"))
        assert outcomes(service) == {"joined": 2, "duplicate": 1, "expired": 1, "unknown": 1}
    assert [p["examples_learned"] for p in deployment.read("predictions")] == [0, 1, 1, 1, 2]
    topic = deployment.settings["labels"]["topic"]
    assert [
        (r["topic"], r["partition"], r["offset"], r["cause"]) for r in deployment.read("rejected")
    ] == [
        (topic, 0, 4, "malformed_json"),
        (topic, 0, 5, "bad_id"),
        (topic, 0, 6, "bad_label"),
    ]


def test_labels_reach_their_events_shard_from_any_partition(deployment):
    deployment.settings["shards"] = 3
    deployment.create_input(partitions=2)
    deployment.cluster.create_topics([Topic(deployment.settings["labels"]["topic"], 3)])
    events, labels = apart(3000)
    for partition in range(2):
        deployment.send(events[partition::2], None, partition, stamps(0, 3000)[partition::2])
    for partition in range(3):
        deployment.send_labels(labels[partition::3], partition, stamps(0, 3000)[partition::3])
    service = Service(deployment.config)
    with service.running():
        wait_until(lambda: sum(outcomes(service, n).get("joined", 0) for n in "012") == 3000)
    predictions = sorted(deployment.read("predictions"), key=lambda p: int(p["id"]))
    labelled = payments(3000)
    # Each label ties with its event, so it follows that event and precedes the next.
    for shard in range(3):
        own = [p for p in predictions if p["shard"] == shard]
        assert answers(own) == deployment.offline([labelled[int(p["id"])] for p in own])


def test_labels_can_be_added_to_a_model_and_one_class_alone_is_reported(deployment, caplog):
    settings, (events, labels) = deployment.settings.pop("labels"), apart(150, first=10)
    deployment.send(encoded(json.loads(event) | {"fraud": 1} for event in payments(10)))
    deployment.serve(10)

    deployment.settings["labels"] = settings | {"value": 1}
    deployment.send(events)
    deployment.send_labels(labels)
    service = Service(deployment.config)
    with service.running():
        wait_until(lambda: metric(service, "examples_learned", shard="0") == 160)
        assert metric(service, "label_problem", shard="0", problem="one_class") == 1
    assert caplog.text.count("set labels.default") == 2  # at the start, and on the evidence
