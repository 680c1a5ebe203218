"""What Helm and Compose make of our files."""

import json
import re
from functools import cache

import yaml

from tests.deploy.tools import ROOT, program, run

CHART = ROOT / "helm" / "driftline"
ALERTS = CHART / "files" / "alerts.yaml"
COMPOSE_FILE = ROOT / "docker" / "compose.yaml"
EVERYTHING_ON = ROOT / "tests" / "deploy" / "everything-on.yaml"


class Release:
    def __init__(self, manifest: str) -> None:
        self.text = manifest
        self.resources = list(filter(None, yaml.safe_load_all(manifest)))

    def all(self, kind: str) -> list[dict]:
        return [resource for resource in self.resources if resource["kind"] == kind]

    def one(self, kind: str, suffix: str = "") -> dict:
        [found] = [each for each in self.all(kind) if each["metadata"]["name"].endswith(suffix)]
        return found

    def pod(self, component: str) -> dict:
        return self.one("Deployment", component)["spec"]["template"]

    def config(self, model: str) -> str:
        return self.one("ConfigMap", model)["data"]["config.yaml"]


def render(values: dict | str = "", *options: object, name: str = "shop") -> Release:
    text = values if isinstance(values, str) else json.dumps(values)
    template = [program("helm"), "template", name, CHART, "--namespace=ml"]
    return Release(run(*template, *options, "--values=-", input=text))


@cache
def compose_services() -> dict[str, dict]:
    command = [program("docker-compose"), f"--file={COMPOSE_FILE}", "config", "--format=json"]
    return json.loads(run(*command))["services"]


def alert_rules() -> list[dict]:
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    return group["rules"]


def stack_broker() -> str:
    """The address that Kafka tells the stack's other containers to use."""
    listeners = compose_services()["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    return dict(each.split("://") for each in listeners.split(","))["STACK"]


def dashboard_queries() -> list[tuple[str, str]]:
    """Each with its panel's title, and with every variable at All."""
    board = json.loads((CHART / "files" / "dashboard.json").read_text())
    return [
        (panel["title"], re.sub(r"\$(job|model|shard)", ".+", target["expr"]))
        for panel in board["panels"]
        for target in panel.get("targets", [])
    ]
