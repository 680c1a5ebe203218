"""Payments to decisions through real Kafka, beside Quix Streams with LightGBM.

Ours has two entities, late chargebacks, the ensemble, a decision and a reason, and learns as it
goes. The peer's training is left out of the count.
"""

import time
from collections.abc import Iterator

import msgspec
import polars as pl

from benchmarks.draining import Record, running_broker, serving
from benchmarks.peers.fetching import quix_python
from benchmarks.run import Figures, Run
from benchmarks.sections.kafka import PEERS
from driftline.producer.timestamps import SourceTimes
from driftline.sources.open import open_source
from tests.consumer.deployment import Deployment

EVENTS, PEER_EVENTS = 1_000_000, 100_000
PAYMENTS = "payments:cards=20000,merchants=1500,per_day=20000"
CHARGEBACK_MILLISECONDS = 2 * 86_400_000
SETTINGS = {
    "features": {
        "time": "timestamp",
        "card_id": "entity",
        "merchant_id": "entity",
        "category": "nominal",
        "channel": "nominal",
        "amount": "numeric",
    },
    "target": {"name": "is_fraud"},
    "learner": {"kind": "ensemble"},
    "decision": {
        "class": 1,
        "actions": {"block": {"probability": 0.9}, "review": {"top": 0.01}},
        "otherwise": "allow",
    },
}


def records(deployment: Deployment, events: int) -> Iterator[Record]:
    """Payments and chargebacks, keyed by card, with timestamps that end now."""
    payments = pl.concat(open_source(PAYMENTS, rows=events).frames()).with_row_index("id")
    stamps = payments["time"].str.to_datetime(time_zone="UTC").dt.epoch("ms")
    stamps += int(1000 * time.time()) - stamps[-1] - CHARGEBACK_MILLISECONDS
    for payment, stamp in zip(payments.iter_rows(named=True), stamps, strict=True):
        fraud, key = payment.pop("is_fraud"), payment["card_id"].encode()
        yield Record(deployment.input, msgspec.json.encode(payment), key, 0, stamp)
        if fraud:
            chargeback = {name: payment[name] for name in ("id", "card_id", "merchant_id")}
            value, topic = msgspec.json.encode(chargeback), deployment.config.labels.topic
            yield Record(topic, value, key, 0, stamp + CHARGEBACK_MILLISECONDS)


def measure(run: Run) -> Figures:
    quix, rates = (run.quix_python or quix_python(), "-P", PEERS / "quix_lightgbm.py"), {}
    with running_broker() as broker:
        contenders = {
            "serve": (serving(), EVENTS),
            "quix-lightgbm": (broker.program(*quix, "quix-lightgbm"), PEER_EVENTS),
        }
        for name, (start, events) in contenders.items():
            labels = {"topic": name, "value": 1, "default": 0, "wait": "3d"}
            with broker.deployment(**SETTINGS, labels=labels) as deployment:
                deployment.configure(deployment.input, "retention.ms", "-1")
                broker.cluster.create_topics([SourceTimes.topic(name)])
                backlog = records(deployment, 1 + run.size(events))
                rates[name] = broker.drain_records(deployment, start, backlog).figures()
    return {"rates": rates}
