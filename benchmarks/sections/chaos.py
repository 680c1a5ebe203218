"""Streams served undisturbed, and again through faults, on three brokers."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.run import Figures, Run
from tests.chaos.run import Report, run_chaos

RUNS = [("accidents", 0), ("accidents", 1), ("accidents", 2), ("backtest", 0)]


def one_run(events: int, faults: int, scratch: Path, stream: str, seed: int) -> Report:
    (folder := scratch / f"{stream}-{seed}").mkdir()
    tell = partial(print, stream, seed, file=sys.stderr)
    return run_chaos(stream, events, faults, seed, folder, tell)


def measure(run: Run) -> Figures:
    events, faults, found = run.size(1_000_000), run.size(50), {}
    # Two at a time, since a run mostly waits.
    with ProcessPoolExecutor(2) as processes:
        reports = processes.map(
            partial(one_run, events, faults, run.scratch), *zip(*RUNS, strict=True)
        )
        for (stream, seed), report in zip(RUNS, reports, strict=True):
            found[f"{stream}, seed {seed}"] = {
                "Events": events,
                "Faults": faults,
                "Lost": report.lost,
                "Doubled": report.doubled,
                "Different predictions": report.different_predictions,
                "Different models": report.different_models,
            }
            if not report.passed:
                raise RuntimeError(f"The guarantee was broken: {found}")
    return {"events": found}
