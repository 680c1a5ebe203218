"""Several shards, several replicas, and an input that grows."""

import json
import logging
from collections import defaultdict

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewPartitions

from driftline.consumer import input_reader
from driftline.consumer.back_pressure import MAX_OFFSETS_AHEAD
from driftline.consumer.routing import shards_of
from driftline.consumer.service import Service
from driftline.consumer.worker import Worker
from driftline.consumer.writer import Writer
from tests.consumer.pipeline import answers, metric, payments, wait_until


def test_shard_by_keeps_each_value_on_one_shard_and_cannot_be_changed(pipeline):
    pipeline.settings |= {"shards": 3, "shard_by": "card.country"}
    events = payments(2000)
    pipeline.send([b'{"id": "stateless", "amount": 1}', *events])
    pipeline.serve(len(events))

    countries = [json.loads(event)["card"]["country"] for event in events]
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events, countries)
    (rejection,) = pipeline.read("rejected")
    assert (rejection["offset"], rejection["cause"]) == (0, "bad_shard_key")
    del pipeline.settings["shard_by"]
    assert "shard_by was card.country and is now the id" in str(pipeline.refusal())


def test_a_label_finds_its_shard_with_or_without_the_shard_by_field(pipeline):
    labels_topic = f"{pipeline.name}-labels"
    pipeline.settings |= {
        "shards": 3,
        "shard_by": "card.country",
        "labels": {"topic": labels_topic},
    }
    events, labels = list(map(json.loads, payments(600))), []
    for event in events:
        place = {"card": event["card"]} if event["id"] % 2 else {}
        labels.append(json.dumps({"id": event["id"], "fraud": event.pop("fraud"), **place}))
    pipeline.send(map(json.dumps, events))
    pipeline.send_labels(labels)

    expected = defaultdict(int)
    for shard in shards_of([event["card"]["country"] for event in events], 3).tolist():
        expected[shard] += 1
    service = Service(pipeline.config)
    with service.running():
        wait_until(lambda: sum(s.examples_learned for s in service.metrics.shards.values()) == 600)
        for number, status in service.metrics.shards.items():
            assert status.examples_learned == sum(status.join.labels.values()) == expected[number]
            assert status.join.early_labels == 0


def test_an_input_partition_added_while_running_is_read_from_its_start(pipeline):
    pipeline.settings["input"]["start"] = "latest"
    events = payments(400)
    pipeline.create_input()
    with Service(pipeline.config).running():
        pipeline.send(events[:200])
        pipeline.wait_for_predictions(200)
        pipeline.cluster.admin.create_partitions([NewPartitions(pipeline.input, 2)])
        wait_until(lambda: pipeline.cluster.partition_count(pipeline.input) == 2)
        pipeline.send(events[200:], partition=1)
        pipeline.wait_for_predictions(400)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


def test_a_rebalance_reloads_only_the_shard_that_moves(pipeline, caplog):
    caplog.set_level(logging.INFO)
    pipeline.settings["shards"] = 2
    pipeline.settings["kafka"]["session.timeout.ms"] = 60_000
    pipeline.send(payments(100))
    first, second = Service(pipeline.config), Service(pipeline.config)
    with first.running():
        pipeline.wait_for_predictions(100)
        with second.running():
            wait_until(lambda: len(first.metrics.shards) == len(second.metrics.shards) == 1)
            restored = [r.shard for r in caplog.records if r.message == "Restored the model"]
            assert restored == list(second.metrics.shards)


def test_a_transaction_that_a_rebalance_overtakes_is_sent_again(pipeline, monkeypatch):
    commit, calls = Writer.commit, []

    def overtaken_at_first(writer, offsets):
        calls.append(offsets)
        if len(calls) % 2:
            writer.wait_for([])
            raise KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION))
        commit(writer, offsets)

    monkeypatch.setattr(Writer, "commit", overtaken_at_first)
    events = payments(2000)
    for end in (1000, 2000):
        pipeline.send(events[end - 1000 : end])
        assert metric(pipeline.serve(end), "rollbacks_total") == 0
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


def test_ingest_waits_for_a_slow_shard_on_another_replica(pipeline, monkeypatch):
    pipeline.settings["shards"] = 2
    pipeline.settings["kafka"]["session.timeout.ms"] = 60_000
    pipeline.create_input()
    services = [Service(pipeline.config), Service(pipeline.config)]
    predict, turns = Worker._predict, []
    with services[0].running(), services[1].running():
        wait_until(lambda: all(len(service.metrics.shards) == 1 for service in services))
        (ingester,) = (service for service in services if 0 in service.metrics.shards)
        monkeypatch.setattr(input_reader, "RECORDS_PER_READ", 20)
        monkeypatch.setattr(
            Worker,
            "_predict",
            lambda w, turn: 0 in w.shards and (turns.append(1), predict(w, turn)),
        )
        pipeline.send(events := payments(2000))
        wait_until(lambda: metric(ingester, "input_records_total"))
        turns.clear()
        wait_until(lambda: len(turns) > 2 * MAX_OFFSETS_AHEAD)
        # Each turn writes one log record and one transaction marker.
        assert metric(ingester, "input_records_total") <= 20 * (MAX_OFFSETS_AHEAD // 2 + 2)
        monkeypatch.undo()
        pipeline.wait_for_predictions(2000)
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events)
