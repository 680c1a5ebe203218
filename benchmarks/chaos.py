"""Exactly-once under faults: three brokers, three replicas, two shards and late labels.

    python -m benchmarks.chaos [--events N] [--faults N] [--seed N] [--logs FOLDER]

Serves one stream undisturbed, then again through kill -9, SIGSTOP, rebalances, broker restarts and
aborted transactions. Exits with 1 if a prediction or a final model differs.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.chaos.run import run_chaos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="keep the replicas' logs in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.logs or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        tell = partial(print, file=sys.stderr)
        report = run_chaos(options.events, options.faults, options.seed, folder, tell)
    print(f"| {options.events:,} events, seed {options.seed} | |\n|---|--:|")
    figures = {key.replace("_", " "): value for key, value in vars(report).items()}
    for label, figure in {**figures.pop("faults"), **figures}.items():
        print(f"| {label} | {figure:,.0f} |")
    sys.exit(not report.passed)


if __name__ == "__main__":
    main()
