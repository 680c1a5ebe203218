"""Memory, latency and takeover with millions of keys in history, when checkpoints cost most.

The state topic starts with a base and as many changes as it can have. So the service writes a new
base while it is timed, and the standby has the most to read.
"""

import random
import signal
import time
from collections.abc import Callable
from itertools import count

import numpy as np

from benchmarks.draining import running_broker
from benchmarks.live_stream import RATE, LiveStream
from benchmarks.processes import peak_mib
from benchmarks.run import Figures, Run
from benchmarks.sections.handover import scraped
from benchmarks.sections.takeover import time_takeover
from driftline.consumer.shard import Shard
from driftline.consumer.state.offsets import offsets_output
from driftline.consumer.topics import create_own_topics
from driftline.records.metadata import EVENT
from tests.consumer.deployment import Deployment, wait_until

KEYS, AT_ONCE, SETTLING_SECONDS, SECONDS = 5_000_000, 50_000, 5, 20
FEATURES = {"amount": "numeric", "card": "entity", "shop": "entity"}
_STEP_MILLISECONDS = 3_600_000


def write_checkpoint(deployment: Deployment, each_entity: int) -> None:
    """Whole numbers are their own codes, so these are the keys of the live events."""
    shard, chance = Shard.fresh(deployment.config, 0), np.random.default_rng(0)
    history, producer = shard.pipeline.tables()["history"], deployment.cluster.producer()
    start = 1000 * time.time() - 1000 * _STEP_MILLISECONDS

    def see(step: int, keys: np.ndarray) -> None:
        values = np.array([chance.lognormal(3, 1, len(keys)), keys, keys])
        times = start + _STEP_MILLISECONDS * (step + np.linspace(0, 1, len(keys)))
        labels = 1.0 * (chance.random(len(keys)) < 0.05)
        history.process(values, labels, np.full(len(keys), EVENT), times, times)

    def save() -> None:
        shard.checkpointer.must_save = True  # No log has moved, so it seems saved.
        for output in shard.save():
            output.send(producer)
            producer.flush()

    create_own_topics(deployment.cluster, deployment.config)
    steps, size = count(), min(AT_ONCE, each_entity)
    for _ in range(2):
        for keys in np.array_split(chance.permutation(each_entity), each_entity // size):
            see(next(steps), keys)
    save()
    while shard.manifest.tables.later_bytes < shard.manifest.tables.base_bytes:
        see(next(steps), chance.integers(each_entity, size=size))
        save()
    offsets_output(deployment.config, 0, shard.commit_metadata()).send(producer)
    producer.flush()


def event_maker(keys: int) -> Callable[[], dict]:
    chance = random.Random(0)

    def event() -> dict:
        card, shop, amount = *chance.choices(range(keys // 2), k=2), chance.lognormvariate(3, 1)
        return {"card": card, "shop": shop, "amount": amount, "fraud": int(amount > 100)}

    return event


def measure(run: Run) -> Figures:
    keys = run.size(KEYS)
    settings = {"features": FEATURES, "history": {"max_keys": keys}}
    with running_broker(timers="") as broker, broker.deployment(**settings) as deployment:
        write_checkpoint(deployment, keys // 2)
        owner, stream = deployment.start_replica(), LiveStream(deployment, event_maker(keys))
        wait_until(owner.shards)
        standby = deployment.start_replica()
        standby.wait_for("Ready")
        wait_until(lambda: owner.shards() or standby.shards())
        if standby.shards():  # The group may prefer the newcomer.
            owner, standby = standby, owner
        first, stop = RATE * SETTLING_SECONDS, RATE * (SETTLING_SECONDS + run.size(SECONDS))
        with stream.flowing():
            wait_until(lambda: len(stream.answered) >= stop)
            peak, stored = peak_mib(owner.process.pid), scraped(owner, "checkpoint_size_bytes")
            takeover = time_takeover(stream, owner, signal.SIGKILL)
        assert scraped(standby, "history_keys") == keys
        peak = max(peak, peak_mib(standby.process.pid))
    median, p99, worst = np.percentile(1000 * stream.latencies()[first:stop], [50, 99, 100])
    found = {"Peak MiB": peak, "On the topic, MiB": stored / 2**20, "Median, ms": median}
    return {"keys": {f"{keys:,}": found | {"p99": p99, "Worst": worst, "Takeover, s": takeover}}}
