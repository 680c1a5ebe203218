"""Edits of a model's config on real Kafka, undisturbed and again with kill -9 at random moments.

Orders are sent between the edits, so each edit falls at the same offset in both runs.
"""

import json
import random
import time
from contextlib import closing

from benchmarks.draining import Broker, running_broker
from benchmarks.run import Figures, Run
from benchmarks.sections.handover import scraped
from benchmarks.sections.live_changes import DELAY, SETTINGS
from tests.consumer.deployment import Deployment, Tail, wait_until
from tests.consumer.edits import EDITS, FIRST, Orders

# Orders after each edit, and kills during each edit and each run of orders.
ORDERS, KILLS = 30_000, 2
# From being given the shard, about as long as an edit or a run of orders takes.
WORKING_SECONDS = 0.8
_QUICK_SESSION = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 100}


def send_orders(deployment: Deployment, orders: Orders, numbers: range, start: int) -> None:
    labelled = range(max(DELAY, numbers.start), numbers.stop)
    events = [json.dumps(orders.event(number)) for number in numbers]
    labels = [json.dumps(orders.label(number - DELAY)) for number in labelled]
    deployment.send(events, timestamps=[start + number for number in numbers])
    deployment.send_labels(labels, timestamps=[start + number for number in labelled])


def work_through(deployment: Deployment, kills: int, chance: random.Random) -> None:
    """Kill so many replicas at work, and let one more finish."""
    for _ in range(kills):
        replica = deployment.start_replica()
        replica.wait_for("Taking over")
        time.sleep(chance.uniform(0, WORKING_SECONDS))
        replica.kill()
    replica = deployment.start_replica()
    replica.wait_for("Ready")
    left = "config_pending", "lag_events"
    for _ in range(2):  # The figures of one moment may lie between two steps.
        time.sleep(0.5)
        wait_until(lambda: not any(scraped(replica, name) for name in left))
    assert replica.terminate() == 0


def predictions(broker: Broker, each: int, kills: int, start: int) -> list[dict]:
    orders, chance = Orders(each * (1 + len(EDITS))), random.Random(0)
    settings = SETTINGS | FIRST | {"kafka": broker.cluster.settings | _QUICK_SESSION}
    settings["labels"] = settings["labels"] | {"topic": f"returns-{start}-{kills}"}
    with broker.deployment(**settings) as deployment:
        for step, edit in enumerate([{}, *(edit for edit, _ in EDITS.values())]):
            if edit:
                deployment.settings |= edit
                work_through(deployment, kills, chance)
            send_orders(deployment, orders, range(step * each, (step + 1) * each), start)
            work_through(deployment, kills, chance)
        with closing(Tail(deployment)) as tail:
            tail.drain()
    return [json.loads(value) | {"model": None} for value in tail.values]


def measure(run: Run) -> Figures:
    each, start = run.size(ORDERS), int(1000 * time.time()) - 3_600_000
    with running_broker() as broker:
        calm, killed = (predictions(broker, each, kills, start) for kills in (0, KILLS))
    assert len(calm) == each * (1 + len(EDITS)), "the undisturbed run was cut short"
    ids = {prediction["id"] for prediction in killed}
    row = {
        "Orders": len(calm),
        "Kills": KILLS * (1 + 2 * len(EDITS)),
        "Last model_version": killed[-1]["model_version"],
        "Lost": len(calm) - len(ids),
        "Doubled": len(killed) - len(ids),
        "Different predictions": sum(map(dict.__ne__, calm, killed)),
    }
    return {"edits": {"All five": row}}
