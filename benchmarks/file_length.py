"""CPU time and peak memory of `driftline evaluate` on a file, and on one ten times as long.

    python benchmarks/file_length.py [--rows N]

Start-up, measured on a tiny file, is left out of the time ratio. The last column is for reading
alone, in this process. The files are generated, one at a time, under TMPDIR.
"""

import argparse
import gzip
import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from driftline.sources.opening import open_source

FORMATS = ["csv", "csv.gz", "arff", "jsonl", "json", "stdin"]
TINY_ROWS = 100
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


def measure(path: Path, table: pl.DataFrame, repeats: int) -> tuple[float, float]:
    """CPU-seconds and peak MiB."""
    write(path, table, repeats)
    evaluate = shlex.join([sys.executable, "-m", "driftline", "evaluate", "--json"])
    file = shlex.quote(str(path))
    command = f"cat {file} | {evaluate} -" if path.suffix == ".stdin" else f"{evaluate} {file}"
    rows, seconds, peak = json.loads(
        subprocess.check_output([sys.executable, "-c", METER, command])
    )
    if rows != table.height * repeats:
        sys.exit(f"{path.name} gave {rows:,} rows.")
    return seconds, peak


def reading_rate(path: Path) -> float:
    started = time.process_time()
    rows = sum(frame.height for frame in open_source(str(path)).frames())
    return rows / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000, help="of the shorter file")
    parser.add_argument("--only", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    table = pl.concat(open_source("agrawal", rows=arguments.rows).frames())
    print("| Format | CPU s: start-up, 1x, 10x | Ratio | Peak MiB: 1x, 10x | Rows read per CPU s |")
    print("|---|---|---|---|---|")
    for kind in arguments.only:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"table.{kind}")
            # The first run may compile.
            start_up = min(measure(path, table.head(TINY_ROWS), 1)[0] for _ in range(2))
            short, short_peak = measure(path, table, 1)
            long, long_peak = measure(path, table, 10)
            print(
                f"| {kind} | {start_up:.1f}, {short:.1f}, {long:.1f} "
                f"| {(long - start_up) / (short - start_up):.1f} "
                f"| {short_peak:.0f}, {long_peak:.0f} | {reading_rate(path):,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
