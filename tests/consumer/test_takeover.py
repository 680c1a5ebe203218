"""What could keep a replica from taking over: its settings, and transactions that never end."""

import pytest

from driftline.consumer.service import Service
from driftline.errors import InputError
from tests.consumer.deployment import answers, payments


def test_a_standby_with_settings_that_rule_out_a_takeover_is_never_ready(deployment, caplog):
    deployment.create_input()
    usable = deployment.settings["kafka"]
    with Service(deployment.config).running():
        caplog.set_level("INFO")
        for key, value in {
            "acks": 1,
            "delivery.timeout.ms": 120_000,
            "max.in.flight": 10,
            "retries": 0,
            "message.max.bytes": 100_000,
            "transaction.timeout.ms": 3_600_000,
            "session.timeout.ms": 500,
        }.items():
            deployment.settings["kafka"] = {**usable, key: value}
            caplog.clear()
            refusal = deployment.refusal()
            assert (refusal.exit_code, key in str(refusal)) == (2, True), refusal
            assert "Ready" not in caplog.messages


def test_a_standby_that_could_not_open_the_checkpoint_is_never_ready(driver):
    driver.run()
    driver.cluster.trim(f"{driver.name}.state", 0, 1)
    with pytest.raises(InputError, match=r"checkpoint of shard 0 .* is damaged"):
        driver.start_replica().step()


@pytest.mark.usefixtures("unsaved_stops")
def test_a_transaction_that_hangs_on_the_offsets_is_worked_around(deployment, caplog):
    deployment.send((events := payments(300))[:100])
    deployment.serve(100)
    hanging = deployment.hang_offsets()
    deployment.send(events[100:200])
    deployment.serve(200)
    assert "find-hanging --topic __consumer_offsets" in caplog.text
    hanging.abort_transaction(60)
    deployment.send(events[200:])
    deployment.serve(300)
    assert answers(deployment.read("predictions")) == deployment.offline(events)


@pytest.mark.parametrize("hung", ["was never committed", "was committed everywhere else"])
def test_hanging_offsets_lose_and_double_nothing(driver, hung):
    driver.send((events := payments(300))[:100])
    driver.run()
    stale = dict(driver.kafka.offsets)
    driver.send(events[100:200])
    driver.run()
    driver.replica.crash()
    if hung != "was never committed":
        driver.kafka.offsets = stale
    driver.hang_offsets()
    driver.send(events[200:])
    started = driver.clock.now
    driver.run()
    assert driver.clock.now - started < 60
    assert answers(driver.read("predictions")) == driver.offline(events)


def test_a_frozen_owner_that_can_still_commit_is_not_taken_for_a_hanging_transaction(driver):
    """It writes under shard 0's id, which the new owner of shard 1 does not fence."""
    driver.settings["shards"] = 2
    driver.send(events := payments(100))
    frozen = driver.replica
    while not driver.messages("log"):
        frozen.step()
    frozen.calls.clear()
    frozen.fail("commit_transaction", crash=True)
    frozen.step()
    calls = [call[0] for call in frozen.calls]
    sent = calls[: calls.index("send_offsets_to_transaction")]
    assert [name for name in sent if name in ("produce", "flush")][-1] == "flush"
    stalled, successor = driver.start_replica(), driver.start_replica()
    for _ in range(2):  # It is given shard 0, and never gets as far as fencing.
        stalled.fail("init_transactions")
        stalled.fail("init_transactions")
        stalled.step()
        successor.step()
    for _ in range(3):
        successor.step()
    assert successor.readiness == f"waiting for an open transaction on {driver.name}.state"
    driver.kafka.producers[f"{driver.name}.shard-0"].commit_transaction(60)
    stalled.crash()
    driver.run()
    assert driver.answers_by_shard() == driver.offline_by_shard(events)


@pytest.mark.parametrize("role", ["log", "state"])
def test_a_transaction_that_hangs_on_a_topic_is_named_with_its_command(driver, caplog, role):
    driver.send((events := payments(200))[:100])
    driver.run()
    if role == "state":
        driver.replica.crash()
    hanging = driver.hang_offsets() if role == "state" else driver.open_transaction("lost")
    hanging.produce(topic := f"{driver.name}.{role}", b"", b"")
    driver.send(events[100:])
    started = driver.clock.now
    while "find-hanging" not in caplog.text or "open transaction" not in driver.replica.readiness:
        assert driver.clock.now - started < 60
        driver.clock.sleep(1)
        driver.replica.step()
    assert driver.replica.readiness == f"waiting for an open transaction on {topic}"
    assert f"abort --topic {topic} --partition" in caplog.text

    hanging.abort_transaction(60)
    driver.run(seconds=30)
    assert driver.replica.readiness == "ok"
    assert answers(driver.read("predictions")) == driver.offline(events)
