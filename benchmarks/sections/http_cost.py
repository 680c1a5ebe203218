"""Single requests per CPU-second, beside FastAPI with LightGBM.

Our replica also reads each event's history and gives a reason. Its CPU time is the whole
process's, with its idle Kafka loop. The two are measured in turns.
"""

import random
import sys
from collections import Counter

import msgspec

from benchmarks.draining import running_broker
from benchmarks.processes import cpu_seconds
from benchmarks.requesting import send_requests
from benchmarks.run import Figures, Run
from driftline.history.features import learner_schema
from tests.consumer.deployment import Replica, wait_until
from tests.deploy.containers import process
from tests.kafka.launcher import free_port

FEATURES = {"amount": "numeric", "hour": "numeric", "country": "nominal", "card": "entity"}
CARDS, LEARNED, TURNS, SECONDS = 50_000, 100_000, 3, 2.0
# Connections, and requests a second.
LOADS = {
    "1 connection": (1, None),
    "8 connections": (8, None),
    "32 connections": (32, None),
    "1,000 a second, evenly": (32, 1000),
}
OURS, THEIRS = "driftline", "FastAPI and LightGBM"

_chance = random.Random(0)


def event() -> dict:
    amount, hour, card = _chance.random(), _chance.random(), _chance.randrange(CARDS)
    country = _chance.choice(["FR", "ES", "DE", "JP"])
    fraud = (amount > 0.6 and country != "JP") or hour < 0.1
    return {"amount": amount, "hour": hour, "country": country, "card": card, "fraud": int(fraud)}


def events(count: int, make=event) -> list[bytes]:
    return [msgspec.json.encode(make() | {"id": str(number)}) for number in range(count)]


def port_of(replica: Replica) -> int:
    replica.wait_for("Ready")
    return replica.wait_for("Answering")["port"]


def measure(run: Run) -> Figures:
    settings, peer_port = {"features": FEATURES, "http": {"port": 0}}, free_port()
    with running_broker() as broker, broker.deployment(**settings) as deployment:
        names = [f"x{n}" for n in range(len(learner_schema(deployment.config).feature_names))]
        command = [sys.executable, "-m", "benchmarks.peers.fastapi_lightgbm", str(peer_port)]
        with process([*command, *names], run.scratch / "peer.log", peer_port) as peer:
            deployment.send(events(run.size(LEARNED)))
            replica = deployment.start_replica()
            wait_until(lambda: len(deployment.messages("predictions")) == run.size(LEARNED))
            peer.wait_for("/docs")
            ready = events(5000, lambda: {name: round(_chance.random(), 4) for name in names})
            servers = {
                OURS: (replica.process.pid, port_of(replica), events(5000)),
                THEIRS: (peer.process.pid, peer_port, ready),
            }
            answered, used = Counter(), Counter()
            for load, (connections, rate) in [*LOADS.items()] * run.size(TURNS):
                for name, (pid, port, bodies) in servers.items():
                    before = cpu_seconds(pid)
                    statuses = send_requests(port, bodies, SECONDS, connections, rate).statuses
                    assert set(statuses) == {200}, statuses
                    answered[load, name] += statuses[200]
                    used[load, name] += cpu_seconds(pid) - before
    rates = {load: {n: answered[load, n] / used[load, n] for n in servers} for load in LOADS}
    return {"rates": {k: row | {"Ratio": row[OURS] / row[THEIRS]} for k, row in rates.items()}}
