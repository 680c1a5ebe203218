"""Compiles every learner into FOLDER/TARGET, for each portable target that this CPU can run.

numba would compile for the builder's exact CPU model, and any other would compile again.
"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

ROWS = 20_000


def compile_for(folder: Path, target: str) -> None:
    """numba reads these variables as it is imported, so each target needs a new process."""
    cache = str(folder / target)
    os.environ.update(NUMBA_CPU_NAME=target, NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=cache)
    run_every_kernel()
    print(f"Compiled for {target}", flush=True)


def run_every_kernel() -> None:
    from driftline.consumer.ingest.merge import Merge
    from driftline.learners.registry import OPTIONS_BY_KIND
    from driftline.pipeline.sharding import shards_of
    from driftline.pipeline.warm_up import warm_up

    Merge.warm_up()
    shards_of(["any id"], 2)
    for kind in OPTIONS_BY_KIND:
        warm_up(kind, late_labels=True, history=True, outputs=True)
    run_a_long_stream("entity")
    run_a_long_stream("nominal")


def run_a_long_stream(key: Literal["entity", "nominal"]) -> None:
    """Reach the kernels that run only once a table is full, or the concept has changed."""
    import numpy as np

    from driftline.learners.registry import parse_options
    from driftline.pipeline.join.keys import id_keys
    from driftline.pipeline.join.options import LabelOptions
    from driftline.pipeline.pipeline import Pipeline
    from driftline.records.batch import Batch
    from driftline.records.metadata import RecordMetadata
    from driftline.records.schema import Schema, Target

    schema = Schema(
        features={"at": "timestamp", "key": key, "x": "numeric"}, target=Target(name="y")
    )
    rows = np.arange(ROWS)
    x = np.random.default_rng(0).random(ROWS)
    values = np.array([rows % 24, rows * 0, rows % 5000, x])
    labels = 1.0 * ((x > 0.5) == (rows < ROWS // 2))
    metadata = RecordMetadata.of_events(id_keys(list(map(str, rows))), 1000 * rows)
    pipeline = Pipeline.new(
        schema, parse_options({"kind": "ensemble", "oga": {"window": 256}}, "Learner")
    )
    pipeline.process(Batch(values, labels, {}), metadata)
    pipeline.expect_labels(LabelOptions(default="none", wait="1d", max_pending=1000))
    pipeline.process(Batch(values, np.full(ROWS, np.nan), {}), metadata)


if __name__ == "__main__":
    targets = subprocess.check_output(Path(__file__).with_name("cpu-targets"), text=True).split()
    with ProcessPoolExecutor(max_tasks_per_child=1) as processes:
        list(processes.map(partial(compile_for, Path(sys.argv[1])), targets))
