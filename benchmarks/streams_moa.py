"""MOA's side of the streams benchmark: its jar, its file format and its timing."""

import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl

CAPYMOA = "capymoa==0.15.1"
WARM_UP_SECONDS = 8.0


def fetch_jar(folder: Path) -> Path:
    """moa.jar, from the wheel that ships it."""
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest"]
    subprocess.run([*download, folder, CAPYMOA], check=True)
    with ZipFile(next(folder.glob("capymoa*.whl"))) as wheel:
        return Path(wheel.extract("capymoa/jar/moa.jar", folder))


def write_arff(table: Path, nominal: list[str]) -> Path:
    """The CSV file's rows, byte for byte, under an ARFF header."""
    cells = pl.read_csv(table, infer_schema=False)
    lines = [f"@relation {table.stem}"]
    for column in cells:
        kind = "numeric"
        if column.name in nominal:
            kind = "{" + ",".join(column.unique().sort()) + "}"
        lines.append(f"@attribute {column.name} {kind}")
    arff = table.with_suffix(".arff")
    rows = table.read_bytes().partition(b"\n")[2]
    arff.write_bytes("\n".join([*lines, "@data\n"]).encode() + rows)
    return arff


def time_tree(jar: Path, arff: Path, windows: int, seconds: float) -> tuple[float, np.ndarray]:
    """CPU seconds a pass, and the confusion matrix [label, prediction]."""
    result = _run(jar, "MoaTiming.java", arff, WARM_UP_SECONDS, windows, seconds)
    return result["seconds"], np.array(result["confusion"])


def steady_rate(
    jar: Path, learner: str, arff: Path, filling: int, windows: int, seconds: float
) -> float:
    """Rows per CPU-second of a slow learner, after it has learned `filling` rows."""
    return _run(jar, "MoaSteady.java", learner, arff, filling, windows, seconds)["rows_per_second"]


def _run(jar: Path, driver: str, *arguments: object) -> dict:
    """Each table gets its own JVM, so that the JIT tunes for it, and the cheapest collector."""
    program = map(str, (Path(__file__).with_name(driver), *arguments))
    command = ["java", "-XX:+UseSerialGC", "-cp", str(jar), *program]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])
