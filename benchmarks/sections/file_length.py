"""CPU time and peak memory of `driftline evaluate` on a file, and on one ten times as long."""

import gzip
import json
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl

from benchmarks.clock import timed
from benchmarks.run import Figures, Run
from driftline.pipeline.warm_up import warm_up
from driftline.sources.open import open_source

FORMATS = ["csv", "csv.gz", "arff", "jsonl", "json", "stdin"]
ROWS, TINY_ROWS = 150_000, 100
# A child's peak memory starts at its parent's, so a small process starts and measures the command.
METER = """
import json, resource, subprocess, sys
summary = json.loads(subprocess.check_output(sys.argv[1], shell=True))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([summary["rows"], used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
"""


def write(path: Path, table: pl.DataFrame, repeats: int) -> None:
    start, body, end = table.clear().write_csv(), table.write_csv(include_header=False), ""
    if path.suffix == ".arff":
        kinds = {name: "real" if t.is_numeric() else "string" for name, t in table.schema.items()}
        start = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items()) + "@data\n"
    elif path.suffix == ".jsonl":
        start, body = "", table.write_ndjson()
    elif path.suffix == ".json":
        body = table.write_json()[1:-1]
        start, body, end, repeats = f"[{body}", f",{body}", "]", repeats - 1
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        file.writelines([start, *[body] * repeats, end])


def usage(path: Path, table: pl.DataFrame, repeats: int) -> tuple[float, float]:
    """CPU-seconds and peak MiB."""
    write(path, table, repeats)
    evaluate = shlex.join([sys.executable, "-m", "driftline", "evaluate", "--json"])
    file = shlex.quote(str(path))
    command = f"cat {file} | {evaluate} -" if path.suffix == ".stdin" else f"{evaluate} {file}"
    rows, seconds, peak = json.loads(
        subprocess.check_output([sys.executable, "-c", METER, command])
    )
    if rows != table.height * repeats:
        raise RuntimeError(f"{path.name} gave {rows:,} rows.")
    return seconds, peak


def compare(path: Path, table: pl.DataFrame) -> dict[str, float]:
    start_up, _ = usage(path, table.head(TINY_ROWS), 1)
    short, short_peak = usage(path, table, 1)
    long, long_peak = usage(path, table, 10)
    rows, reading = timed(lambda: sum(map(len, open_source(str(path)).frames())))
    path.unlink()
    return {
        "CPU-seconds to start": start_up,
        "1x": short,
        "10x": long,
        "Peak MiB, 1x": short_peak,
        "Peak MiB, 10x": long_peak,
        "Rows read per CPU-second": rows / reading,
    }


def measure(run: Run) -> Figures:
    warm_up("oga")
    table = pl.concat(open_source("agrawal", rows=run.size(ROWS)).frames())
    return {"formats": {kind: compare(run.scratch / f"table.{kind}", table) for kind in FORMATS}}
