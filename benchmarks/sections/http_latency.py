"""Requests beside a live stream: how long they take, how fresh they are, and what the topic pays.

Every event has a label, so an answer's `examples_learned` names the last event that it knew of. It
is behind by the time since the prediction of the next event could be read from the topic.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import msgspec
import numpy as np

from benchmarks.draining import running_broker
from benchmarks.live_stream import LiveStream
from benchmarks.requesting import Replies, send_requests
from benchmarks.run import Figures, Run
from benchmarks.sections.http_cost import FEATURES, event, events, port_of
from tests.consumer.deployment import wait_until

SETTLING_SECONDS, SECONDS = 20, 15
# The replica that is asked, connections, and requests a second.
LOADS = {
    "The owner, 1,000 a second": (0, 32, 1000),
    "A standby, 1,000 a second": (1, 32, 1000),
    "The owner, flooded": (0, 400, None),
}


def summary(replies: Replies, stream: LiveStream) -> dict[str, float]:
    learned = np.array([msgspec.json.decode(b).get("examples_learned", -1) for b in replies.bodies])
    due, took = np.array(replies.due), np.array(replies.seconds)
    wait_until(lambda: len(stream.answered) > stream.first_due_after(due.max() + took.max()))
    behind = (due - np.array(stream.answered)[learned])[learned >= 0]
    first, stop = map(stream.first_due_after, (due.min(), due.max()))
    median, p99, worst = np.percentile(1000 * took, [50, 99, 100])
    return {
        "Answered a second": replies.statuses[200] / ((due + took).max() - due.min()),
        "Refused": len(due) - replies.statuses[200],
        "Median, ms": median,
        "p99": p99,
        "Worst": worst,
        "Most behind, ms": max(0, 1000 * behind.max()),
        "The topic's p99, ms": 1000 * np.percentile(stream.latencies()[first:stop], 99),
    }


def measure(run: Run) -> Figures:
    grid, seconds, bodies = {}, run.size(SECONDS), events(5000)
    with (
        running_broker(timers="") as broker,
        broker.deployment(features=FEATURES, http={"port": 0}) as deployment,
        # The stream's threads would delay a sender in this process.
        ProcessPoolExecutor(1, get_context("spawn")) as sender,
    ):
        replicas = [deployment.start_replica(), deployment.start_replica()]
        sender.submit(Replies).result()
        for replica in replicas:
            port_of(replica)
        stream = LiveStream(deployment, event)
        with stream.flowing():
            time.sleep(run.size(SETTLING_SECONDS))
            replicas.sort(key=lambda replica: not replica.shards())
            for load, (asked, *pace) in LOADS.items():
                sent = sender.submit(
                    send_requests, port_of(replicas[asked]), bodies, seconds, *pace
                )
                grid[load] = summary(sent.result(), stream)
    return {"loads": grid}
