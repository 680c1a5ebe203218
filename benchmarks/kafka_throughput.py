"""Events per CPU-second through real Kafka: `driftline serve` beside Quix Streams.

    python -m benchmarks.kafka_throughput DATA_FOLDER --peer-python PYTHON

DATA_FOLDER holds electricity.csv.gz, and PYTHON has quixstreams and river. Needs Linux.

Every contender drains the same preloaded topic. CPU time is that of its whole process, all
threads, and not the broker's. The net figure subtracts a run over one event, which is start-up and
shutdown. The peer has the lighter job: at-least-once, with no reasons and no saved state.
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from uuid import uuid4

import msgspec
from confluent_kafka import TopicPartition

from driftline.broker.cluster import Cluster, Topic
from tests.kafka.launcher import running_kafka

TARGET = "class"
SAMPLE_SECONDS = 0.25
STALL_SECONDS = 180

# From a model's name and its input topic to a command that writes to NAME.predictions.
Contender = Callable[[str, str], list[str]]


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    wall_seconds: float
    resident_mb: list[tuple[int, float]]  # by events out so far


class Bench:
    def __init__(self, brokers: str, rows: list[dict], folder: Path) -> None:
        self.brokers, self.rows, self.folder = brokers, rows, folder
        self.cluster = Cluster({"bootstrap.servers": brokers})

    def driftline(self, name: str, topic: str) -> list[str]:
        config = {
            "name": name,
            "kafka": self.cluster.settings,
            "input": {"topic": topic, "id": "id"},
            "features": {column: "numeric" for column in self.rows[0] if column != TARGET},
            "target": {"name": TARGET},
            "metrics": {"port": 0},
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(config))
        return [sys.executable, "-m", "driftline", "serve", str(path)]

    def quix(self, python: str, mode: str) -> Contender:
        script = str(Path(__file__).with_name("quix_peer.py"))
        return lambda name, topic: [
            python,
            script,
            mode,
            self.brokers,
            topic,
            f"{name}.predictions",
        ]

    def load(self, events: int) -> str:
        """A new topic that holds the rows, repeated up to `events`."""
        topic = f"bench-{uuid4().hex[:8]}"
        self.cluster.create_topics([Topic(topic)])
        producer = self.cluster.producer({"linger.ms": 50})
        for number, row in zip(range(events), cycle(self.rows)):
            producer.produce(topic, msgspec.json.encode({**row, "id": number}))
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        return topic

    def run(self, contender: Contender, topic: str, events: int) -> Run:
        name = f"bench-{uuid4().hex[:8]}"
        output, log = f"{name}.predictions", self.folder / f"{name}.log"
        self.cluster.create_topics([Topic(output)])
        started = time.monotonic()
        with log.open("wb") as errors:
            process = subprocess.Popen(contender(name, topic), stderr=errors, cwd=self.folder)
        try:
            resident = self._watch(process, output, events)
            wall_seconds = time.monotonic() - started
        except RuntimeError as failure:
            process.kill()
            sys.exit(f"{process.args} {failure}:\n{log.read_text()[-2000:]}")
        process.terminate()
        usage = os.wait4(process.pid, 0)[2]
        self.cluster.delete_topics([output, f"{name}.log"])
        return Run(usage.ru_utime + usage.ru_stime, wall_seconds, resident)

    def _watch(
        self, process: subprocess.Popen, output: str, events: int
    ) -> list[tuple[int, float]]:
        """Sample memory until `output` holds `events` records and has stopped growing."""
        resident, moved_at = [(0, 0.0)], time.monotonic()
        with closing(self.cluster.consumer("bench-watcher")) as watcher:
            while process.poll() is None:
                # Transaction markers take offsets too, hence the wait for a standstill.
                written = watcher.get_watermark_offsets(TopicPartition(output, 0), 10)[1]
                if written > resident[-1][0]:
                    moved_at = time.monotonic()
                elif written >= events:
                    return resident
                elif time.monotonic() - moved_at > STALL_SECONDS:
                    raise RuntimeError("stalled")
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                resident.append((written, pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
                time.sleep(SAMPLE_SECONDS)
        raise RuntimeError("exited")


def read_rows(path: Path) -> list[dict]:
    with gzip.open(path, "rt") as file:
        return [
            {key: cell if key == TARGET else float(cell) for key, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def compare(bench: Bench, contenders: dict[str, Contender], events: int) -> None:
    single, topic = bench.load(1), bench.load(events)
    print(f"| {events:,} events | per CPU-second, net | with start-up | per second | peak MB |")
    print("|---|--:|--:|--:|--:|")
    net = {}
    for label, contender in contenders.items():
        bench.run(contender, single, 1)  # Fills the caches of kernels and bytecode.
        overhead, run = bench.run(contender, single, 1), bench.run(contender, topic, events)
        net[label] = events / (run.cpu_seconds - overhead.cpu_seconds)
        per_second = events / (run.wall_seconds - overhead.wall_seconds)
        peak = max(megabytes for _, megabytes in run.resident_mb)
        figures = net[label], events / run.cpu_seconds, per_second, peak
        print(f"| {label} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)
    ours = net.pop("driftline")
    for label, theirs in net.items():
        print(f"\ndriftline is {ours / theirs:.1f}x {label}, net.")


def trace_memory(bench: Bench, events: int) -> None:
    run = bench.run(bench.driftline, bench.load(events), events)
    print(f"\n{events:,} events, {events / run.cpu_seconds:,.0f} per CPU-second with start-up.")
    print("\n| events so far | peak resident MB since the row above |\n|--:|--:|")
    peaks: dict[int, float] = {}
    for written, megabytes in run.resident_mb:
        tenth = min(10, 10 * written // events + 1)
        peaks[tenth] = max(megabytes, peaks.get(tenth, 0))
    for tenth, peak in peaks.items():
        print(f"| {events * tenth // 10:,} | {peak:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds electricity.csv.gz")
    parser.add_argument("--peer-python", help="without it, only driftline runs")
    parser.add_argument("--brokers", help="default: start a broker for this run")
    parser.add_argument("--events", type=int, default=1_000_000, help="0 skips the comparison")
    parser.add_argument("--memory-events", type=int, default=10_000_000, help="0 skips that run")
    options = parser.parse_args()
    rows = read_rows(options.data / "electricity.csv.gz")
    broker = nullcontext(options.brokers) if options.brokers else running_kafka()
    with broker as brokers, tempfile.TemporaryDirectory() as folder:
        bench = Bench(brokers, rows, Path(folder))
        contenders = {"driftline": bench.driftline}
        if python := options.peer_python:
            contenders["Quix Streams, forwarding"] = bench.quix(python, "forward")
            contenders["Quix Streams with River's adaptive tree"] = bench.quix(python, "river")
        if options.events:
            compare(bench, contenders, options.events)
        if options.memory_events:
            trace_memory(bench, options.memory_events)


if __name__ == "__main__":
    main()
