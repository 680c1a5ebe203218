from collections.abc import Iterator

import pytest

from driftline.broker.cluster import Cluster
from driftline.consumer.state import checkpointer
from driftline.consumer.worker import Worker
from tests.consumer.deployment import Deployment


@pytest.fixture
def deployment(kafka, tmp_path) -> Iterator[Deployment]:
    deployment = Deployment(Cluster({"bootstrap.servers": kafka}), tmp_path)
    yield deployment
    deployment.kill_replicas()


@pytest.fixture
def unsaved_stops(monkeypatch):
    """A service in this process ends as in a crash, with what it has learned still in the log."""
    monkeypatch.setattr(Worker, "finish", lambda worker: None)
    monkeypatch.setattr(checkpointer, "MIN_REPLAY_SECONDS", float("inf"))
    monkeypatch.setattr(checkpointer, "MAX_REPLAY_SECONDS", float("inf"))
