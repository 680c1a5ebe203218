"""What two entities' history costs: beside Quix Streams and River, and with millions of keys."""

import multiprocessing
import os
import subprocess
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from benchmarks.clock import timed
from benchmarks.peers.fetching import quix_python
from benchmarks.processes import peak_mib
from benchmarks.run import Figures, Run
from driftline.config.history import MIN_KEYS, HistoryOptions
from driftline.decoding.values import read_categories
from driftline.history.history import History
from driftline.pipeline import storage
from driftline.records.metadata import EVENT
from driftline.records.schema import Target

FEATURES = {"amount": "numeric", "card": "entity", "shop": "entity"}
FEW_KEYS, MANY_KEYS, PEER_EVENTS = 10_000, 5_000_000, 100_000
STEP, ROUNDS, EVENTS_A_KEY, EVENTS_A_DELTA = 4000, 200, 3, 50_000
PEERS = {"quix": "Quix Streams' tumbling windows", "river": "River's `Agg`"}
SCRIPT = Path(__file__).parents[1] / "peers" / "aggregates.py"


class Payments:
    """Labelled events, 20 ms apart. Keys are drawn evenly, which is the worst case for caches."""

    def __init__(self, keys: int) -> None:
        self.keys, self._random, self._clock = keys, np.random.default_rng(0), 1.7e12

    def rows(self, count: int, first_key: int | None = None) -> tuple[np.ndarray, ...]:
        """For `History.process`. With `first_key`, cards and shops both count up from it."""
        if first_key is None:
            keys = self._random.integers(self.keys // 2, size=(2, count))
        else:
            keys = np.tile(first_key + np.arange(count), (2, 1))
        values = np.vstack([self._random.lognormal(3, 1, count).round(2), keys])
        clocks = self._clock + 20.0 * np.arange(1, count + 1)
        self._clock = clocks[-1]
        labels = (self._random.random(count) < 0.01).astype(float)
        return values, labels, np.full(count, EVENT), clocks, clocks


def new_history(keys: int) -> History:
    options = HistoryOptions(max_keys=max(keys, MIN_KEYS))
    return History(FEATURES, list(FEATURES), Target(name="fraud"), options)


def filled(keys: int) -> tuple[History, Payments]:
    history, payments = new_history(keys), Payments(keys)
    for first in range(0, keys // 2, STEP):
        history.process(*payments.rows(min(STEP, keys // 2 - first), first))
    return history, payments


def microseconds(history: History, rows: tuple[np.ndarray, ...]) -> float:
    return 1e6 * timed(lambda: history.process(*rows))[1] / len(rows[1])


def beside_peers(run: Run) -> dict[str, dict[str, float]]:
    """The first half of the events warms each side up, and the second is timed."""
    count, history = run.size(PEER_EVENTS), new_history(FEW_KEYS)
    values, labels, kinds, clocks, _ = Payments(FEW_KEYS).rows(count)
    keys = {name: [f"k{key:.0f}" for key in values[n]] for n, name in enumerate(FEATURES) if n}
    fields = {"amount": values[0], "fraud": labels, "time": clocks.astype(np.int64), **keys}
    pl.DataFrame(fields).write_json(path := run.scratch / "payments.json")

    for start, stop in ((0, count // 2), (count // 2, count)):
        coding = counting = 0.0
        for rows in (slice(at, min(at + STEP, stop)) for at in range(start, stop, STEP)):
            for texts, codes in zip(keys.values(), values[1:], strict=True):
                coding += timed(partial(read_categories, texts[rows], codes[rows], {}))[1]
            batch = values[:, rows], labels[rows], kinds[rows], clocks[rows], clocks[rows]
            counting += timed(partial(history.process, *batch))[1]
    seconds = {"History": counting, "History, and hashing the keys' text": coding + counting}
    python = run.quix_python or quix_python()
    for peer, title in PEERS.items():
        seconds[title] = float(subprocess.check_output([python, "-P", SCRIPT, peer, path]))
    return {
        title: {"µs an event": 2e6 * spent / count, "Times History's": spent / counting}
        for title, spent in seconds.items()
    }


def at_scale(keys: int, path: Path) -> dict[str, float]:
    """The two sizes take turns, so that both meet the same machine."""
    (small, few), (large, many) = filled(FEW_KEYS), filled(keys)
    # A key with several events compresses worse than a new one.
    for _ in range(EVENTS_A_KEY * keys // 2 // STEP):
        large.process(*many.rows(STEP))
    turns = [
        [microseconds(each, events.rows(STEP)) for each, events in ((small, few), (large, many))]
        for _ in range(ROUNDS)
    ]
    with_few, with_many = np.mean(turns, axis=0)
    evicting = [microseconds(large, many.rows(STEP, keys + n * STEP)) for n in range(ROUNDS)]
    assert large.status().keys == keys

    with path.open("wb") as file:
        pauses = [timed(partial(write_piece, piece, file))[1] for piece in large.pieces()]
    large.process(*many.rows(EVENTS_A_DELTA))
    delta, delta_seconds = timed(
        lambda: b"".join(storage.pack({}, {"history": each}) for each in large.changes())
    )
    return {
        f"µs an event at {FEW_KEYS:,} keys": with_few,
        "µs an event": with_many,
        "Ratio": with_many / with_few,
        "µs an event that evicts two keys": np.mean(evicting),
        "Longest batch of those, ms": max(evicting) * STEP / 1000,
        "Bytes a key": large.status().bytes / keys,
        "Peak MiB of the process, with saving": peak_mib(os.getpid()),
        "Full checkpoint, MiB": path.stat().st_size / 2**20,
        "CPU-seconds to save it": sum(pauses),
        "Its longest piece, ms": 1000 * max(pauses),
        f"Delta after {EVENTS_A_DELTA:,} events, MiB": len(delta) / 2**20,
        "ms to save it": 1000 * delta_seconds,
    }


def write_piece(piece: dict[str, np.ndarray], file: BinaryIO) -> None:
    packed = storage.pack({}, {"history": piece})
    file.write(len(packed).to_bytes(8) + packed)


def loading(keys: int, path: Path) -> dict[str, float]:
    history, seconds = new_history(keys), 0.0
    with path.open("rb") as file:
        while packed := file.read(int.from_bytes(file.read(8))):
            seconds += timed(lambda: history.apply_changes(storage.unpack(packed)[1]["history"]))[1]
    assert history.status().keys == keys
    return {"CPU-seconds to load": seconds, "Peak MiB while loading": peak_mib(os.getpid())}


def measure(run: Run) -> Figures:
    """Each peak is that of a new process, which compiling has not raised."""
    warm = filled(FEW_KEYS)[0]
    new_history(FEW_KEYS).restore(warm.state())
    keys, path, costs = run.size(MANY_KEYS), run.scratch / "history", {}
    for step in (at_scale, loading):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            costs |= pool.apply(step, [keys, path])
    scale = {title: {f"{keys:,} keys": figure} for title, figure in costs.items()}
    return {"peers": beside_peers(run), "scale": scale}
