import sys
from collections.abc import Iterator

import pytest

from driftline.cli import main
from tests.consumer.deployment import Deployment
from tests.kafka.secured import KEY_PASSWORD, PASSWORD, SecuredKafka, running_secured_kafka


@pytest.fixture(scope="package")
def secured(tmp_path_factory) -> Iterator[SecuredKafka]:
    with running_secured_kafka(tmp_path_factory.mktemp("credentials")) as kafka:
        yield kafka


@pytest.fixture
def deployment(secured, tmp_path) -> Iterator[Deployment]:
    """The test acts as the administrator, and driftline as an account without rights."""
    deployment = Deployment(secured.administrator, tmp_path)
    deployment.settings["kafka"] |= secured.settings()
    yield deployment
    deployment.kill_replicas()


@pytest.fixture
def driftline(monkeypatch, capfd):
    """Runs a command in this process. Returns its exit code and all that it printed."""

    def run(*arguments) -> tuple[int, str]:
        monkeypatch.setattr(sys, "argv", ["driftline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = "".join(capfd.readouterr())
        assert PASSWORD not in printed
        assert KEY_PASSWORD not in printed
        return ending.value.code or 0, printed

    return run
