"""Avro through a rewritten schema, against fastavro with the writer's own."""

import io
import json
import random
from datetime import UTC, datetime

import fastavro
import pytest

from driftline.decoding.bodies import BareValue, whole_object
from driftline.serdes.avro import AvroReader
from driftline.serdes.fields import SchemaError
from tests.serdes.random_avro import RandomAvro, plain
from tests.serdes.registry import avro, frame, record_schema

LINKED = record_schema("Link", next=["null", "Link"])


def read(schema, *bodies, wanted=None, references=()):
    reader = AvroReader(json.dumps(schema), map(json.dumps, references), wanted)
    return [named(whole_object(body)) for body in reader.read([frame(1, b) for b in bodies], 5)]


def named(value):
    """Without the fields that nobody asked for."""
    if not isinstance(value, dict):
        return value
    return {key: named(each) for key, each in value.items() if key is not None}


def long(number):
    return avro("long", number)


@pytest.mark.parametrize("seed", range(4))
def test_random_records_read_as_fastavro_reads_them(seed):
    chance = random.Random(seed)
    for _ in range(100):
        schema, make = RandomAvro(chance).record()
        parsed = fastavro.parse_schema(schema)
        bodies = [avro(parsed, make()) for _ in range(8)]
        expected = [plain(fastavro.schemaless_reader(io.BytesIO(b), parsed)) for b in bodies]
        assert read(schema, *bodies) == expected
        wanted = frozenset(chance.sample(["f0", "f1", "f2", "f3", "f4"], 2))
        picked = [{key: each[key] for key in wanted & each.keys()} for each in expected]
        assert read(schema, *bodies, wanted=wanted) == picked


def test_only_wanted_fields_of_nested_records_are_kept():
    place = record_schema("Place", country="string", city="string")
    schema = record_schema(home=place, work=["null", "Place"], note="string")
    value = {"country": "FR", "city": "Nice"}
    body = avro(schema, {"home": value, "work": value, "note": "x"})
    assert read(schema, body, wanted=frozenset(["home.city", "work.country"])) == [
        {"home": {"city": "Nice"}, "work": {"country": "FR"}}
    ]


def test_names_are_found_in_their_namespace_and_in_references():
    size = {"type": "enum", "name": "Size", "namespace": "shop", "symbols": ["S", "L"]}
    other = {**size, "namespace": "zoo", "symbols": ["MOUSE", "WHALE"]}
    schema = {**record_schema(a="Size", b="zoo.Size"), "namespace": "shop"}
    assert read(schema, b"\2\2", references=[size, other]) == [{"a": "L", "b": "WHALE"}]


def test_blocks_may_be_several_and_carry_their_size():
    schema = record_schema(a={"type": "array", "items": "int"})
    body = long(-2) + long(2) + long(7) + long(8) + long(1) + long(9) + long(0)
    assert read(schema, body) == [{"a": [7, 8, 9]}]


@pytest.mark.parametrize(
    ("kind", "number", "expected"),
    [
        ({"logicalType": "timestamp-millis"}, -1, datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)),
        ({"logicalType": "timestamp-nanos"}, 10**9 - 1, datetime(1970, 1, 1, 0, 0, 0, 999999, UTC)),
        ({"logicalType": "local-timestamp-micros"}, 10**6, datetime(1970, 1, 1, 0, 0, 1, 0, UTC)),
        ({"connect.name": "io.debezium.time.Date"}, 1, datetime(1970, 1, 2, tzinfo=UTC)),
        ({"logicalType": "timestamp-millis"}, 2**63 - 1, None),
        ({"logicalType": "date"}, -(2**31), None),
        ({"logicalType": "time-micros"}, 5, 5),
    ],
)
def test_times_keep_their_unit(kind, number, expected):
    assert read(record_schema(a={"type": "long", **kind}), long(number)) == [{"a": expected}]


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("double", b"1234567", "malformed_avro"),
        ("long", b"\xff" * 11, "malformed_avro"),
        ("long", b"\2\2", "malformed_avro"),
        ("boolean", b"", "malformed_avro"),
        ("string", long(2**62), "malformed_avro"),
        ("string", long(-1), "malformed_avro"),
        ("string", b"\2\xff", "not_utf8"),
        (["null", "int"], long(2), "malformed_avro"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, long(-1), "malformed_avro"),
        ({"type": "array", "items": "null"}, long(-(2**63)) + b"\0\0", "malformed_avro"),
        ({"type": "array", "items": "null"}, long(2**22) + b"\0", "too_large"),
        ("Event", b"", "malformed_avro|too_large"),
    ],
)
def test_a_broken_record_says_why(kind, body, cause):
    assert read(record_schema(a=kind), body)[0].cause in cause


def test_nesting_is_read_up_to_the_limit():
    within, beyond = read(LINKED, *(b"\2" * n + b"\0" for n in (98, 100)))
    assert "next" in within
    assert beyond.detail == "the record is nested more than 200 levels deep, counting unions"


def test_a_schema_that_doubles_at_every_level_costs_little():
    schema = record_schema("T0")
    for level in range(1, 60):
        schema = record_schema(f"T{level}", a=schema, b=f"T{level - 1}")
    for wanted in (None, frozenset(["x"])):
        assert read(schema, b"", wanted=wanted)[0].cause == "too_large"


@pytest.mark.parametrize("wanted", [None, frozenset(["x"])])
def test_endless_nesting_is_refused_before_the_stack_ends(wanted):
    inner = "Tree"
    for _ in range(200):
        inner = {"type": "array", "items": inner}
    for schema in (LINKED, record_schema("Tree", a=inner)):
        for size in (30_000, 2**22):
            assert "200 levels" in read(schema, b"\2" * size, wanted=wanted)[0].detail


def test_a_long_record_unfolds_only_up_to_the_limit(monkeypatch):
    monkeypatch.setattr("driftline.serdes.avro.MAX_VALUES", 1000)
    schema = record_schema(a={"type": "array", "items": record_schema("Item", n="int")})
    within, beyond = read(schema, *(avro(schema, {"a": [{"n": 1}] * n}) for n in (499, 500)))
    assert (within, beyond.cause) == ({"a": [{"n": 1}] * 499}, "too_large")


def test_a_field_that_nobody_asked_for_may_hold_any_text():
    schema = record_schema(a="string", b="int")
    assert read(schema, b"\2\xff\2", wanted=frozenset("b")) == [{"b": 1}]


@pytest.mark.parametrize("text", ["", "{}", "7", '{"type": "record"}', '"Nowhere"', "[" * 10**5])
def test_what_is_no_schema_is_refused(text):
    with pytest.raises(SchemaError):
        AvroReader(text, (), None)


def damaged(body, chance):
    at, byte = chance.randrange(len(body) + 1), bytes([chance.choice([0, 1, 2, 3, 4, 128, 255])])
    head, tail = body[:at], body[at:]
    return chance.choice(
        [head, head + byte + tail, head + byte + tail[1:], head + b"\xff" * 9 + byte + tail[1:]]
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_record_reads_the_same_alone_and_in_a_batch(seed, monkeypatch):
    for module in ("avro", "avro_columns"):
        monkeypatch.setattr(f"driftline.serdes.{module}.FEWEST_RECORDS", 3)
    chance = random.Random(seed)
    for _ in range(60):
        schemas = RandomAvro(chance)
        schema, make = schemas.record() if chance.random() < 0.8 else schemas.value()
        parsed = fastavro.parse_schema(schema)
        bodies = [avro(parsed, make()) for _ in range(15)]
        bodies += [damaged(body, chance) for body in bodies * 2]
        chance.shuffle(bodies)
        payloads = [frame(1, body) for body in bodies]
        for wanted in (None, frozenset(chance.sample(["f0", "f1", "f2.f0", "f3.f1", "f4"], 3))):
            reader = AvroReader(json.dumps(schema), (), wanted)
            alone = [reader.read([payload], 5)[0] for payload in payloads]
            assert shown(reader.read(payloads, 5)) == shown(alone)


def shown(bodies):
    """As text, in which NaN equals NaN, and True is not 1."""
    return [repr(b if type(b) is BareValue else named(whole_object(b))) for b in bodies]


def test_fastavro_is_left_only_the_unusual_records_of_a_batch(monkeypatch):
    line = record_schema("Line", sku="string", price=["null", "double"])
    schema = record_schema(id="long", lines={"type": "array", "items": line}, note="string")
    values = [
        {"id": -(n**7), "lines": [{"sku": "é", "price": n / 2}] * (n % 3)} for n in range(500)
    ]
    values[7]["lines"] *= 50
    bodies = [
        avro(schema, each | {"note": "x" * 40_000 * (n == 9)}) for n, each in enumerate(values)
    ]
    asked, real = [], fastavro.schemaless_reader
    monkeypatch.setattr(
        fastavro, "schemaless_reader", lambda *given: asked.append(given[0]) or real(*given)
    )
    *good, bad = read(schema, *bodies, b"\2", wanted=frozenset(["id", "lines"]))
    assert (good, bad.cause) == (values, "malformed_avro")
    assert [each.getvalue()[5:] for each in asked] == [bodies[7], bodies[9], b"\2"]


def test_a_batch_has_the_limits_of_a_single_record():
    nested, size = "int", 300
    for _ in range(size):
        nested = {"type": "array", "items": nested}
    deep = read(record_schema(a=nested), *[b"\2" * (size + 1) + b"\0" * size] * 200)
    assert all("200 levels" in each.detail for each in deep)
    bodies = [b"\0"] * 200 + [avro("bytes", bytes(2**23))]
    assert read(record_schema(a="bytes"), *bodies)[-1].cause == "too_large"
    endless = read(record_schema(a={"type": "array", "items": "int"}), *[long(2**62)] * 200)
    assert {each.cause for each in endless} == {"malformed_avro"}
