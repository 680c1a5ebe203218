"""Accidents with times and labels, through the whole service."""

import numpy as np

from tests.driver import START

MINUTE = 60_000


def configure(driver, wait):
    driver.settings |= {"features": {"amount": "numeric"}, "target": {"name": "fraud"}}
    topic = f"{driver.name}-labels"
    driver.settings["labels"] = {"topic": topic, "value": 1, "default": 0, "wait": wait}


def send(driver, ids, prefix="", partitions=1, stray=None):
    """An event a second. Every tenth is a fraud, and is reported a minute later."""
    times = int(START * 1000) + 1000 * ids
    frauds = ids % 10 == 0
    labels = [{"id": f"{prefix}{id}"} for id in ids[frauds]]
    driver.send_labels(labels, timestamps=(times[frauds] + MINUTE).tolist())
    times[ids == stray] += 55 * MINUTE
    for partition in range(partitions):
        own = ids % partitions == partition
        events = [{"id": int(id), "amount": int(id % 10 == 0)} for id in ids[own]]
        driver.send(events, partition=partition, timestamps=times[own].tolist())


def test_a_stray_in_a_backlog_of_four_partitions_costs_no_label(driver):
    configure(driver, "30m")
    driver.create_input(partitions=4)
    send(driver, np.arange(12_000), partitions=4, stray=3002)
    driver.run()
    driver.run(seconds=2)
    assert driver.replica.metric("labels_total", shard="0", outcome="joined") == 1200
    assert driver.replica.metric("stray_times_total", shard="0") == 1


def test_silence_outlasts_a_crash_until_the_operator_accepts_it(driver):
    configure(driver, "10m")
    send(driver, np.arange(3000))
    send(driver, np.arange(3000, 5000), prefix="pay-")
    driver.run()
    learned = driver.replica.pipeline().model.examples_learned
    assert learned < 3000
    driver.replica.crash()
    send(driver, np.arange(5000, 6000), prefix="pay-")
    driver.run()
    driver.run(seconds=2)
    assert driver.replica.metric("label_problem", shard="0", problem="silent") == 1
    assert driver.replica.metric("examples_learned", shard="0") == learned

    assert driver.control("accept-silence")
    send(driver, np.arange(6000, 7000), prefix="pay-")
    driver.run()
    driver.run(seconds=2)
    assert driver.replica.metric("label_problem", shard="0", problem="silent") is None
    assert driver.replica.metric("examples_learned", shard="0") > learned + 900
