"""The wait that `init` proposes when the topics are far longer than its samples."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from confluent_kafka import Message

from driftline.autoconfig.sample import ColumnChoices
from driftline.init import from_topic, topic_records
from driftline.init.draft import InitOptions

DAY, EVENTS = 86_400_000, 1_000_000


@pytest.mark.parametrize(("rows", "wait"), [(None, "21d"), (10_000, "7d")])
def test_the_wait_allows_for_labels_slower_than_a_sample_is_long(monkeypatch, rows, wait):
    """With too few rows to tell, it is the usual guess."""
    rng = np.random.default_rng(0)
    sent = 10**12 + np.arange(EVENTS) * (90 * DAY // EVENTS)
    ids = np.arange(0, EVENTS, 10)
    due = sent[ids] + np.minimum(rng.exponential(5 * DAY, len(ids)), 20 * DAY).astype(int)
    order = due.argsort()[: np.count_nonzero(due < sent[-1])]
    topics = {"payments": (range(EVENTS), sent), "chargebacks": (ids[order], due[order])}

    def read(consumer, topic, stretches, share):
        ids, times = topics[topic]
        for at in stretches[0]:
            value = {"payment_id": f"p{ids[at]}"} | ({"x": at % 7} if topic == "payments" else {})
            yield Message(
                topic, 0, at, None, json.dumps(value).encode(), timestamp=(1, int(times[at]))
            )

    cluster = SimpleNamespace(consumer=lambda *_: SimpleNamespace(close=lambda: None))
    monkeypatch.setattr(from_topic, "Cluster", lambda _: cluster)
    monkeypatch.setattr(topic_records, "_spans", lambda _, name: {0: range(len(topics[name][0]))})
    monkeypatch.setattr(topic_records, "_read", lambda *arguments: list(read(*arguments)))
    kafka = {"bootstrap.servers": "localhost:9092"}
    options = InitOptions(kafka, {}, ColumnChoices(), rows=rows, labels_topic="chargebacks")
    assert from_topic.draft_from_topic("payments", options).settings["labels"]["wait"] == wait
