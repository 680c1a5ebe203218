"""Whether OGA's probabilities stay honest when only chargebacks are reported."""

from statistics import fmean

import numpy as np
import polars as pl

from benchmarks.run import Figures, Run
from driftline import LateLabels, Model

HOUR, DAY = 3_600_000, 86_400_000
# Ten days of payments, a wait of two, and chargebacks within it.
HOURLY, HOURS, WAIT_DAYS, FRAUD_RATE = 4000, 240, 2, 0.01
TIMELESS = {"amount": "numeric", "age": "numeric", "country": "nominal"}
# A feature that moves with time tempts a learner that keeps a rare class for longer.
FEATURES = [TIMELESS | {"hour": "numeric"}, TIMELESS]
STORES, SEEDS = {"Holds the whole wait": None, "A quarter of it": 4, "A twentieth": 20}, 2


def payment_stream(seed: int, hourly: int) -> tuple[pl.DataFrame, np.ndarray]:
    rng, count = np.random.default_rng(seed), hourly * HOURS
    amount, age = rng.lognormal(3.5, 1.1, count).round(2), rng.exponential(400, count).round()
    hour, country = np.arange(count) // hourly % 24, rng.integers(0, 8, count)
    risk = np.exp(0.9 * np.log(amount) + 1.8 * (age < 30) + 1.2 * (country >= 6) + 0.7 * (hour < 5))
    fraud = rng.random(count) < FRAUD_RATE * risk / risk.mean()
    countries = np.array(["US", "GB", "DE", "FR", "ES", "JP", "BR", "AU"])[country]
    return pl.DataFrame({"amount": amount, "hour": hour, "age": age, "country": countries}), fraud


def ratio(features: dict, divisor: int | None, seed: int, hourly: int) -> float:
    """Over the second half, the mean predicted probability over the true rate."""
    frame, fraud = payment_stream(seed, hourly)
    model = Model(features, "fraud", classes=["0", "1"])
    limit = divisor and hourly * 24 * WAIT_DAYS // divisor
    late = LateLabels(model, default=0, wait=f"{WAIT_DAYS}d", max_pending=limit)
    times, frauds = np.arange(len(frame)) * HOUR // hourly, np.flatnonzero(fraud)
    delays = np.random.default_rng(seed).integers(0, WAIT_DAYS * DAY - HOUR, len(frauds))
    reported_hour, probabilities = (times[frauds] + delays) // HOUR, []
    for hour in range(HOURS):
        ids = np.arange(hour * hourly, (hour + 1) * hourly)
        probabilities.append(late.predict(frame[ids], ids, times[ids]).probabilities[:, 1].mean())
        due = frauds[reported_hour == hour]
        late.learn(due, np.ones(len(due)), np.full(len(due), times[ids[-1]]))
    return fmean(probabilities[HOURS // 2 :]) / fraud[len(fraud) // 2 :].mean()


def measure(run: Run) -> Figures:
    grid = {}
    for store, divisor in STORES.items():
        ratios = [
            ratio(features, divisor, seed, run.size(HOURLY))
            for features in FEATURES
            for seed in range(SEEDS)
        ]
        grid[store] = {"Lowest": min(ratios), "Highest": max(ratios)}
    return {"stores": grid}
