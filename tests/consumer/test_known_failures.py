"""Ten ways in which other stream processors have failed on Kafka. Each test names the report."""

import logging
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import TopicPartition

from driftline.consumer import input_reader, worker
from driftline.consumer.input_reader import InputReader
from driftline.consumer.routing import shards_of
from driftline.consumer.service import Service
from driftline.consumer.topics import create_own_topics
from tests.consumer.pipeline import answers, metric, payments, wait_until


def test_retention_past_the_offset_stops_the_service_until_the_offset_is_moved(pipeline):
    """quix-streams 1114"""
    pipeline.send(payments(100))
    pipeline.serve(100)
    pipeline.send(payments(100, first=100))
    pipeline.delete_records(pipeline.input, 150)
    refusal = str(pipeline.refusal())
    assert "does not hold offset 100. Retention" in refusal
    assert f"--topic {pipeline.input}:0 --reset-offsets" in refusal

    pipeline.set_offset(TopicPartition(pipeline.input, 0, 150))
    pipeline.serve(150)
    assert [int(p["id"]) for p in pipeline.read("predictions")] == [*range(100), *range(150, 200)]


def test_a_restore_ends_though_a_partition_ends_in_a_marker_or_has_lost_it(pipeline):
    """quix-streams 1017"""
    events = payments(200)
    pipeline.create_input()
    writer = pipeline.open_transaction("upstream")
    for event in events[:100]:
        writer.produce(pipeline.input, event)
    writer.commit_transaction(60)
    with Service(pipeline.config).running():
        wait_until(lambda: pipeline.committed(pipeline.input).offset == 101)
        pipeline.wait_for_predictions(100)
    pipeline.delete_records(pipeline.input, 101)
    writer.begin_transaction()
    writer.produce(f"{pipeline.name}.state", b"never committed", b"0/bookmark")
    writer.flush()
    writer.abort_transaction(60)
    pipeline.cluster.delete_group(pipeline.name)

    pipeline.send(events[100:])
    pipeline.serve(200)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


def test_partitions_that_have_never_held_a_record_do_not_stall_a_restore(pipeline):
    """quix-streams 1067"""
    pipeline.settings["shards"] = 2
    pipeline.create_input(3)
    pipeline.serve(0)
    pipeline.cluster.delete_group(pipeline.name)

    pipeline.send(events := payments(100), partition=2)
    pipeline.serve(100)
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_rebalance_in_the_middle_of_a_restore_lets_it_finish(pipeline, monkeypatch, caplog):
    """quix-streams 1146"""
    pipeline.settings["shards"] = 2
    events = payments(4000)
    pipeline.send(events[:2000])
    pipeline.serve(2000)
    pipeline.send(events[2000:])

    caplog.set_level(logging.INFO)
    caplog.clear()
    monkeypatch.setattr(worker, "TURN_SECONDS", 0)  # No replay gets anywhere.
    with ExitStack() as replicas:
        for takeovers in (1, 3):
            replicas.enter_context(pipeline.starting())
            wait_until(lambda n=takeovers: caplog.messages.count("Taking over shards") >= n)
        assert "Restored the model" not in caplog.messages
        monkeypatch.setattr(worker, "TURN_SECONDS", 0.2)
        pipeline.wait_for_predictions(4000)
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events)


def test_giving_up_a_shard_more_slowly_than_a_session_lasts_still_settles(pipeline, monkeypatch):
    """quix-streams 1131"""
    pipeline.settings["shards"] = 2
    pipeline.create_input()
    close, pauses = InputReader.close, [4]
    monkeypatch.setattr(
        InputReader,
        "close",
        lambda reader: (time.sleep(pauses.pop() if pauses else 0), close(reader)),
    )
    first, second = Service(pipeline.config), Service(pipeline.config)
    with first.running(), second.running():
        wait_until(lambda: len(first.metrics.shards) == len(second.metrics.shards) == 1)
        pipeline.send(events := payments(1000))
        pipeline.wait_for_predictions(1000)
        assert len(first.metrics.shards) == len(second.metrics.shards) == 1
    assert not pauses
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_restore_is_not_told_to_start_at_the_latest_record(pipeline):
    """quix-streams 817"""
    pipeline.settings["kafka"]["auto.offset.reset"] = pipeline.settings["input"]["start"] = "latest"
    events = payments(3000)
    pipeline.create_input()
    with Service(pipeline.config).running():
        pipeline.send(events[:1000])
        pipeline.wait_for_predictions(1000)
    pipeline.cluster.delete_group(pipeline.name)
    pipeline.send(events[1000:])

    pipeline.serve(3000)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


@pytest.mark.parametrize("dead_owners_shard", [0, 1])
def test_a_dead_owners_open_transaction_is_fenced_not_waited_out(pipeline, dead_owners_shard):
    """faust 47"""
    pipeline.settings["shards"] = 2
    pipeline.send(payments(100))
    create_own_topics(pipeline.cluster, pipeline.config)
    dead = pipeline.open_transaction(f"shard-{dead_owners_shard}")
    for role in ("log", "state", "predictions"):
        dead.produce(f"{pipeline.name}.{role}", b"never committed", b"0/bookmark", 0)
    dead.flush()
    with closing(pipeline.cluster.consumer(pipeline.name)) as member:
        pending = [TopicPartition(pipeline.input, 0, 50)]
        dead.send_offsets_to_transaction(pending, member.consumer_group_metadata(), 60)

    pipeline.serve(100)
    assert len(pipeline.read("predictions")) == 100


def test_an_emptied_state_topic_is_never_taken_for_a_new_model(pipeline):
    """faust 597"""
    pipeline.send(payments(100))
    pipeline.serve(100)
    pipeline.delete_records(f"{pipeline.name}.state", -1)
    assert "its records were deleted" in str(pipeline.refusal())
    pipeline.cluster.delete_group(pipeline.name)
    assert "its bookmark is missing" in str(pipeline.refusal())
    assert len(pipeline.read("predictions")) == 100


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_records_of_a_revoked_shard_are_answered_by_its_new_owner_alone(
    pipeline, monkeypatch, protocol
):
    """confluent-kafka-python 1013"""
    pipeline.settings["shards"] = 2
    if protocol == "consumer":
        pipeline.settings["kafka"] = {**pipeline.cluster.settings, "group.protocol": protocol}
    monkeypatch.setattr(input_reader, "RECORDS_PER_READ", 10)  # Always a backlog.
    pipeline.send(events := payments(30_000))
    first, second = Service(pipeline.config), Service(pipeline.config)
    with first.running():
        with second.running():
            wait_until(lambda: any(metric(second, "predictions_total", shard=n) for n in "01"))
        monkeypatch.undo()
        pipeline.wait_for_predictions(len(events))
    assert pipeline.answers_by_shard() == pipeline.offline_by_shard(events)
    assert metric(first, "predictions_total", shard="0")


def test_a_key_lands_in_the_partition_that_a_java_producer_gives_it(pipeline):
    """confluent-kafka-python 1481. test_routing.py holds `shards_of` to Java's murmur2."""
    pipeline.create_input(4)
    pipeline.send(payments(200), keys=[b"card-%d" % row for row in range(200)])
    pipeline.serve(200)

    messages = pipeline.messages("predictions")
    java = shards_of([message.key().decode() for message in messages], 4)
    assert [message.partition() for message in messages] == java.tolist()
