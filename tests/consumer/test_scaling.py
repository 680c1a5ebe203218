"""Several shards, several replicas, and an input that grows."""

import json
import logging
from collections import defaultdict

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions

from driftline.consumer.ingest import reader
from driftline.consumer.ingest.back_pressure import MAX_OFFSETS_AHEAD
from driftline.consumer.service import Service
from driftline.consumer.transaction import TransactionWriter
from driftline.consumer.worker import Worker
from driftline.pipeline.sharding import shards_of
from tests.consumer.deployment import answers, metric, payments, wait_until


def test_shard_by_keeps_each_value_on_one_shard_and_cannot_be_changed(deployment):
    deployment.settings |= {"shards": 3, "shard_by": "card.country"}
    events = payments(2000)
    deployment.send([b'{"id": "stateless", "amount": 1}', *events])
    deployment.serve(len(events))

    countries = [json.loads(event)["card"]["country"] for event in events]
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events, countries)
    (rejection,) = deployment.read("rejected")
    assert (rejection["offset"], rejection["cause"]) == (0, "bad_shard_key")
    del deployment.settings["shard_by"]
    assert "shard_by was card.country and is now the id" in str(deployment.refusal())


def test_a_label_finds_its_shard_with_or_without_the_shard_by_field(deployment):
    labels_topic = f"{deployment.name}-labels"
    deployment.settings |= {
        "shards": 3,
        "shard_by": "card.country",
        "labels": {"topic": labels_topic},
    }
    events, labels = list(map(json.loads, payments(600))), []
    for event in events:
        place = {"card": event["card"]} if event["id"] % 2 else {}
        labels.append(json.dumps({"id": event["id"], "fraud": event.pop("fraud"), **place}))
    deployment.send(map(json.dumps, events))
    deployment.send_labels(labels)

    expected = defaultdict(int)
    for shard in shards_of([event["card"]["country"] for event in events], 3).tolist():
        expected[shard] += 1
    service = Service(deployment.config)
    with service.running():
        wait_until(
            lambda: sum(s.model.examples_learned for s in service.metrics.shards.values()) == 600
        )
        for number, status in service.metrics.shards.items():
            assert status.model.examples_learned == expected[number]
            assert sum(status.join.labels.values()) == expected[number]
            assert status.join.early_labels == 0


def test_an_input_partition_added_while_running_is_read_from_its_start(deployment):
    deployment.settings["input"]["start"] = "latest"
    events = payments(400)
    deployment.create_input()
    with Service(deployment.config).running():
        deployment.send(events[:200])
        deployment.wait_for_predictions(200)
        deployment.cluster.admin.create_partitions([NewPartitions(deployment.input, 2)])
        wait_until(lambda: deployment.cluster.partition_count(deployment.input) == 2)
        deployment.send(events[200:], partition=1)
        deployment.wait_for_predictions(400)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_a_rebalance_reloads_only_the_shard_that_moves(deployment, caplog):
    caplog.set_level(logging.INFO)
    deployment.settings["shards"] = 2
    deployment.settings["kafka"]["session.timeout.ms"] = 60_000
    deployment.send(payments(100))
    first, second = Service(deployment.config), Service(deployment.config)
    with first.running():
        deployment.wait_for_predictions(100)
        with second.running():
            wait_until(lambda: len(first.metrics.shards) == len(second.metrics.shards) == 1)
            restored = [r.shard for r in caplog.records if r.message == "Restored the model"]
            assert restored == list(second.metrics.shards)


def test_a_transaction_that_a_rebalance_overtakes_is_sent_again(deployment, monkeypatch):
    commit, calls = TransactionWriter.commit, []

    def overtaken_at_first(writer, offsets):
        calls.append(offsets)
        if len(calls) % 2:
            writer.wait_for([])
            raise KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION))
        commit(writer, offsets)

    monkeypatch.setattr(TransactionWriter, "commit", overtaken_at_first)
    events = payments(2000)
    for end in (1000, 2000):
        deployment.send(events[end - 1000 : end])
        assert metric(deployment.serve(end), "rollbacks_total") == 0
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_ingest_waits_for_a_slow_shard_on_another_replica(deployment, monkeypatch):
    deployment.settings["shards"] = 2
    deployment.settings["kafka"]["session.timeout.ms"] = 60_000
    deployment.create_input()
    services = [Service(deployment.config), Service(deployment.config)]
    predict, turns = Worker._predict, []
    with services[0].running(), services[1].running():
        wait_until(lambda: all(len(service.metrics.shards) == 1 for service in services))
        (ingester,) = (service for service in services if 0 in service.metrics.shards)
        monkeypatch.setattr(reader, "RECORDS_PER_READ", 20)
        monkeypatch.setattr(
            Worker,
            "_predict",
            lambda w, turn: 0 in w.shards and (turns.append(1), predict(w, turn)),
        )
        deployment.send(events := payments(2000))
        wait_until(lambda: metric(ingester, "input_records_total"))
        turns.clear()
        wait_until(lambda: len(turns) > 2 * MAX_OFFSETS_AHEAD)
        # Each turn writes one log record and one transaction marker.
        assert metric(ingester, "input_records_total") <= 20 * (MAX_OFFSETS_AHEAD // 2 + 2)
        monkeypatch.undo()
        deployment.wait_for_predictions(2000)
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)
