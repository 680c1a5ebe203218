import os
from collections.abc import Iterator

import pytest

from tests.kafka.launcher import running_kafka


@pytest.fixture(scope="session")
def kafka() -> Iterator[str]:
    """The address of a real broker that one worker's tests share. Use fresh topic names."""
    with running_kafka() as address:
        yield address


@pytest.fixture
def driver(monkeypatch, tmp_path):
    """The real service with no broker, on a clock that the test moves. See `tests.driver`."""
    from tests.driver import Driver

    driver = Driver(monkeypatch, tmp_path)
    yield driver
    driver.kill_replicas()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "secured"} & set(item.fixturenames):
            item.add_marker(pytest.mark.kafka)


def pytest_sessionfinish(session):
    """In CI, a skipped test is a test that nobody runs."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("CI"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
