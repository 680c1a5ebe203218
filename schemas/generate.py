"""Writes this folder's and the chart's JSON Schemas. Run it with `make schemas`."""

import json
from pathlib import Path

import yaml

from driftline.consumer.config import ServiceConfig
from driftline.records.drift import DriftEvent
from driftline.records.predictions import Prediction
from driftline.records.rejection import Rejection
from driftline.records.snapshot import Snapshot

FOLDER = Path(__file__).parent
CHART_SCHEMA = FOLDER.parent / "helm" / "driftline" / "values.schema.json"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def generated_files() -> dict[Path, str]:
    schemas = {
        "config": ServiceConfig.model_json_schema(),
        "drift": DriftEvent.model_json_schema(mode="serialization"),
        "prediction": Prediction.model_json_schema(mode="serialization"),
        "rejection": Rejection.model_json_schema(mode="serialization"),
        "snapshot": Snapshot.model_json_schema(mode="serialization"),
    }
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


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
    CHART_SCHEMA.write_text(chart_schema())
