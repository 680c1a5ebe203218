"""Records in Confluent's wire format, read with a stand-in registry and no Kafka."""

import json
import logging
import ssl
import sys
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
import trustme
from confluent_kafka import Message

from driftline.config.base import validated
from driftline.consumer.config import ServiceConfig
from driftline.consumer.ingest.merge import InputRecords
from driftline.consumer.ingest.task import IngestTask
from driftline.consumer.log.batches import from_log_record
from driftline.decoding.bodies import whole_object
from driftline.errors import ConfigError, DriftlineError
from driftline.serdes import schema_cache
from driftline.serdes.deserializer import read_bodies, value_deserializer
from driftline.serdes.settings import command_line_registry
from tests.consumer.deployment import wait_until
from tests.decoding.test_types import shown
from tests.serdes.registry import StandInRegistry, avro, frame, record_schema

FEATURES = {"amount": "numeric", "at": "timestamp", "card.kind": "nominal", "new": "boolean"}
SIMPLE = record_schema(id="long", amount="double")


def read_objects(payloads, settings):
    bodies = read_bodies(payloads, value_deserializer("events", settings, None))
    return [whole_object(body) if body else None for body in bodies]


def config_for(url=None, **settings):
    given = {"name": "m", "input": {"topic": "events", "id": "id"}, "target": {"name": "y"}}
    given |= {"features": FEATURES, "schema_registry": url and {"url": url}}
    return validated(ServiceConfig, given | settings, "config")


def records_of(payloads, keys=None, first=0, headers=None):
    rows = enumerate(zip(keys or [None] * len(payloads), payloads, strict=True), first)
    return InputRecords.from_messages(
        [Message("events", 0, n, *record, headers, timestamp=(1, n)) for n, record in rows]
    )


def ingested(config, payloads, keys=None, ingest=None, headers=None):
    """Once every schema has come."""
    ingest, records = ingest or IngestTask(config), records_of(payloads, keys, 0, headers)
    return wait_until(lambda: (found := ingest.prepare(records)).records == len(records) and found)


def ids_of(config, found):
    logged = [value for parcel in found.log for value in parcel.values]
    schema = config.to_schema()
    return [id for data in logged for id in from_log_record(data, schema, "").ids]


def causes(found):
    return [(rejection.offset, rejection.cause) for rejection in found.rejections]


def simple(registry, count=1):
    return registry.framed(SIMPLE, [{"id": n, "amount": 1.0} for n in range(count)])


def test_every_version_of_a_schema_gives_the_rows_of_its_json(registry):
    kind = {"type": "enum", "name": "Kind", "symbols": ["DEBIT", "CREDIT"]}
    card = {**record_schema("Card", kind=kind, number="string"), "namespace": "bank"}
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    first = record_schema(id="int", amount="int", gone="string", y="boolean")
    second = record_schema(y=["null", "string"], at=millis, id="string", amount=["null", money])
    third = record_schema(id="long", total="double", card=["null", card], new="boolean")
    third["fields"][1]["aliases"] = ["amount"]
    third["fields"][3]["default"] = True
    born = datetime(1971, 1, 2, 22, tzinfo=UTC)
    latest = {"id": 3, "total": 2.5, "card": {"kind": "CREDIT", "number": "1"}}
    registry.register(card, "bank/card")
    by_reference = json.dumps(third).replace(json.dumps(card), '"bank.Card"')
    open_map = {"type": "map", "values": ["string", "long"]}
    payloads = [
        *registry.framed(first, [{"id": 1, "amount": 7, "gone": "x", "y": True}]),
        *registry.framed(second, [{"y": "true", "at": born, "id": "2", "amount": Decimal("-.10")}]),
        None,
        frame(registry.register(by_reference, references=["bank/card"]), avro(third, latest)),
        b'{"id": 4, "amount": 4}',
        frame(registry.register({"type": "object"}, kind="JSON"), b'{"id": 5, "new": "no"}'),
        *registry.framed(record_schema(id="long", card=open_map), [{"id": 6, "card": {"kind": 9}}]),
    ]
    as_json = [
        {"id": 1, "amount": 7, "y": True},
        {"id": 2, "amount": -0.1, "y": True, "at": born.isoformat()},
        {"id": 3, "amount": 2.5, "card": {"kind": "CREDIT"}, "new": True},
        {"id": 4, "amount": 4},
        {"id": 5, "new": False},
        {"id": 6, "card": {"kind": "9"}},
    ]
    config = config_for(registry.url)
    found = ingested(config, payloads)
    expected = ingested(config_for(), [json.dumps(each).encode() for each in as_json])
    assert (ids_of(config, found), found.skipped, found.rejections) == (list("123456"), 1, [])
    np.testing.assert_array_equal(found.batch.values, expected.batch.values)
    np.testing.assert_array_equal(found.batch.targets, expected.batch.targets)
    assert shown(found.batch)[1][1:3] == ("22", "Sat")


def test_a_bad_record_is_rejected_with_its_own_bytes(registry):
    good = simple(registry)[0]
    bad = [
        good[:-1],
        frame(99, b"x"),
        frame(registry.register("message A {}", kind="PROTOBUF"), b"\0"),
        frame(registry.register(record_schema(a="Lost"), references=["lost"]), b"\0"),
        frame(registry.register('"string"'), b"\2a"),
        *registry.framed(record_schema(id="long", amount="string"), [{"id": 1, "amount": "n/a"}]),
        b"\0\xff\xff\xff\xff\0",
    ]
    found = ingested(config_for(registry.url), [good, *bad, good])
    assert [cause for _, cause in causes(found)] == [
        "malformed_avro",
        "unknown_schema",
        "unusable_schema",
        "unusable_schema",
        "not_an_object",
        "bad_feature",
        "not_utf8",
    ]
    assert [rejection.value_size for rejection in found.rejections] == list(map(len, bad))
    assert len(found.batch) == 2


def test_an_array_is_a_basket(registry):
    goods = {"type": "enum", "name": "Good", "symbols": ["tea", "milk"]}
    schema = record_schema(id="long", cart=["null", {"type": "array", "items": [goods, "long"]}])
    orders = [{"id": 1, "cart": cart} for cart in (["tea", 7, "milk"], [], None, ["milk"])]
    mining = {"features": {"cart": "items"}, "target": None, "learner": {"kind": "armga"}}
    found = ingested(config_for(registry.url, **mining), registry.framed(schema, orders))
    expected = ingested(config_for(**mining), [json.dumps(order).encode() for order in orders])
    assert len(found.batch.baskets.codes) == 4
    assert found.log == expected.log


def test_shard_by_reaches_into_avro(registry):
    schema = record_schema(id="long", user=["null", "string"])
    payloads = registry.framed(schema, [{"id": 1, "user": "ann"}, {"id": 2, "user": None}])
    found = ingested(config_for(registry.url, shards=2, shard_by="user"), payloads)
    assert causes(found) == [(1, "bad_shard_key")]
    assert found.rejections[0].value_size == len(payloads[1])


def test_keys_in_the_wire_format_are_ids(registry):
    keys = [
        frame(registry.register('"string"'), avro("string", "p1")),
        *registry.framed(record_schema("Key", number="long"), [{"number": 2}]),
        frame(registry.register({"type": "string"}, kind="JSON"), b'"p3"'),
        *registry.framed(SIMPLE, [{"id": 1, "amount": 1.0}]),
        None,
    ]
    config = config_for(registry.url, input={"topic": "t", "id": "$key", "key_format": "registry"})
    found = ingested(config, simple(registry, 5), keys)
    assert ids_of(config, found) == ["p1", "2", "p3"]
    assert causes(found) == [(3, "bad_id"), (4, "bad_id")]


@pytest.mark.parametrize(
    "trouble",
    [
        (500, {"error_code": 50001, "message": "Error in the backend datastore"}),
        (429, b""),
        (404, b"<html>no such route</html>"),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (200, b"<html>sign in</html>"),
        (200, {}),
        (200, b""),
        "hang up",
        "hang",
    ],
)
def test_an_outage_holds_back_only_what_follows_a_new_schema(registry, trouble):
    config = config_for(schema_registry={"url": registry.url, "timeout": 0.3})
    ingest, known, new = IngestTask(config), simple(registry, 2), simple(registry)
    ingested(config, known, ingest=ingest)
    registry.trouble, payloads = trouble, [*known, *new, *known]
    while not ingest.registry_outage:
        found = ingest.prepare(records_of(payloads))
        assert (found.records, len(found.batch), found.rejections) == (2, 2, [])
    registry.trouble = None
    found = ingested(config, payloads, ingest=ingest)
    assert (len(found.batch), found.rejections, ingest.registry_outage) == (5, [], None)


def test_one_denial_is_not_believed_and_two_are_not_for_ever(registry, monkeypatch):
    monkeypatch.setattr(schema_cache, "DOUBT_SECONDS", 0.3)
    config = config_for(registry.url)
    ingest, early = (
        IngestTask(config),
        [frame(n, avro(SIMPLE, {"id": n, "amount": 0})) for n in (1, 2)],
    )
    while not registry.requests:
        assert ingest.prepare(records_of(early)).records == 0
    wait_until(lambda: len(registry.requests) == 4)
    registry.register(SIMPLE)
    assert causes(ingested(config, early, ingest=ingest)) == [(1, "unknown_schema")]
    registry.register(SIMPLE)
    assert causes(ingested(config, early, ingest=ingest)) == [(1, "unknown_schema")]
    monkeypatch.setattr(schema_cache, "UNKNOWN_SECONDS", 0)
    assert causes(ingested(config, early, ingest=ingest)) == []


def test_ids_beyond_the_cache_are_all_read(registry, monkeypatch):
    monkeypatch.setattr(schema_cache, "MAX_KEPT", 4)
    monkeypatch.setattr(schema_cache, "MAX_AT_ONCE", 2)
    payloads = [each for n in range(10) for each in (*simple(registry), frame(99 + n, b"x"))]
    objects = read_objects(payloads, {"url": registry.url})
    assert objects[::2] == [{"id": 0, "amount": 1}] * 10
    assert {each.cause for each in objects[1::2]} == {"unknown_schema"}


def test_credentials_come_from_the_environment_and_are_never_printed(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with closing(StandInRegistry("ann:right-secret")) as registry:
        payloads = simple(registry)
        by_key = {"url": registry.url, "basic.auth.user.info": "ann:${PASSWORD}"}
        in_url = {"url": registry.url.replace("//", "//ann:${PASSWORD}@")}
        for settings in (by_key, in_url):
            monkeypatch.setenv("PASSWORD", "right-secret")
            assert read_objects(payloads, settings) == [{"id": 0, "amount": 1}]
            monkeypatch.setenv("PASSWORD", "wrong-secret")
            with pytest.raises(ConfigError, match=r"401.*schema_registry\.basic") as refusal:
                ingested(config_for(schema_registry=settings), payloads)
            assert "secret" not in str(refusal.value)
    with pytest.raises(DriftlineError, match="cannot be reached: Connection refused"):
        read_objects(payloads, in_url)
    assert "-secret" not in caplog.text


def test_an_outage_is_waited_out_though_the_secrets_file_is_gone(tmp_path):
    (secret := tmp_path / "login").write_text("ann:secret")
    with closing(StandInRegistry("ann:secret")) as registry:
        settings = {"url": registry.url, "basic.auth.user.info": f"${{file:{secret}}}"}
        ingest, records = (
            IngestTask(config_for(schema_registry=settings)),
            records_of(simple(registry)),
        )
    secret.unlink()
    wait_until(lambda: ingest.prepare(records).records or ingest.registry_outage)
    assert "cannot be reached" in ingest.registry_outage


def test_a_wrong_oauth_secret_is_no_outage():
    with closing(StandInRegistry("ann:right-secret")) as registry:
        oauth = {
            "credentials.source": "OAUTHBEARER",
            "issuer.endpoint.url": f"{registry.url}/token",
        }
        oauth |= {
            "client.id": "ann",
            "scope": "read",
            "logical.cluster": "c",
            "identity.pool.id": "p",
        }
        settings = {"url": registry.url} | {f"bearer.auth.{key}": v for key, v in oauth.items()}
        right, wrong = ({"bearer.auth.client.secret": f"{n}-secret"} for n in ("right", "wrong"))
        assert read_objects(simple(registry), settings | right) == [{"id": 0, "amount": 1}]
        with pytest.raises(ConfigError, match="token service refused"):
            read_objects(simple(registry), settings | wrong)


def test_a_certificate_must_be_trusted(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with closing(StandInRegistry(tls=tls)) as registry:
        trusting = {"url": registry.url, "ssl.ca.location": str(tmp_path / "ca.crt")}
        assert read_objects(simple(registry), trusting) == [{"id": 0, "amount": 1}]
        with pytest.raises(ConfigError, match=r"not trusted.*ssl\.ca\.location"):
            read_objects(simple(registry), {"url": registry.url})


def test_a_missing_right_is_named(registry):
    registry.trouble = 403, {"error_code": 40301, "message": "User is denied operation Read"}
    with pytest.raises(ConfigError, match=r"403.*right to read"):
        read_objects(simple(registry), {"url": registry.url})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"uri": "x"}, "schema_registry.uri: unknown key. Did you mean 'url'"),
        ({"timeout": 1}, "schema_registry.url: is required"),
        ({"url": "ann:hunter2@127.0.0.1"}, "must begin with http"),
        ({"url": "http://ann:hunter2@[::1"}, "schema_registry"),
        ({"url": "http://ann:hunter2/x@127.0.0.1"}, "schema_registry"),
        ({"url": "http://127.0.0.1", "proxy": "x://ann:hunter2@127.0.0.1"}, "schema_registry"),
        ({"url": "http://127.0.0.1", "basic.auth.user.info": "hunter2"}, "username}:{password"),
        ({"url": "http://127.0.0.1", "hunter2": None}, r"\(not shown\): unknown key"),
        ({"url": "http://127.0.0.1", "ssl.ca.location": "/no/file"}, "schema_registry.ssl"),
        ({"url": "${NO_SUCH_VARIABLE}"}, "schema_registry.url needs the environment variable"),
    ],
)
def test_a_wrong_setting_is_named_before_any_request(settings, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        IngestTask(config_for(schema_registry=settings))
    assert "hunter2" not in str(refusal.value)


def test_settings_on_the_command_line_are_checked_as_in_a_config():
    assert command_line_registry("u", ["Timeout=0.5"]) == {"url": "u", "timeout": 0.5}
    for wrong, message in ("timeout=0", "up to 3600"), ("timeot=1", "Did you mean 'timeout'"):
        with pytest.raises(ConfigError, match=f"--registry-set .*{message}"):
            command_line_registry("u", [wrong])
    with pytest.raises(ConfigError, match=r"\(not shown\): unknown key"):
        command_line_registry("u", ["hunter2=="])


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka.schema_registry", None)
    with pytest.raises(ConfigError, match=r"driftline\[avro\]"):
        IngestTask(config_for("http://127.0.0.1"))


def test_without_a_registry_a_stray_frame_is_rejected_and_a_run_of_them_stops(registry, caplog):
    ingest, framed = IngestTask(config_for()), simple(registry)
    for _ in range(12):  # as after rollbacks
        assert causes(ingest.prepare(records_of(framed))) == [(0, "no_registry")]
    assert len(ingest.prepare(records_of([b'{"id": 1}', *framed * 9] * 3)).rejections) == 27
    assert [(r.levelname, "schema_registry.url" in r.message) for r in caplog.records] == [
        ("ERROR", True)
    ]
    with pytest.raises(ConfigError, match=r"10 records in a row.*schema_registry\.url is not set"):
        ingest.prepare(records_of(framed, first=100))


@pytest.mark.parametrize(
    ("under_that_id", "cause", "message"),
    [
        (None, "unknown_schema", "has no schema 1"),
        ((record_schema(id="long"), "AVRO"), "malformed_avro", "goes on after its schema ends"),
        (({"type": "object"}, "JSON"), "not_utf8", "is not UTF-8"),
        (("message A {}", "PROTOBUF"), "unusable_schema", "serialized form"),
    ],
)
def test_a_wrong_registry_stops_the_service_unless_it_is_told_to_reject(
    registry, monkeypatch, under_that_id, cause, message
):
    monkeypatch.setattr(schema_cache, "DOUBT_SECONDS", 0)
    if under_that_id:
        registry.register(under_that_id[0], kind=under_that_id[1])
    payloads = [frame(1, avro(SIMPLE, {"id": n, "amount": 1.0})) for n in range(10)]
    with pytest.raises(ConfigError, match=rf"10 records in a row.*{message}.*input\.wrong_format"):
        ingested(config_for(registry.url), payloads)
    lenient = config_for(registry.url, input={"topic": "events", "wrong_format": "reject"})
    found = ingested(lenient, [*payloads, b'{"amount": 1}'])
    assert (causes(found), len(found.batch)) == ([(n, cause) for n in range(10)], 1)


def test_a_run_of_unknown_keys_stops_the_service_and_one_of_bad_values_does_not(
    registry, monkeypatch
):
    monkeypatch.setattr(schema_cache, "DOUBT_SECONDS", 0)
    config = config_for(registry.url, input={"topic": "t", "id": "$key", "key_format": "registry"})
    with pytest.raises(ConfigError, match="in the key, the schema registry has no schema 99"):
        ingested(config, simple(registry, 10), [frame(99, b"\2a")] * 10)
    wordy = registry.framed(record_schema(id="long", amount="string"), [{"id": 1, "amount": "x"}])
    assert len(ingested(config_for(registry.url), wordy * 10).rejections) == 10
