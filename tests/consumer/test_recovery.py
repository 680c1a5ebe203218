"""Stops, crashes, aborts and changed configs, on real Kafka."""

import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from threading import Event

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from driftline.broker.cluster import Cluster, Topic
from driftline.consumer.service import Service
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.consumer.transaction import OutputBatch, TransactionWriter
from driftline.errors import ConfigError, InputError
from driftline.pipeline.pipeline import Pipeline
from tests.consumer.deployment import answers, metric, payments, wait_until


def test_restarts_after_sigterm_and_kill_give_the_results_of_an_undisturbed_run(deployment):
    events = payments(90_000)
    for row in range(500, len(events), 1000):
        events[row] = b"bad"

    deployment.send(events[:20_000])
    first = deployment.start_replica()
    deployment.wait_for_predictions(1)
    assert first.terminate() == 0

    second = deployment.start_replica()
    assert second.wait_for("Restored")["replayed"] == 0
    deployment.wait_for_predictions(19_980)
    deployment.send(events[20_000:25_000])
    deployment.wait_for_predictions(24_975)
    deployment.send(events[25_000:])
    second.kill()

    third = deployment.start_replica()
    assert third.wait_for("Restored")["examples_learned"] >= 24_975
    deployment.wait_for_predictions(89_910)
    assert third.terminate() == 0
    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert [r["offset"] for r in deployment.read("rejected")] == list(range(500, len(events), 1000))


def test_a_frozen_replica_that_wakes_after_a_takeover_adds_nothing(deployment):
    deployment.settings["shards"] = 2
    deployment.create_input(2)
    frozen, survivor = deployment.start_replica(), deployment.start_replica()
    for replica in (frozen, survivor):
        wait_until(lambda r=replica: [len(e["shards"]) for e in r.logged("Taking")][-1:] == [1])
    for partition in (0, 1):
        deployment.send(payments(10_000, first=10_000 * partition), partition=partition)
    frozen.process.send_signal(signal.SIGSTOP)
    deployment.wait_for_predictions(20_000)
    frozen.process.send_signal(signal.SIGCONT)
    deployment.send(payments(10_000, first=20_000), partition=1)
    deployment.wait_for_predictions(30_000)
    assert (frozen.terminate(), survivor.terminate()) == (0, 0)

    predictions = deployment.read("predictions")
    assert sorted(int(p["id"]) for p in predictions) == list(range(30_000))
    for number in (0, 1):
        learned = sorted(p["examples_learned"] for p in predictions if p["shard"] == number)
        assert learned == list(range(len(learned)))


def test_a_writer_that_is_fenced_with_records_in_flight_rolls_back(deployment, monkeypatch):
    begin, calls = TransactionWriter.begin, []

    def fenced_at_times(writer):
        calls.append(begin(writer))
        if len(calls) in (1, 4):
            deployment.open_transaction("shard-0")

    monkeypatch.setattr(TransactionWriter, "begin", fenced_at_times)
    monkeypatch.setattr("driftline.consumer.ingest.reader.RECORDS_PER_READ", 500)
    deployment.send(events := payments(3000))
    service = deployment.serve(len(events))

    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert metric(service, "rollbacks_total") >= 2


def test_a_fatal_error_that_the_client_raises_bare_is_rolled_back(deployment, monkeypatch):
    send, calls = OutputBatch.send, []

    def fenced_once(output, producer):
        calls.append(send(output, producer))
        if len(calls) == 1:
            raise KafkaError(KafkaError._FENCED, fatal=True)

    monkeypatch.setattr(OutputBatch, "send", fenced_once)
    deployment.send(events := payments(100))
    service = deployment.serve(len(events))

    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert metric(service, "rollbacks_total") >= 1


@pytest.mark.parametrize("committed", [False, True], ids=["aborted", "acknowledgement lost"])
def test_a_failed_commit_rolls_back_and_nothing_is_lost_or_doubled(
    deployment, monkeypatch, committed
):
    commit, calls = TransactionWriter.commit, []

    def failing(writer, offsets):
        calls.append(offsets)
        if len(calls) not in (1, 3, 6):
            return commit(writer, offsets)
        commit(writer, offsets) if committed else writer.wait_for([])
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    monkeypatch.setattr(TransactionWriter, "commit", failing)
    monkeypatch.setattr("driftline.consumer.ingest.reader.RECORDS_PER_READ", 1000)
    deployment.send(events := payments(10_000))
    service = deployment.serve(len(events))

    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert metric(service, "rollbacks_total") == 3


@pytest.mark.usefixtures("unsaved_stops")
def test_new_options_keep_the_model_and_apply_only_after_the_replay(deployment):
    before, after, model = payments(3000), payments(3000, first=3000), deployment.new_model()
    expected = deployment.offline(before, model)
    deployment.send(before)
    deployment.serve(3000)

    deployment.settings["learner"] = {"kind": "oga", "max_rules": 2, "window": 256}
    expected += deployment.offline(
        after, Pipeline.from_bytes(model.to_bytes(), deployment.config.learner)
    )
    for start, end in ((0, 1000), (1000, 3000)):
        deployment.send(after[start:end])
        deployment.serve(3000 + end)
    assert answers(deployment.read("predictions")) == expected


def test_a_config_that_the_model_does_not_fit_is_refused_until_reset(deployment):
    deployment.send(events := payments(200))
    deployment.serve(200)

    deployment.settings["shards"] = 2
    with pytest.raises(ConfigError, match="shards was 1"):
        Service(deployment.config).run()
    deployment.settings["shards"] = 1
    deployment.settings["target"]["task"] = "ordinal"
    assert deployment.command("reset", typed="n\n").returncode == 1
    refusal = deployment.command("serve")
    assert refusal.returncode == 2
    assert "target.task was 'classification' and is now 'ordinal'" in refusal.stderr
    assert "Traceback" not in refusal.stderr

    assert deployment.command("reset", typed="y\n").returncode == 0
    assert "no rules yet" in deployment.command("rules").stderr
    deployment.serve(400)
    assert answers(deployment.read("predictions")[200:]) == deployment.offline(events)


def test_a_standby_whose_config_does_not_fit_is_refused_before_it_is_needed(deployment):
    deployment.send(payments(10))
    with Service(deployment.config).running():
        deployment.settings["target"]["task"] = "ordinal"
        assert "target.task was 'classification'" in str(deployment.refusal())


def test_reset_leaves_a_running_model_alone(deployment):
    deployment.send(payments(10))
    with Service(deployment.config).running():
        refusal = deployment.command("reset", "--yes")
    assert refusal.returncode == 1
    assert "Stop every replica" in refusal.stderr
    assert deployment.messages("state")


@pytest.mark.usefixtures("unsaved_stops")
@pytest.mark.parametrize("role", ["log", "state"])
def test_deleted_state_or_log_records_stop_the_service(deployment, role):
    deployment.send(payments(100))
    deployment.serve(100)
    deployment.delete_records(f"{deployment.name}.{role}", 1)

    assert f"{deployment.name}.{role} is damaged" in str(deployment.refusal())


def test_losing_both_internal_topics_is_not_taken_for_a_first_start(deployment):
    deployment.send(payments(100))
    deployment.serve(100)
    topics = [f"{deployment.name}.{role}" for role in ("log", "state")]
    deployment.cluster.delete_topics(topics)
    wait_until(lambda: not any(map(deployment.cluster.partition_count, topics)))

    assert "it holds no model" in str(deployment.refusal())


@pytest.mark.usefixtures("unsaved_stops")
@pytest.mark.parametrize("expired", ["all", "the input's"])
def test_a_crashed_model_whose_offsets_have_expired_carries_on_exactly(deployment, expired):
    events = payments(3000)
    deployment.send(events[:1000])
    deployment.serve(1000)
    in_log = deployment.committed(f"{deployment.name}.log")
    deployment.cluster.delete_group(deployment.name)
    if expired != "all":
        deployment.set_offset(in_log)
    deployment.send(events[1000:])

    deployment.serve(3000)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


@pytest.mark.usefixtures("unsaved_stops")
def test_a_model_survives_the_compaction_of_its_state_and_the_loss_of_its_offsets(
    deployment, monkeypatch
):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    deployment.cluster.create_topics([Topic(f"{deployment.name}.state", config=eager)])
    monkeypatch.setattr("driftline.consumer.state.checkpointer.MAX_CHECKPOINT_SECONDS", 0.3)
    deployment.send((events := payments(2000))[:1000])

    def oldest_bookmark():
        return next(m.offset() for m in deployment.messages("state") if m.key() == b"0/bookmark")

    with Service(deployment.config).running():
        deployment.wait_for_predictions(1000)
        wait_until(lambda: oldest_bookmark() > 10)
    deployment.cluster.delete_group(deployment.name)

    deployment.send(events[1000:])
    deployment.serve(2000)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_an_open_transaction_cannot_hide_the_newest_bookmark(deployment):
    deployment.send((events := payments(300))[:100])
    deployment.serve(100)
    stranger = deployment.open_transaction("stranger")
    stranger.produce(f"{deployment.name}.state", b"", b"0/bookmark")
    stranger.flush()
    deployment.send(events[100:200])
    deployment.serve(200)
    deployment.cluster.delete_group(deployment.name)

    deployment.send(events[200:])
    with deployment.starting() as service:
        wait_until(lambda: metric(service, "rollbacks_total"))
        stranger.abort_transaction(60)
        deployment.wait_for_predictions(300)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_a_corrupt_checkpoint_stops_the_service(deployment, monkeypatch):
    to_records = Checkpoint.to_records
    monkeypatch.setattr(
        Checkpoint,
        "to_records",
        lambda saved, *rest: to_records(replace(saved, model=saved.model[::-1]), *rest),
    )
    deployment.send(payments(100))
    deployment.serve(100)

    refusal = deployment.refusal()
    assert isinstance(refusal, InputError)
    assert "do not match its hash" in str(refusal)
    assert "driftline reset" in str(refusal)


def test_a_checkpoint_that_the_broker_refuses_stops_the_service_with_the_cause(deployment):
    small = {"cleanup.policy": "compact", "max.message.bytes": "100"}
    deployment.cluster.create_topics([Topic(f"{deployment.name}.state", config=small)])
    deployment.create_input()
    assert "too large" in str(deployment.refusal())


@pytest.mark.parametrize(
    ("role", "cure"), [("log", "retention.ms=-1"), ("state", "cleanup.policy=compact")]
)
def test_a_topic_that_would_delete_the_model_is_refused(deployment, role, cure):
    deployment.cluster.create_topics([Topic(f"{deployment.name}.{role}")])
    deployment.create_input()
    assert str(deployment.refusal()).endswith(f"--add-config {cure}")


def test_an_input_topic_that_was_created_again_stops_the_service_until_it_is_rewound(deployment):
    deployment.send(payments(100))
    deployment.serve(100)
    deployment.cluster.delete_topics([deployment.input])
    wait_until(lambda: not deployment.cluster.partition_count(deployment.input))
    deployment.send(payments(200, first=100))
    assert "deleted and created again" in str(deployment.refusal())

    deployment.set_offset(TopicPartition(deployment.input, 0, 0))
    deployment.serve(300)
    assert [int(p["id"]) for p in deployment.read("predictions")] == list(range(300))


def test_deleting_a_topic_under_a_running_service_stops_it(deployment):
    deployment.send(payments(100))
    with ThreadPoolExecutor(1) as thread:
        refusal = thread.submit(deployment.refusal)
        deployment.wait_for_predictions(100)
        deployment.cluster.delete_topics([deployment.input])
        assert f"{deployment.input} was deleted" in str(refusal.result())


def test_a_call_that_never_returns_is_left_behind(deployment, monkeypatch):
    make, released, calls = Cluster.producer, Event(), count()

    class Hanging:
        def __init__(self, producer):
            self._producer = producer

        def __getattr__(self, name):
            return getattr(self._producer, name)

        def __len__(self):
            return len(self._producer)

        def send_offsets_to_transaction(self, *arguments):
            if next(calls) == 1:
                released.wait()
            self._producer.send_offsets_to_transaction(*arguments)

    events = payments(3000)
    deployment.send(events)
    monkeypatch.setattr(Cluster, "producer", lambda *a, **k: Hanging(make(*a, **k)))
    monkeypatch.setattr("driftline.consumer.transaction.OFFSETS_SECONDS", 2)
    service = deployment.serve(len(events))
    released.set()
    assert metric(service, "rollbacks_total") >= 1
    assert answers(deployment.read("predictions")) == deployment.offline(events)
