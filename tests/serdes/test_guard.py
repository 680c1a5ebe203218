"""Runs of records that cannot be read, and which schema an id means."""

from contextlib import closing

import pytest

from driftline.consumer.ingest.task import IngestTask
from driftline.errors import ConfigError
from tests.serdes.protos import Compiled
from tests.serdes.registry import StandInRegistry, avro, frame, record_schema
from tests.serdes.test_registry import (
    SIMPLE,
    causes,
    config_for,
    ingested,
    read_objects,
    records_of,
    simple,
)

BODY = avro(SIMPLE, {"id": 1, "amount": 1.0})
FORBIDDEN = 403, {"error_code": 403, "message": "Forbidden (missing required ACLs)"}


@pytest.mark.parametrize("registered", [False, True])
@pytest.mark.parametrize(
    ("name", "prefix", "headers"),
    [
        ("AWS Glue", b"\3\0" + bytes(range(16)), None),
        ("Apicurio", b"\0" + (7).to_bytes(8), None),
        ("Apicurio", b"", [("apicurio.value.globalId", (7).to_bytes(8))]),
        ("Azure", b"", [("content-type", b"avro/binary+0a1b")]),
        ("single-object", b"\xc3\1" + bytes(8), None),
        ("file format", b"Obj\1", None),
    ],
)
def test_a_run_in_another_framing_stops_the_service(registry, registered, name, prefix, headers):
    config = config_for(registry.url if registered else None)
    found = ingested(config, [prefix + BODY, b'{"id": 1}'], headers=headers)
    assert (causes(found), len(found.batch)) == ([(0, "unsupported_format")], 1)
    with pytest.raises(ConfigError, match=f"10 records in a row.*{name}"):
        ingested(config, [prefix + BODY, None] * 10, headers=headers)


def test_a_run_that_is_not_the_descriptor_sets_type_stops_the_service(tmp_path):
    protobuf = Compiled(tmp_path, a="message A { int32 id = 1; }").config("A").model_dump()
    config = config_for(input={"topic": "events", "protobuf": protobuf})
    assert len(ingested(config, [*[b'{"id": 1}'] * 9, b""] * 2).batch) == 2
    with pytest.raises(ConfigError, match=r"not Protobuf.*writes shop\.A"):
        ingested(config, [b'{"id": 1}'] * 10)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(b"a,b", "malformed_json"), (b"{}", "bad_id"), (b'{"id": 1, "amount": "x"}', "bad_feature")],
)
def test_other_runs_are_logged_once_a_minute(caplog, bad, cause):
    ingest = IngestTask(config_for())
    ingest.prepare(records_of([*[bad] * 9, b'{"id": 1}'] * 2))
    for offset in range(100, 109):
        ingest.prepare(records_of([bad], first=offset))
    assert not caplog.records
    for offset in range(109, 140):
        ingest.prepare(records_of([bad], first=offset))
    (logged,) = caplog.records
    assert f"10 records in a row of events were rejected, the last as {cause}" in logged.message


def test_bad_times_say_nothing_against_a_schema(registry):
    config = config_for(registry.url, input={"topic": "events", "time": "t"})
    payloads = registry.framed(record_schema(t="string"), [{"t": "soon"}] * 10)
    assert causes(ingested(config, payloads)) == [(n, "bad_time") for n in range(10)]


def test_an_id_is_looked_up_in_its_subjects_context(registry):
    registry.register(record_schema(other="string"))
    with closing(StandInRegistry()) as context:
        registry.contexts["events-value"], payloads = context, simple(context)
    assert read_objects(payloads, {"url": registry.url}) == [{"id": 0, "amount": 1}]


def test_an_id_of_another_subject_is_found_too(registry):
    with closing(StandInRegistry()) as registry.contexts["events-value"]:
        assert read_objects(simple(registry), {"url": registry.url}) == [{"id": 0, "amount": 1}]


@pytest.mark.parametrize(
    ("stray", "answer"), [(frame(99, b"x"), FORBIDDEN), (b"\1" * 20, (404, b"no such route"))]
)
def test_a_refused_id_is_unknown_while_another_lookup_succeeds(registry, stray, answer):
    registry.no_such_schema, config = answer, config_for(registry.url)
    good = registry.framed(SIMPLE, [{"id": 1, "amount": 1.0}], subject="by.record.Name")
    assert causes(ingested(config, [stray, *good])) == [(0, "unknown_schema")]
    # Just after a start, only the topic's own subject can show that the account may read.
    registry.register(SIMPLE)
    assert causes(ingested(config, [stray])) == [(0, "unknown_schema")]


def test_a_right_that_is_taken_away_rejects_nothing(registry):
    ingest = IngestTask(config := config_for(registry.url))
    ingested(config, simple(registry), ingest=ingest)
    registry.trouble = FORBIDDEN
    with pytest.raises(ConfigError, match=r"403.*right to read"):
        ingested(config, simple(registry), ingest=ingest)
