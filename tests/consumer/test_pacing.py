"""How often a shard writes snapshots and checkpoints."""

from driftline.consumer.shard import Shard
from driftline.consumer.snapshots import MAX_PAUSE_SECONDS
from driftline.consumer.state import checkpointer
from tests.consumer.deployment import payments


def written(driver, role):
    return sum(len(message.value()) for message in driver.messages(role))


def test_snapshots_of_a_slow_stream_cost_less_than_its_predictions(driver):
    driver.send(payments(3000))
    driver.run()
    before = {role: written(driver, role) for role in ("rules", "predictions")}
    for second in range(300):
        driver.send(payments(10, 3000 + 10 * second))
        driver.run(seconds=1)
        if second == 149:  # The burst's credit has been spent by now.
            before = {role: written(driver, role) for role in before}
    rules, predictions = (written(driver, role) - size for role, size in before.items())
    assert 0 < rules < 0.6 * predictions


def test_a_lone_label_is_in_a_snapshot_within_a_minute(driver):
    for first in range(0, 300, 3):
        driver.send(payments(3, first))
        driver.run(seconds=1)
    assert driver.read("rules")[-1]["examples_learned"] < 300
    driver.run(seconds=MAX_PAUSE_SECONDS)
    assert driver.read("rules")[-1]["examples_learned"] == 300


def test_a_backlog_puts_off_a_checkpoint_only_until_a_replay_would_be_long(driver):
    shard = Shard.fresh(driver.config, 0)
    list(shard.save())
    shard.checkpointer._replay_seconds = 1.1 * checkpointer.MIN_REPLAY_SECONDS
    assert shard.save_due(stopping=False)
    assert not shard.save_due(stopping=False, backlogged=True)
    shard.checkpointer._replay_seconds = 1.1 * checkpointer.MAX_REPLAY_SECONDS
    assert shard.save_due(stopping=False, backlogged=True)
