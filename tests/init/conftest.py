from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from driftline.cli import app
from driftline.consumer.config import ServiceConfig, load_config


@dataclass
class Printed:
    path: Path
    text: str
    notes: str
    config: ServiceConfig


@pytest.fixture
def init(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        (path := tmp_path / "config.yaml").write_bytes(result.stdout_bytes)
        return Printed(path, result.stdout, result.stderr, load_config(path))

    return run
