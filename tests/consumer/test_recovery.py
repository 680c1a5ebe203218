"""Stops, crashes, aborts and changed configs, on real Kafka."""

import signal
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from driftline.broker.cluster import BrokerError
from driftline.consumer import shard
from driftline.consumer.service import Service
from driftline.consumer.topics import create_own_topics
from driftline.consumer.worker import Worker
from driftline.consumer.writer import Writer
from driftline.errors import ConfigError, InputError
from driftline.model.model import Model
from tests.consumer.pipeline import answers, metric, payments, wait_until


@pytest.fixture
def unsaved_stops(monkeypatch):
    """A service in this process ends as in a crash: all but its first checkpoint is log."""
    monkeypatch.setattr(Worker, "finish", lambda worker: None)
    monkeypatch.setattr(shard, "MIN_REPLAY_SECONDS", float("inf"))
    monkeypatch.setattr(shard, "MAX_REPLAY_SECONDS", float("inf"))


def test_restarts_after_sigterm_and_kill_give_the_results_of_an_undisturbed_run(pipeline):
    events = payments(90_000)
    for row in range(500, len(events), 1000):
        events[row] = b"bad"

    pipeline.send(events[:20_000])
    first = pipeline.start_replica()
    pipeline.wait_for_predictions(1)
    assert first.terminate() == 0

    second = pipeline.start_replica()
    assert second.wait_for("Restored")["replayed"] == 0
    pipeline.wait_for_predictions(19_980)
    pipeline.send(events[20_000:25_000])
    pipeline.wait_for_predictions(24_975)
    pipeline.send(events[25_000:])
    second.kill()

    third = pipeline.start_replica()
    assert third.wait_for("Restored")["examples_learned"] >= 24_975
    pipeline.wait_for_predictions(89_910)
    assert third.terminate() == 0
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)
    assert [r["offset"] for r in pipeline.read("rejected")] == list(range(500, len(events), 1000))


def test_a_frozen_replica_that_wakes_after_a_takeover_adds_nothing(pipeline):
    pipeline.settings["shards"] = 2
    pipeline.create_input(2)
    frozen, survivor = pipeline.start_replica(), pipeline.start_replica()
    for replica in (frozen, survivor):
        wait_until(lambda r=replica: [len(e["shards"]) for e in r.logged("Taking")][-1:] == [1])
    for partition in (0, 1):
        pipeline.send(payments(10_000, first=10_000 * partition), partition=partition)
    frozen.process.send_signal(signal.SIGSTOP)
    pipeline.wait_for_predictions(20_000)
    frozen.process.send_signal(signal.SIGCONT)
    pipeline.send(payments(10_000, first=20_000), partition=1)
    pipeline.wait_for_predictions(30_000)
    assert (frozen.terminate(), survivor.terminate()) == (0, 0)

    predictions = pipeline.read("predictions")
    assert sorted(int(p["id"]) for p in predictions) == list(range(30_000))
    for number in (0, 1):
        learned = sorted(p["examples_learned"] for p in predictions if p["shard"] == number)
        assert learned == list(range(len(learned)))


@pytest.mark.parametrize("dead_owners_shard", [0, 1])
def test_a_dead_owners_open_transaction_is_fenced_not_waited_out(pipeline, dead_owners_shard):
    pipeline.settings["shards"] = 2
    pipeline.send(payments(100))
    create_own_topics(pipeline.cluster, pipeline.config)
    identity = f"{pipeline.name}.shard-{dead_owners_shard}"
    dead = pipeline.cluster.producer(
        fixed={"transactional.id": identity, "transaction.timeout.ms": 900_000}
    )
    dead.init_transactions(30)
    dead.begin_transaction()
    for role in ("log", "state", "predictions"):
        dead.produce(f"{pipeline.name}.{role}", b"never committed", partition=0)
    dead.flush()

    pipeline.serve(100)
    assert len(pipeline.read("predictions")) == 100


@pytest.mark.parametrize("committed", [False, True], ids=["aborted", "acknowledgement lost"])
def test_a_failed_commit_rolls_back_and_nothing_is_lost_or_doubled(
    pipeline, monkeypatch, committed
):
    commit, calls = Writer.commit, []

    def failing(writer, offsets):
        calls.append(offsets)
        if len(calls) not in (1, 3, 6):
            return commit(writer, offsets)
        commit(writer, offsets) if committed else writer.wait_for([])
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    monkeypatch.setattr(Writer, "commit", failing)
    monkeypatch.setattr("driftline.consumer.input_reader.RECORDS_PER_READ", 1000)
    pipeline.send(events := payments(10_000))
    service = pipeline.serve(len(events))

    assert answers(pipeline.read("predictions")) == pipeline.offline(events)
    assert metric(service, "rollbacks_total") == 3


@pytest.mark.usefixtures("unsaved_stops")
def test_new_options_keep_the_model_and_apply_only_after_the_replay(pipeline):
    before, after, model = payments(3000), payments(3000, first=3000), pipeline.new_model()
    expected = pipeline.offline(before, model)
    pipeline.send(before)
    pipeline.serve(3000)

    pipeline.settings["learner"] = {"kind": "oga", "max_rules": 2, "window": 256}
    expected += pipeline.offline(after, Model.from_bytes(model.to_bytes(), pipeline.config.learner))
    for start, end in ((0, 1000), (1000, 3000)):
        pipeline.send(after[start:end])
        pipeline.serve(3000 + end)
    assert answers(pipeline.read("predictions")) == expected


def test_a_config_that_the_model_does_not_fit_is_refused_until_reset(pipeline):
    pipeline.send(events := payments(200))
    pipeline.serve(200)

    pipeline.settings["shards"] = 2
    with pytest.raises(ConfigError, match="shards was 1"):
        Service(pipeline.config).run()
    pipeline.settings["shards"] = 1
    pipeline.settings["features"]["hour"] = "nominal"
    assert pipeline.command("reset", typed="n\n").returncode == 1
    refusal = pipeline.command("serve")
    assert refusal.returncode == 2
    assert "features.hour was numeric and is now nominal" in refusal.stderr
    assert "Traceback" not in refusal.stderr

    assert pipeline.command("reset", typed="y\n").returncode == 0
    assert "no rules yet" in pipeline.command("rules").stderr
    pipeline.serve(400)
    assert answers(pipeline.read("predictions")[200:]) == pipeline.offline(events)


def test_reset_leaves_a_running_model_alone(pipeline):
    pipeline.send(payments(10))
    with Service(pipeline.config).running():
        refusal = pipeline.command("reset", "--yes")
    assert refusal.returncode == 1
    assert "Stop every replica" in refusal.stderr
    assert pipeline.messages("state")


@pytest.mark.usefixtures("unsaved_stops")
@pytest.mark.parametrize("role", ["log", "state"])
def test_deleted_state_or_log_records_stop_the_service(pipeline, role):
    pipeline.send(payments(100))
    pipeline.serve(100)
    pipeline.delete_records(f"{pipeline.name}.{role}", 1)

    with pytest.raises(InputError, match=rf"{pipeline.name}\.{role} is damaged"):
        Service(pipeline.config).run()


@pytest.mark.usefixtures("unsaved_stops")
@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_a_crashed_model_whose_offsets_have_expired_carries_on_exactly(pipeline, start):
    pipeline.settings["input"]["start"] = start
    events = payments(3000)
    pipeline.create_input()
    with Service(pipeline.config).running():
        pipeline.send(events[:1000])
        pipeline.wait_for_predictions(1000)
    pipeline.cluster.delete_group(pipeline.name)
    pipeline.send(events[1000:])

    pipeline.serve(3000)
    assert answers(pipeline.read("predictions")) == pipeline.offline(events)


def test_unread_input_that_was_deleted_stops_the_service_until_the_offset_is_moved(pipeline):
    pipeline.send(payments(100))
    pipeline.serve(100)
    pipeline.send(payments(100, first=100))
    pipeline.delete_records(pipeline.input, 150)
    with pytest.raises(BrokerError, match=r"does not hold offset 100\. Retention"):
        Service(pipeline.config).run()

    with closing(pipeline.cluster.consumer(pipeline.name)) as operator:
        operator.commit(offsets=[TopicPartition(pipeline.input, 0, 150)], asynchronous=False)
    pipeline.serve(150)
    assert [int(p["id"]) for p in pipeline.read("predictions")] == [*range(100), *range(150, 200)]


def test_an_input_topic_that_was_created_again_stops_the_service(pipeline):
    pipeline.send(payments(100))
    pipeline.serve(100)
    pipeline.cluster.delete_topics([pipeline.input])
    wait_until(lambda: not pipeline.cluster.partition_count(pipeline.input))
    pipeline.send(payments(200))

    with pytest.raises(BrokerError, match="deleted and created again"):
        Service(pipeline.config).run()
