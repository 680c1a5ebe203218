"""Every learner gives an untidy stream the answers of the tidy one, served or from a file."""

import json
import logging
from base64 import b64decode
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from driftline.broker.cluster import Cluster
from driftline.consumer.service import Service
from tests.cli.test_evaluate import lines, run, summary
from tests.consumer.deployment import Deployment, answers, metric, wait_until
from tests.consumer.test_labels import encoded
from tests.inputs import untidy
from tests.inputs.untidy import BROKEN, ROWS, STRAY_LABEL, STRAY_NUMBER

KEYS = [None, b"\xff\x00", (17).to_bytes(8), b"card-7"]


@contextmanager
def field_warnings():
    warned, handler = [], BufferingHandler(10_000)
    logging.getLogger("driftline").addHandler(handler)
    yield warned
    logging.getLogger("driftline").removeHandler(handler)
    warned += sorted((log.field, log.problem) for log in handler.buffer if hasattr(log, "field"))


@pytest.fixture(scope="module")
def deployment(kafka, learner, tmp_path_factory):
    deployment = Deployment(Cluster({"bootstrap.servers": kafka}), tmp_path_factory.mktemp(learner))
    del deployment.settings["target"]
    deployment.settings |= untidy.settings(learner)
    return deployment


@pytest.fixture(scope="module")
def expected(deployment):
    return deployment.offline(encoded(untidy.tidy_events()))


@pytest.fixture(scope="module")
def served(deployment):
    strays = [STRAY_NUMBER, STRAY_LABEL] if deployment.config.target else [STRAY_NUMBER]
    values = [*strays, None, b"", *untidy.untidy_records(indent=2)]
    keys = [KEYS[offset % len(KEYS)] for offset in range(len(values))]
    deployment.send(values, keys)
    service = Service(deployment.config)
    with field_warnings() as warned, service.running():
        wait_until(lambda: metric(service, "examples_learned", shard="0") == ROWS)
        scrape = generate_latest(service.metrics.registry).decode()
    samples = [each for family in text_string_to_metric_families(scrape) for each in family.samples]

    def by(name, label):
        named = (each for each in samples if each.name == f"driftline_{name}" and each.value)
        return {each.labels.get(label): each.value for each in named}

    return SimpleNamespace(values=values, keys=keys, warned=warned, by=by)


def test_serve_answers_as_for_the_tidy_stream_under_the_same_keys(deployment, served, expected):
    predictions = deployment.read("predictions")
    assert answers(predictions) == expected
    keys = [message.key() for message in deployment.messages("predictions")]
    assert keys == [served.keys[each["offset"]] for each in predictions]


def test_serve_rejects_counts_and_warns(deployment, served):
    causes = BROKEN | {STRAY_NUMBER: "bad_feature", STRAY_LABEL: "bad_label"}
    assert [
        (each["topic"], each["offset"], each["cause"], b64decode(each["value_base64"]))
        for each in deployment.read("rejected")
    ] == [
        (deployment.input, offset, causes[value], value)
        for offset, value in enumerate(served.values)
        if value in causes
    ]
    assert served.by("skipped_records_total", None) == {None: 2}
    assert served.by("missing_values_total", "field") == {"wild": ROWS / 4, "coupon": ROWS}
    assert served.by("clipped_values_total", "field") == {"wild": ROWS / 4}
    assert served.warned == [("coupon", "never_present"), ("user", "identifier")]
    assert served.by("field_problem", "field") == {"coupon": 1, "user": 1}


def test_evaluate_answers_counts_and_warns_likewise(deployment, expected, tmp_path):
    source, out = tmp_path / "events.jsonl", tmp_path / "predictions.jsonl"
    source.write_bytes(b"\n".join([*untidy.untidy_records(), b"", STRAY_LABEL, STRAY_NUMBER]))
    with field_warnings() as warned:
        found = summary(source, "--config", deployment.config_file(), "--predictions", out)

    assert answers(lines(out.read_text()))[:-2] == expected
    assert warned == [("coupon", "never_present"), ("user", "identifier")]
    assert (found["rows"], found["skipped_lines"]) == (ROWS + 2, len(BROKEN))
    assert found["clipped_values"] == {"wild": ROWS / 4}
    assert found["missing_values"]["wild"] == ROWS / 4 + 2
    if deployment.config.target:
        assert found["unreadable_cells"] == {"amount": 1, "y": 1}
        assert (found["labels"], set(found["classes"])) == (ROWS, set(untidy.CLASSES))
    assert "\x1b" not in run("evaluate", source, "--config", deployment.config_file())


def test_it_learns_beside_a_constant_a_clock_and_an_identifier(deployment, served, expected):
    snapshot = deployment.read("rules")[-1]
    assert all(each["reason"].isprintable() for each in expected if each["reason"])
    if not deployment.config.target:
        assert any(rule["text"].endswith("zip=-2} => {y=1}") for rule in snapshot["rules"])
        assert json.dumps("note=two\nlines") in json.dumps(snapshot)
        return
    labels = [event["y"] for event in untidy.tidy_events()]
    hits = [each["prediction"] == label for each, label in zip(expected, labels, strict=True)]
    assert sum(hits[-500:]) > 450
    assert {round(sum(each["probabilities"].values()), 3) for each in expected[1:]} == {1}
    assert set(served.by("recall_ratio", "class")) == set(untidy.CLASSES)
