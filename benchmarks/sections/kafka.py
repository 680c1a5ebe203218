"""`serve` through real Kafka, beside Quix Streams, a bare loop, and `produce`."""

import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.clock import timed
from benchmarks.data import Table
from benchmarks.draining import Broker, events_of, running_broker, serving, settings_for
from benchmarks.ingesting import as_read
from benchmarks.peers.fetching import quix_python
from benchmarks.run import Figures, Run
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.reader import RECORDS_PER_READ
from driftline.consumer.ingest.task import IngestTask
from driftline.consumer.log.batches import from_log_record
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.warm_up import warm_up
from tests.consumer.deployment import DRIFTLINE

EVENTS = 1_000_000
# River's tree only slows as it grows, so a shorter run is in its favour.
RIVER_EVENTS = 100_000
PEERS = Path(__file__).parents[1] / "peers"


def steps(config: ServiceConfig, table: Table, events: int) -> dict[str, float]:
    """µs an event for each step that the service takes between its two Kafka clients."""
    warm_up(config.learner.kind)
    schema, ingest, spent = config.to_schema(), IngestTask(config), Counter()
    model, payloads = Pipeline.new(schema, config.learner), islice(events_of(table), events)

    def step(name: str, task, *arguments):
        result, seconds = timed(partial(task, *arguments))
        spent[name] += 1e6 * seconds / events
        return result

    while read := list(islice(payloads, RECORDS_PER_READ)):
        (parcel,) = step("Decoding, checking and packing", ingest.prepare, as_read(read)).log
        for value in parcel.values:
            rows = step("Unpacking the log", from_log_record, value, schema, "")
            answers = step("Predicting, learning and scoring", model.process, rows.batch)
            origin = config.name, 0, rows.partitions.tolist(), rows.offsets.tolist()
            step("Wording reasons and encoding", answers.to_messages, rows.ids, *origin)
    return dict(spent)


def produce(broker: Broker, table: Table, events: int) -> dict[str, float]:
    """Net of a run that sends one row."""

    def seconds(rows: int) -> tuple[float, float]:
        options = [f"--brokers={broker.address}", "--topic=produced", f"--rows={rows}", "--loop"]
        before, started = os.times(), time.monotonic()
        subprocess.run(
            [*DRIFTLINE, "produce", table.path, *options], check=True, capture_output=True
        )
        return sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - started

    seconds(1)  # Creates the topic.
    cpu, wall = (whole - idle for whole, idle in zip(seconds(events + 1), seconds(1), strict=True))
    return {"Events per CPU-second": events / cpu, "Events a second": events / wall}


def measure(run: Run) -> Figures:
    table, events = run.data.table("electricity"), run.size(EVENTS)
    # Without -P, a script's folder comes first on its path, and river.py would hide River.
    quix = run.quix_python or quix_python(), "-P", PEERS / "quix.py"
    floor = sys.executable, "-P", PEERS / "floor.py"
    with running_broker() as broker:
        contenders = {
            "copy": (broker.program(*floor, "copy"), events),
            "floor": (broker.program(*floor, "answer"), events),
            "serve": (serving(), events),
            "quix": (broker.program(*quix, "forward"), events),
            "quix-river": (broker.program(*quix, "river"), run.size(RIVER_EVENTS)),
        }
        drains = {}
        for name, (start, count) in contenders.items():
            with broker.deployment(**settings_for(table)) as deployment:
                drains[name] = broker.drain(deployment, start, events_of(table), count)
        sent = produce(broker, table, events)
    whole = 1e6 / drains["serve"].rate
    costs = {"Consuming and producing": 1e6 / drains["copy"].rate}
    costs |= steps(deployment.config, table, events)
    costs["The rest: the log's trip, transactions, checkpoints"] = whole - sum(costs.values())
    return {
        "rates": {name: drain.figures() for name, drain in drains.items()},
        "produce": {"produce": sent},
        "costs": {
            name: {"µs an event": cost, "Share": cost / whole} for name, cost in costs.items()
        },
    }
