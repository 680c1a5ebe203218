"""A first run of each learner, with no kernel in the cache."""

import os
import subprocess
import sys

from benchmarks.data import LEARNERS
from benchmarks.run import Figures, Run


def first_run(run: Run, learner: str) -> dict[str, float]:
    command = [sys.executable, "-m", "driftline", "evaluate", "sea", "--rows", "1000"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(run.scratch / f"kernels-{learner}")}
    before = os.times()
    subprocess.run(
        [*command, "--learner", learner], env=environment, capture_output=True, check=True
    )
    after = os.times()
    spent = after.children_user + after.children_system
    return {
        "Seconds": after.elapsed - before.elapsed,
        "CPU-seconds": spent - before.children_user - before.children_system,
    }


def measure(run: Run) -> Figures:
    learners = LEARNERS[:1] if run.trial else LEARNERS
    return {"first run": {learner: first_run(run, learner) for learner in learners}}
