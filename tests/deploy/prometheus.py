"""Real Prometheus on loopback, with the Compose stack's config and alerts."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tests.consumer.deployment import get
from tests.deploy.containers import process
from tests.deploy.manifests import compose_services
from tests.deploy.tools import program
from tests.kafka.launcher import free_port


class Prometheus:
    def __init__(self, port: int) -> None:
        self._port = port

    def ask(self, endpoint: str, **parameters: str):
        status, body = get(self._port, f"/api/v1/{endpoint}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def query(self, query: str) -> list[dict]:
        """The labels of each series that has a number."""
        found = self.ask("query", query=query.replace("$__rate_interval", "30s"))["result"]
        return [series["metric"] for series in found if series["value"][1] != "NaN"]


@contextmanager
def scraping(ports: Mapping[str, int], folder: Path) -> Iterator[Prometheus]:
    """`ports` has the port of each of the stack's services, and of any more models by name."""
    folder.mkdir()
    for volume in compose_services()["prometheus"]["volumes"]:
        if volume["type"] == "bind":
            shutil.copy(volume["source"], folder / Path(volume["target"]).name)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    [job] = config["scrape_configs"]
    unlisted = dict(ports)
    for group in job["static_configs"]:
        [target] = group["targets"]
        group["targets"] = [f"127.0.0.1:{unlisted.pop(target.removesuffix(':9464'))}"]
    for name, port in unlisted.items():
        job["static_configs"].append({"targets": [f"127.0.0.1:{port}"], "labels": {"model": name}})
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    port = free_port()
    options = [f"--web.listen-address=127.0.0.1:{port}", f"--storage.tsdb.path={folder}/data"]
    command = [program("prometheus"), f"--config.file={folder}/prometheus.yml", *options]
    with process(command, folder / "log", port) as server:
        server.wait_for("/-/ready")
        yield Prometheus(port)
