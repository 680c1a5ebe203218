"""How long one replica takes to restore many shards, each of which has a model."""

import time

from benchmarks.draining import running_broker
from benchmarks.run import Figures, Run
from tests.consumer.deployment import Deployment, payments, wait_until

SHARDS, EVENTS_EACH = (32, 1024), 100


def seconds_to_take_over(deployment: Deployment) -> float:
    replica = deployment.start_replica()
    replica.wait_for("Taking over")
    started = time.monotonic()
    replica.wait_for("Ready")
    return time.monotonic() - started


def measure(run: Run) -> Figures:
    grid = {}
    with running_broker() as broker:
        for shards in map(run.size, SHARDS):
            with broker.deployment(shards=shards) as deployment:
                deployment.send(payments(events := EVENTS_EACH * shards))
                new = seconds_to_take_over(deployment)
                wait_until(lambda: deployment.committed(deployment.input).offset == events)
                assert deployment.replicas[-1].terminate() == 0
                grid[f"{shards:,}"] = {"New": new, "Restored": seconds_to_take_over(deployment)}
    return {"shards": grid}
