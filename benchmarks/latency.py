"""Time from an event's being due to a read_committed reader's having its prediction.

    python -m benchmarks.latency [--rate N] [--seconds N]

One broker, one replica, default settings. The sender and the reader share the machine with them.
"""

import argparse

import numpy as np

from benchmarks.live_stream import LiveStream, stock_pipeline
from tests.consumer.pipeline import wait_until

# A broker that has just started is still compiling its own code.
WARM_UP_SECONDS = 45


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rate", type=int, default=5000, help="events a second")
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    first, last = (options.rate * (WARM_UP_SECONDS + s) for s in (0, options.seconds))
    with stock_pipeline() as pipeline:
        wait_until(pipeline.start_replica().shards)
        stream = LiveStream(pipeline, options.rate)
        with stream.flowing():
            for events in range(0, last + 1, options.rate):
                wait_until(lambda events=events: len(stream.answered) >= events)
    figures = 1000 * np.percentile(stream.latencies()[first:last], [50, 90, 99, 99.9, 100])
    print("| events a second | p50 ms | p90 | p99 | p99.9 | worst |\n|--:|--:|--:|--:|--:|--:|")
    print(f"| {options.rate:,} | {' | '.join(f'{figure:.0f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
