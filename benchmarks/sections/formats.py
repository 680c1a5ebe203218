"""Files as people publish them, each compared with its size in formats/sources.json."""

import json
from pathlib import Path

import polars as pl

from benchmarks.run import Figures, Run
from driftline.errors import InputError
from driftline.sources.open import open_source


def outcome(path: Path, shape: tuple[int, int]) -> str:
    try:
        table = pl.concat(open_source(str(path)).frames(), how="vertical_relaxed")
    except InputError:
        return "Refused"
    return "Read with the right rows and columns" if table.shape == shape else "Misread"


def measure(run: Run) -> Figures:
    folder, files = run.data.path / "formats", {}
    for each in json.loads((folder / "sources.json").read_bytes()):
        found = outcome(folder / each["file"], (each["rows"], each["columns"]))
        files.setdefault(found, []).append(each["file"])
    grid = {
        found: {"Files": len(names), "Such as": f"`{names[0]}`"} for found, names in files.items()
    }
    return {"outcomes": grid}
