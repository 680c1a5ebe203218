"""What a chaos run serves. Each function fills the topics, and sets the config to match."""

import json
import subprocess
import time
from pathlib import Path
from random import Random
from typing import NamedTuple

from driftline.broker.cluster import Topic
from tests.consumer.deployment import DRIFTLINE, PATIENCE_SECONDS, Deployment, payments

SHARDS = 2
LABEL_DELAY, WAIT = 500, 2000  # rows, of a millisecond each
BAD_EVERY = 1000
_MINUTE, _DAY = 60_000, 86_400_000


class Stream(NamedTuple):
    predictions: int
    backtest: list[bytes] | None = None  # what `evaluate` answers, if a file can hold the stream


def accidents(deployment: Deployment, count: int, seed: int, folder: Path) -> Stream:
    """Chargebacks for events that hold a placeholder, with the accidents of a year in them."""
    labels, random = f"{deployment.name}-labels", Random(seed)
    deployment.settings["features"]["card.number"] = "entity"
    deployment.settings["labels"] = {"topic": labels, "value": 1, "default": 0, "wait": f"{WAIT}ms"}
    deployment.settings["shards"] = SHARDS
    deployment.cluster.create_topics([Topic(deployment.input), Topic(labels)])
    producer = deployment.cluster.producer({"queue.buffering.max.messages": 0})

    def spells(times: int, length: int) -> set[int]:
        starts = [random.randrange(count // 10, count - length) for _ in range(times)]
        return {row for start in starts for row in range(start, start + length)}

    rounds = 1 + count // 200_000
    future, old = spells(5 * rounds, 1) | spells(rounds, 20), spells(rounds, 1000)
    renamed, junk = spells(rounds, 2 * WAIT), spells(1, 10)
    first_time = int(time.time() * 1000) - count - LABEL_DELAY
    for row, event in enumerate(map(json.loads, payments(count))):
        if event["fraud"] and row < count - 2 * LABEL_DELAY:
            label = json.dumps({"id": f"pay-{row}" if row in renamed else row})
            producer.produce(labels, label, timestamp=first_time + row + LABEL_DELAY)
        event["fraud"] = f"order-{row}" if row in junk else 0
        event["card"]["number"] = random.randrange(5000)
        error = 55 * _MINUTE if row in future else -40 * _DAY if row in old else 0
        value = json.dumps(event) if row % BAD_EVERY else "not JSON"
        producer.produce(deployment.input, value, timestamp=first_time + row + error)
    assert producer.flush(PATIENCE_SECONDS) == 0
    return Stream(count - len(range(0, count, BAD_EVERY)))


def backtest(deployment: Deployment, count: int, seed: int, folder: Path) -> Stream:
    """The `payments` generator in its own time, as `produce` sends it."""
    labels, answers = f"{deployment.name}-labels", folder / "backtest.jsonl"
    deployment.settings |= {
        "input": {"topic": deployment.input, "id": "id", "time": "time"},
        "labels": {"topic": labels, "value": 1, "default": 0, "wait": "2d"},
        "features": {"amount": "numeric", "card_id": "entity", "merchant_id": "entity"},
        "target": {"name": "is_fraud"},
        "shards": SHARDS,
    }
    source = [
        f"payments:seed={seed}",
        "--rows",
        str(count),
        "--time",
        "time",
        "--label-delay",
        "1d",
    ]
    topics = ["--topic", deployment.input, "--labels-topic", labels, "--label-value", "1"]
    brokers = ["--brokers", deployment.settings["kafka"]["bootstrap.servers"]]
    outputs = ["--config", deployment.config_file(), "--predictions", answers]
    for command in (["produce", *source, *topics, *brokers], ["evaluate", *source, *outputs]):
        subprocess.run([*DRIFTLINE, *command], check=True, stdout=subprocess.DEVNULL)
    return Stream(count, answers.read_bytes().replace(deployment.name.encode(), b"").splitlines())


STREAMS = {"accidents": accidents, "backtest": backtest}
