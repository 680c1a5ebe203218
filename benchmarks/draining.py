"""Timing programs as they drain a backlog from real Kafka.

The backlog is written in one transaction, once the programs have answered a first event.
So start-up is left out, and writing the backlog takes no CPU from them.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import polars as pl
from confluent_kafka import TopicPartition

from benchmarks.data import Table
from benchmarks.processes import cpu_seconds, peak_mib
from driftline.broker.cluster import Cluster, Topic
from driftline.broker.connection import REQUEST_SECONDS
from tests.consumer.deployment import PATIENCE_SECONDS, Deployment, Replica, wait_until
from tests.kafka.launcher import QUICK_TIMERS, running_nodes

SAMPLE_SECONDS = 0.02
_LOADING = {"linger.ms": 50, "queue.buffering.max.messages": 0, "transaction.timeout.ms": 900_000}


class Record(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None
    partition: int
    timestamp: int = 0  # 0 is now


@dataclass(frozen=True)
class Drain:
    """CPU time and memory are summed over the programs."""

    events: int
    cpu_seconds: float
    wall_seconds: float
    broker_seconds: float
    peak_mib: float

    @property
    def rate(self) -> float:
        return self.events / self.cpu_seconds

    def figures(self) -> dict[str, float]:
        return {
            "Events per CPU-second": self.rate,
            "Events a second": self.events / self.wall_seconds,
            "Peak MiB": self.peak_mib,
        }


def events_of(table: Table) -> Iterator[bytes]:
    """Its rows as JSON, again and again, each with a new id. All features must be numbers."""
    rows = table.frame().with_columns(pl.exclude(table.target).cast(pl.Float64)).to_dicts()
    return (msgspec.json.encode({**row, "id": n}) for n, row in zip(count(), cycle(rows)))


def settings_for(table: Table) -> dict:
    return {"features": dict.fromkeys(table.features, "numeric"), "target": {"name": table.target}}


def serving(workers: int = 1) -> Callable[[Deployment], None]:
    def start(deployment: Deployment) -> None:
        replicas = [deployment.start_replica() for _ in range(workers)]
        share = deployment.config.shards // workers
        wait_until(lambda: all(len(replica.shards()) == share for replica in replicas))

    return start


@dataclass(frozen=True)
class Broker:
    address: str
    cluster: Cluster
    process: int
    folder: Path

    @contextmanager
    def deployment(self, **settings: object) -> Iterator[Deployment]:
        """A new model, with the service's defaults and an input partition for each shard."""
        deployment = Deployment(self.cluster, self.folder)
        deployment.settings |= {"kafka": self.cluster.settings, **settings}
        deployment.create_input(deployment.config.shards)
        try:
            yield deployment
        finally:
            deployment.kill_replicas()

    def program(self, *command: object) -> Callable[[Deployment], None]:
        """One that takes the brokers, the input topic and the output topic as last arguments."""

        def start(deployment: Deployment) -> None:
            output = deployment.config.topic("predictions")
            self.cluster.create_topics([Topic(output)])
            whole = [
                "env",
                f"--chdir={self.folder}",
                *command,
                self.address,
                deployment.input,
                output,
            ]
            deployment.replicas.append(Replica(whole, self.folder / f"{deployment.name}.log"))

        return start

    def drain(
        self,
        deployment: Deployment,
        start: Callable[[Deployment], None],
        payloads: Iterable[bytes],
        events: int,
    ) -> Drain:
        """The first payload wakes the programs, and the next `events` are timed."""
        numbered, partitions = enumerate(islice(payloads, 1 + events)), deployment.config.shards
        records = (Record(deployment.input, each, None, n % partitions) for n, each in numbered)
        return self.drain_records(deployment, start, records)

    def drain_records(
        self, deployment: Deployment, start: Callable[[Deployment], None], records: Iterator[Record]
    ) -> Drain:
        first, events = next(records), 0
        deployment.send([first.value], [first.key], timestamps=[first.timestamp])
        start(deployment)
        self._wait_for_output(deployment, 1)
        backlog = self.cluster.producer(
            _LOADING, {"transactional.id": f"{deployment.name}.backlog"}
        )
        backlog.init_transactions(REQUEST_SECONDS)
        backlog.begin_transaction()
        for number, (*where, timestamp) in enumerate(records):
            backlog.produce(*where, timestamp=timestamp)
            events += where[0] == deployment.input
            if number % 100_000 == 0:
                backlog.flush()
        backlog.flush()
        processes = [replica.process.pid for replica in deployment.replicas]

        def clocks() -> list[float]:
            return [sum(map(cpu_seconds, processes)), time.monotonic(), cpu_seconds(self.process)]

        before = clocks()
        backlog.commit_transaction(REQUEST_SECONDS)
        self._wait_for_output(deployment, 1 + events)
        spent = [now - then for now, then in zip(clocks(), before, strict=True)]
        return Drain(events, *spent, sum(map(peak_mib, processes)))

    def _wait_for_output(self, deployment: Deployment, records: int) -> None:
        """Transaction markers count too, but they are far fewer than a last turn's records."""
        topic, written, moved = deployment.config.topic("predictions"), 0, time.monotonic()
        places = [TopicPartition(topic, number) for number in range(deployment.config.shards)]
        with closing(self.cluster.consumer("benchmark")) as watcher:
            while written < records:
                time.sleep(SAMPLE_SECONDS)
                ends = (watcher.get_watermark_offsets(at, REQUEST_SECONDS)[1] for at in places)
                if (now := sum(ends)) > written:
                    written, moved = now, time.monotonic()
                stopped = any(each.process.poll() is not None for each in deployment.replicas)
                if stopped or time.monotonic() - moved > PATIENCE_SECONDS:
                    logs = (log.read_text()[-2000:] for log in self.folder.glob("*.log"))
                    raise RuntimeError("\n".join([f"Stuck at {written:,} events.", *logs]))


@contextmanager
def running_broker(timers: str = QUICK_TIMERS) -> Iterator[Broker]:
    with running_nodes([None], timers) as (node,), TemporaryDirectory() as folder:
        cluster = Cluster({"bootstrap.servers": node.address})
        yield Broker(node.address, cluster, node.process.pid, Path(folder))
