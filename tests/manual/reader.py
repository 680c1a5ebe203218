"""Does what a page says, block by block, in a folder of its own and on a real broker."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import yaml
from jsonschema import validate
from typer.testing import CliRunner

from driftline.cli import app
from driftline.consumer.config import load_config
from driftline.records.prediction_message import Prediction
from tests.consumer.deployment import DRIFTLINE, Replica, get, wait_until
from tests.deploy.manifests import render
from tests.manual import not_run, stand_ins
from tests.manual.pages import ROOT, Block, driftline_arguments, name_of, text_of

SHOWN_BROKER = "localhost:9092"
# The last `--rows` counts. A holdout of 5,000 needs more than that, and a wait of two days 4,000.
ROWS = {"demo": 200, "evaluate": 6000, "produce": 6000}


class Reader:
    """The current folder is its own, and DRIFTLINE_KAFKA_CONFIG is `client.properties` there."""

    def __init__(self, page: Path, broker: str) -> None:
        self._page, self._broker = name_of(page), broker
        self._variables = {}
        self._service = None
        stand_ins.write_files(Path())
        Path("client.properties").write_text(f"bootstrap.servers={broker}\n")
        self._save("fraud.yaml", yaml.safe_dump({"name": page.stem, **stand_ins.CONFIG}))

    def follow(self, block: Block) -> None:
        match block.language:
            case "sh":
                for command in block.commands:
                    self._run(command)
            case "yaml":
                self._load(block)
            case "python":
                exec(block.text.replace(SHOWN_BROKER, self._broker), self._variables)
            case "json":
                assert (
                    json.loads(block.text)
                    == Prediction.model_validate_json(block.text).model_dump()
                )
            case _:
                pictures = tuple(not_run.PICTURES.get(self._page, ()))
                assert block.text.startswith(pictures), f"Nothing runs this block:\n{block.text}"

    def stop_serving(self) -> None:
        service, self._service = self._service, None
        assert service is None or service.terminate() == 0

    def _load(self, block: Block) -> None:
        """A part of a config is laid over a whole one. Without a file name, a config is not run."""
        given = yaml.safe_load(block.text)
        if "models" in given:
            Path(block.file).write_text(block.text)
            assert render(block.text).all("Deployment")
            return
        rest = {"name": "part", **stand_ins.CONFIG} if "name" not in given else {}
        lacking = "".join(yaml.safe_dump({k: v}) for k, v in rest.items() if k not in given)
        Path("shown.yaml").write_text(block.text + lacking)
        load_config("shown.yaml")
        validate(rest | given, json.loads(text_of(ROOT / "schemas" / "config.schema.json")))
        if block.file:
            self._save(block.file, block.text)

    def _save(self, name: str, text: str) -> None:
        """Only the broker's address and the ports differ from what a reader would have."""
        if name.endswith(".yaml"):
            local = {"kafka": {"bootstrap.servers": self._broker}, "metrics": {"port": 0}}
            given = yaml.safe_load(text)
            if "http" in given:
                local["http"] = {"port": 0}
            text = yaml.safe_dump(given | local)
        Path(name).write_text(text)

    def _run(self, command: str) -> None:
        if command.startswith(("helm install", "helm upgrade")):
            _, _, release, _, *options = shlex.split(
                command.replace("$IMAGE", "registry.example/x")
            )
            kept = (each for each in options if each not in ("--wait", "--create-namespace"))
            assert render("", *kept, name=release).all("Deployment")
        if not_run.is_excused(self._page, command):
            return
        if command.startswith("curl "):
            port = self._service.wait_for("Answering")["port"]
            _, *options = shlex.split(command.replace(":8080/", f":{port}/"))
            wait_until(lambda: self._service.logged("Ready"))
            subprocess.run(["curl", "--noproxy", "*", *options], check=True)
            return
        arguments = driftline_arguments(command.replace(SHOWN_BROKER, self._broker))
        assert arguments, f"Nothing runs `{command}`. Teach Reader to, or list it in not_run.py."
        if rows := ROWS.get(arguments[0]):
            arguments += ["--rows", str(rows)]
        if arguments[0] in ("serve", "reset") or arguments[:2] == ["model", "adopt"]:
            self.stop_serving()
        if arguments[0] == "serve":
            self._serve(arguments)
        elif arguments[0] == "demo" or not command.startswith("driftline "):
            self._run_in_a_shell(command.partition("driftline ")[0], arguments)
        else:
            # In this process, which saves the start-up of dozens.
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert done.exit_code == 0, f"{command}\n{done.output}"
            if output := command.partition(" > ")[2]:
                self._save(output, done.stdout)

    def _run_in_a_shell(self, pipe: str, arguments: list[str]) -> None:
        assert not pipe or pipe.endswith("| "), f"Nothing runs `{pipe}`."
        subprocess.run(pipe + shlex.join([*DRIFTLINE, *arguments]), shell=True, check=True)

    def _serve(self, arguments: list[str]) -> None:
        """Until the page ends or needs it stopped. Returns once it has predicted."""
        self._service = service = Replica([*DRIFTLINE, *arguments], Path("serve.log"))
        port = service.wait_for("Starting")["port"]

        def has_predicted():
            service.logged("")  # fails if the service has ended
            counts = re.findall(
                r"^driftline_predictions_total.* (.*)", get(port, "/metrics")[1], re.M
            )
            return any(map(float, counts))

        wait_until(has_predicted)
