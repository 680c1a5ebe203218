"""Association rules served on real Kafka."""

import json

from jsonschema import validate

from driftline.producer.encoding import encoded_rows
from driftline.sources.opening import open_source
from schemas.generate import FOLDER
from tests.consumer.pipeline import answers, metric


def test_recommendations_equal_an_offline_run_through_bad_records_and_a_kill(pipeline):
    del pipeline.settings["target"]
    pipeline.settings |= {"features": {"items": "items"}, "learner": {"kind": "armga"}}
    events = [row for rows in encoded_rows(open_source("baskets", rows=6000)) for row in rows]
    bad = [b'{"id": 1, "items": 5}', b'{"id": 2, "items": ["a", {"b": 1}]}']
    events[7] = b'{"id": 7}'
    pipeline.send([*events[:100], *bad, *events[100:3000]])
    replica = pipeline.start_replica()
    pipeline.wait_for_predictions(3000)
    replica.kill()
    pipeline.send(events[3000:])
    service = pipeline.serve(len(events))

    predictions = pipeline.read("predictions")
    assert answers(predictions) == pipeline.offline(events)
    assert [each["cause"] for each in pipeline.read("rejected")] == ["bad_feature"] * 2
    snapshot = pipeline.read("rules")[-1]
    assert snapshot["mining"]["events"] == 6000
    for message, name in (snapshot, "snapshot"), (predictions[-1], "prediction"):
        validate(message, json.loads((FOLDER / f"{name}.schema.json").read_text()))
    assert snapshot["rules"][0]["text"] in pipeline.command("rules").stdout
    assert metric(service, "predictions_total", shard="0") == 3000
