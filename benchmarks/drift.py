"""How soon drift events come, how often they are false, and what they cost.

    python benchmarks/drift.py [--learner oga] [--seeds 100] [--data DATA_FOLDER]

With a data folder, which holds manifest.json and a NAME.csv.gz for each table, it also counts the
events on real streams.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from driftline import Model
from driftline.evaluation.job import Evaluation
from driftline.evaluation.running import pieces
from driftline.evaluation.setup import learner_options
from driftline.inference.sample import ColumnChoices
from driftline.model.drift.watch import DriftWatch
from driftline.records.batch import Batch

DRIFT_AT, DEADLINE, PATIENCE = 10_000, 500, 3000
QUIET_LABELS = 100_000
STATIONARY = [
    "sea:concept=1,noise=0",
    "sea:concept=1,noise=0.1",
    "sea:concept=1,noise=0.3",
    "agrawal:concept=2",
    "hyperplane:noise=0.05",
    "led:concept=1",
    "rbf:classes=2",
    "friedman:concept=1",
    "hyperplane:mode=cubic_distance,noise=0.01",
]
HEADINGS = f"Median delay | Within {DEADLINE} | Within {2 * DEADLINE} |\n|---|---|--:|--:|--:|"


def delay(model: Model, rows: np.ndarray, labels: np.ndarray, drift: int) -> float:
    events = model.learn(rows, labels).drift_events
    falls = (each.examples_learned - drift for each in events if each.kind == "fell")
    return next((labels for labels in falls if labels > 0), np.inf)


def class_drift(learner: str, seed: int, accuracy: float, learnable: bool) -> float:
    """A threshold under label noise. It moves, or the noise grows, so as to cost ten points."""
    random = np.random.default_rng(seed)
    drift = DRIFT_AT + seed
    rows, late = random.random((drift + PATIENCE, 3)), np.arange(drift + PATIENCE) >= drift
    moved = 0.1 / (2 * accuracy - 1) * (late & learnable)
    flipped = random.random(len(rows)) < 1 - accuracy + 0.1 * (late & (not learnable))
    labels = (rows[:, 0] > 0.4 + moved) ^ flipped
    return delay(Model(["a", "b", "c"], "y", learner=learner), rows, labels, drift)


def number_drift(learner: str, seed: int, factor: float) -> float:
    random = np.random.default_rng(seed)
    drift = DRIFT_AT + seed
    rows, late = random.random((drift + PATIENCE, 3)), np.arange(drift + PATIENCE) >= drift
    labels = 3 * rows[:, 0] + random.normal(size=len(rows)) * np.where(late, factor, 1)
    model = Model(["a", "b", "c"], "y", task="regression", learner=learner)
    return delay(model, rows, labels, drift)


def print_delays(change: str, cause: str, found: list[float]) -> None:
    shares = (f"{np.mean(np.array(found) <= limit):.0%}" for limit in (DEADLINE, 2 * DEADLINE))
    print(f"| {change} | {cause} | {np.median(found):.0f} | {' | '.join(shares)} |", flush=True)


def count_events(job: Evaluation) -> np.ndarray:
    """Labels, falls, and events of all kinds."""
    answers = (job.model.process(piece.batch) for piece in pieces(job.source, job.model.schema))
    kinds = [event.kind for each in answers for event in each.drift_events]
    return np.array([job.model.examples_learned, kinds.count("fell"), len(kinds)])


def print_counts(stream: str, counts: np.ndarray) -> None:
    labels, falls, events = counts.tolist()
    rate = falls * QUIET_LABELS / labels
    print(f"| {stream} | {labels:,} | {falls} | {events} | {rate:.2f} |", flush=True)


def print_cost() -> None:
    random = np.random.default_rng(0)
    schema = Model([f"x{number}" for number in range(8)], "y").schema
    for rows in (1, 4000):
        calls = min(50_000, 4_000_000 // rows)
        values, labels = random.random((8, rows)), np.zeros(rows)
        answers = 1.0 * (random.random((calls, rows)) < 0.2)
        watch, batch, start = DriftWatch(schema), Batch(values, labels, {}), time.process_time()
        for predictions in answers:
            watch.record(batch, predictions)
        spent = 1e6 * (time.process_time() - start) / calls
        print(f"Watching {rows:,} row(s) of 8 features takes {spent:.1f} µs a call.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--learner", default="oga")
    parser.add_argument("--seeds", type=int, default=100, help="a tenth run stationary streams")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    learner, seeds = arguments.learner, range(arguments.seeds)
    options = learner_options(None, learner, [])

    print(f"| Change | Cause | {HEADINGS}")
    for accuracy in (0.7, 0.8, 0.9, 0.99):
        for cause, learnable in ("more noise", False), ("a moved threshold", True):
            found = [class_drift(learner, seed, accuracy, learnable) for seed in seeds]
            print_delays(f"Accuracy {accuracy:.0%} to {accuracy - 0.1:.0%}", cause, found)
    for factor in (1.3, 2):
        found = [number_drift(learner, seed, factor) for seed in seeds]
        print_delays(f"MAE times {factor}", "more noise", found)

    print("\n| Stream | Labels | Falls | Events | Falls per 100,000 |\n|---|--:|--:|--:|--:|")
    for spec in STATIONARY:
        specs = (f"{spec},seed={seed}" for seed in seeds[::10])
        jobs = (Evaluation(each, ColumnChoices(), options, QUIET_LABELS) for each in specs)
        print_counts(f"`{spec}`", sum(map(count_events, jobs)))
    if data := arguments.data:
        for table in json.loads((data / "manifest.json").read_text(encoding="utf-8")):
            if table["kind"] in ("stream", "regression"):
                task = "regression" if table["kind"] == "regression" else "classification"
                choices = ColumnChoices(table["target"], task, table["nominal_columns"])
                job = Evaluation(str(data / f"{table['name']}.csv.gz"), choices, options)
                print_counts(table["name"], count_events(job))
    print()
    print_cost()


if __name__ == "__main__":
    main()
