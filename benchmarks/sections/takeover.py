"""Time from a signal to the working replica until its standby's predictions can be read.

The clock stops at the prediction of the first event due after the old process had gone.
"""

import signal
import time
from contextlib import closing

from benchmarks.draining import running_broker
from benchmarks.live_stream import LiveStream
from benchmarks.run import Figures, Run
from tests.consumer.deployment import Deployment, Replica, Tail, payments, wait_until

HISTORY, REPEATS, WORKING_SECONDS = 1_000_000, 3, 5


def give_history(deployment: Deployment, events: int) -> Replica:
    deployment.send(payments(events))
    replica = deployment.start_replica()
    with closing(Tail(deployment)) as tail:
        tail.wait_for(events)
    return replica


def time_takeover(stream: LiveStream, working: Replica, how: signal.Signals) -> float:
    signalled = time.monotonic()
    working.process.send_signal(how)
    working.process.wait()
    event = stream.first_due_after(time.monotonic())
    wait_until(lambda: len(stream.answered) > event)
    return stream.answered[event] - signalled


def measure(run: Run) -> Figures:
    grid = {}
    with running_broker(timers="") as broker, broker.deployment() as deployment:
        working, stream = give_history(deployment, run.size(HISTORY)), LiveStream(deployment)
        with stream.flowing():
            for how in (signal.SIGKILL, signal.SIGTERM):
                seconds = []
                for _ in range(run.size(REPEATS)):
                    standby = deployment.start_replica()
                    standby.wait_for("Ready")
                    time.sleep(WORKING_SECONDS)
                    if standby.shards():  # The group may prefer the newcomer.
                        working, standby = standby, working
                    seconds.append(time_takeover(stream, working, how))
                    working = standby
                grid[how.name] = {"Best": min(seconds), "Worst": max(seconds)}
    return {"signals": grid}
