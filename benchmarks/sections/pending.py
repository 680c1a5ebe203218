"""What events that wait for labels cost. Random doubles are the worst case for a checkpoint."""

import multiprocessing
import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.clock import timed
from benchmarks.data import LABEL_DELAY
from benchmarks.processes import peak_mib
from benchmarks.run import Figures, Run
from driftline.consumer.state.tables import PIECE_BYTES
from driftline.learners.options import OgaOptions
from driftline.pipeline import storage
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.warm_up import warm_up
from driftline.records.batch import Batch
from driftline.records.categories import category_code
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.schema import Schema, SupervisedSchema

PENDING, STEP = 1_000_000, 4000
FEATURES = [f"x{n}" for n in range(8)]
# Events to send, their numbers, their categories, and the length of those, which never repeat.
SHAPES = {
    "8 numbers": (PENDING, 8, 0, 0),
    "28 numbers, 4 ids": (PENDING, 28, 4, 32),
    "32 categories of 200 characters": (PENDING // 10, 0, 32, 200),
    "2,000 numbers": (PENDING // 25, 2000, 0, 0),
}


def costs(
    folder: Path, events: int, numbers: int, categories: int, length: int
) -> dict[str, float]:
    """Under default limits. The pieces go to files, as the service's go to Kafka."""
    features = {f"c{n}": "nominal" for n in range(categories)}
    features |= {f"x{n}": "numeric" for n in range(numbers)}
    random, step, files = np.random.default_rng(0), min(events, 20_000 // len(features)), []

    def send(pipeline: Pipeline, first: int, stop: int) -> None:
        for start in range(first, stop, step):
            ids, names = [f"p{n}" for n in range(start, min(stop, start + step))], {}
            text = random.bytes(categories * len(ids) * length // 2).hex()
            cuts = range(0, len(text), length or 1)
            codes = [category_code(text[at : at + length], names) for at in cuts]
            values = np.append(codes, random.random(numbers * len(ids))).reshape(-1, len(ids))
            times, roles = np.zeros(len(ids), np.int64), np.full(len(ids), EVENT, np.uint8)
            batch = Batch(values, np.full(len(ids), np.nan), names)
            pipeline.process(batch, RecordMetadata(id_keys(ids), times, roles))

    def write(pieces) -> float:
        written = 0
        for piece in pieces:
            files.append(folder / f"piece-{len(files)}")
            written += files[-1].write_bytes(storage.pack({}, {"join": piece}))
        return written / 2**20

    def fill_and_save() -> tuple[bytes, int, float, float, float]:
        """A function of its own, so that its pipeline is freed before the next is restored."""
        pipeline = Pipeline.new(Schema(features=features, target={"name": "y"}), OgaOptions())
        pipeline.expect_labels(LabelOptions())
        send(pipeline, 0, events)
        base, saving = timed(partial(write, pipeline.tables()["join"].pieces(PIECE_BYTES)))
        waiting = pipeline.join_status().pending_events
        send(pipeline, events, events + waiting // 100)
        changes = write(pipeline.tables()["join"].changes(PIECE_BYTES))
        return pipeline.to_bytes(with_tables=False), waiting, base, saving, changes

    model, waiting, base, saving, changes = fill_and_save()
    pipeline = Pipeline.from_bytes(model)
    _, loading = timed(partial(pipeline.restore_tables, map(Path.read_bytes, files)))
    assert pipeline.join_status().pending_events >= waiting
    return {
        "Waiting": waiting,
        "Peak MiB": peak_mib(os.getpid()),
        "Base, MiB": base,
        "After 1% more, MiB": changes,
        "CPU-seconds to save": saving,
        "To load": loading,
    }


def join_seconds(schema: SupervisedSchema, delay: int, limit: int) -> float:
    """For an event and its label. Hashing the ids is included, and learning left out."""
    join, seconds = LabelJoin(schema, LabelOptions(max_pending=limit), 3), []
    batch = Batch(np.zeros((len(schema.features), 2 * STEP)), np.tile([np.nan, 1.0], STEP), {})
    roles, times = np.tile(np.array([EVENT, LABEL], np.uint8), STEP), np.zeros(2 * STEP, np.int64)

    def step(ids: list[str]) -> None:
        (joined,) = join.process(batch, RecordMetadata(id_keys(ids), times, roles))
        joined.keep_notes()
        joined.served(np.zeros((3, len(joined.kinds))))

    for first in range(0, delay + limit, STEP):
        ids = [f"p{max(0, n - lag)}" for n in range(first, first + STEP) for lag in (0, delay)]
        _, spent = timed(partial(step, ids))
        if first >= delay:
            seconds.append(spent)
    return np.mean(seconds) / STEP


def measure(run: Run) -> Figures:
    """In a new process, whose peak memory neither compiling nor another section has raised."""
    warm_up("oga", late_labels=True)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        shapes = {
            name: pool.apply(costs, [run.scratch, run.size(events), *shape])
            for name, (events, *shape) in SHAPES.items()
        }
    schema = SupervisedSchema(features=dict.fromkeys(FEATURES, "numeric"), target={"name": "y"})
    pending = run.size(PENDING)
    delays = {"µs to join a recent event": LABEL_DELAY, "The oldest": pending - 1}
    joins = {name: 1e6 * join_seconds(schema, delay, pending) for name, delay in delays.items()}
    return {"shapes": shapes, "joins": {f"{pending:,}": joins}}
