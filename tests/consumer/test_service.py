"""The service at work, on real Kafka."""

import json
from base64 import b64decode
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource
from jsonschema import validate

from driftline.broker.cluster import Topic
from driftline.broker.connection import BrokerError
from driftline.broker.embedded import EmbeddedCluster
from driftline.consumer.ingest import reader
from driftline.consumer.ingest.back_pressure import MAX_OFFSETS_AHEAD
from driftline.consumer.service import Service
from driftline.consumer.state import checkpointer
from driftline.records.snapshot import parse_snapshot
from driftline.sql.query import rules_as_sql
from schemas.generate import FOLDER
from tests.consumer.deployment import Deployment, answers, get, metric, payments, wait_until
from tests.kafka.launcher import free_port


def test_predictions_equal_an_offline_run_and_keep_keys_and_positions(deployment):
    events = payments(20_000)
    keys = [(None, b"\xff\x00", b"", b"card-7")[row % 4] for row in range(len(events))]
    deployment.send(events, keys)
    deployment.serve(len(events))

    predictions = deployment.read("predictions")
    assert answers(predictions) == deployment.offline(events)
    assert [p["offset"] for p in predictions] == list(range(len(events)))
    assert [message.key() for message in deployment.messages("predictions")] == keys
    assert any(" > " in p["reason"] for p in predictions[-100:])


def test_bad_records_are_rejected_and_their_neighbours_processed(deployment):
    good = payments(300)
    huge = b'{"id": 1, "amount": "' + b"x" * 900_000 + b'"}'
    bad = [b"{broken", b"[1]", b"\xff\xfe", b'{"id": 1, "amount": "n/a \\ud800"}', b"{}", huge]
    values = [*good[:100], *bad, None, b"", good[100], *good[100:]]
    keys = [b"k%d" % row for row in range(len(values))]
    keys[108] = b"k" * 600_000
    deployment.send(values, keys)
    service = deployment.serve(len(good))

    assert answers(deployment.read("predictions")) == deployment.offline(good)
    rejections = deployment.read("rejected")
    assert [r["offset"] for r in rejections] == [100, 101, 102, 103, 104, 105, 108]
    assert [r["cause"] for r in rejections[3:]] == [
        "bad_feature",
        "bad_id",
        "bad_feature",
        "too_large",
    ]
    assert [b64decode(r["value_base64"]) for r in rejections[:6]] == [*bad[:5], huge[:65536]]
    assert rejections[5]["value_size"] == len(huge)
    assert [message.key() for message in deployment.messages("rejected")] == [*keys[100:106], None]
    assert metric(service, "rejected_records_total", cause="bad_feature") == 2
    assert metric(service, "skipped_records_total") == 2
    assert metric(service, "input_records_total") == len(values)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_published_messages_match_the_schemas(deployment, task):
    deployment.settings["target"]["task"] = task
    deployment.send([*payments(400), b"nonsense"])
    deployment.serve(400)

    topics = {"predictions": "prediction", "rules": "snapshot", "rejected": "rejection"}
    for role, name in topics.items():
        schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
        messages = deployment.read(role)
        assert messages
        for message in messages[:5] + messages[-5:]:
            validate(message, schema)
            assert message.keys() <= schema["properties"].keys()


def test_without_an_id_field_ids_are_positions_and_latest_skips_the_past(deployment):
    deployment.settings["input"] = {"topic": deployment.input, "start": "latest"}
    deployment.send(payments(50))
    deployment.serve(0)
    deployment.send(payments(2))
    deployment.serve(2)

    assert [p["id"] for p in deployment.read("predictions")] == ["0-50", "0-51"]


@pytest.mark.parametrize("room", [reader.MAX_WAITING_RECORDS, 100])
def test_a_backlog_on_several_partitions_is_learned_in_timestamp_order(
    deployment, monkeypatch, room
):
    monkeypatch.setattr(reader, "MAX_WAITING_RECORDS", room)
    events, start = payments(45_000), 1_700_000_000_000
    deployment.cluster.create_topics([Topic(deployment.input, 4, {"retention.ms": "-1"})])
    # Partition 0 is wholly later than the two that alternate, and 3 stays empty.
    for partition, rows in enumerate(
        [range(30_000, 45_000), range(0, 30_000, 2), range(1, 30_000, 2)]
    ):
        times = [start + row for row in rows]
        deployment.send([events[row] for row in rows], partition=partition, timestamps=times)
    deployment.serve(len(events))

    predictions = sorted(deployment.read("predictions"), key=lambda p: p["examples_learned"])
    assert answers(predictions) == deployment.offline(events)


def test_aborted_and_open_input_transactions_are_neither_read_nor_waited_for(deployment):
    deployment.create_input(2)
    upstream = deployment.cluster.producer(fixed={"transactional.id": deployment.input})
    upstream.init_transactions(30)
    for finish in (upstream.abort_transaction, upstream.flush):
        upstream.begin_transaction()
        upstream.produce(deployment.input, payments(1, first=999)[0], partition=1)
        upstream.flush()
        finish()
    deployment.send(payments(10))
    deployment.serve(10)

    assert sorted(int(p["id"]) for p in deployment.read("predictions")) == list(range(10))


def test_each_shard_learns_only_the_ids_that_hash_to_it(deployment):
    deployment.settings["shards"] = 3
    events = payments(6000)
    deployment.send(events)
    deployment.serve(len(events))

    assert deployment.answers_by_shard() == deployment.offline_by_shard(events)
    snapshots = deployment.command("rules", "--json").stdout.splitlines()
    assert [json.loads(line)["shard"] for line in snapshots] == [0, 1, 2]
    query = deployment.command("rules", "--sql", "duckdb", "--shard", "1").stdout
    assert query.strip() == rules_as_sql(parse_snapshot(snapshots[1].encode()), "duckdb")


def test_ingest_waits_for_a_slow_shard(deployment, monkeypatch):
    monkeypatch.setattr(reader, "RECORDS_PER_READ", 10)
    monkeypatch.setattr("driftline.consumer.worker.PROCESS_SECONDS", 0)  # The shard gets no time.
    deployment.send(payments(1000))
    service = Service(deployment.config)
    with service.running():
        # Each turn writes one log record and one transaction marker.
        allowed = 10 * (MAX_OFFSETS_AHEAD // 2 + 1)
        wait_until(lambda: (metric(service, "lag_events", hop="log") or 0) >= allowed)
        assert metric(service, "lag_events", hop="input") == 1000 - allowed
        assert metric(service, "lag_seconds", hop="log") > 0
        assert metric(service, "input_records_total") == allowed
        monkeypatch.undo()
        deployment.wait_for_predictions(1000)
        wait_until(lambda: metric(service, "lag_events", hop="log") == 0)
        assert metric(service, "lag_events", hop="input") == 0
        assert metric(service, "lag_seconds", hop="input") == 0


def test_the_log_is_kept_until_a_checkpoint_makes_it_needless(deployment, monkeypatch):
    log = TopicPartition(f"{deployment.name}.log", 0)
    with closing(deployment.cluster.consumer("tests")) as watcher:
        deployment.send(payments(10))
        deployment.serve(10)
        assert watcher.get_watermark_offsets(log, 30)[0] == 0
        deployment.send(payments(10, first=10))
        with Service(deployment.config).running():
            monkeypatch.setattr(checkpointer, "MAX_CHECKPOINT_SECONDS", 0.5)
            wait_until(lambda: watcher.get_watermark_offsets(log, 30)[0] > 0)

    resource = ConfigResource("topic", log.topic)
    settings = deployment.cluster.admin.describe_configs([resource])[resource].result()
    assert settings["retention.ms"].value == "-1"


def test_an_output_that_the_broker_refuses_stops_the_service_and_skips_nothing(deployment):
    small = Topic(f"{deployment.name}.predictions", config={"max.message.bytes": "100"})
    deployment.cluster.create_topics([small])
    deployment.send(events := payments(20_000))
    with pytest.raises(BrokerError, match="too large"):
        Service(deployment.config).run()
    assert deployment.read("predictions") == []

    deployment.cluster.delete_topics([small.name])
    wait_until(lambda: not deployment.cluster.partition_count(small.name))
    deployment.serve(len(events))
    assert answers(deployment.read("predictions")) == deployment.offline(events)


def test_it_waits_for_its_input_topic_and_then_reports_on_itself(deployment):
    replica = deployment.start_replica()
    port = replica.wait_for("Starting")["port"]
    replica.wait_for(f"Waiting for topic {deployment.input}")
    assert get(port, "/healthz") == (200, "ok\n")
    assert get(port, "/readyz") == (503, "waiting for the input topic\n")

    deployment.send(payments(3000))
    learned = f'driftline_examples_learned{{model="{deployment.name}",shard="0"}} 3000'
    wait_until(lambda: learned in get(port, "/metrics")[1])
    assert get(port, "/readyz") == (200, "ok\n")
    assert "amount" in deployment.command("rules").stdout
    assert json.loads(deployment.command("rules", "--json").stdout)["examples_learned"] == 3000
    assert replica.terminate() == 0


def test_sigterm_ends_the_wait_for_a_broker(deployment):
    deployment.settings["kafka"] = {"bootstrap.servers": f"127.0.0.1:{free_port()}"}
    replica = deployment.start_replica()
    replica.wait_for("Waiting for Kafka")
    assert replica.terminate() == 0


def test_it_runs_and_restarts_on_the_embedded_broker(tmp_path):
    events = payments(6000)
    with EmbeddedCluster() as cluster:
        deployment = Deployment(cluster, tmp_path)
        for start, end in ((0, 4000), (4000, 6000)):
            deployment.send(events[start:end])
            with Service(deployment.config, cluster).running():
                deployment.wait_for_predictions(end)
        assert answers(deployment.read("predictions")) == deployment.offline(events)
