"""Avro beside JSON, in events per CPU-second: the ingest step alone, and the service end to end.

    python -m benchmarks.avro [--events N] [--service-events N]

Both formats carry the same generated events, in three shapes. The schema registry is the tests'
stand-in, which is asked once. The service runs on real Kafka, as in benchmarks.kafka_throughput.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from uuid import uuid4

import msgspec
import numpy as np

from benchmarks.kafka_throughput import Bench
from driftline.broker.cluster import Topic
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest import Ingest
from driftline.consumer.merge import InputRecords
from tests.kafka.launcher import running_kafka
from tests.records.registry import StandInRegistry, record_schema

DISTINCT = 16_384  # also what the service reads at once
REPEATS = 5


@dataclass(frozen=True)
class Shape:
    features: dict[str, str]
    schema: dict
    events: list[dict]

    def payloads(self, registry: StandInRegistry) -> dict[str, list[bytes]]:
        encode = msgspec.json.Encoder(decimal_format="number").encode
        as_json = list(map(encode, self.events))
        return {"JSON": as_json, "Avro": registry.framed(self.schema, self.events)}

    def settings(self, name: str, topic: str, registry: StandInRegistry | None) -> dict:
        return {
            "name": name,
            "input": {"topic": topic, "id": "id"},
            "schema_registry": registry and {"url": registry.url},
            "features": self.features,
            "target": {"name": "y"},
            "metrics": {"port": 0},
        }


def flat(columns: int, kind: str) -> Shape:
    numbers = np.random.default_rng(0).random((DISTINCT, columns)).round(6)
    cells = numbers if kind == "numeric" else np.array(list("abcdef"))[(6 * numbers).astype(int)]
    names, labels = [f"x{n}" for n in range(columns)], (numbers[:, 0] > numbers[:, 1]).tolist()
    types = dict.fromkeys(names, "double" if kind == "numeric" else ["null", "string"])
    events = [
        {"id": number, **dict(zip(names, row, strict=True)), "y": labels[number]}
        for number, row in enumerate(cells.tolist())
    ]
    return Shape(dict.fromkeys(names, kind), record_schema(id="long", **types, y="boolean"), events)


def payments() -> Shape:
    countries = {"type": "enum", "name": "Country", "symbols": ["FR", "ES", "DE", "JP"]}
    schema = record_schema(
        id="string",
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        created={"type": "long", "logicalType": "timestamp-millis"},
        card=record_schema("Card", country=countries, is_new="boolean", holder="string"),
        note=["null", "string"],
        lines={"type": "array", "items": record_schema("Line", sku="string", count="int")},
        y=["null", "boolean"],
    )
    events = [
        {
            "id": f"p{number}",
            "amount": Decimal(int(a * 10**5)) / 100,
            "created": datetime.fromtimestamp(1_700_000_000 + 97 * number, UTC),
            "card": {
                "country": countries["symbols"][int(4 * b)],
                "is_new": c < 0.3,
                "holder": f"holder {number}",
            },
            "note": "leave it with the neighbour" if b > c else None,
            "lines": [{"sku": f"sku-{line}", "count": 1} for line in range(3)],
            "y": a > 0.6 and c < 0.3,
        }
        for number, (a, b, c) in enumerate(np.random.default_rng(0).random((DISTINCT, 3)).tolist())
    ]
    features = {"amount": "numeric", "created": "timestamp", "card.country": "nominal"}
    return Shape(features | {"card.is_new": "boolean"}, schema, events)


def ingest_rate(settings: dict, payloads: list[bytes], events: int) -> float:
    """The best of several runs."""
    ingest, rows = Ingest(ServiceConfig.model_validate(settings)), np.arange(len(payloads))
    keys, partitions = np.full(len(rows), None), np.zeros(len(rows), np.int32)
    records = InputRecords(np.fromiter(payloads, object), keys, rows, partitions, rows)
    while not (first := ingest.prepare(records)).records:
        pass
    assert len(first.batch) == len(records), first.rejections[0]
    batches, seconds = max(1, events // len(records) // REPEATS), []
    for _ in range(REPEATS):
        started = time.process_time()
        for _ in range(batches):
            ingest.prepare(records)
        seconds.append(time.process_time() - started)
    return batches * len(records) / min(seconds)


def service_rate(
    bench: Bench, shape: Shape, registry: StandInRegistry | None, payloads: list[bytes], events: int
) -> float:
    """Net of a run over one event."""

    def serve(name: str, topic: str) -> list[str]:
        path = bench.folder / f"{name}.yaml"
        settings = shape.settings(name, topic, registry) | {"kafka": bench.cluster.settings}
        path.write_text(json.dumps(settings))
        return [sys.executable, "-m", "driftline", "serve", str(path)]

    seconds = []
    for count in (1, 1, events):  # The first fills the caches of kernels and bytecode.
        topic = f"bench-{uuid4().hex[:8]}"
        bench.cluster.create_topics([Topic(topic)])
        producer = bench.cluster.producer({"linger.ms": 50, "queue.buffering.max.messages": 0})
        for _, payload in zip(range(count), cycle(payloads)):
            producer.produce(topic, payload)
        producer.flush()
        seconds.append(bench.run(serve, topic, count).cpu_seconds)
    return events / (seconds[2] - seconds[1])


def report(label: str, rates: list[float]) -> None:
    print(
        f"| {label} | {rates[0]:,.0f} | {rates[1]:,.0f} | {rates[1] / rates[0]:.2f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=1_000_000, help="for the ingest step")
    parser.add_argument("--service-events", type=int, default=1_000_000, help="0 skips Kafka")
    options = parser.parse_args()
    shapes = {
        "8 numbers": flat(8, "numeric"),
        "40 nullable strings": flat(40, "nominal"),
        "nested payments": payments(),
    }
    print("| Events per CPU-second | JSON | Avro | Avro / JSON |\n|---|--:|--:|--:|")
    with closing(StandInRegistry()) as registry:
        runs = {
            label: list(zip((None, registry), shape.payloads(registry).values(), strict=True))
            for label, shape in shapes.items()
        }
        for label, shape in shapes.items():
            rates = [
                ingest_rate(shape.settings("bench", "events", used), payloads, options.events)
                for used, payloads in runs[label]
            ]
            report(f"Ingest, {label}", rates)
        if not options.service_events:
            return
        with running_kafka() as brokers, tempfile.TemporaryDirectory() as folder:
            bench = Bench(brokers, [], Path(folder))
            for label in ("8 numbers", "nested payments"):
                rates = [
                    service_rate(bench, shapes[label], *run, options.service_events)
                    for run in runs[label]
                ]
                report(f"Service, {label}", rates)


if __name__ == "__main__":
    main()
