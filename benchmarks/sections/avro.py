"""Avro beside JSON, on the same generated events. The schema registry is the tests' stand-in."""

from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle

import msgspec
import numpy as np

from benchmarks.draining import Broker, running_broker, serving
from benchmarks.ingesting import as_read
from benchmarks.run import Figures, Run
from driftline.consumer.ingest.reader import RECORDS_PER_READ
from driftline.consumer.ingest.task import IngestTask
from tests.serdes.registry import StandInRegistry, record_schema

DISTINCT, EVENTS = RECORDS_PER_READ, 300_000


@dataclass(frozen=True)
class Shape:
    features: dict[str, str]
    schema: dict
    events: list[dict]

    def ways(self, registry: StandInRegistry) -> dict[str, tuple[dict, list[bytes]]]:
        """For each format, the service's settings and the records."""
        plain = {"features": self.features, "target": {"name": "y"}}
        registered = plain | {"schema_registry": {"url": registry.url}}
        encode = msgspec.json.Encoder(decimal_format="number").encode
        return {
            "JSON": (plain, list(map(encode, self.events))),
            "Avro": (registered, registry.framed(self.schema, self.events)),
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


def ingest_rate(run: Run, broker: Broker, settings: dict, payloads: list[bytes]) -> float:
    with broker.deployment(**settings) as deployment:
        ingest, records = IngestTask(deployment.config), as_read(payloads)
    while not (first := ingest.prepare(records)).records:
        pass  # The schema is on its way.
    assert len(first.batch) == len(records), first.rejections[0]
    return len(records) / run.clock.seconds(lambda: ingest.prepare(records))


def service_rate(run: Run, broker: Broker, settings: dict, payloads: list[bytes]) -> float:
    with broker.deployment(**settings) as deployment:
        return broker.drain(deployment, serving(), cycle(payloads), run.size(EVENTS)).rate


def measure(run: Run) -> Figures:
    numbers, strings, nested = flat(8, "numeric"), flat(40, "nominal"), payments()
    cases = {
        "IngestTask, 8 numbers": (ingest_rate, numbers),
        "IngestTask, 40 nullable strings": (ingest_rate, strings),
        "IngestTask, nested payments": (ingest_rate, nested),
        "Service, 8 numbers": (service_rate, numbers),
        "Service, nested payments": (service_rate, nested),
    }
    grid = {}
    with closing(StandInRegistry()) as registry, running_broker() as broker:
        for title, (rate, shape) in cases.items():
            rates = {name: rate(run, broker, *way) for name, way in shape.ways(registry).items()}
            grid[title] = rates | {"Avro / JSON": rates["Avro"] / rates["JSON"]}
    return {"rates": grid}
