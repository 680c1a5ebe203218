"""How soon OGA's drift events come, and how often they are false."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from benchmarks.run import Figures, Run
from driftline import Model
from driftline.autoconfig.sample import ColumnChoices
from driftline.evaluation.job import Evaluation
from driftline.evaluation.records import pieces
from driftline.learners.options import OgaOptions
from driftline.sources.open import open_source

DRIFT_AT, DEADLINE, PATIENCE = 10_000, 500, 3000
SEEDS, QUIET_SEEDS, QUIET_LABELS = 100, 10, 100_000
PART_SEEDS, QUIET_DAYS, SHOPS, MONDAY = 20, 100, 200, 1_704_067_200
BLIND_AT = 100_000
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


def halving(seed: int, learner: str) -> list[float]:
    """False falls, days to the first event, and the shops that two days name, rightly and not."""
    day = QUIET_DAYS + seed % 7
    specs = f"shops:seed={seed},halve_day={day},halved=0.05", f"shops:seed={seed}"
    frame, steady = (pl.concat(open_source(s, rows=SHOPS * (day + 2)).frames()) for s in specs)
    halved = set(frame.filter(frame["sales"] != steady["sales"])["shop_id"])
    types = {
        "time": "timestamp",
        "shop_id": "entity",
        "location": "nominal",
        "promotion": "nominal",
    }
    model = Model(types, "sales", task="regression", time="time", learner=learner)
    false = sum(each.kind == "fell" for each in model.learn(frame[: SHOPS * day]).drift_events)
    events = [each for each in model.learn(frame[SHOPS * day :]).drift_events if each.entities]
    named = {key.key for each in events for key in each.entities.keys}
    days = events[0].examples_learned / SHOPS - day if events else np.inf
    return [false, days, len(named & halved), len(named - halved)]


def rhythm(seed: int, task: str, per_hour: int, timed: bool) -> list[float]:
    """Noise swings by half in a day and doubles on Saturdays. On a Wednesday it doubles for good.

    Returns the false falls in the first week and after it, and the hours to the true one.
    """
    random, hours = np.random.default_rng(seed), np.arange(24 * (QUIET_DAYS + 3)).repeat(per_hour)
    noise = (1 + (hours // 24 % 7 == 5)) * (1 + 0.5 * np.sin(hours * np.pi / 12))
    noise[hours >= 24 * QUIET_DAYS] *= 2
    x = random.random(len(hours))
    if task == "regression":
        labels = 3 * x + noise * random.normal(size=len(x))
    else:
        labels = (x > 0.5) ^ (random.random(len(x)) < 0.07 * noise)
    model = Model({"x": "numeric", **({"at": "timestamp"} if timed else {})}, "y", task=task)
    events = model.learn(pl.DataFrame({"x": x, "at": MONDAY + 3600 * hours}), labels).drift_events
    at = np.array([each.examples_learned / per_hour for each in events if each.kind == "fell"])
    false = np.histogram(at, [0, 24 * 7, 24 * QUIET_DAYS])[0]
    return [*false, min(at[at > 24 * QUIET_DAYS] - 24 * QUIET_DAYS, default=np.inf)]


def blindness(seed: int, share: float) -> list[float]:
    """The false falls, and then the rare labels until a fall, once a feature stops showing them."""
    random, rows = np.random.default_rng(seed), BLIND_AT + int(200 / share)
    labels, values = random.random(rows) < share, random.normal(size=(rows, 3))
    values[:BLIND_AT, 0] += 2.5 * labels[:BLIND_AT]
    events = Model(["a", "b", "c"], "y").learn(values, labels).drift_events
    at = [each.examples_learned for each in events if each.kind == "fell"]
    delays = [labels[BLIND_AT:row].sum() for row in at if row > BLIND_AT]
    return [len(at) - len(delays), min(delays, default=np.inf)]


def parts(seeds: range) -> Figures:
    shops, rhythms, rare = {}, {}, {}
    for learner in ("oga", "ensemble"):
        false, days, right, wrong = np.transpose([halving(seed, learner) for seed in seeds])
        shops[learner] = {
            "False falls in 100 days": false.mean(),
            "Days to the first names, at most": days.max(),
            "Named in two days, of ten": right.mean(),
            "Fewest": right.min(),
            "Named wrongly": wrong.mean(),
        }
    for task in ("regression", "classification"):
        for per_hour, timed in (30, False), (30, True), (200, False), (200, True):
            runs = [rhythm(seed, task, per_hour, timed) for seed in seeds[:5]]
            first, later, hours = np.transpose(runs)
            rhythms[f"{task}, {per_hour} an hour, {'with' if timed else 'no'} timestamp"] = {
                "False falls, first week": first.mean(),
                "In the next 93 days": later.mean(),
                "Found within a day, %": 100 * np.mean(hours <= 24),
            }
    for share in (0.002, 0.01, 0.05):
        false, delays = np.transpose([blindness(seed, share) for seed in seeds])
        rare[f"{share:.1%}"] = {
            f"False falls per {BLIND_AT:,} labels": false.mean(),
            "Median delay, rare labels": np.median(delays),
            "Found within 200, %": 100 * np.mean(np.isfinite(delays)),
        }
    return {"shops": shops, "rhythm": rhythms, "rare": rare}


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
    return {"delays": delays, "alarms": alarms, **parts(range(run.size(PART_SEEDS)))}
