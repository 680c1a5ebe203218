"""Groups, topics and models that are somebody else's, and `driftline model adopt`."""

import json
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from driftline.admin.adopt import adopt_model
from driftline.admin.export import export_model
from driftline.admin.reset import forget_model
from driftline.broker.cluster import Topic
from driftline.broker.connection import BrokerError
from driftline.consumer.config import OWN_TOPICS
from driftline.consumer.service import Service
from driftline.errors import ConfigError
from tests.consumer.deployment import answers, payments, wait_until


def ids(deployment) -> list[int]:
    return [int(prediction["id"]) for prediction in deployment.read("predictions")]


def served(driver, events: list[bytes]) -> None:
    driver.send(events)
    driver.run()
    driver.replica.stop()


def adopt(driver) -> None:
    adopt_model(driver.cluster, driver.config)


def reset(driver) -> bool:
    return forget_model(driver.cluster, driver.config)


def assert_refused(driver, cause: str, *attempts) -> None:
    def contents():
        topics = driver.kafka.topics.items()
        sizes = {name: [len(p.entries) for p in topic.partitions] for name, topic in topics}
        return sizes, dict(driver.kafka.offsets)

    driver.cluster.create_topics(map(Topic, driver.config.source_topics))
    before = contents()
    for attempt in attempts:
        with pytest.raises(ConfigError, match=cause):
            attempt(driver)
        assert contents() == before


def serve(driver) -> None:
    driver.start_replica()
    driver.run()


def load(driver) -> None:
    driver.control("load", driver.new_model().to_bytes())


def as_release_0_2_left_it(driver) -> None:
    for key, offset in driver.kafka.offsets.items():
        if key[1].endswith(".log"):
            metadata = json.loads(offset.metadata)
            del metadata["source_topics"]
            compact = json.dumps(metadata, separators=(",", ":"))
            driver.kafka.offsets[key] = TopicPartition(*key[1:], offset.offset, compact)


def test_another_programs_group_is_left_alone_until_it_is_adopted(deployment):
    deployment.send(payments(1500))
    with closing(deployment.cluster.consumer(deployment.name)) as other:
        other.subscribe([deployment.input])
        wait_until(lambda: (other.poll(0), other.assignment())[1])
        assert f"another program, which reads {deployment.input}" in str(deployment.refusal())
    deployment.set_offset(TopicPartition(deployment.input, 0, 1000))
    refusal = deployment.command("serve")
    assert refusal.returncode == 2
    assert "driftline did not commit" in refusal.stderr
    with pytest.raises(ConfigError, match="driftline did not commit"):
        reset(deployment)
    assert deployment.committed(deployment.input).offset == 1000
    assert not deployment.cluster.partition_count(f"{deployment.name}.state")

    assert deployment.command("model adopt").returncode == 0
    deployment.serve(500)
    assert ids(deployment) == list(range(1000, 1500))


@pytest.mark.parametrize("topic", ["its input", "another"])
def test_no_command_touches_a_group_with_offsets_and_no_mark(driver, topic):
    driver.send(payments(10))
    driver.kafka.create(Topic("orders"))
    driver.set_offset(TopicPartition(driver.input if topic == "its input" else "orders", 0, 5, "x"))
    assert_refused(driver, "driftline did not commit", serve, reset, load)


def test_a_program_that_takes_up_a_stopped_models_group_makes_it_skip_nothing(driver):
    served(driver, payments(100))
    driver.send(payments(100, first=100))
    driver.set_offset(TopicPartition(driver.input, 0, 150))
    assert_refused(driver, "past unread records from offset 100", serve)
    adopt(driver)
    driver.run()
    assert ids(driver) == [*range(100), *range(150, 200)]


def test_a_rewind_needs_no_adoption(driver):
    served(driver, payments(100))
    driver.set_offset(TopicPartition(driver.input, 0, 90))
    driver.run()
    assert ids(driver) == [*range(100), *range(90, 100)]


def test_reset_keeps_another_programs_offsets_in_the_models_group(driver):
    served(driver, payments(10))
    driver.kafka.create(Topic("orders"))
    driver.set_offset(TopicPartition("orders", 0, 5))
    assert_refused(driver, "also has offsets in orders", reset)


@pytest.mark.parametrize("value", [b"\xff", b'{"model": "ours"}', b"\x81\xa7version\x01", None])
@pytest.mark.parametrize("role", OWN_TOPICS)
def test_another_teams_topic_is_neither_written_nor_deleted(driver, role, value):
    driver.kafka.create(Topic(topic := f"{driver.name}.{role}", 2))
    driver.kafka.append(topic, value and value.replace(b"ours", driver.name.encode()), b"0", 1)
    attempts = [serve, *[reset] * (role in ("log", "state", "rules"))]
    attempts += [load, adopt] * (role in ("log", "state"))
    attempts += [lambda d: export_model(d.cluster, d.config, 0)] * (role == "state")
    assert_refused(driver, f"{topic} is not this model's", *attempts)


def test_another_teams_topics_outlast_serve_and_reset_on_kafka(deployment):
    deployment.create_input()
    for role in ("state", "rules"):
        topic = Topic(f"{deployment.name}.{role}", config={"cleanup.policy": "compact"})
        deployment.cluster.create_topics([topic])
        deployment._send(topic.name, [b'{"status": "paid"}'], [b"order-1"], 0, None)
    assert "state is not this model's" in str(deployment.refusal())
    assert deployment.command("reset", "--yes").returncode == 2
    assert deployment.read("state") == deployment.read("rules") == [{"status": "paid"}]


def test_empty_topics_are_served_but_not_deleted_without_a_model(driver):
    driver.kafka.create(Topic(state := f"{driver.name}.state", 1, {"cleanup.policy": "compact"}))
    assert not reset(driver)
    assert state in driver.kafka.topics
    served(driver, [*payments(10), b"broken"])
    assert reset(driver)
    assert state not in driver.kafka.topics
    driver.run()  # Beside its own earlier predictions and rejections.
    assert ids(driver) == 2 * list(range(10))


def test_a_model_with_a_damaged_log_can_still_be_reset(driver):
    served(driver, payments(10))
    junk = driver.kafka.append(log := f"{driver.name}.log", b"junk")
    driver.cluster.trim(log, 0, junk.offset())
    assert reset(driver)


def test_a_staging_service_of_the_same_name_never_joins(deployment):
    deployment.send(payments(100))
    with Service(deployment.config).running():
        deployment.wait_for_predictions(100)
        deployment.settings["input"]["topic"] = staging = f"{deployment.name}-staging"
        deployment.cluster.create_topics([Topic(staging)])
        refusal = deployment.command("serve")
        with pytest.raises(BrokerError, match="Stop every replica"):
            adopt(deployment)
    assert refusal.returncode == 2
    assert f"reads {deployment.input}, and this config's input.topic is {staging}" in refusal.stderr


@pytest.mark.parametrize("release", ["this", "0.2.0"])
@pytest.mark.parametrize("running", [False, True])
def test_no_command_with_another_input_topic_reaches_the_model(driver, release, running):
    driver.send(payments(100))
    driver.run()
    if not running:
        driver.replica.stop()
    if release == "0.2.0":
        as_release_0_2_left_it(driver)
    driver.settings["input"]["topic"] = "staging"
    assert_refused(driver, f"reads {driver.input}, .* is staging", serve, reset, load)


@pytest.mark.parametrize("trace", ["offsets", "offsets of 0.2.0", "none"])
@pytest.mark.parametrize("key", ["input", "labels"])
def test_adopt_moves_a_model_and_the_old_config_is_then_refused(driver, key, trace):
    driver.settings |= {"shards": 2, "labels": {"topic": "labels"}}
    driver.send(events := payments(100))
    driver.run()
    driver.replica.crash()
    if trace == "none":
        driver.cluster.delete_group(driver.name)
    elif trace != "offsets":
        as_release_0_2_left_it(driver)
    old, driver.settings[key]["topic"] = driver.settings[key]["topic"], "new"
    assert_refused(driver, f"reads {old}, and this config's {key}.topic is new", serve)

    adopt(driver)
    driver.input = driver.config.input.topic
    served(driver, more := payments(100, first=100))
    assert driver.answers_by_shard() == driver.offline_by_shard(events + more)
    driver.settings[key]["topic"] = old
    assert_refused(driver, "reads new", serve)


def test_a_model_of_0_2_carries_on_without_adoption(driver):
    served(driver, (events := payments(200))[:100])
    as_release_0_2_left_it(driver)
    served(driver, events[100:])
    assert answers(driver.read("predictions")) == driver.offline(events)
