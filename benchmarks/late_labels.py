"""Late labels: what pending events cost, whether probabilities stay honest, and accuracy.

    python -m benchmarks.late_labels cost [--pending 1000000] [--features 8]
    python -m benchmarks.late_labels takeover [--pending 1000000] [--features 8]
    python -m benchmarks.late_labels payments [--learner KIND]
    python -m benchmarks.late_labels accuracy DATA_FOLDER [--learner KIND[:KEY=VALUE,...]]...

The folder holds manifest.json, peers.csv and a NAME.csv.gz for each table. `cost` runs in this
process. `takeover` starts a real broker, and its times are by the wall clock. Both need Linux.
"""

import argparse
import json
import re
import resource
import time
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import polars as pl

from driftline import LateLabels, Model
from driftline.broker.cluster import Cluster
from driftline.evaluation.choices import choose_learners
from driftline.evaluation.delay import Delayed
from driftline.evaluation.job import Evaluation, Outputs
from driftline.inference.sample import ColumnChoices
from driftline.model.join.join import Join
from driftline.model.join.keys import id_keys
from driftline.model.models import warm_up
from driftline.records.batch import Batch
from driftline.records.labels import EVENT, LABEL, Arrivals, LabelOptions
from driftline.records.schema import Schema
from tests.consumer.pipeline import Pipeline, Replica, get, wait_until
from tests.kafka.launcher import running_kafka

DELAY, PEER = 500, "moa-arf100"
STEP = 4000
HOUR, DAY = 3_600_000, 86_400_000
# 4,000 payments an hour for 10 days, a wait of two, and chargebacks within it.
PAYMENT_HOURS, WAIT_DAYS, FRAUD_RATE = 240, 2, 0.01
PAYMENT_FEATURES = {"amount": "numeric", "hour": "numeric", "age": "numeric", "country": "nominal"}


def resident_mib(process: int | str = "self") -> float:
    return (
        int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
    )


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(task):
    start = time.process_time()
    return task(), time.process_time() - start


def cost(arguments: argparse.Namespace) -> None:
    """Features are random doubles, which is the worst case for a checkpoint."""
    pending, rng = arguments.pending, np.random.default_rng(0)
    warm_up("oga", late_labels=True)
    model = Model([f"x{n}" for n in range(arguments.features)], "y")
    late = LateLabels(model, max_pending=pending)
    rows = rng.random((STEP, arguments.features))
    model.learn(rows, rows[:, 0] > 0.5)
    before = resident_mib()
    for first in range(0, pending, STEP):
        late.predict(rng.random(rows.shape), [f"p{n}" for n in range(first, first + STEP)])
    held = resident_mib() - before
    saved, saving = timed(model.to_bytes)
    peak = peak_mib() - before
    loaded, loading = timed(lambda: Model.from_bytes(saved))
    assert loaded.join_status().pending_events == pending
    print(f"{pending:,} pending events of {arguments.features} features")
    print(f"  memory      {held:,.0f} MiB, and {peak:,.0f} MiB at the peak of a checkpoint")
    print(f"  checkpoint  {len(saved) / 2**20:,.0f} MiB in {saving:.2f} CPU-seconds")
    print(f"  recovery    {loading:.2f} CPU-seconds")
    for delay in (DELAY, pending - 1):
        each = join_seconds(model.schema, delay, pending)
        print(f"  the join    {each * 1e9:,.0f} ns for an event and its label, {delay:,} rows late")


def join_seconds(schema: Schema, delay: int, limit: int) -> float:
    """Hashing the ids included, and learning left out."""
    join, seconds, events = Join(schema, LabelOptions(max_pending=limit), 3), 0.0, 250 * STEP
    batch = Batch(np.zeros((len(schema.features), 2 * STEP)), np.tile([np.nan, 1.0], STEP), {})
    roles, times = np.tile(np.array([EVENT, LABEL], np.uint8), STEP), np.zeros(2 * STEP, np.int64)
    for first in range(0, delay + events, STEP):
        ids = [f"p{max(0, n - lag)}" for n in range(first, first + STEP) for lag in (0, delay)]
        start = time.process_time()
        joined = join.process(batch, Arrivals(id_keys(ids), times, roles))
        joined.keep_notes()
        joined.served(np.zeros((3, len(joined.late))))
        seconds += (time.process_time() - start) * (first >= delay)
    return seconds / events


def takeover(arguments: argparse.Namespace) -> None:
    """From a signal to the owner until its standby has committed a prediction."""
    pending, names = arguments.pending, [f"x{n}" for n in range(arguments.features)]
    rng = np.random.default_rng(0)

    def events(first: int, count: int) -> list[bytes]:
        rows = enumerate(rng.random((count, len(names))).tolist(), first)
        return [msgspec.json.encode(dict(zip(names, row, strict=True), id=n)) for n, row in rows]

    with running_kafka() as brokers, TemporaryDirectory() as folder:
        pipeline = Pipeline(Cluster({"bootstrap.servers": brokers}), Path(folder))
        pipeline.settings |= {
            "kafka": pipeline.cluster.settings,
            "features": dict.fromkeys(names, "numeric"),
            "labels": {"topic": "labels", "max_pending": pending},
        }
        pipeline.send_labels([])
        for first in range(0, pending, 25 * STEP):
            pipeline.send(events(first, min(25 * STEP, pending - first)))
        try:
            owner = pipeline.start_replica()
            wait_until(lambda: scraped(owner, "pending_events") == pending)
            print(f"{pending:,} pending: {resident_mib(owner.process.pid):,.0f} MiB resident")
            for number, (signal, stop) in enumerate(
                {"SIGTERM": "terminate", "kill -9": "kill"}.items()
            ):
                standby = pipeline.start_replica()
                standby.wait_for("Ready")
                time.sleep(3)  # for the group to settle
                start = time.monotonic()
                getattr(owner.process, stop)()
                owner.process.wait()
                ended = time.monotonic() - start
                pipeline.send(events(pending + number, 1))
                wait_until(lambda replica=standby: scraped(replica, "predictions_total"))
                size = scraped(owner := standby, "checkpoint_size_bytes") / 2**20
                print(
                    f"{signal}: ended after {ended:.1f} s, predicting again after "
                    f"{time.monotonic() - start:.1f} s, from a checkpoint of {size:,.0f} MiB"
                )
        finally:
            pipeline.kill_replicas()


def scraped(replica: Replica, name: str) -> float:
    page = get(replica.wait_for("Starting")["port"], "/metrics")[1]
    return sum(map(float, re.findall(rf"^driftline_{name}{{.*}} (.*)$", page, re.MULTILINE)))


def payment_stream(seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    rng, count = np.random.default_rng(seed), STEP * PAYMENT_HOURS
    amount, age = rng.lognormal(3.5, 1.1, count).round(2), rng.exponential(400, count).round()
    hour, country = np.arange(count) // STEP % 24, rng.integers(0, 8, count)
    risk = np.exp(0.9 * np.log(amount) + 1.8 * (age < 30) + 1.2 * (country >= 6) + 0.7 * (hour < 5))
    fraud = rng.random(count) < FRAUD_RATE * risk / risk.mean()
    countries = np.array(["US", "GB", "DE", "FR", "ES", "JP", "BR", "AU"])[country]
    return pl.DataFrame({"amount": amount, "hour": hour, "age": age, "country": countries}), fraud


def settled_rates(
    options, features: dict, max_pending: int | None, seed: int
) -> tuple[float, float, float]:
    """Over the second half: the true rate, the mean predicted probability, and the share kept."""
    frame, fraud = payment_stream(seed)
    schema = Schema(features=features, target={"name": "fraud", "classes": ["0", "1"]})
    model = Model.from_schema(schema, options)
    late = LateLabels(model, default=0, wait=f"{WAIT_DAYS}d", max_pending=max_pending)
    times, frauds = np.arange(len(frame)) * HOUR // STEP, np.flatnonzero(fraud)
    delays = np.random.default_rng(seed).integers(0, WAIT_DAYS * DAY - HOUR, len(frauds))
    reported_hour, probabilities = (times[frauds] + delays) // HOUR, []
    for hour in range(PAYMENT_HOURS):
        ids = np.arange(hour * STEP, (hour + 1) * STEP)
        probabilities.append(late.predict(frame[ids], ids, times[ids]).probabilities[:, 1].mean())
        due = frauds[reported_hour == hour]
        late.learn(due, np.ones(len(due)), np.full(len(due), times[ids[-1]]))
    predicted = fmean(probabilities[PAYMENT_HOURS // 2 :])
    return fraud[len(fraud) // 2 :].mean(), predicted, late.status.sampled_share


def payments(arguments: argparse.Namespace) -> None:
    needed = STEP * 24 * WAIT_DAYS
    print(f"Only chargebacks are reported, and the wait holds {needed:,} payments.\n")
    print("| Learner | Features | max_pending | Seed | Kept | True rate | Predicted | Ratio |")
    print(f"|---|---|{'--:|' * 6}")
    # A feature that moves with time tempts a learner that keeps a rare class for longer.
    timeless = {name: kind for name, kind in PAYMENT_FEATURES.items() if name != "hour"}
    for (name, options), (title, features), limit, seed in product(
        choose_learners(None, arguments.learner, []).items(),
        {"all": PAYMENT_FEATURES, "no hour": timeless}.items(),
        (None, needed // 4, needed // 20),
        range(arguments.seeds),
    ):
        true, predicted, kept = settled_rates(options, features, limit, seed)
        figures = f"{kept:.0%} | {true:.2%} | {predicted:.2%} | {predicted / true:.2f}"
        print(f"| {name} | {title} | {limit or 'default'} | {seed} | {figures} |", flush=True)


def accuracy(arguments: argparse.Namespace) -> None:
    manifest = json.loads((arguments.data / "manifest.json").read_text(encoding="utf-8"))
    tables = {table["name"]: table for table in manifest}
    peers = pl.read_csv(arguments.data / "peers.csv").filter(delay=DELAY)
    learners, rows = choose_learners(None, arguments.learner, []), []
    for name, count in peers.filter(peer=PEER).select("data", "rows").rows():
        path, table = str(arguments.data / f"{name}.csv.gz"), tables[name]
        choices = ColumnChoices(table["target"], "classification", table["nominal_columns"])
        scores = {}
        for title, options in learners.items():
            job = Evaluation(path, choices, options, count)
            summary = job.run(Outputs(), protocol=Delayed(label_delay=DELAY))
            scores[title] = 100 * summary["accuracy"]
        rows.append((name, scores | dict(peers.filter(data=name).select("peer", "score").rows())))
    columns = list(rows[0][1])
    rows.append(("**Mean**", {c: fmean(scores[c] for _, scores in rows) for c in columns}))
    print(f"Accuracy in percent, with labels {DELAY} rows late.\n")
    print(f"| Stream | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, scores in rows:
        print(f"| {name} | {' | '.join(f'{scores[column]:.1f}' for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    commands = {
        part: parts.add_parser(part.__name__) for part in (cost, takeover, payments, accuracy)
    }
    for part, command in commands.items():
        command.set_defaults(run=part)
    for part in (cost, takeover):
        commands[part].add_argument("--pending", type=int, default=1_000_000)
        commands[part].add_argument("--features", type=int, default=8)
    commands[payments].add_argument("--learner", action="append")
    commands[payments].add_argument("--seeds", type=int, default=3)
    commands[accuracy].add_argument("--learner", action="append")
    commands[accuracy].add_argument("data", type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
