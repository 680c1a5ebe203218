"""Per-key counts and means in Quix Streams and in River. Runs in Quix Streams' environment.

Usage: aggregates.py quix|river EVENTS.json
Prints the CPU-seconds that the second half of the events took. Neither side pays for Kafka or for
parsing, and each label comes with its event.
"""

import json
import sys
import time
from datetime import datetime, timedelta
from tempfile import TemporaryDirectory

ENTITIES = ["card", "shop"]
# Each window's hours, and the fields whose mean it has beside its count.
WINDOWS = {1: ["fraud"], 24: ["fraud", "amount"], 168: ["fraud"], 720: ["fraud", "amount"]}


def river(folder):
    from river import feature_extraction, stats, utils

    def aggregate(field, entity, statistic, hours):
        rolling = utils.TimeRolling(statistic, timedelta(hours=hours))
        return feature_extraction.Agg(on=field, by=entity, how=rolling)

    aggregates = [
        aggregate(field, entity, stats.Sum if field == "one" else stats.Mean, hours)
        for entity in ENTITIES
        for hours, fields in WINDOWS.items()
        for field in ["one", *fields]
    ]

    def step(event):
        event["one"], moment = 1, datetime.fromtimestamp(event["time"] / 1000)
        features = [each.transform_one(event) for each in aggregates]
        for each in aggregates:
            each.learn_one(event, t=moment)
        return features

    return step


def quix(folder):
    """Tumbling windows are its cheapest. Their transactions stay in memory, and never commit."""
    from quixstreams.dataframe.windows import Count, Mean
    from quixstreams.dataframe.windows.time_based import FixedTimeWindowMultiAggregation
    from quixstreams.state.rocksdb.windowed.store import WindowedRocksDBStore

    windows = []
    for entity in ENTITIES:
        for hours, fields in WINDOWS.items():
            store = WindowedRocksDBStore(f"{entity}-{hours}", "events", folder)
            store.assign_partition(0)
            window = FixedTimeWindowMultiAggregation(
                aggregators={"count": Count()} | {field: Mean(field) for field in fields},
                collectors={},
                duration_ms=hours * 3_600_000,
                grace_ms=0,
                name=store.name,
                dataframe=None,
            )
            windows.append((entity, window, store.start_partition_transaction(0)))

    def step(event):
        return [
            window.process_window(event, event[entity].encode(), event["time"], None, state)[0]
            for entity, window, state in windows
        ]

    return step


if __name__ == "__main__":
    with open(sys.argv[2], "rb") as file, TemporaryDirectory() as scratch:  # noqa: PTH123
        events, step = json.load(file), {"quix": quix, "river": river}[sys.argv[1]](scratch)
        for half in (events[: len(events) // 2], events[len(events) // 2 :]):
            started = time.process_time()
            for event in half:
                step(event)
        print(time.process_time() - started)
