import json
import time

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from driftline import Model
from driftline.decoding.events import Decoder
from driftline.model.metrics.values import ClassScores, MetricValues, ModelStatus
from driftline.monitoring.metrics import Metrics
from driftline.monitoring.status import Lag, ShardStatus
from driftline.pipeline.pipeline import Pipeline
from driftline.records.schema import SupervisedSchema

SCHEMA = SupervisedSchema.model_validate(
    {
        "features": {"amuont": "numeric", "shop": "nominal", "user": "nominal"},
        "target": {"name": "y"},
    }
)


@pytest.fixture
def metrics():
    return Metrics("m", SCHEMA)


def scraped(metrics, name: str, *labels: str) -> dict:
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    samples = [s for family in families for s in family.samples if s.name == f"driftline_{name}"]
    return {",".join(sample.labels[label] for label in labels): sample.value for sample in samples}


def ingest(metrics, events: list[dict]) -> None:
    batch = Decoder(SCHEMA, None).decode([json.dumps(event).encode() for event in events]).batch
    metrics.count_input(len(events), 0, [], batch)


def test_undefined_scores_are_absent_and_class_names_stay_text(metrics):
    odd = 'say "hi" {x}\\'
    classes = {odd: ClassScores(3, 0.0, 0.25, 0.1), "rare": ClassScores(1, None, 0.0, None)}
    scores = MetricValues(4, accuracy=0.5, majority_accuracy=0.75, classes=classes)
    metrics.set_shard(2, ShardStatus(ModelStatus(4, 7, scores), time.time() - 100, 10))

    assert scraped(metrics, "accuracy_ratio", "model", "shard") == {"m,2": 0.5}
    assert scraped(metrics, "precision_ratio", "class") == {odd: 0.0}
    assert scraped(metrics, "recall_ratio", "class") == {odd: 0.25, "rare": 0.0}
    assert scraped(metrics, "baseline_accuracy_ratio", "baseline") == {"majority": 0.75}
    assert scraped(metrics, "kappa") == scraped(metrics, "mean_absolute_error") == {}
    assert scraped(metrics, "checkpoint_age_seconds")[""] >= 100


def test_a_replica_stops_reporting_on_shards_that_it_has_lost(metrics):
    metrics.set_shard(0, ShardStatus(ModelStatus(4, 7, MetricValues()), 0, 10))
    metrics.set_lag(input=None, log=Lag(5, None))
    assert scraped(metrics, "lag_events", "hop") == {"log": 5}
    metrics.forget_assignment()
    assert scraped(metrics, "rules") == scraped(metrics, "lag_events") == {}


def test_latency_counts_each_event_that_has_a_timestamp(metrics):
    now = int(time.time() * 1000)
    metrics.count_predictions(0, np.array([now + 10**6, now - 10**5, now - 10**5, 1, -1]))
    buckets = scraped(metrics, "prediction_latency_seconds_bucket", "le")
    assert [buckets[bound] for bound in ("0.005", "60.0", "600.0", "+Inf")] == [1, 1, 3, 4]
    assert scraped(metrics, "predictions_total", "shard") == {"0": 5}


def test_a_misspelt_field_and_an_identifier_are_each_reported_once(metrics, caplog):
    events = [{"amount": 1, "shop": f"s{n % 300}", "user": f"u{n}", "y": 0} for n in range(3000)]
    for start in range(0, 3000, 50):
        ingest(metrics, events[start : start + 50])

    found = [(record.field, record.problem) for record in caplog.records]
    assert found == [("amuont", "never_present"), ("user", "identifier")]
    problems = scraped(metrics, "field_problem", "field", "problem")
    assert problems == {"amuont,never_present": 1, "user,identifier": 1}
    missing = scraped(metrics, "missing_values_total", "field")
    assert missing == {"amuont": 3000, "shop": 0, "user": 0, "y": 0}

    ingest(metrics, [{"amuont": 1}])
    assert scraped(metrics, "field_problem", "field") == {"user": 1}


def test_control_characters_are_escaped_wherever_users_text_is_a_label():
    odd = "a\x1b[2J\r\n\x00\x9b\u202eé"
    model = Model({odd: "nominal"}, odd + "y")
    model.learn([{odd: f"{odd}{row % 2}", odd + "y": f"{odd}{row % 2}"} for row in range(3000)])
    pipeline = Pipeline.from_bytes(model.to_bytes())
    metrics = Metrics("m", pipeline.schema)
    status = ShardStatus(pipeline.model.status(), 0, 0, snapshot=pipeline.model.snapshot())
    metrics.set_shard(0, status)

    assert all(map(str.isprintable, generate_latest(metrics.registry).decode().split("\n")))
    spelled = r"a\u001b[2J\u000d\u000a\u0000\u009b\u202eé"
    assert scraped(metrics, "recall_ratio", "class").keys() == {f"{spelled}0", f"{spelled}1"}
    assert spelled in scraped(metrics, "missing_values_total", "field")
    assert any(spelled in words for words in scraped(metrics, "rule_phrase", "words"))
