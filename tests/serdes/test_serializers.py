"""What confluent-kafka's own serializers write, through the service with Kafka in memory."""

import json
from datetime import UTC, datetime

import pytest
import yaml
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import ParseDict

from driftline.broker.cluster import Topic
from driftline.errors import ConfigError, DriftlineError
from driftline.init import from_topic
from driftline.init.topic_records import TopicRecords
from tests.cli.test_evaluate import run
from tests.consumer.deployment import answers, payments, wait_until
from tests.serdes.protos import Compiled
from tests.serdes.registry import record_schema
from tests.serdes.test_registry import config_for, ids_of, ingested, read_objects

FRAMINGS = {"prefix": prefix_schema_id_serializer, "header": header_schema_id_serializer}
COUNTRY = {"type": "enum", "name": "Country", "symbols": ["FR", "ES", "DE", "JP"]}
AVRO = record_schema(
    id="long",
    amount="double",
    hour="double",
    at={"type": "long", "logicalType": "timestamp-millis"},
    card=record_schema("Card", country=COUNTRY),
    fraud="int",
)
PROTOS = {
    "country": "enum Country { FR = 0; ES = 1; DE = 2; JP = 3; }",
    "card": 'import "country.proto"; message Card { Country country = 1; }',
    "payment": """import "card.proto"; import "google/protobuf/timestamp.proto";
        message Label { int64 id = 1; bool fraud = 2; }
        message Events { message Payment {
          int64 id = 1; double amount = 2; double hour = 3; Card card = 4; int32 fraud = 5;
          google.protobuf.Timestamp at = 6; } }""",
}
# The first id, the country FR, the class 0 and a third of the amounts are Protobuf's defaults.
EVENTS = [
    event
    | {"amount": event["amount"] * (n % 3 > 0), "at": f"2024-03-{1 + n % 9:02}T{n % 24:02}:00:00Z"}
    for n, event in enumerate(map(json.loads, payments(400)))
]


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("protos"), **PROTOS)


def written(registry, make, schema, framing, values, topic="events", part="value"):
    """Each record's bytes and headers."""
    client = SchemaRegistryClient({"url": registry.url})
    options = {"schema.id.serializer": FRAMINGS[framing], "subject.name.strategy.type": "TOPIC"}
    arguments = (client, schema) if make is AvroSerializer else (schema, client)
    serialize = make(*arguments, conf=options)
    contexts = [SerializationContext(topic, part, [("trace", None)]) for _ in values]
    return [(serialize(v, c), c.headers) for v, c in zip(values, contexts, strict=True)]


def events_as(form, framing, registry, types, topic):
    if form == "json":
        return written(registry, JSONSerializer, '{"type": "object"}', framing, EVENTS, topic)
    if form == "avro":
        timed = [each | {"at": datetime.fromisoformat(each["at"])} for each in EVENTS]
        return written(registry, AvroSerializer, json.dumps(AVRO), framing, timed, topic)
    payment = types.message_class("Events.Payment")
    messages = [ParseDict(each, payment()) for each in EVENTS]
    if framing == "none":
        return [(message.SerializeToString(), None) for message in messages]
    return written(registry, ProtobufSerializer, payment, framing, messages, topic)


def send(driver, topic, records):
    driver.kafka.create(Topic(topic))
    for value, headers in records:
        driver.kafka.append(topic, value, headers=headers)


def assert_answers_as_json(driver, records):
    driver.settings["features"] = {**driver.settings["features"], "at": "timestamp"}
    send(driver, driver.input, records)
    wait_until(lambda: driver.run() or len(driver.read("predictions") + driver.read("rejected")))
    assert driver.read("rejected") == []
    as_json = [json.dumps(each).encode() for each in EVENTS]
    assert answers(driver.read("predictions")) == driver.offline(as_json)


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
def test_every_format_and_framing_gives_the_predictions_of_json(
    driver, registry, types, form, framing
):
    driver.settings["schema_registry"] = {"url": registry.url}
    assert_answers_as_json(driver, events_as(form, framing, registry, types, driver.input))


@pytest.mark.parametrize("framing", [*FRAMINGS, "none"])
def test_a_descriptor_set_needs_no_registry(driver, registry, types, framing):
    driver.settings["input"]["protobuf"] = types.config("Events.Payment").model_dump()
    assert_answers_as_json(driver, events_as("protobuf", framing, registry, types, driver.input))


def test_json_schema_with_its_id_in_a_header_needs_no_registry(driver, registry, types):
    assert_answers_as_json(driver, events_as("json", "header", registry, types, driver.input))


@pytest.mark.parametrize("form", ["avro", "protobuf"])
def test_ids_in_headers_without_a_registry_stop_the_service(driver, registry, types, form):
    send(driver, driver.input, events_as(form, "header", registry, types, driver.input))
    with pytest.raises(ConfigError, match=r"10 records in a row.*schema_registry\.url is not set"):
        driver.run()
    assert driver.read("rejected") == []


@pytest.mark.parametrize("framing", [*FRAMINGS, "none"])
def test_init_writes_a_config_that_serves_protobuf(driver, registry, types, framing, monkeypatch):
    send(driver, driver.input, events_as("protobuf", framing, registry, types, driver.input))
    messages = list(driver.kafka.partition(driver.input, 0).read(0, True))
    sample = TopicRecords(driver.input, messages, 1, len(messages), stretch=None)
    monkeypatch.setattr(from_topic, "read_records", lambda *_: sample)
    options = ["--registry", registry.url]
    if framing == "none":
        options = ["--descriptor-set", types.path, "--message", "shop.Events.Payment"]
    command = "init", "--topic", driver.input, "--name", driver.name, "--learner", "oga"
    with pytest.raises(DriftlineError, match=f"(?i)add {options[0]}"):
        run(*command)
    printed = yaml.safe_load(run(*command, *options))
    assert printed["target"]["name"] == "fraud"
    features = {"amount": "numeric", "hour": "numeric", "card.country": "nominal"}
    assert printed["features"] == features | {"at": "timestamp"}
    driver.settings = printed
    wait_until(lambda: driver.run() or len(driver.read("predictions")) == len(EVENTS))


def test_a_label_of_no_bytes_is_one_with_every_default(driver, registry, types):
    driver.settings |= {"schema_registry": {"url": registry.url}, "labels": {"topic": "labels"}}
    label = types.message_class("Label")
    labels = written(
        registry, ProtobufSerializer, label, "header", [label(), label(id=1)], "labels"
    )
    assert labels[0][0] == b""
    driver.send([{"id": 0, "amount": 1}, {"id": 1, "amount": 2}])
    send(driver, "labels", [*labels, (None, labels[0][1])])
    joined = {"name": "labels_total", "shard": "0", "outcome": "joined"}
    wait_until(lambda: driver.run(1) or driver.replica.metric(**joined) == 2)
    assert driver.read("rejected") == []


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_key_of_avro_bytes_has_no_length(registry, framing):
    ((key, headers),) = written(
        registry, AvroSerializer, '"bytes"', framing, [b"\n\x1b"], part="key"
    )
    source = {"topic": "events", "id": "$key", "key_format": "registry"}
    config = config_for(registry.url, input=source)
    assert ids_of(config, ingested(config, [b"{}"], [key], headers=headers)) == ["0x0a1b"]


def test_confluents_own_types_need_no_reference(registry, tmp_path):
    (tmp_path / "confluent/type").mkdir(parents=True)
    (tmp_path / "confluent/type/decimal.proto").write_text(
        'syntax = "proto3"; package confluent.type;'
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"
    )
    source = f'import "{decimal_pb2.DESCRIPTOR.name}"; import "google/type/date.proto";'
    source += "message A { confluent.type.Decimal price = 1; google.type.Date day = 2; }"
    kind = Compiled(tmp_path, a=source).message_class("A")
    day = {"year": 2024, "month": 3, "day": 2}
    messages = [kind(price={"value": b"\xfb\x2e", "scale": n}, day=day) for n in (2, -1, 2**30)]
    records = written(registry, ProtobufSerializer, kind, "prefix", messages)
    cents, tens, absurd = read_objects([value for value, _ in records], {"url": registry.url})
    assert cents == {"price": -12.34, "day": datetime(2024, 3, 2, tzinfo=UTC)}
    assert (tens["price"], absurd.detail) == (-12340, "a decimal is too long")
