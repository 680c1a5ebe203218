"""Ten ways in which other stream processors have failed on Kafka. Each test names the report."""

import logging
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import TopicPartition

from driftline.consumer import worker
from driftline.consumer.ingest import reader
from driftline.consumer.ingest.reader import InputReader
from driftline.consumer.service import Service
from driftline.consumer.topics import create_own_topics
from driftline.pipeline.sharding import shards_of
from tests.consumer.deployment import answers, metric, payments, wait_until


def test_retention_past_the_offset_stops_the_service_until_the_offset_is_moved(deployment):
    """quix-streams 1114"""
    deployment.send(payments(100))
    deployment.serve(100)
    deployment.send(payments(100, first=100))
    deployment.delete_records(deployment.input, 150)
    refusal = str(deployment.refusal())
    assert "does not hold offset 100. Retention" in refusal
    assert f"--topic {deployment.input}:0 --reset-offsets" in refusal

    deployment.set_offset(TopicPartition(deployment.input, 0, 150))
    deployment.serve(150)
    assert [int(p["id"]) for p in deployment.read("predictions")] == [*range(100), *range(150, 200)]


def test_a_restore_ends_though_a_partition_ends_in_a_marker_or_has_lost_it(deployment):
    """quix-streams 1017"""
    events = payments(200)
    deployment.create_input()
    writer = deployment.open_transaction("upstream")
    for event in events[:100]:
        writer.produce(deployment.input, event)
    writer.commit_transaction(60)
    with Service(deployment.config).running():
        wait_until(lambda: deployment.committed(deployment.input).offset == 101)
        deployment.wait_for_predictions(100)
    deployment.delete_records(deployment.input, 101)
    writer.begin_transaction()
    writer.produce(f"{deployment.name}.state", b"never committed", b"0/bookmark")
    writer.flush()
    writer.abort_transaction(60)
    deployment.cluster.delete_group(deployment.name)

    deployment.send(events[100:])
    deployment.serve(200)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_partitions_that_have_never_held_a_record_do_not_stall_a_restore(deployment):
    """quix-streams 1067"""
    deployment.settings["shards"] = 2
    deployment.create_input(3)
    deployment.serve(0)
    deployment.cluster.delete_group(deployment.name)

    deployment.send(events := payments(100), partition=2)
    deployment.serve(100)
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_rebalance_in_the_middle_of_a_restore_lets_it_finish(deployment, monkeypatch, caplog):
    """quix-streams 1146"""
    deployment.settings["shards"] = 2
    events = payments(4000)
    deployment.send(events[:2000])
    deployment.serve(2000)
    deployment.send(events[2000:])

    caplog.set_level(logging.INFO)
    caplog.clear()
    monkeypatch.setattr(worker, "PROCESS_SECONDS", 0)  # No replay gets anywhere.
    with ExitStack() as replicas:
        for takeovers in (1, 3):
            replicas.enter_context(deployment.starting())
            wait_until(lambda n=takeovers: caplog.messages.count("Taking over shards") >= n)
        assert "Restored the model" not in caplog.messages
        monkeypatch.setattr(worker, "PROCESS_SECONDS", 0.2)
        deployment.wait_for_predictions(4000)
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)


def test_giving_up_a_shard_more_slowly_than_a_session_lasts_still_settles(deployment, monkeypatch):
    """quix-streams 1131"""
    deployment.settings["shards"] = 2
    deployment.create_input()
    close, pauses = InputReader.close, [4]
    monkeypatch.setattr(
        InputReader,
        "close",
        lambda reader: (time.sleep(pauses.pop() if pauses else 0), close(reader)),
    )
    first, second = Service(deployment.config), Service(deployment.config)
    with first.running(), second.running():
        wait_until(lambda: len(first.metrics.shards) == len(second.metrics.shards) == 1)
        deployment.send(events := payments(1000))
        deployment.wait_for_predictions(1000)
        assert len(first.metrics.shards) == len(second.metrics.shards) == 1
    assert not pauses
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_restore_is_not_told_to_start_at_the_latest_record(deployment):
    """quix-streams 817"""
    deployment.settings["kafka"]["auto.offset.reset"] = deployment.settings["input"]["start"] = (
        "latest"
    )
    events = payments(3000)
    deployment.create_input()
    with Service(deployment.config).running():
        deployment.send(events[:1000])
        deployment.wait_for_predictions(1000)
    deployment.cluster.delete_group(deployment.name)
    deployment.send(events[1000:])

    deployment.serve(3000)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


@pytest.mark.parametrize("dead_owners_shard", [0, 1])
def test_a_dead_owners_open_transaction_is_fenced_not_waited_out(deployment, dead_owners_shard):
    """faust 47"""
    deployment.settings["shards"] = 2
    deployment.send(payments(100))
    create_own_topics(deployment.cluster, deployment.config)
    dead = deployment.open_transaction(f"shard-{dead_owners_shard}")
    for role in ("log", "state", "predictions"):
        dead.produce(f"{deployment.name}.{role}", b"never committed", b"0/bookmark", 0)
    dead.flush()
    with closing(deployment.cluster.consumer(deployment.name)) as member:
        pending = [TopicPartition(deployment.input, 0, 50)]
        dead.send_offsets_to_transaction(pending, member.consumer_group_metadata(), 60)

    deployment.serve(100)
    assert len(deployment.read("predictions")) == 100


def test_an_emptied_state_topic_is_never_taken_for_a_new_model(deployment):
    """faust 597"""
    deployment.send(payments(100))
    deployment.serve(100)
    deployment.delete_records(f"{deployment.name}.state", -1)
    assert "its records were deleted" in str(deployment.refusal())
    deployment.cluster.delete_group(deployment.name)
    assert "its commit metadata is missing" in str(deployment.refusal())
    assert len(deployment.read("predictions")) == 100


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_records_of_a_revoked_shard_are_answered_by_its_new_owner_alone(
    deployment, monkeypatch, protocol
):
    """confluent-kafka-python 1013"""
    deployment.settings["shards"] = 2
    if protocol == "consumer":
        deployment.settings["kafka"] = {**deployment.cluster.settings, "group.protocol": protocol}
    monkeypatch.setattr(reader, "RECORDS_PER_READ", 10)  # Always a backlog.
    deployment.send(events := payments(30_000))
    first, second = Service(deployment.config), Service(deployment.config)
    with first.running():
        with second.running():
            wait_until(lambda: any(metric(second, "predictions_total", shard=n) for n in "01"))
        monkeypatch.undo()
        deployment.wait_for_predictions(len(events))
    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)
    assert metric(first, "predictions_total", shard="0")


def test_a_key_lands_in_the_partition_that_a_java_producer_gives_it(deployment):
    """confluent-kafka-python 1481. test_routing.py holds `shards_of` to Java's murmur2."""
    deployment.create_input(4)
    deployment.send(payments(200), keys=[b"card-%d" % row for row in range(200)])
    deployment.serve(200)

    messages = deployment.messages("predictions")
    java = shards_of([message.key().decode() for message in messages], 4)
    assert [message.partition() for message in messages] == java.tolist()
