"""The programs that these tests run. One that is not on PATH is fetched into the user's cache."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import site_cache_path, user_cache_path

ROOT = Path(__file__).parents[2]
CACHE = user_cache_path("driftline") / "tools"

CONDA_PACKAGES = {
    "helm": "kubernetes-helm=4.2.0",
    "docker-compose": "docker-compose=5.5.1",
    "etcd": "etcd=3.4.16",
    "initdb": "postgresql=18.6",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
}


def run(*command: object, **options) -> str:
    """Standard output. A failure shows all that the program said."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


@cache
def program(name: str) -> str:
    fetch = _from_conda_forge if name in CONDA_PACKAGES else _from_debian
    return shutil.which(name) or str(fetch(name))


def _from_conda_forge(name: str) -> Path:
    package = CONDA_PACKAGES[name]
    # PostgreSQL refuses to run as root, and no other account can read root's cache.
    shared = name == "initdb" and os.geteuid() == 0
    prefix = (site_cache_path("driftline") if shared else CACHE) / package.replace("=", "-")
    if not (prefix / "bin" / name).exists():
        assert shutil.which("micromamba"), f"Put {name} on PATH, or micromamba to fetch it."
        channel = ["--override-channels", "--channel=conda-forge"]
        run("micromamba", "create", "--yes", "--quiet", f"--prefix={prefix}", *channel, package)
    return prefix / "bin" / name


def _from_debian(name: str) -> Path:
    """Prometheus and promtool. Unpacking needs no root, and starts no service."""
    unpacked = CACHE / "prometheus"
    if not unpacked.exists():
        assert shutil.which("apt-get"), f"Put {name} on PATH."
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(folder, "lists", "partial").mkdir(parents=True)
            apt = ["apt-get", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
            run(*apt, "update")
            # Later releases package promtool apart.
            run(*apt, "download", "~n^prometheus$|~n^promtool$", cwd=folder)
            for package in Path(folder).glob("*.deb"):
                run("dpkg", "--extract", package, Path(folder, "root"))
            Path(folder, "root").rename(unpacked)
    return unpacked / "usr" / "bin" / name
