import sys
from collections.abc import Iterator

import pytest

from driftline.cli import main
from tests.consumer.pipeline import Pipeline
from tests.kafka.secured import KEY_PASSWORD, PASSWORD, SecuredKafka, running_secured_kafka


@pytest.fixture(scope="package")
def secured(tmp_path_factory) -> Iterator[SecuredKafka]:
    with running_secured_kafka(tmp_path_factory.mktemp("credentials")) as kafka:
        yield kafka


@pytest.fixture
def pipeline(secured, tmp_path) -> Iterator[Pipeline]:
    """The test acts as the administrator, and driftline as an account without rights."""
    pipeline = Pipeline(secured.administrator, tmp_path)
    pipeline.settings["kafka"] |= secured.settings()
    yield pipeline
    pipeline.kill_replicas()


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
