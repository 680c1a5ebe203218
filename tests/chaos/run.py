"""One stream served twice on three brokers, calmly and through faults, and the difference."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from random import Random

from driftline.admin.export import committed_pipeline
from driftline.broker.cluster import Cluster
from tests.chaos.faults import SESSION_SECONDS, Faults
from tests.chaos.streams import SHARDS, STREAMS
from tests.consumer.deployment import Deployment, Tail, wait_until
from tests.kafka.launcher import bootstrap_servers, running_nodes

READS_BETWEEN_FAULTS = 20


@dataclass(frozen=True)
class Outcome:
    """What a read_committed reader saw while the service ran, and the models that it left."""

    predictions: list[bytes]
    rejected_offsets: list[int]
    models: list[bytes]


@dataclass(frozen=True)
class Report:
    faults: Counter[str]
    rollbacks: int
    seconds: float
    predictions: int
    rejections: int
    examples_learned: int
    lost: int
    doubled: int
    different_predictions: int
    different_models: int

    @property
    def passed(self) -> bool:
        return not (
            self.lost or self.doubled or self.different_predictions or self.different_models
        )


def run_chaos(
    stream: str,
    events: int,
    faults: int,
    seed: int,
    folder: Path,
    tell: Callable[[str], object] = print,
) -> Report:
    """The seed fixes the faults and their order. Where each lands is up to the scheduler."""
    with running_nodes([None] * 3) as nodes:
        cluster = Cluster({"bootstrap.servers": bootstrap_servers(nodes)})
        wait_until(lambda: len(cluster.admin.list_topics(timeout=60).brokers) == len(nodes))
        calm, troubled = Deployment(cluster, folder), Deployment(cluster, folder)
        calm.settings["kafka"]["session.timeout.ms"] = 1000 * SESSION_SECONDS
        due, backtest = STREAMS[stream](calm, events, seed, folder)
        troubled.settings = {**calm.settings, "name": troubled.name}
        try:
            calm.start_replica()
            with closing(Tail(calm)) as tail:
                expected = _finish(calm, tail, due)
            # Where there is a backtest, the troubled run answers to that.
            expected = replace(expected, predictions=backtest or expected.predictions)
            started, random, allowance = time.monotonic(), Random(seed), folder / "allowance"
            share = events // (faults + 1)
            paced = [sys.executable, "-m", "tests.chaos.paced_replica", allowance]
            paced.append(str(2 * share // READS_BETWEEN_FAULTS))
            _allow(allowance, 0)
            mischief = Faults(troubled, nodes, lambda: troubled.start_replica(paced), random)
            plan = list(islice(cycle(mischief.kinds), faults))
            random.shuffle(plan)
            with closing(Tail(troubled)) as tail:
                for number, kind in enumerate(plan):
                    mischief.wait_until_mended()
                    _allow(allowance, (number + 1) * share)
                    reached = tail.wait_for(int((number + random.uniform(0.1, 0.5)) * share))
                    tell(f"{time.monotonic() - started:4.0f} s, {reached:,} predictions: {kind}")
                    mischief.kinds[kind]()
                _allow(allowance, sys.maxsize)
                mischief.wait_until_mended()
                found = _finish(troubled, tail, due)
            rollbacks = sum(len(replica.logged("Rolling back")) for replica in troubled.replicas)
        finally:
            calm.kill_replicas()
            troubled.kill_replicas()
    seconds = time.monotonic() - started
    return Report(Counter(plan), rollbacks, seconds, **_compare(found, expected, events))


def _allow(allowance: Path, offset: int) -> None:
    draft = allowance.with_suffix(".new")
    draft.write_text(str(offset))
    draft.replace(allowance)


def _finish(deployment: Deployment, tail: Tail, predictions_due: int) -> Outcome:
    with suppress(AssertionError):  # What never comes is counted as lost.
        tail.wait_for(predictions_due)
    for replica in deployment.replicas:
        if replica.process.poll() is None:
            replica.wait_for("Starting")
            assert replica.terminate() == 0
    tail.drain()
    predictions = [value.replace(deployment.name.encode(), b"") for value in tail.values]
    rejected = [rejection["offset"] for rejection in deployment.read("rejected")]
    models = [committed_pipeline(deployment.cluster, deployment.config, n) for n in range(SHARDS)]
    return Outcome(predictions, rejected, [model.to_bytes() for model in models])


def _compare(found: Outcome, expected: Outcome, events: int) -> dict[str, int]:
    answered, learned = Counter(found.rejected_offsets), {}
    for prediction in map(json.loads, found.predictions):
        answered[prediction["offset"]] += 1
        learned[prediction["shard"]] = prediction["examples_learned"]
    return {
        "predictions": len(found.predictions),
        "rejections": len(found.rejected_offsets),
        "examples_learned": sum(learned.values()),
        "lost": events - len(answered),
        "doubled": answered.total() - len(answered),
        "different_predictions": len(set(found.predictions) - set(expected.predictions)),
        "different_models": sum(a != b for a, b in zip(found.models, expected.models, strict=True)),
    }
