"""Writes this folder's JSON Schemas from the pydantic models. Run it with `make schemas`."""

import json
from pathlib import Path

from driftline.consumer.config import ServiceConfig
from driftline.records.drift import DriftEvent
from driftline.records.predictions import Prediction
from driftline.records.rejection import Rejection
from driftline.records.snapshot import Snapshot

FOLDER = Path(__file__).parent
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


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
