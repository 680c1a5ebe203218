"""How soon OGA's drift events come, and how often they are false."""

from collections.abc import Iterable

import numpy as np

from benchmarks.run import Figures, Run
from driftline import Model
from driftline.autoconfig.sample import ColumnChoices
from driftline.evaluation.job import Evaluation
from driftline.evaluation.records import pieces
from driftline.learners.options import OgaOptions

DRIFT_AT, DEADLINE, PATIENCE = 10_000, 500, 3000
SEEDS, QUIET_SEEDS, QUIET_LABELS = 100, 10, 100_000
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


def delay(model: Model, rows: np.ndarray, labels: np.ndarray, drift: int) -> float:
    events = model.learn(rows, labels).drift_events
    falls = (each.examples_learned - drift for each in events if each.kind == "fell")
    return next((labels for labels in falls if labels > 0), np.inf)


def class_drift(seed: int, accuracy: float, learnable: bool) -> float:
    """A threshold under label noise. It moves, or the noise grows, so as to cost ten points."""
    random = np.random.default_rng(seed)
    drift = DRIFT_AT + seed
    rows, late = random.random((drift + PATIENCE, 3)), np.arange(drift + PATIENCE) >= drift
    moved = 0.1 / (2 * accuracy - 1) * (late & learnable)
    flipped = random.random(len(rows)) < 1 - accuracy + 0.1 * (late & (not learnable))
    labels = (rows[:, 0] > 0.4 + moved) ^ flipped
    return delay(Model(["a", "b", "c"], "y"), rows, labels, drift)


def number_drift(seed: int, factor: float) -> float:
    random = np.random.default_rng(seed)
    drift = DRIFT_AT + seed
    rows, late = random.random((drift + PATIENCE, 3)), np.arange(drift + PATIENCE) >= drift
    labels = 3 * rows[:, 0] + random.normal(size=len(rows)) * np.where(late, factor, 1)
    model = Model(["a", "b", "c"], "y", task="regression")
    return delay(model, rows, labels, drift)


def summary(delays: Iterable[float]) -> dict[str, float]:
    found = np.fromiter(delays, float)
    shares = {f"Within {limit:,}": np.mean(found <= limit) for limit in (DEADLINE, 2 * DEADLINE)}
    return {"Median delay, labels": np.median(found), **shares}


def falls(source: str, labels: int) -> int:
    job = Evaluation(source, ColumnChoices(), OgaOptions(), labels)
    answers = (
        job.trial.pipeline.process(piece.batch) for piece in pieces(job.source, job.model.schema)
    )
    return sum(event.kind == "fell" for each in answers for event in each.drift_events)


def measure(run: Run) -> Figures:
    seeds, delays, alarms = range(run.size(SEEDS)), {}, {}
    for accuracy in (0.99, 0.9, 0.8, 0.7):
        for cause, learnable in ("more noise", False), ("a moved threshold", True):
            found = (class_drift(seed, accuracy, learnable) for seed in seeds)
            delays[f"Ten points from {accuracy:.0%}, by {cause}"] = summary(found)
    for factor in (1.3, 2):
        delays[f"MAE times {factor}"] = summary(number_drift(seed, factor) for seed in seeds)
    for spec in STATIONARY:
        sources = [f"{spec},seed={10 * seed}" for seed in range(run.size(QUIET_SEEDS))]
        counts = [falls(source, QUIET_LABELS) for source in sources]
        alarms[f"`{spec}`"] = {f"Falls per {QUIET_LABELS:,} labels": np.mean(counts)}
    return {"delays": delays, "alarms": alarms}
