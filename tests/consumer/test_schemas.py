import yaml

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
