"""Avro and Protobuf beside JSON, on the same generated events, with the tests' registry."""

from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from google.protobuf.json_format import Parse

from benchmarks.draining import Broker, running_broker, serving
from benchmarks.ingesting import as_read
from benchmarks.run import Figures, Run
from driftline.consumer.ingest.reader import RECORDS_PER_READ
from driftline.consumer.ingest.task import IngestTask
from tests.serdes.protos import Compiled
from tests.serdes.registry import StandInRegistry, frame, record_schema

DISTINCT, EVENTS = RECORDS_PER_READ, 300_000


@dataclass(frozen=True)
class Shape:
    features: dict[str, str]
    schema: dict
    proto: str  # its first message is Event
    events: list[dict]

    def ways(self, registry: StandInRegistry) -> dict[str, tuple[dict, list[bytes]]]:
        """For each format, the service's settings and the records."""
        plain = {"features": self.features, "target": {"name": "y"}}
        registered = plain | {"schema_registry": {"url": registry.url}}
        as_json = list(map(msgspec.json.Encoder(decimal_format="number").encode, self.events))
        with TemporaryDirectory() as folder:
            event = Compiled(Path(folder), event=self.proto).message_class("Event")
        described = b64encode(event.DESCRIPTOR.file.serialized_pb).decode()
        head = frame(registry.register(described, kind="PROTOBUF"), b"\0")
        as_protobuf = [head + Parse(each, event()).SerializeToString() for each in as_json]
        return {
            "JSON": (plain, as_json),
            "Avro": (registered, registry.framed(self.schema, self.events)),
            "Protobuf": (registered, as_protobuf),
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
    declared = "double" if kind == "numeric" else "optional string"
    fields = "".join(f"{declared} {name} = {at};" for at, name in enumerate(names, 3))
    proto = f"message Event {{ int64 id = 1; bool y = 2; {fields} }}"
    schema = record_schema(id="long", **types, y="boolean")
    return Shape(dict.fromkeys(names, kind), schema, proto, events)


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
    proto = """import "google/protobuf/timestamp.proto";
        message Event {
          string id = 1; double amount = 2; google.protobuf.Timestamp created = 3; Card card = 4;
          optional string note = 5; repeated Line lines = 6; optional bool y = 7; }
        message Card { Country country = 1; bool is_new = 2; string holder = 3; }
        message Line { string sku = 1; int32 count = 2; }
        enum Country { FR = 0; ES = 1; DE = 2; JP = 3; }"""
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
    return Shape(features | {"card.is_new": "boolean"}, schema, proto, events)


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
        "Ingest, 8 numbers": (ingest_rate, numbers),
        "Ingest, 40 nullable strings": (ingest_rate, strings),
        "Ingest, nested payments": (ingest_rate, nested),
        "Service, 8 numbers": (service_rate, numbers),
        "Service, nested payments": (service_rate, nested),
    }
    grid = {}
    with closing(StandInRegistry()) as registry, running_broker() as broker:
        for title, (rate, shape) in cases.items():
            rates = {name: rate(run, broker, *way) for name, way in shape.ways(registry).items()}
            ratios = {f"{n} / JSON": rates[n] / rates["JSON"] for n in ("Avro", "Protobuf")}
            grid[title] = rates | ratios
    return {"rates": grid}
