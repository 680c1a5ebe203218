"""Commands give a file's results however it is saved, and wherever it comes from."""

import gzip
import json
import signal
import subprocess
import sys
from uuid import uuid4

import pytest
from confluent_kafka import TopicPartition
from typer.testing import CliRunner

from driftline.broker.cluster import Cluster
from driftline.cli import app
from tests.streams import mixed_stream

DRIFTLINE = [sys.executable, "-m", "driftline"]
TABLE = mixed_stream("classification").head(400).with_row_index("id", offset=70)
SHOUTED = TABLE.rename(str.upper)
ATTRIBUTES = "".join(
    f"@attribute {name} {'real' if dtype.is_numeric() else 'string'}\n"
    for name, dtype in TABLE.schema.items()
)
SAVED = {
    "excel.TXT": SHOUTED.write_csv(separator="\t", line_terminator="\r\n").encode("utf-16"),
    "french.csv": ("Données\n\n" + SHOUTED.write_csv(separator=";", decimal_comma=True)).encode(
        "cp1252"
    ),
    "array.json": SHOUTED.write_json().encode(),
    "weka.arff.gz": gzip.compress(
        f"{ATTRIBUTES}@data\n{TABLE.write_csv(include_header=False, null_value='?')}".encode()
    ),
}


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def piped(content, *arguments):
    command = [*DRIFTLINE, *map(str, arguments)]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()


@pytest.fixture
def clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("clean.csv")
    run("evaluate", "clean.csv", "--snapshot", "rules.json", "--predictions", "clean.jsonl")
    return tmp_path / "clean.jsonl"


@pytest.mark.parametrize("name", SAVED)
def test_evaluate_and_score_give_the_clean_files_answers(clean, tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    features = json.loads((tmp_path / "rules.json").read_text())["features"]
    config = {"name": "model", "input": {"topic": "t", "id": "id"}, "features": features}
    target = {"name": "y", "task": "classification"}
    (tmp_path / "config.yaml").write_text(json.dumps(config | {"target": target}))
    run("evaluate", name, "--config", "config.yaml", "--predictions", "saved.jsonl")
    assert (tmp_path / "saved.jsonl").read_text() == clean.read_text()
    assert run("score", "rules.json", name) == run("score", "rules.json", "clean.csv")
    assert json.loads(run("evaluate", name, "--target", "Y", "--json"))["rows"] == TABLE.height


def test_standard_input_gives_the_files_answers_to_each_learner(clean):
    learners = ["--learner", "oga", "--learner", "oga:seed=1", "--json"]
    from_file = json.loads(run("evaluate", "clean.csv", *learners))["learners"]
    from_pipe = json.loads(piped(SAVED["weka.arff.gz"], "evaluate", "-", *learners))["learners"]
    assert [each["accuracy"] for each in from_pipe] == [each["accuracy"] for each in from_file]
    scored = piped(SAVED["array.json"], "score", "rules.json", "-")
    assert scored == run("score", "rules.json", "clean.csv")


def test_produce_follows_a_slow_pipe_until_a_signal(kafka):
    cluster, topic = Cluster({"bootstrap.servers": kafka}), f"pipe-{uuid4().hex}"
    command = [*DRIFTLINE, "produce", "-", "--topic", topic, "--brokers", kafka]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as sender:
        try:
            sender.stdin.write(b"x;y\n0,5;a\n")
            cluster.wait_for_topic(topic, timeout=60)
            consumer = cluster.consumer("reader")
            consumer.assign([TopicPartition(topic, 0, 0)])
            assert json.loads(consumer.poll(60).value()) == {"id": 0, "x": 0.5, "y": "a"}
            sender.stdin.write(b"1,5;b\n2,5;half a ro")
            assert json.loads(consumer.poll(60).value()) == {"id": 1, "x": 1.5, "y": "b"}
            consumer.close()
        finally:
            sender.send_signal(signal.SIGTERM)
        assert sender.wait(60) == 0
        assert sender.stdout.read().decode() == f"Sent 2 rows to {topic}.\n"
