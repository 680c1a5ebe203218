from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from driftline.consumer.predictor import Predictor
from driftline.http.metrics import HttpMetrics
from driftline.http.options import HttpConfig
from driftline.http.server import serving_predictions
from tests.consumer.deployment import payments


@pytest.fixture
def id_field():
    return "id"


@pytest.fixture
def server(driver, monkeypatch, id_field):
    """The real server on loopback, in front of a replica that has learned."""
    driver.settings["http"] = {}
    driver.settings["input"]["id"] = id_field
    driver.send(payments(300))
    driver.run()
    standby, registry, token = driver.replica.service.standby, CollectorRegistry(), "hunter2"
    monkeypatch.setenv("HTTP_TOKEN", token)
    predictor, config = (
        Predictor(driver.config, standby.find),
        HttpConfig(port=0, token="${HTTP_TOKEN}"),
    )
    with serving_predictions(config, predictor.predict, HttpMetrics("m", registry)) as port:
        yield SimpleNamespace(
            port=port,
            token=token,
            shard=standby.owned[0],
            connect=lambda: HTTPConnection("127.0.0.1", port, timeout=30),
            count=lambda status: registry.get_sample_value(
                "driftline_http_requests_total", {"model": "m", "status": str(status)}
            ),
        )
