"""Checkpoints as a base and its changes: through crashes, aborted transactions and compaction."""

import json
import random
from pathlib import Path

import msgspec
import pytest
from confluent_kafka import KafkaError

from driftline.admin.export import committed_pipeline
from driftline.broker.cluster import Topic
from driftline.consumer import worker
from driftline.consumer.formats import Manifest, from_json
from driftline.consumer.service import Service
from driftline.consumer.state import checkpointer, tables
from driftline.consumer.topics import create_own_topics
from driftline.errors import InputError
from driftline.pipeline import storage
from driftline.pipeline.pipeline import Pipeline
from tests.consumer.deployment import answers, wait_until
from tests.consumer.test_worker import STEPS
from tests.driver import Driver

GOLDEN = Path(__file__).with_name("golden")
LONG_AGO = 1_700_000_000_000
SETTINGS = {
    "features": {"amount": "numeric", "device": "nominal", "card": "entity"},
    "history": {"windows": ["1h"], "max_keys": 300},
    "labels": {"topic": "labels", "id": "id", "wait": "4m", "default": "fine"},
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(tables, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(tables, "MAX_RECORD_BYTES", 3000)
    monkeypatch.setattr(tables, "MIN_STALE_BYTES", 0)
    monkeypatch.setattr(worker, "HELD_CHECKPOINT_BYTES", 30_000)


@pytest.fixture
def driver(driver):
    driver.settings |= SETTINGS
    return driver


@pytest.fixture
def twin(driver, monkeypatch, tmp_path):
    """The same service on a Kafka of its own, to which nothing happens."""
    with monkeypatch.context() as unpatched:
        twin = Driver(unpatched, tmp_path)
    twin.clock = twin.kafka.clock = driver.clock
    twin.name, twin.input, twin.settings = driver.name, driver.input, driver.settings
    return twin


def send_round(deployment, number: int, count: int = 150) -> None:
    """A minute's events, and labels for some that are up to six minutes old, or yet to come."""
    chance, first = random.Random(number), number * count
    at = LONG_AGO + 60_000 * number
    events = [
        {
            "id": n,
            "amount": chance.random(),
            "device": f"é{chance.getrandbits(chance.choice([2, 60]))}",
            "card": f"c{chance.randrange(400)}",
        }
        for n in range(first, first + count)
    ]
    ids = [first + chance.randrange(-6 * count, 2 * count) for _ in range(count // 5)]
    labels = [{"id": n, "fraud": chance.choice(["stolen", "friendly"])} for n in ids]
    for send, records, time in (
        (deployment.send, events, at),
        (deployment.send_labels, labels, at + 1),
    ):
        send([json.dumps(each).encode() for each in records], timestamps=[time] * len(records))


def table_records(deployment) -> dict[bytes, bytes]:
    """Those that compaction leaves."""
    newest = {m.key(): m.value() for m in deployment.messages("state")}
    return {key: value for key, value in newest.items() if value and tables.TABLE_KEY in key}


def manifest(deployment) -> Manifest:
    *_, last = (m.value() for m in deployment.messages("state") if m.key() == b"0/manifest")
    return from_json(last, Manifest, "")


def stored(deployment) -> bytes:
    return committed_pipeline(deployment.cluster, deployment.config, 0).to_bytes()


def compact(driver) -> None:
    driver.kafka.partition(f"{driver.name}.state", 0).compact()


def settle(driver) -> None:
    """Run until a replica has lasted to the end of its work."""
    driver.run(1)
    while not driver.replicas[-1].running:
        driver.run(1)


def assert_like_twin(driver, twin) -> None:
    assert answers(driver.read("predictions")) == answers(twin.read("predictions"))
    assert stored(driver) == twin.replica.pipeline().to_bytes()
    # No record is left behind, whoever wrote it.
    commit = json.loads(driver.committed(f"{driver.name}.log").metadata)
    assert len(table_records(driver)) == commit["table_chunks"] - manifest(driver).tables.first


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("step", STEPS)
def test_a_crash_at_any_step_of_a_new_base_changes_nothing(driver, twin, step, after):
    for number in range(8):
        for each in (twin, driver):
            send_round(each, number)
        twin.run(1)
        driver.replica.fail(step, crash=True, after=after, skip=number)
        settle(driver)
        compact(driver)
        assert_like_twin(driver, twin)
    assert len(driver.replicas) > 2
    assert manifest(driver).tables.first > 0


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_faults_commands_and_compaction_changes_nothing(driver, twin, seed):
    chance, bases = random.Random(seed), set()
    for number in range(24):
        for each in (twin, driver):
            send_round(each, number)
        twin.run(1)
        code = chance.choice([KafkaError._TIMED_OUT, KafkaError.ILLEGAL_GENERATION])
        if chance.random() < 0.5:
            crash, after = chance.random() < 0.5, code == KafkaError._TIMED_OUT and number % 2
            step, skip = chance.choice(STEPS[1:]), chance.randrange(6)
            driver.replica.fail(step, code, crash=crash, after=after, skip=skip)
        for _ in range(chance.randrange(8)):
            driver.replica.step()
            compact(driver)
        settle(driver)
        if number % 8 == 7:
            driver.replica.faults.clear()
            model = twin.replica.pipeline().to_bytes()
            twin.replica.pipeline().take_from(Pipeline.from_bytes(model))
            assert driver.control("load", model)
        bases.add(manifest(driver).tables.first)
    assert_like_twin(driver, twin)
    assert len(bases) > 3


def test_a_base_is_whole_though_events_come_between_its_pieces(driver):
    straddling = 0
    for number in range(40):
        send_round(driver, number)
        driver.replica.step()
        driver.replica.step()
        if number % 4 == 3:
            assert stored(driver) == driver.replica.pipeline().to_bytes()
            chain = manifest(driver).tables
            straddling += chain.later_bytes and chain.base_stop > chain.first > 0
    assert straddling


def test_an_idle_service_writes_no_model_and_a_busy_one_about_what_arrived(driver, monkeypatch):
    def chunk_bytes() -> int:
        return sum(len(m.value() or b"") for m in driver.messages("state") if b"/chunk/" in m.key())

    monkeypatch.setattr(tables, "MIN_STALE_BYTES", 1 << 20)
    send_round(driver, 0, count=5000)
    for seconds in (0, 301, 301):
        driver.run(seconds)
    whole = chunk_bytes()
    for _ in range(5):
        driver.run(checkpointer.MAX_CHECKPOINT_SECONDS + 1)
    assert chunk_bytes() == whole
    assert driver.replica.service.standby.owned[0].status().checkpoint_time > driver.clock.now - 60

    send_round(driver, 1, count=50)
    driver.control("freeze")
    assert 0 < chunk_bytes() - whole - manifest(driver).size < whole / 10


def test_without_labels_the_waiting_events_leave_the_topic(driver, monkeypatch):
    # With no floor, the offsets that so small a base passes would call for the next one.
    monkeypatch.setattr(tables, "MIN_STALE_BYTES", 100_000)
    driver.settings["features"] = {"amount": "numeric", "device": "nominal"}
    del driver.settings["history"]
    send_round(driver, 0)
    driver.run()
    driver.replica.stop()
    assert table_records(driver)
    del driver.settings["labels"]
    driver.run()
    assert not table_records(driver)


def test_a_lost_record_of_a_table_stops_the_service(driver):
    send_round(driver, 0)
    driver.run()
    driver.replica.stop()
    state = driver.kafka.partition(f"{driver.name}.state", 0)
    *_, last = (m for m in driver.messages("state") if m.key() in table_records(driver))
    state.entries[last.offset()] = None, None
    with pytest.raises(InputError, match=r"record \d+ of its tables is missing.*driftline reset"):
        driver.run()


def golden_records(version: int) -> list[tuple[bytes, bytes]]:
    return msgspec.msgpack.decode((GOLDEN / f"v{version}-state-topic.msgpack").read_bytes())


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_state_topic_opens_with_its_waiting_events_and_carries_on(driver, version):
    """Each sample has events 0 to 299 waiting, with the devices d0 to d299."""
    driver.settings = {**driver.settings, "name": "m", "input": {"topic": "t", "id": "id"}}
    driver.name, driver.input = "m", "t"
    driver.settings["labels"] = {"topic": "labels", "id": "id"}
    if version == 1:
        driver.settings["features"] = {"amount": "numeric", "device": "nominal"}
        del driver.settings["history"]
    driver.start_replica()
    create_own_topics(driver.cluster, driver.config)
    for key, value in golden_records(version):
        driver.kafka.append("m.state", value, key)
    driver.send_labels([{"id": n, "fraud": n % 2} for n in range(100)])
    driver.run()
    driver.replica.stop()
    compact(driver)

    assert manifest(driver).version == 2
    pipeline = Pipeline.from_bytes(stored(driver))
    assert (pipeline.join_status().pending_events, pipeline.model.examples_learned) == (200, 100)
    names = storage.unpack(stored(driver))[1]["join"]["names"].tobytes()
    assert set(json.loads(names)) == {f"d{n}" for n in range(100, 300)}
    assert version == 1 or pipeline.history_status().keys == 300
    unreplayed = committed_pipeline(driver.cluster, driver.config, 0, replay=False)
    assert unreplayed.to_bytes() == stored(driver)


def test_kafka_compacts_old_bases_away_and_the_model_is_whole(deployment, monkeypatch):
    monkeypatch.setattr(checkpointer, "REPLAY_TO_SAVE_RATIO", 0)
    deployment.settings |= SETTINGS | {"labels": {**SETTINGS["labels"], "topic": deployment.name}}
    topic, eager = (
        f"{deployment.name}.state",
        {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"},
    )
    deployment.cluster.create_topics([Topic(topic, config={"cleanup.policy": "compact", **eager})])
    deployment.cluster.create_topics(
        Topic(name, config={"retention.ms": "-1"}) for name in deployment.config.source_topics
    )
    send_round(deployment, 0)
    for first in (1, 7):
        service = Service(deployment.config)
        with service.running():
            for number in range(first, first + 6):
                send_round(deployment, number)
                deployment.wait_for_predictions(150 * (number + 1))
            live = service.standby.owned[0].pipeline
        aborted = deployment.open_transaction("stranger")
        for key in table_records(deployment):
            aborted.produce(topic, None, key)
        aborted.flush()
        aborted.abort_transaction(60)
    assert manifest(deployment).tables.first > 0
    oldest = b"0%b0" % tables.TABLE_KEY
    wait_until(
        lambda: not any(m.key() == oldest and m.value() for m in deployment.messages("state"))
    )
    assert stored(deployment) == live.to_bytes()
