from collections.abc import Iterator

import pytest

from driftline.broker.cluster import Cluster
from tests.consumer.pipeline import Pipeline


@pytest.fixture
def pipeline(kafka, tmp_path) -> Iterator[Pipeline]:
    pipeline = Pipeline(Cluster({"bootstrap.servers": kafka}), tmp_path)
    yield pipeline
    pipeline.kill_replicas()
