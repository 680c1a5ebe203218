"""The peers that cannot share our environment, fetched once with pip into the user's cache."""

import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from platformdirs import user_cache_path

CAPYMOA, QUIX = "0.15.1", "3.28.1"


def moa_jar() -> Path:
    """Only the jar is wanted: the wheel's dependencies include PyTorch."""
    jar = _cache() / f"moa-{CAPYMOA}.jar"
    if not jar.exists():
        with TemporaryDirectory(dir=jar.parent) as folder:
            _pip(sys.executable, "download", "--no-deps", f"--dest={folder}", f"capymoa=={CAPYMOA}")
            with ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                Path(wheel.extract("capymoa/jar/moa.jar", folder)).rename(jar)
    return jar


def quix_python() -> Path:
    """Quix Streams needs an older confluent-kafka than we do."""
    python = _cache() / f"quix-{QUIX}" / "bin" / "python"
    venv.create(python.parents[1], with_pip=True, symlinks=True)
    shared = (f"{name}=={version(name)}" for name in ("river", "lightgbm"))
    _pip(python, "install", f"quixstreams=={QUIX}", *shared)
    return python


def _cache() -> Path:
    return user_cache_path("driftline", ensure_exists=True)


def _pip(python: Path | str, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True)
