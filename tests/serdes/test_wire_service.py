"""Avro through the service: real Kafka, and a stand-in registry."""

import json
from contextlib import closing

from driftline.consumer.service import Service
from tests.consumer.deployment import answers, get, metric, payments, wait_until
from tests.serdes.registry import StandInRegistry, frame, record_schema

CARD = record_schema("Card", country="string")
PAYMENT = record_schema(id="long", amount="double", hour="double", card=CARD, fraud="int")


def as_avro(registry, payloads):
    return registry.framed(PAYMENT, map(json.loads, payloads))


def test_an_outage_is_waited_out_in_the_group_and_nothing_is_lost(deployment, registry):
    deployment.settings["schema_registry"] = {"url": registry.url}
    deployment.settings["kafka"]["max.poll.interval.ms"] = 3000
    events = payments(900)
    old, new = as_avro(registry, events[:400] + events[700:]), as_avro(registry, events[400:700])
    deployment.send(old[:300])
    replica = deployment.start_replica()
    port = replica.wait_for("Starting")["port"]
    wait_until(lambda: replica.logged("Ready"))
    deployment.wait_for_predictions(300)

    registry.trouble = "hang"
    deployment.send([*old[300:400], *new, *old[400:]])
    # The request times out later than the group would drop a member that waited for it.
    replica.wait_for("Waiting for the schema registry")
    wait_until(lambda: get(port, "/readyz")[0] == 503)
    assert "schema registry" in get(port, "/readyz")[1]
    assert get(port, "/healthz")[0] == 200
    assert f'registry_outage{{model="{deployment.name}"}} 1' in get(port, "/metrics")[1]
    assert len(replica.logged("Taking over")) == 1
    asked = len(registry.requests)
    wait_until(lambda: len(registry.requests) > asked)
    assert replica.terminate() == 0
    assert deployment.committed(deployment.input).offset == 400

    registry.trouble = 503, b""
    with deployment.starting() as service:
        wait_until(lambda: metric(service, "schema_registry_outage"))
        wait_until(lambda: metric(service, "lag_events", hop="input") == 500)
        registry.trouble = None
        deployment.wait_for_predictions(900)
        wait_until(lambda: service.ready)
        assert metric(service, "schema_registry_outage") == 0
    assert answers(deployment.read("predictions")) == deployment.offline(events)
    assert deployment.read("rejected") == []


def test_avro_labels_join_json_schema_events(deployment, registry):
    labels = {"topic": f"{deployment.name}-labels", "id": "of.payment"}
    deployment.settings |= {"schema_registry": {"url": registry.url}, "labels": labels}
    schema_id = registry.register({"type": "object"}, kind="JSON")
    deployment.send([frame(schema_id, b'{"id": %d, "amount": 1}' % n) for n in range(50)])
    schema = record_schema(of=record_schema("Of", payment="string"), fraud="boolean")
    reported = [{"of": {"payment": str(n)}, "fraud": n % 2 == 0} for n in range(50)]
    deployment.send_labels([frame(77, b"?"), *registry.framed(schema, reported)])
    service = Service(deployment.config)
    with service.running():
        wait_until(lambda: metric(service, "labels_total", shard="0", outcome="joined") == 50)
    (rejection,) = deployment.read("rejected")
    assert (rejection["topic"], rejection["cause"]) == (labels["topic"], "unknown_schema")


def test_a_missing_registry_and_a_wrong_password_each_stop_it_with_nothing_lost(
    deployment, monkeypatch
):
    with closing(StandInRegistry("ann:right-secret")) as registry:
        deployment.send(as_avro(registry, payments(100)))
        assert "schema_registry.url is not set" in str(deployment.refusal())

        settings = {"url": registry.url, "basic.auth.user.info": "${REGISTRY_LOGIN}"}
        deployment.settings["schema_registry"] = settings
        monkeypatch.setenv("REGISTRY_LOGIN", "ann:wrong-secret")
        refused = deployment.command("serve")
        assert refused.returncode == 2
        assert refused.stderr.count("HTTP 401") == 1
        assert "secret" not in refused.stderr
        assert "Traceback" not in refused.stderr

        monkeypatch.setenv("REGISTRY_LOGIN", "ann:right-secret")
        deployment.serve(100)
    assert answers(deployment.read("predictions")) == deployment.offline(payments(100))
    assert deployment.read("rejected") == []
