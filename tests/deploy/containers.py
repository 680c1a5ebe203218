"""Runs a pod's or a Compose service's own arguments, environment and files, on this machine.

Three things change: files move to a folder, the broker is the test's, and servers listen on
free loopback ports.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.consumer.deployment import DRIFTLINE, PATIENCE_SECONDS, get, wait_until
from tests.deploy.manifests import Release
from tests.kafka.launcher import free_port


@dataclass
class Container:
    arguments: list[str]
    environment: dict[str, str]
    files: dict[str, str]  # by path in the container

    @classmethod
    def of_pod(cls, release: Release, component: str) -> "Container":
        spec = release.pod(component)["spec"]
        [container] = spec["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        files = {
            f"{mounts[volume['name']]}/{name}": text
            for volume in spec["volumes"]
            if "configMap" in volume
            for name, text in release.one("ConfigMap", volume["configMap"]["name"])["data"].items()
        }
        environment = {each["name"]: each["value"] for each in container.get("env", [])}
        return cls(container["args"], environment, files)

    @classmethod
    def of_service(cls, service: dict, stack_broker: str, broker: str) -> "Container":
        files = {
            f"{volume['target']}/{file.name}": file.read_text().replace(stack_broker, broker)
            for volume in service.get("volumes", [])
            for file in Path(volume["source"]).iterdir()
        }
        arguments = [argument.replace(stack_broker, broker) for argument in service["command"]]
        return cls(arguments, service.get("environment", {}), files)

    @property
    def serves(self) -> bool:
        return self.arguments[0] == "serve"

    @property
    def config(self) -> dict:
        return yaml.safe_load(self.files[self.arguments[1]])

    def write_files(self, folder: Path, metrics_port: int) -> dict[str, Path]:
        """Returns where each file went."""
        files = dict(self.files)
        if self.serves:
            assert self.config["metrics"]["host"] == "0.0.0.0", "others could not reach it"
            loopback = {"metrics": {"host": "127.0.0.1", "port": metrics_port}}
            if http := self.config.get("http"):
                assert http["host"] == "0.0.0.0", "others could not reach it"
                loopback["http"] = http | {"host": "127.0.0.1", "port": 0}
            files[self.arguments[1]] = yaml.safe_dump(self.config | loopback)
        folder.mkdir()
        moved = {path: folder / Path(path).name for path in files}
        for path, text in files.items():
            moved[path].write_text(text)
        return moved


@dataclass
class Running:
    process: subprocess.Popen
    port: int
    log: Path

    def wait_for(self, path: str) -> None:
        def answers() -> bool:
            assert self.process.poll() is None, self.log.read_text()
            try:
                return get(self.port, path)[0] == 200
            except OSError:
                return False

        wait_until(answers)


@contextmanager
def process(command: list, log: Path, port: int = 0, **options) -> Iterator[Running]:
    with log.open("wb") as output:
        started = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield Running(started, port, log)
    finally:
        started.terminate()
        started.wait(PATIENCE_SECONDS)


@contextmanager
def running(container: Container, folder: Path) -> Iterator[Running]:
    port = free_port()
    moved = container.write_files(folder, port)
    command = [*DRIFTLINE, *(moved.get(argument, argument) for argument in container.arguments)]
    with process(command, folder / "log", port, env=os.environ | container.environment) as started:
        yield started
    assert started.process.returncode == 0, started.log.read_text()
