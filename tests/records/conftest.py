from contextlib import closing

import pytest

from driftline.wire import layouts
from tests.consumer.conftest import pipeline
from tests.records.registry import StandInRegistry

__all__ = ["pipeline"]


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(layouts, "DOUBT_SECONDS", 0.01)
    with closing(StandInRegistry()) as registry:
        yield registry
