"""Time from a signal to the working replica until its standby's predictions can be read.

    python -m benchmarks.takeover [--history N] [--rate N] [--repeats N]

The service has its defaults and the broker its stock timers. The model first meets `--history`
events. The clock stops at the prediction of the first event due after the old process had gone.
"""

import argparse
import signal
import time
from contextlib import closing

from benchmarks.live_stream import LiveStream, stock_pipeline
from tests.consumer.pipeline import Pipeline, Replica, Tail, payments, wait_until

WORKING_SECONDS = 5


def give_history(pipeline: Pipeline, events: int) -> Replica:
    pipeline.send(payments(events))
    replica = pipeline.start_replica()
    with closing(Tail(pipeline)) as tail:
        tail.wait_for(events)
    return replica


def time_takeover(stream: LiveStream, working: Replica, how: signal.Signals) -> float:
    signalled = time.monotonic()
    working.process.send_signal(how)
    working.process.wait()
    event = stream.first_due_after(time.monotonic())
    wait_until(lambda: len(stream.answered) > event)
    return stream.answered[event] - signalled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--history", type=int, default=1_000_000)
    parser.add_argument("--rate", type=int, default=5000, help="events a second")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with stock_pipeline() as pipeline:
        working = give_history(pipeline, options.history)
        stream = LiveStream(pipeline, options.rate)
        print("| signal | worst, s | each |\n|---|--:|---|")
        with stream.flowing():
            for how in (signal.SIGKILL, signal.SIGTERM):
                seconds = []
                for _ in range(options.repeats):
                    standby = pipeline.start_replica()
                    standby.wait_for("Ready")
                    time.sleep(WORKING_SECONDS)
                    if standby.shards():  # The group may prefer the newcomer.
                        working, standby = standby, working
                    seconds.append(time_takeover(stream, working, how))
                    working = standby
                each = ", ".join(f"{figure:.1f}" for figure in seconds)
                print(f"| {how.name} | {max(seconds):.1f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
