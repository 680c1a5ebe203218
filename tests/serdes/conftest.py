from contextlib import closing

import pytest

from driftline.serdes import schema_cache
from tests.consumer.conftest import deployment
from tests.serdes.registry import StandInRegistry

__all__ = ["deployment"]


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(schema_cache, "DOUBT_SECONDS", 0.01)
    with closing(StandInRegistry()) as registry:
        yield registry
