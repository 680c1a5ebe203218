"""Runs a cell in a process of its own, and takes the CPU time of all its threads. Needs Linux."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from confluent_kafka import KafkaException, TopicPartition

from benchmarks.processes import cpu_seconds
from benchmarks.timing.cell import LABEL_DELAY, TARGET, Cell
from driftline.broker.cluster import Cluster, Topic

_DRIFTLINE = [sys.executable, "-m", "driftline"]
_ROWS_PER_WRITE = 1000
_POLL_SECONDS = 0.05
_STALL_SECONDS = 180


class Timing(NamedTuple):
    rows: int
    cpu_seconds: float


class Runner:
    """A run is stopped after `rows`, or `seconds` of CPU time. So files come through a pipe."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster, self._folder = cluster, folder
        self._produced: dict[tuple[Cell, int], tuple[str, int]] = {}
        self._cpu_seconds = 0.0
        # An installed package has its bytecode, whatever the settings of this shell.
        self._environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        }

    def run(self, cell: Cell, rows: int, seconds: float) -> Timing:
        """`score` needs an earlier `evaluate`, and `serve` an earlier `produce`."""
        ways = {
            "evaluate": self._evaluate,
            "--predictions": self._evaluate,
            "score": self._score,
            "produce": self._produce,
            "serve": self._serve,
            "frames": self._call,
            "one dict": self._call,
        }
        done = ways[cell.way](cell, rows, seconds)
        return Timing(done, self._cpu_seconds)

    def _evaluate(self, cell: Cell, rows: int, seconds: float) -> int:
        command = ["evaluate", "-", "--json", "--learner", cell.learner]
        command += ["--task", cell.task] * (cell.learner != "armga")
        command += ["--label-delay", str(LABEL_DELAY)] * cell.late
        if cell.way == "evaluate":
            return self._feed([*command, "--snapshot", self._snapshot(cell)], cell, rows, seconds)
        return self._feed([*command, "--predictions", os.devnull], cell, rows, seconds)

    def _score(self, cell: Cell, rows: int, seconds: float) -> int:
        return self._feed(["score", self._snapshot(cell), "-"], cell, rows, seconds)

    def _snapshot(self, cell: Cell) -> str:
        name = f"{cell.learner}-{cell.task}-{cell.features}-{cell.classes}.json"
        return str(self._folder / name)

    def _produce(self, cell: Cell, rows: int, seconds: float) -> int:
        topic = f"matrix-{uuid4().hex[:8]}"
        command = ["produce", "-", "--topic", topic]
        command += ["--brokers", str(self._cluster.settings["bootstrap.servers"])]
        if cell.late:
            command += ["--labels-topic", f"{topic}-labels", "--label-delay", str(LABEL_DELAY)]
        sent = self._feed([*command, "--rows", str(rows)], cell, rows, seconds)
        self._produced[cell, rows] = topic, sent
        return sent

    def _serve(self, cell: Cell, rows: int, seconds: float) -> int:
        topic, sent = self._produced[replace(cell, way="produce", learner="oga"), rows]
        name = f"matrix-{uuid4().hex[:8]}"
        config = {
            "name": name,
            "kafka": self._cluster.settings,
            "input": {"topic": topic, "id": "id"},
            "labels": {"topic": f"{topic}-labels", "id": "id"} if cell.late else None,
            "features": cell.feature_types,
            "target": None if cell.learner == "armga" else {"name": TARGET, "task": cell.task},
            "learner": {"kind": cell.learner},
            "metrics": {"port": 0},
        }
        (path := self._folder / "config.yaml").write_text(json.dumps(config))
        output = TopicPartition(f"{name}.predictions", 0)
        self._cluster.create_topics([Topic(output.topic)])
        with closing(self._cluster.consumer(name + "-watcher")) as watcher:
            with self._timed([*_DRIFTLINE, "serve", str(path)]) as process:
                deadline, written = time.monotonic() + _STALL_SECONDS, 0
                while process.poll() is None and time.monotonic() < deadline:
                    if written >= sent or (written and cpu_seconds(process.pid) > seconds):
                        break
                    time.sleep(_POLL_SECONDS)
                    written = watcher.get_watermark_offsets(output, 10)[1]
                process.terminate()
            # Each transaction's marker takes an offset too: one in some thousands.
            written = watcher.get_watermark_offsets(output, 10)[1]
        self._cluster.delete_topics([output.topic, f"{name}.log"])
        return min(sent, written)

    def _call(self, cell: Cell, rows: int, seconds: float) -> int:
        cell.table.write_ipc(path := self._folder / "table.arrow")
        arguments = map(str, (json.dumps(asdict(cell)), path, rows, seconds))
        command = [sys.executable, "-m", "benchmarks.timing.calls", *arguments]
        with self._timed(command, subprocess.PIPE) as process:
            printed = process.stdout.read()
        return int(printed)

    def _feed(self, command: list[str], cell: Cell, rows: int, seconds: float) -> int:
        header, pieces = _csv(replace(cell, way="", learner="", late=False))
        done = 0
        with self._timed([*_DRIFTLINE, *command]) as process:
            process.stdin.write(header)
            for piece in cycle(pieces):
                process.stdin.write(piece)
                done += _ROWS_PER_WRITE
                if done >= rows or cpu_seconds(process.pid) > seconds:
                    break
        return done

    @contextmanager
    def _timed(
        self, command: list[str], output: int = subprocess.DEVNULL
    ) -> Iterator[subprocess.Popen]:
        log, before = self._folder / "errors.log", os.times()
        with log.open("wb") as errors:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=self._environment
            )
        with suppress(BrokenPipeError), process:
            try:
                yield process
            except (KeyboardInterrupt, KafkaException):
                process.kill()
                raise
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{log.read_text()[-2000:]}")
        after = os.times()
        self._cpu_seconds = after.children_user - before.children_user
        self._cpu_seconds += after.children_system - before.children_system


@cache
def _csv(cell: Cell) -> tuple[bytes, list[bytes]]:
    frames = cell.table.iter_slices(_ROWS_PER_WRITE)
    pieces = [frame.write_csv(include_header=False).encode() for frame in frames]
    return cell.table.head(0).write_csv().encode(), pieces
