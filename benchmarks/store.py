"""Each section's figures, stored as JSON with where and when they were measured."""

import json
import os
import platform
import re
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.run import Figures

VERSION = 1


@dataclass(frozen=True)
class Result:
    figures: Figures
    commit: str
    machine: str
    minutes: float | None
    version: int = VERSION


def save(folder: Path, section: str, figures: Figures, seconds: float) -> None:
    result = Result(figures, _commit(), _machine(), round(seconds / 60, 1))
    # Six digits are more than any table shows.
    plain = json.loads(json.dumps(asdict(result)), parse_float=lambda n: float(f"{float(n):.6g}"))
    text = json.dumps(plain, indent=1, ensure_ascii=False)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{section}.json").write_text(text + "\n", encoding="utf-8")


def load(folder: Path) -> dict[str, Result]:
    return {path.stem: Result(**json.loads(path.read_bytes())) for path in folder.glob("*.json")}


def _commit() -> str:
    command = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model = models[0] if models else platform.machine()
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"
