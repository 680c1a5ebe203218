"""Compiles every learner into FOLDER/TARGET, for each portable target that this CPU can run.

numba would compile for the builder's exact CPU model, and any other would compile again.
"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path


def compile_for(folder: Path, target: str) -> None:
    """numba reads these variables as it is imported, so each target needs a new process."""
    cache = str(folder / target)
    os.environ.update(NUMBA_CPU_NAME=target, NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=cache)
    from driftline.learners.registry import OPTIONS_BY_KIND
    from driftline.pipeline.sharding import shards_of
    from driftline.pipeline.warm_up import warm_up

    shards_of(["any id"], 2)
    for kind in OPTIONS_BY_KIND:
        warm_up(kind, late_labels=True, history=True, outputs=True)
        print(f"Compiled {kind} for {target}", flush=True)


if __name__ == "__main__":
    targets = subprocess.check_output(Path(__file__).with_name("cpu-targets"), text=True).split()
    with ProcessPoolExecutor(max_tasks_per_child=1) as processes:
        list(processes.map(partial(compile_for, Path(sys.argv[1])), targets))
