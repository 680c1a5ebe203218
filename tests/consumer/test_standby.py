"""Standbys that follow the log, and requests answered from their copies. No broker."""

import json
import logging

import pytest
from confluent_kafka import KafkaError

from driftline.admin.export import committed_pipeline
from driftline.consumer import standby
from driftline.consumer.formats import Manifest
from driftline.consumer.log.rollout import SETTLE_SECONDS
from driftline.consumer.recovery import Recovery
from driftline.consumer.state import checkpointer
from driftline.learners.registry import OPTIONS_BY_KIND
from tests.consumer.deployment import answers, payments

FEATURES = {"amount": "numeric", "hour": "numeric", "card.country": "entity"}
AGAIN = checkpointer.MAX_CHECKPOINT_SECONDS + 1


def unlabelled(count, first):
    return [json.loads(event) | {"fraud": None} for event in payments(count, first)]


def traffic(driver, first):
    """Events, and then labels for half of them if labels come apart."""
    events = list(map(json.loads, payments(200, first)))
    if "labels" in driver.settings:
        driver.send([event | {"fraud": None} for event in events])
        driver.run(seconds=1)
        driver.send_labels([{"id": e["id"], "fraud": e["fraud"]} for e in events[::2]])
    else:
        driver.send(events)
    driver.run(seconds=1)


def pair(driver):
    owner = driver.replica
    traffic(driver, 0)
    return owner, driver.start_replica()


def copy_in(replica, number=0) -> bytes:
    return replica.service.standby.find(number).pipeline.to_bytes()


def restores(replica) -> float:
    return replica.metric("follower_restores_total", shard="0")


@pytest.fixture
def stateful(driver):
    driver.settings |= {"features": FEATURES, "labels": {"topic": "labels", "wait": "20m"}}
    return driver


@pytest.fixture
def takeovers_that_restored(monkeypatch):
    found, recover = [], Recovery.shard

    def watched(self, number, in_memory=None):
        recovered = recover(self, number, in_memory)
        if recovered is not in_memory and recovered.manifest:
            found.append(number)
        return recovered

    monkeypatch.setattr(Recovery, "shard", watched)
    return found


@pytest.mark.parametrize("end", ["stop", "crash", "crash in a transaction"])
def test_a_standby_takes_over_without_a_restore(stateful, takeovers_that_restored, end):
    owner, second = pair(stateful)
    for first in (200, 400, 600):
        stateful.run(seconds=AGAIN)
        traffic(stateful, first)
        assert copy_in(second) == owner.pipeline().to_bytes()
    assert restores(second) == 1
    if end == "crash in a transaction":
        owner.fail("commit_transaction", crash=True, skip=1)
    else:
        getattr(owner, end)()
    traffic(stateful, 800)
    stateful.run(seconds=AGAIN)
    traffic(stateful, 1000)

    assert not owner.running
    assert takeovers_that_restored == []
    assert [each["id"] for each in stateful.read("predictions")] == list(map(str, range(1200)))
    # Its checkpoints go on from the changes that the first owner saved.
    rebuilt = committed_pipeline(stateful.cluster, stateful.config, 0)
    assert rebuilt.to_bytes() == second.pipeline().to_bytes()


@pytest.mark.parametrize("kind", OPTIONS_BY_KIND)
def test_a_request_gets_the_topics_answer_and_changes_nothing(driver, kind):
    driver.settings |= {"http": {}, "learner": {"kind": kind}, "features": FEATURES}
    if kind == "armga":
        del driver.settings["target"]
        driver.settings["features"] = FEATURES | {"card.country": "nominal"}
    owner, second = pair(driver)
    for first in range(200, 1400, 200):
        traffic(driver, first)
        (event,) = unlabelled(1, 10_000 + first)
        before = owner.pipeline().to_bytes()
        asked = [replica.ask([*unlabelled(3, 0), event])[-1] for replica in (owner, second)]
        assert owner.pipeline().to_bytes() == copy_in(second) == before
        driver.send([event], timestamps=[int(1000 * (driver.clock.now - 1))])
        driver.run()
        assert answers(asked) == 2 * answers(driver.read("predictions")[-1:])
    assert asked[0]["prediction"] is not None
    assert (asked[0]["partition"], asked[0]["offset"]) == (None, None)


def test_a_request_is_answered_at_its_own_time(driver):
    driver.settings |= {"http": {}, "features": FEATURES, "learner": {"kind": "iblstreams"}}
    driver.settings["input"]["time"] = "at"
    events = [json.loads(e) | {"at": 1_700_000_000 + n} for n, e in enumerate(payments(300))]
    driver.send(events)
    driver.run()
    event = unlabelled(1, 900)[0] | {"at": 1_700_000_330}
    timed, untimed, bad = driver.replica.ask([event, event | {"at": None}, event | {"at": "x"}])
    driver.send([event])
    driver.run()
    assert answers([timed]) == answers(driver.read("predictions")[-1:]) != answers([untimed])
    assert bad.cause == "bad_time"


@pytest.mark.parametrize("shard_by", [None, "card.country", "$key"])
def test_any_replica_answers_for_any_key(driver, takeovers_that_restored, shard_by):
    driver.settings |= {"http": {}, "shards": 3, "shard_by": shard_by}
    driver.send(payments(900), keys=[b"k%d" % (n % 7) for n in range(900)])
    driver.run()
    first, second = driver.replica, driver.start_replica()
    driver.run()
    assert takeovers_that_restored == []
    assert [sorted(each.service.standby.owned) for each in (first, second)] == [[0, 2], [1]]
    assert first.metric("follower_restores_total", shard="1") == 0

    events, keys = unlabelled(30, 900), [b"k%d" % n for n in range(30)]
    asked = [replica.ask(events, keys) for replica in (first, second)]
    driver.send(events, keys=keys)
    driver.run()
    published = sorted(driver.read("predictions"), key=lambda each: int(each["id"]))[900:]
    assert asked == 2 * [[each | {"partition": None, "offset": None} for each in published]]
    assert len({each["shard"] for each in published}) > 1
    refused, _ = second.ask([{"id": 1} if shard_by else {}, events[0]], [None, keys[0]])
    assert refused.cause == ("bad_shard_key" if shard_by else "bad_id")


def test_a_follower_applies_controls_as_the_owner_does(stateful):
    owner, second = pair(stateful)
    exported = owner.pipeline().to_bytes()
    commands = [("freeze", b""), ("thaw", b""), ("load", exported), ("accept-silence", b"")]
    for number, (action, model) in enumerate(commands, 1):
        stateful.control(action, model)
        traffic(stateful, 200 * number)
        assert copy_in(second) == owner.pipeline().to_bytes()
    assert restores(second) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"learner": {"kind": "iblstreams"}},
        {"labels": {"topic": "labels", "wait": "5s"}},
        {"history": {"max_keys": 5000}},
        {"features": {"amount": "numeric", "card.country": "entity", "id": "numeric"}},
        {"challenger": {"learner": {"kind": "oga"}, "features": FEATURES | {"id": "numeric"}}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_followers_and_requests_keep_to_the_settings_in_force(stateful, change):
    def check_answers(first):
        traffic(stateful, first)
        (event,) = unlabelled(1, 10_000 + first)
        asked = [each.ask([event])[0] for each in replicas]
        stateful.send([event], timestamps=[int(1000 * (stateful.clock.now - 2))])
        stateful.run()
        assert answers(asked) == 2 * answers(stateful.read("predictions")[-1:])

    stateful.settings["http"] = {}
    old_owner = stateful.replica
    traffic(stateful, 0)
    stateful.settings |= change
    replicas = [stateful.start_replica(), stateful.start_replica()]
    check_answers(200)
    old_owner.stop()
    stateful.run()
    stateful.run(seconds=SETTLE_SECONDS + 1)
    check_answers(400)
    assert replicas[0].pipeline().spec == stateful.config.spec
    assert (copy_in(replicas[1]), restores(replicas[1])) == (copy_in(replicas[0]), 1)
    replicas[0].crash()
    stateful.run(seconds=AGAIN)
    traffic(stateful, 600)
    rebuilt = committed_pipeline(stateful.cluster, stateful.config, 0)
    assert rebuilt.to_bytes() == replicas[1].pipeline().to_bytes()


def test_a_copy_that_has_learned_differently_is_restored_at_the_next_checkpoint(stateful):
    owner, second = pair(stateful)
    stateful.run()
    second.service.standby.find(0).pipeline.frozen = True
    traffic(stateful, 200)
    second.service.standby.find(0).pipeline.frozen = False
    assert copy_in(second) != owner.pipeline().to_bytes()
    stateful.run(seconds=AGAIN)
    assert (copy_in(second), restores(second)) == (owner.pipeline().to_bytes(), 2)


def test_a_replica_that_falls_behind_says_so_and_mends_itself_after_a_trim(driver, caplog):
    driver.settings["http"] = {"max_lag": "30s"}
    owner, second = pair(driver)
    driver.run()
    second.following = False
    traffic(driver, 200)
    assert second.ask(unlabelled(1, 0))[0]["examples_learned"] == 200
    for first in (400, 600, 800):
        driver.run(seconds=AGAIN)
        traffic(driver, first)
    (refusal,) = second.ask(unlabelled(1, 0))
    assert (refusal.status, second.readiness) == (503, refusal.detail)
    assert "907 s behind, and http.max_lag is 30s" in refusal.detail
    assert second.metric("follower_lag_seconds", shard="0") == pytest.approx(907, abs=1)

    second.following = True
    with caplog.at_level(logging.WARNING):
        driver.run()
    assert (second.readiness, restores(second), caplog.messages) == ("ok", 2, [])
    assert copy_in(second) == owner.pipeline().to_bytes()


def test_a_standby_that_is_past_a_trim_restores_when_it_takes_over(driver):
    owner, second = pair(driver)
    driver.run()
    second.following = False
    for first in (200, 400, 600):
        traffic(driver, first)
        driver.run(seconds=AGAIN)
    owner.stop()
    traffic(driver, 800)
    events = [event for first in range(0, 1000, 200) for event in payments(200, first)]
    assert answers(driver.read("predictions")) == driver.offline(events)


def test_a_follower_outlives_failures_and_cannot_answer_without_kafka(driver):
    driver.settings["http"] = {}
    owner, second = pair(driver)
    driver.run()
    second.fail("consume", KafkaError._TRANSPORT, after=True)
    traffic(driver, 200)
    driver.run(seconds=standby.RETRY_SECONDS)
    assert (copy_in(second), restores(second)) == (owner.pipeline().to_bytes(), 1)
    driver.clock.sleep(11)
    second.fail("committed")
    second.service.standby.step()
    second.step()
    assert "behind" in second.readiness


def test_an_owner_answers_nothing_from_a_model_that_it_is_rolling_back(driver):
    driver.settings["http"] = {}
    traffic(driver, 0)
    driver.replica.fail("commit_transaction", skip=1)
    driver.send(payments(100, 200))
    learned = set()
    for _ in range(20):
        driver.replica.step()
        driver.replica.service.standby.step()
        (outcome,) = driver.replica.ask(unlabelled(1, 0))
        learned.add(outcome["examples_learned"] if isinstance(outcome, dict) else None)
    assert learned - {None} == {200, 300}


def test_without_http_only_an_idle_replica_follows_and_within_a_budget(driver, monkeypatch):
    def followed(replica):
        return sorted(replica.service.standby.statuses())

    driver.settings["shards"] = 2
    first, second = pair(driver)
    third = driver.start_replica()
    traffic(driver, 200)
    assert [followed(each) for each in (first, second, third)] == [[], [], [0, 1]]
    monkeypatch.setattr(standby, "MAX_FOLLOWED_BYTES", 1)
    driver.run()
    assert followed(third) == [0]


def test_the_log_outlasts_the_restore_of_a_large_checkpoint(driver, monkeypatch):
    traffic(driver, 0)
    driver.run(seconds=AGAIN)
    monkeypatch.setattr(Manifest, "stored_bytes", 2 << 30)
    starts = []
    for first in range(200, 1800, 200):
        traffic(driver, first)
        driver.run(seconds=AGAIN)
        starts.append(driver.kafka.partition(f"{driver.name}.log", 0).first)
    assert starts[:3] == [0, 0, 0]
    assert starts[-1] > 0
