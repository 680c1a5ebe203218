import json
import re
from pathlib import Path

import yaml
from jsonschema import validate

from driftline.consumer.config import load_config
from schemas.generate import FOLDER, generated_files


def test_the_schemas_are_current():
    on_disk = {path: path.read_text() for path in FOLDER.glob("*.schema.json")}
    assert on_disk == generated_files(), "run `make schemas`"


def test_asyncapi_points_to_every_message_schema():
    channels = yaml.safe_load((FOLDER / "asyncapi.yaml").read_text())["channels"].values()
    payloads = [
        message["payload"] for channel in channels for message in channel["messages"].values()
    ]
    referred = {FOLDER / payload["$ref"] for payload in payloads if "$ref" in payload}
    assert referred == generated_files().keys() - {FOLDER / "config.schema.json"}


def test_the_manuals_config_loads_and_matches_the_schema(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "service.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "fraud.yaml").write_text(example)
    assert load_config(tmp_path / "fraud.yaml").name == "fraud"
    validate(yaml.safe_load(example), json.loads((FOLDER / "config.schema.json").read_text()))
