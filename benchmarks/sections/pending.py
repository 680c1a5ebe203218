"""What events that wait for labels cost. Random doubles are the worst case for a checkpoint."""

import multiprocessing
import os
from functools import partial

import numpy as np

from benchmarks.clock import timed
from benchmarks.data import LABEL_DELAY
from benchmarks.processes import peak_mib, resident_mib
from benchmarks.run import Figures, Run
from driftline import LateLabels, Model
from driftline.pipeline.join.join import LabelJoin
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.warm_up import warm_up
from driftline.records.batch import Batch
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.schema import SupervisedSchema

PENDING, STEP = 1_000_000, 4000
FEATURES = [f"x{n}" for n in range(8)]


def costs(pending: int) -> dict[str, float]:
    warm_up("oga", late_labels=True)
    model, random = Model(FEATURES, "y"), np.random.default_rng(0)
    late, rows = LateLabels(model, max_pending=pending), random.random((STEP, len(FEATURES)))
    model.learn(rows, rows[:, 0] > 0.5)
    before = resident_mib(os.getpid())
    for first in range(0, pending, STEP):
        late.predict(random.random(rows.shape), [f"p{n}" for n in range(first, first + STEP)])
    held = resident_mib(os.getpid()) - before
    saved, saving = timed(model.to_bytes)
    peak = peak_mib(os.getpid()) - before
    loaded, loading = timed(lambda: Model.from_bytes(saved))
    assert loaded.pipeline.join_status().pending_events == pending
    return {
        "MiB": held,
        "MiB while saving": peak,
        "Checkpoint, MiB": len(saved) / 2**20,
        "CPU-seconds to save": saving,
        "To load": loading,
        "µs to join a recent event": 1e6 * join_seconds(model.schema, LABEL_DELAY, pending),
        "The oldest": 1e6 * join_seconds(model.schema, pending - 1, pending),
    }


def join_seconds(schema: SupervisedSchema, delay: int, limit: int) -> float:
    """For an event and its label. Hashing the ids is included, and learning left out."""
    join, seconds = LabelJoin(schema, LabelOptions(max_pending=limit), 3), []
    batch = Batch(np.zeros((len(schema.features), 2 * STEP)), np.tile([np.nan, 1.0], STEP), {})
    roles, times = np.tile(np.array([EVENT, LABEL], np.uint8), STEP), np.zeros(2 * STEP, np.int64)

    def step(ids: list[str]) -> None:
        joined = join.process(batch, RecordMetadata(id_keys(ids), times, roles))
        joined.keep_notes()
        joined.served(np.zeros((3, len(joined.late))))

    for first in range(0, delay + limit, STEP):
        ids = [f"p{max(0, n - lag)}" for n in range(first, first + STEP) for lag in (0, delay)]
        _, spent = timed(partial(step, ids))
        if first >= delay:
            seconds.append(spent)
    return np.mean(seconds) / STEP


def measure(run: Run) -> Figures:
    """In a new process, whose peak memory neither compiling nor another section has raised."""
    warm_up("oga", late_labels=True)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return {"events": {f"{run.size(PENDING):,}": pool.apply(costs, [run.size(PENDING)])}}
