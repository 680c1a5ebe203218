"""Writes the schemas, the chart's too, and the manual's reference pages. Run `make schemas`."""

import json
from pathlib import Path

import yaml

from driftline.consumer.config import ServiceConfig
from driftline.records.drift import DriftEvent
from driftline.records.prediction_message import Prediction
from driftline.records.rejection import Rejection
from driftline.records.snapshot import Snapshot
from schemas.commands import commands_page
from schemas.openapi import openapi
from schemas.reference import reference_page

FOLDER = Path(__file__).parent
CHART_SCHEMA = FOLDER.parent / "helm" / "driftline" / "values.schema.json"
OPENAPI = FOLDER / "openapi.json"
REFERENCE = FOLDER.parent / "docs" / "reference.md"
COMMANDS = FOLDER.parent / "docs" / "cli.md"
MESSAGES = {
    "prediction": Prediction,
    "rejection": Rejection,
    "drift": DriftEvent,
    "snapshot": Snapshot,
}
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _message_schemas() -> dict[str, dict]:
    return {name: each.model_json_schema(mode="serialization") for name, each in MESSAGES.items()}


def generated_files() -> dict[Path, str]:
    schemas = {"config": ServiceConfig.model_json_schema(), **_message_schemas()}
    return {
        FOLDER / f"{name}.schema.json": json.dumps(DIALECT | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }


def chart_schema() -> str:
    """With the service's config inside, so that `helm install` refuses a mistake in one."""
    values = yaml.safe_load((FOLDER.parent / "helm" / "values.schema.yaml").read_text())
    config = ServiceConfig.model_json_schema()
    config["required"].remove("name")  # The chart has a default.
    del config["properties"]["metrics"]  # The chart's probes and Services depend on it.
    values["$defs"] |= {**config.pop("$defs"), "ServiceConfig": config}
    return json.dumps(values, indent=2) + "\n"


def reference() -> str:
    return reference_page(ServiceConfig.model_json_schema(), _message_schemas())


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
    OPENAPI.write_text(json.dumps(openapi(), indent=2) + "\n")
    CHART_SCHEMA.write_text(chart_schema())
    REFERENCE.write_text(reference(), encoding="utf-8")
    COMMANDS.write_text(commands_page(), encoding="utf-8")
