"""Rolling upgrades under traffic on real Kafka, each with an edit of the model's config."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import msgspec

from benchmarks.draining import running_broker
from benchmarks.run import Figures, Run
from tests.consumer.deployment import Deployment, Tail, wait_until
from tests.consumer.edits import EDITS, FIRST, Orders

RATE, TICK_SECONDS, MOST_SECONDS = 500, 0.02, 1200
# In events: before the first edit, from an event to its label, and on each side of an edit.
WARM_UP, DELAY, SCORED = 20_000, 2000, 1000
SETTINGS = {"target": {"name": "returned"}, "labels": {"topic": "returns", "wait": "1h"}}


class Traffic:
    """Sends the first orders at once, and then `RATE` a second."""

    def __init__(self, deployment: Deployment, orders: Orders, delay: int) -> None:
        self.sent, self.stop = 0, Event()
        self._deployment, self._orders, self._delay = deployment, orders, delay
        self._producer = deployment.cluster.producer()

    def send_up_to(self, count: int, spread: bool = False) -> None:
        """With `spread`, the records are dated as if they had come at the usual rate."""
        now, config = time.time(), self._deployment.config
        for number in range(self.sent, count):
            stamp = int(1000 * (now - spread * (count - number) / RATE))
            records = {config.input.topic: self._orders.event(number)}
            if number >= self._delay:
                records[config.labels.topic] = self._orders.label(number - self._delay)
            for topic, record in records.items():
                self._producer.produce(topic, msgspec.json.encode(record), timestamp=stamp)
        self._producer.flush()
        self.sent = count

    def flow(self) -> None:
        started, first = time.monotonic(), self.sent
        while not self.stop.wait(TICK_SECONDS):
            self.send_up_to(first + int(RATE * (time.monotonic() - started)))


def measure(run: Run) -> Figures:
    orders, scored = Orders(RATE * MOST_SECONDS), run.size(SCORED)
    with running_broker() as broker, broker.deployment(**SETTINGS, **FIRST) as deployment:
        deployment.send_labels([])
        deployment.send([])
        traffic, starts = Traffic(deployment, orders, run.size(DELAY)), {}
        traffic.send_up_to(run.size(WARM_UP), spread=True)
        replica = deployment.start_replica()
        replica.wait_for("Ready")
        with ThreadPoolExecutor(1) as thread:
            flowing = thread.submit(traffic.flow)
            try:
                for name, (edit, _) in EDITS.items():
                    deployment.settings |= edit
                    old, replica = replica, deployment.start_replica()
                    replica.wait_for("Ready")
                    old.terminate()
                    replica.wait_for("Obeyed a command")
                    starts[name] = traffic.sent
                    wait_until(lambda name=name: traffic.sent > starts[name] + 2 * scored)
            finally:
                traffic.stop.set()
                flowing.result()
        tail = Tail(deployment)
        tail.wait_for(traffic.sent)
        tail.drain()
        tail.close()
    predictions = list(map(json.loads, tail.values))
    assert [each["id"] for each in predictions] == list(map(str, range(traffic.sent)))
    return {"edits": _losses(orders, predictions, starts, scored)}


def _losses(orders: Orders, predictions: list[dict], starts: dict[str, int], scored: int) -> dict:
    """An edit that leaves the model as it is counts from when its replica reported it."""
    versions = [each["model_version"] for each in predictions]
    own = orders.log_losses([(each["probabilities"] or {}).get("1", 0) for each in predictions])
    best, grid, previous = orders.log_losses(orders.chances), {}, 1
    for name, (_, version) in EDITS.items():
        at = versions.index(version) if version > previous else starts[name]
        before, after, previous = slice(at - scored, at), slice(at, at + scored), version
        grid[name] = {
            "Loss before": own[before].mean(),
            "Loss after": own[after].mean(),
            "Ratio": own[after].mean() / own[before].mean(),
            "Ratio for the true probabilities": best[after].mean() / best[before].mean(),
            "Null answers": sum(each["prediction"] is None for each in predictions[at:]),
            "Later reasons with account_age": sum(
                "account_age" in each["reason"] for each in predictions[at : at + 5 * scored]
            ),
        }
    return grid
