"""Commits, checkpoints and replays, with no broker."""

import json
import random
import threading
from itertools import groupby

import pytest
from confluent_kafka import KafkaError

from driftline.admin.export import committed_pipeline
from driftline.consumer.ingest import reader
from driftline.consumer.state import checkpointer
from driftline.pipeline.pipeline import Pipeline
from tests.consumer.deployment import answers, payments, wait_until

STEPS = (
    "begin_transaction",
    "produce",
    "flush",
    "send_offsets_to_transaction",
    "commit_transaction",
)


def checkpoints(driver) -> list[dict]:
    return [json.loads(m.value()) for m in driver.messages("state") if m.key() == b"0/manifest"]


def assert_undisturbed(driver, events):
    model = driver.new_model()
    assert answers(driver.read("predictions")) == driver.offline(events, model)
    assert committed_pipeline(driver.cluster, driver.config, 0).to_bytes() == model.to_bytes()


def test_outputs_and_the_checkpoint_land_before_the_offsets_that_point_to_them(driver):
    driver.send(payments(10))
    while not driver.messages("log"):
        driver.replica.step()
    driver.send([b"broken"])
    driver.replica.calls.clear()
    driver.clock.sleep(checkpointer.MAX_CHECKPOINT_SECONDS + 1)
    driver.replica.step()

    def described(name, topic=None, value=None, key=None, *rest):
        role = topic.split(".")[1] if name == "produce" else name
        return key.decode().split("/")[1] if role == "state" else role

    calls = [described(*call) for call in driver.replica.calls if call[0] in STEPS]
    assert [name for name, _ in groupby(calls)] == [
        *("begin_transaction", "rejected", "predictions", "rules", "chunk", "manifest", "input"),
        *("flush", "bookmark", "send_offsets_to_transaction", "commit_transaction"),
    ]
    assert driver.committed(driver.input).offset == 11


@pytest.mark.parametrize("crash", [False, True], ids=["error", "crash"])
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("hop", ["first start", "ingest", "predict"])
def test_a_failure_at_any_step_loses_and_doubles_nothing(driver, hop, step, after, crash):
    events = [*payments(150), b"broken", *payments(150, first=150)]
    driver.send(events[:100])
    if hop != "first start":
        driver.run()
    driver.send(events[100:])
    replica = driver.replica
    if hop == "predict":
        replica.step()
    driver.clock.sleep(checkpointer.MAX_CHECKPOINT_SECONDS + 1)  # So that every step is taken.
    replica.fail(step, crash=crash, after=after)
    driver.run()
    assert not replica.faults
    assert replica.running != crash
    driver.run()
    assert_undisturbed(driver, events)
    assert [rejection["offset"] for rejection in driver.read("rejected")] == [150]


def test_a_transaction_that_a_rebalance_overtook_is_sent_again_without_a_rollback(driver):
    driver.send(events := payments(100))
    driver.replica.fail("send_offsets_to_transaction", KafkaError.ILLEGAL_GENERATION, skip=1)
    driver.run()
    assert not driver.replica.faults
    assert driver.replica.metric("rollbacks_total") == 0
    assert driver.replica.metric("predictions_total", shard="0") == 100
    assert_undisturbed(driver, events)


def test_an_idle_shard_is_saved_once_after_five_minutes_and_the_log_trimmed(driver):
    driver.send(payments(100))
    driver.run()
    started = driver.clock.now
    for seconds in (299, 2, 299, 2):
        driver.run(seconds)
    assert [each["written_at"] - started for each in checkpoints(driver)] == [0, 301]
    assert not driver.messages("log")


def test_a_shard_is_saved_once_a_replay_would_take_a_second(driver, monkeypatch):
    process = Pipeline.process
    driver.run()
    monkeypatch.setattr(Pipeline, "process", lambda *a: (driver.clock.sleep(0.3), process(*a))[1])
    saves = []
    for batch in range(8):
        driver.send(payments(10, first=10 * batch))
        driver.run()
        saves.append(len(checkpoints(driver)))
    assert saves == [1, 1, 1, 2, 2, 2, 2, 3]


@pytest.mark.parametrize(("ending", "replayed"), [("stop", 0), ("crash", 100)])
def test_only_a_crash_leaves_events_to_replay(driver, caplog, ending, replayed):
    caplog.set_level("INFO")
    driver.send(payments(100))
    driver.run()
    getattr(driver.replica, ending)()
    driver.run()
    assert [r.replayed for r in caplog.records if r.message == "Restored the model"] == [replayed]


@pytest.mark.parametrize("seed", range(3))
def test_random_faults_among_two_replicas_change_no_answer(driver, monkeypatch, seed):
    monkeypatch.setattr(reader, "RECORDS_PER_READ", 40)
    rng, events = random.Random(seed), payments(2000)
    driver.settings["shards"] = 2
    for start in range(0, len(events), 50):
        driver.send(events[start : start + 50])
        while len(running := [each for each in driver.replicas if each.running]) < 2:
            driver.start_replica()
        victim = rng.choice(running)
        victim.fail(rng.choice(STEPS), crash=rng.random() < 0.5, after=rng.random() < 0.5)
        if rng.random() < 0.3:
            rng.choice([victim.expel, victim.stop, victim.crash])()
        driver.clock.sleep(rng.choice([0, 100]))
        for replica in rng.choices(running, k=12):
            if replica.running:
                replica.step()
    assert len(driver.read("predictions")) > 100
    for replica in driver.replicas:
        replica.faults.clear()
    driver.run()
    assert driver.answers_by_shard() == driver.offline_by_shard(events)


def test_a_command_takes_effect_between_two_events(driver):
    for action in ("freeze", "thaw", "freeze"):
        driver.send(payments(100))
        driver.run()
        assert driver.control(action)
    assert driver.replica.pipeline().model.examples_learned == 200


def test_commits_share_one_thread_which_ends_with_the_worker(driver, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda t: (started.append(t), start(t)))
    for first in (0, 10, 20):
        driver.send(payments(10, first))
        driver.run()
    driver.replica.stop()
    (thread,) = started
    wait_until(lambda: not thread.is_alive())
