"""One stream served undisturbed, and again through faults, on three brokers."""

import sys
from functools import partial

from benchmarks.run import Figures, Run
from tests.chaos.run import run_chaos


def measure(run: Run) -> Figures:
    events, faults = run.size(1_000_000), run.size(50)
    report = run_chaos(events, faults, 0, run.scratch, partial(print, file=sys.stderr))
    found = {
        "Faults": faults,
        "Lost": report.lost,
        "Doubled": report.doubled,
        "Different predictions": report.different_predictions,
        "Different models": report.different_models,
    }
    if not report.passed:
        raise RuntimeError(f"The guarantee was broken: {found}")
    return {"events": {f"{events:,}": found}}
