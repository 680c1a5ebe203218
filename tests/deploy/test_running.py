"""The Compose services and the chart's pods against real Kafka, watched by real Prometheus."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import read_to_end
from driftline.learners.registry import OPTIONS_BY_KIND
from driftline.pipeline.warm_up import warm_up
from tests.consumer.deployment import get, wait_until
from tests.deploy.containers import Container, running
from tests.deploy.manifests import (
    alert_rules,
    compose_services,
    dashboard_queries,
    render,
    stack_broker,
)
from tests.deploy.prometheus import scraping
from tests.kafka.launcher import free_port

EXAMPLE = "shop-driftline-example-fraud"
# What the examples lack, so that every panel has something to show.
UNTIDY = {
    "input": {"topic": "untidy-events", "id": "id"},
    "labels": {"topic": "untidy-labels", "wait": "1h"},
    "features": {"x1": "numeric", "x4": "numeric", "misspelled": "numeric"},
    "target": {"name": "y", "task": "regression", "interval": 0.9},
    "history": {"windows": ["1m"]},
    "learner": {"kind": "ensemble"},
    "shards": 2,
}
BLENDED = {
    "input": {"topic": "driftline-example-payments"},
    "features": {"amount": "numeric", "category": "nominal"},
    "target": {"name": "channel"},
    "learner": {"kind": "ensemble"},
}
MINED = {
    "input": {"topic": "driftline-example-payments"},
    "features": {"amount": "numeric", "channel": "nominal"},
    "learner": {"kind": "armga"},
}


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    for kind in OPTIONS_BY_KIND:
        warm_up(kind, True, True, True)  # Or several processes would compile the same kernels.
    folder = tmp_path_factory.mktemp("stack")
    connection = {"kafka": {"bootstrapServers": kafka}}
    example = render(connection | {"producer": {"rate": 500}})
    producer = {"enabled": True, "source": "friedman", "topic": UNTIDY["input"]["topic"]}
    producer["extraArgs"] = [f"--labels-topic={UNTIDY['labels']['topic']}", "--label-delay=50"]
    entries = {"untidy": {"config": UNTIDY}, "blended": {"config": BLENDED}}
    entries["mined"] = {"config": MINED}
    own = render(connection | {"models": entries, "producer": producer})
    containers = {
        name: Container.of_service(service, stack_broker(), kafka)
        for name, service in compose_services().items()
        if "build" in service
    } | {
        EXAMPLE: Container.of_pod(example, "example"),
        "example-producer": Container.of_pod(example, "producer"),
        "untidy": Container.of_pod(own, "untidy"),
        "blended": Container.of_pod(own, "blended"),
        "mined": Container.of_pod(own, "mined"),
        "untidy-producer": Container.of_pod(own, "producer"),
    }
    models = {name: each.config["name"] for name, each in containers.items() if each.serves}
    with ExitStack() as started:
        processes = {
            name: started.enter_context(running(container, folder / name))
            for name, container in containers.items()
        }
        ports = {name: processes[name].port for name in models}
        prometheus = started.enter_context(scraping(ports, folder / "prometheus"))
        for name in models:
            processes[name].wait_for("/readyz")
        cluster = Cluster({"bootstrap.servers": kafka})
        yield SimpleNamespace(
            cluster=cluster, example=example, models=models, ports=ports, prometheus=prometheus
        )


def published(stack, topic):
    start = TopicPartition(topic, 0, OFFSET_BEGINNING)
    return [json.loads(each.value()) for each in read_to_end(stack.cluster, "tests", start, {})]


def counts(stack, container, metric):
    """A metric's values by their labels, as those are written."""
    lines = re.findall(
        rf"^driftline_{metric}(\{{.*) (.*)", get(stack.ports[container], "/metrics")[1], re.M
    )
    return {labels: float(value) for labels, value in lines}


def predictions_once_it_has_learned(stack, container):
    wait_until(lambda: sum(counts(stack, container, "examples_learned").values()) > 1500)
    return published(stack, f"{stack.models[container]}.predictions")


def test_every_model_predicts_and_says_why(stack):
    for container in stack.models:
        newest = predictions_once_it_has_learned(stack, container)[-1]
        assert newest["prediction"] is not None
        assert newest["reason"] or newest["prediction"] == []


@pytest.mark.parametrize("example", ["fraud", EXAMPLE])
def test_the_examples_learn_from_chargebacks_and_decide(stack, example):
    answers = predictions_once_it_has_learned(stack, example)
    assert {answer["decision"] for answer in answers} == {"allow", "review"}
    labels = counts(stack, example, "labels_total")
    joined = sum(count for outcome, count in labels.items() if '"joined"' in outcome)
    assert joined > 0.9 * sum(labels.values())


def test_panels_and_alerts_name_only_metrics_that_are_exported(stack):
    queries = [query for _, query in dashboard_queries()] + [r["expr"] for r in alert_rules()]
    wanted = set(re.findall(r"driftline_\w+", " ".join(queries)))
    declared = set(re.findall(r"# TYPE (\w+)", get(stack.ports[EXAMPLE], "/metrics")[1]))
    assert {name.removesuffix("_bucket") for name in wanted} - declared == set()


def test_the_probes_pass_and_helm_test_tells_a_ready_pod_from_none(stack):
    [container] = stack.example.pod("example")["spec"]["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert get(stack.ports[EXAMPLE], container[probe]["httpGet"]["path"])[0] == 200

    [test] = stack.example.one("Pod")["spec"]["containers"]
    service = stack.example.one("Service")
    address = f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    [url] = test["args"]
    assert address in url
    for port, exit_code in [(stack.ports[EXAMPLE], 0), (free_port(), 1)]:
        command = [sys.executable, *test["command"][1:], url.replace(address, f"127.0.0.1:{port}")]
        assert subprocess.run(command, capture_output=True).returncode == exit_code


def test_every_panels_query_returns_data(stack):
    producer = stack.cluster.producer()
    waiting = dashboard_queries()

    def all_answered():
        producer.produce(UNTIDY["input"]["topic"], b"not JSON")
        producer.flush()
        time.sleep(0.5)
        waiting[:] = [(title, q) for title, q in waiting if not stack.prometheus.query(q)]
        return not waiting

    try:
        wait_until(all_answered)
    finally:
        assert not waiting


def test_the_table_of_rules_shows_what_the_model_published(stack):
    table, *_ = (query for title, query in dashboard_queries() if title == "Top rules")
    everyone = set(stack.models.values())
    wait_until(lambda: {row["model"] for row in stack.prometheus.query(table)} == everyone)
    rows = stack.prometheus.query(table)
    shown = {row["rank"]: row["rule"] for row in rows if row["model"] == "fraud"}
    snapshots = [
        {str(rank): f"{r['prediction']} if {r['text']}" for rank, r in enumerate(rules[:5], 1)}
        for rules in (snapshot["rules"] for snapshot in published(stack, "fraud.rules"))
    ]
    assert shown in snapshots


def test_the_alerts_load_and_find_no_model_down(stack):
    [group] = stack.prometheus.ask("rules")["groups"]
    rules = {rule["name"]: rule["query"] for rule in group["rules"]}
    assert list(rules) == [rule["alert"] for rule in alert_rules()]
    wait_until(lambda: len(stack.prometheus.query("driftline_ready == 1")) == len(stack.models))
    assert stack.prometheus.query(rules["DriftlineDown"]) == []
