"""Association rules served on real Kafka."""

import json

from jsonschema import validate

from driftline.producer.encoding import encoded_rows
from driftline.sources.open import open_source
from schemas.generate import FOLDER
from tests.consumer.deployment import answers, metric


def test_recommendations_equal_an_offline_run_through_bad_records_and_a_kill(deployment):
    del deployment.settings["target"]
    deployment.settings |= {"features": {"items": "items"}, "learner": {"kind": "armga"}}
    events = [row for rows in encoded_rows(open_source("baskets", rows=6000)) for row in rows]
    bad = [b'{"id": 1, "items": 5}', b'{"id": 2, "items": ["a", {"b": 1}]}']
    events[7] = b'{"id": 7}'
    deployment.send([*events[:100], *bad, *events[100:3000]])
    replica = deployment.start_replica()
    deployment.wait_for_predictions(3000)
    replica.kill()
    deployment.send(events[3000:])
    service = deployment.serve(len(events))

    predictions = deployment.read("predictions")
    assert answers(predictions) == deployment.offline(events)
    assert [each["cause"] for each in deployment.read("rejected")] == ["bad_feature"] * 2
    snapshot = deployment.read("rules")[-1]
    assert snapshot["mining"]["events"] == 6000
    for message, name in (snapshot, "snapshot"), (predictions[-1], "prediction"):
        validate(message, json.loads((FOLDER / f"{name}.schema.json").read_text()))
    assert snapshot["rules"][0]["text"] in deployment.command("rules").stdout
    assert metric(service, "predictions_total", shard="0") == 3000
