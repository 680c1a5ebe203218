"""NAME.drift, on real Kafka."""

import json

from driftline.consumer.service import Service
from driftline.consumer.state import checkpointer
from driftline.consumer.worker import Worker
from driftline.decoding.events import Decoder
from tests.consumer.deployment import metric, payments, wait_until


def test_each_drift_event_is_published_once_though_a_crash_replays_it(deployment, monkeypatch):
    monkeypatch.setattr(Worker, "finish", lambda worker: None)
    monkeypatch.setattr(checkpointer, "MIN_REPLAY_SECONDS", float("inf"))
    flipped = (json.loads(event) for event in payments(9000, first=5000))
    events = payments(5000) + [
        json.dumps(event | {"fraud": 1 - event["fraud"]}).encode() for event in flipped
    ]
    batch = Decoder(deployment.config.to_schema(), "id").decode(events).batch
    expected = deployment.new_model().process(batch).drift_events
    assert [event.kind for event in expected] == ["fell", "recovered"]

    for start, stop, published in (0, 5400, 1), (5400, 14_000, 2):
        deployment.send(events[start:stop])
        service = Service(deployment.config)
        with service.running():
            deployment.wait_for_predictions(stop)
            wait_until(lambda s=service, n=stop: metric(s, "examples_learned", shard="0") == n)
            assert metric(service, "drift_episodes_total", shard="0") == 1
            assert metric(service, "drift_active", shard="0") == (published == 1)
        assert [(each.key(), each.value()) for each in deployment.messages("drift")] == [
            (b"0", event.to_json(deployment.name, 0)) for event in expected[:published]
        ]
