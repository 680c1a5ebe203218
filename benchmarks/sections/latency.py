"""Time from an event's being due to a read_committed reader's having its prediction."""

import numpy as np

from benchmarks.draining import running_broker
from benchmarks.live_stream import RATE, LiveStream
from benchmarks.run import Figures, Run
from tests.consumer.deployment import wait_until

# As long again comes first: a broker that has just started is still compiling its own code.
SECONDS = 45
PERCENTILES = {"Median, ms": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "Worst": 100}


def measure(run: Run) -> Figures:
    timed = RATE * run.size(SECONDS)
    with running_broker(timers="") as broker, broker.deployment() as deployment:
        wait_until(deployment.start_replica().shards)
        stream = LiveStream(deployment)
        with stream.flowing():
            for events in range(0, 2 * timed + 1, RATE):
                wait_until(lambda events=events: len(stream.answered) >= events)
    delays = 1000 * stream.latencies()[timed : 2 * timed]
    found = {name: np.percentile(delays, rank) for name, rank in PERCENTILES.items()}
    return {"rates": {f"{RATE:,}": found}}
