"""Follows the tutorial in a shell, on real Kafka, and checks what it tells the reader to expect.

The `driftline` and `python` that it runs are those beside TUTORIAL_PYTHON, if that is set: so the
page can be tried on an installed wheel.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.consumer.deployment import Replica, get, wait_until
from tests.kafka.launcher import free_port, running_kafka
from tests.manual.pages import ROOT, blocks_of

pytestmark = pytest.mark.kafka

PAGE = ROOT / "docs" / "tutorial.md"
PROGRAMS = Path(os.environ.get("TUTORIAL_PYTHON", sys.executable)).parent
# The tests already have a venv and a broker.
SET_UP = ("python3 -m venv", "pip install", "docker run", "docker stop")


class Newcomer:
    """Types each command as it is shown. Only the broker's address and the ports differ."""

    def __init__(self, broker):
        self.printed, self.service = [], None
        self._own = {"localhost:9092": broker, "8080": str(free_port())}
        Path("client.properties").write_text(f"bootstrap.servers={broker}\n")

    def follow(self, block):
        text = block.text
        for shown, own in self._own.items():
            text = text.replace(shown, own)
        match block.language:
            case "sh":
                for command in commands_in(text):
                    self._type(command)
            case "python":
                Path(block.file).write_text(text)
            case "yaml":
                Path("fraud.yaml").write_text(Path("fraud.yaml").read_text() + text)
            case _:
                assert json.loads(text).keys() == json.loads(self.printed[-1][1]).keys()

    def output_of(self, start):
        return [output for command, output in self.printed if command.startswith(start)]

    def stop_serving(self):
        assert self.service is None or self.service.terminate() == 0

    def _type(self, command):
        if command.startswith("driftline serve"):
            self._serve(command.split())
        elif command.startswith("sleep"):  # which a busy machine may outlast
            wait_until(lambda: self._run(self.printed[-3][0]) != self.printed[-3][1])
        elif not command.startswith(SET_UP):
            if command.startswith("driftline status"):
                port = self.service.wait_for("Starting")["port"]
                wait_until(lambda: re.search(r"learned\{.* 9[56]\d{3}\b", get(port, "/metrics")[1]))
            self.printed.append((command, self._run(command)))

    def _run(self, command):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    def _serve(self, words):
        self.stop_serving()
        config = yaml.safe_load(Path(words[-1]).read_text()) | {"metrics": {"port": 0}}
        Path("served.yaml").write_text(yaml.safe_dump(config))
        self.service = Replica([*words[:-1], "served.yaml"], Path("serve.log"))
        self.service.wait_for("Ready")
        if "decision" in config:  # The change goes through the log, a moment later.
            self.service.wait_for("Obeyed a command")


def commands_in(script):
    """Unlike `Block.commands`, keeps the line breaks between quotes."""
    return [each.strip() for each in re.findall(r"(?:'[^']*'|\\\n|[^'\n])+", script)]


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("DRIFTLINE_KAFKA_CONFIG", "client.properties")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if "TUTORIAL_PYTHON" in os.environ:
        monkeypatch.delenv("PYTHONPATH", raising=False)
    with running_kafka() as broker:  # Not the shared one, since the page fixes its topics' names.
        newcomer = Newcomer(broker)
        yield newcomer
        newcomer.stop_serving()


def test_a_newcomer_sees_what_the_tutorial_says(newcomer):
    for block in blocks_of(PAGE):
        newcomer.follow(block)

    plain, with_entities, with_decision = newcomer.output_of("driftline evaluate")
    before, after = (float(re.search(r"precision +(\S+)", x)[1]) for x in (plain, with_entities))
    assert after > 1.4 * before
    assert "top: 0.02" in with_entities
    assert "decayed_count(card_id, 1h)" in with_entities
    assert re.search(r"^decision .*\n.*\nblock .*\nreview .*\nallow ", with_decision, re.MULTILINE)

    config = yaml.safe_load(*newcomer.output_of("cat fraud.yaml"))
    assert (config["labels"]["value"], config["labels"]["default"]) == ("1", "0")
    assert [*config["features"].values()].count("entity") == 2
    assert config["learner"]["kind"] == "ensemble"
    assert newcomer.output_of("python suspects.py")[0].count(" because ") == 5
    assert newcomer.service.logged("Restored the model")

    usual, stolen = map(json.loads, newcomer.output_of("curl"))
    assert usual["decision"] == "allow" != stolen["decision"]
    assert stolen["probabilities"]["1"] > 5 * usual["probabilities"]["1"]
