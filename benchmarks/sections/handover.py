"""Takeover with many pending events: from a signal until the standby has committed a prediction."""

import re
import signal
import time

import msgspec
import numpy as np

from benchmarks.draining import running_broker
from benchmarks.run import Figures, Run
from benchmarks.sections.pending import FEATURES, PENDING
from tests.consumer.deployment import Replica, get, wait_until

AT_ONCE, SETTLING_SECONDS = 100_000, 3


def events(first: int, count: int) -> list[bytes]:
    rows = enumerate(np.random.default_rng(first).random((count, len(FEATURES))).tolist(), first)
    return [msgspec.json.encode(dict(zip(FEATURES, row, strict=True), id=n)) for n, row in rows]


def scraped(replica: Replica, name: str) -> float:
    page = get(replica.wait_for("Starting")["port"], "/metrics")[1]
    return sum(map(float, re.findall(rf"^driftline_{name}{{.*}} (.*)$", page, re.MULTILINE)))


def measure(run: Run) -> Figures:
    pending, grid = run.size(PENDING), {}
    settings = {
        "features": dict.fromkeys(FEATURES, "numeric"),
        "labels": {"topic": "labels", "max_pending": pending},
    }
    with running_broker() as broker, broker.deployment(**settings) as deployment:
        deployment.send_labels([])
        for first in range(0, pending, AT_ONCE):
            deployment.send(events(first, min(AT_ONCE, pending - first)))
        owner = deployment.start_replica()
        wait_until(lambda: scraped(owner, "pending_events") == pending)
        for number, how in enumerate((signal.SIGTERM, signal.SIGKILL)):
            standby = deployment.start_replica()
            standby.wait_for("Ready")
            time.sleep(SETTLING_SECONDS)
            started = time.monotonic()
            owner.process.send_signal(how)
            owner.process.wait()
            ended, owner = time.monotonic() - started, standby
            deployment.send(events(pending + number, 1))
            wait_until(lambda replica=owner: scraped(replica, "predictions_total"))
            grid[how.name] = {"Ended": ended, "Predicting again": time.monotonic() - started}
    return {"signals": grid}
