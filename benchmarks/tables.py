"""What the benchmarks on a data folder share: its tables, their evaluation and the clock."""

import argparse
import gzip
import json
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import polars as pl

from driftline.evaluation.job import Evaluation
from driftline.evaluation.setup import ColumnChoices
from driftline.learners.registry import LearnerOptions

ROWS = 50_000
# Each side's time is the best of this many windows, each of at least this many CPU-seconds.
WINDOWS, WINDOW_SECONDS = 3, 0.7


def new_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--jar", type=Path, help="default: taken from the capymoa wheel")
    parser.add_argument("--only", type=lambda names: names.split(","), help="table names")
    return parser


def chosen_tables(parser: argparse.ArgumentParser, kinds: tuple[str, ...]) -> list[dict]:
    arguments = parser.parse_args()
    manifest = json.loads((arguments.data / "manifest.json").read_text(encoding="utf-8"))
    tables = [table for table in manifest if table["kind"] in kinds]
    if unknown := set(arguments.only or ()) - {table["name"] for table in tables}:
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    return [table for table in tables if not arguments.only or table["name"] in arguments.only]


def peer_scores(table: dict, data: Path) -> dict[str, float]:
    peers = pl.read_csv(data / "peers.csv").filter(delay=0, data=table["name"])
    return dict(peers.select("peer", "score").rows())


def unpack(table: dict, data: Path, scratch: Path) -> Path:
    """The first ROWS rows, uncompressed."""
    path = scratch / f"{table['name']}.csv"
    with gzip.open(data / f"{path.name}.gz") as packed:
        path.write_bytes(b"".join(islice(packed, 1 + ROWS)))
    return path


def evaluation(
    table: dict, path: Path, options: LearnerOptions, rows: int | None = None
) -> Evaluation:
    task = table["kind"] if table["kind"] in ("regression", "ordinal") else "classification"
    choices = ColumnChoices(table["target"], task, table["nominal_columns"])
    return Evaluation(str(path), choices, options, rows)


def cpu_seconds(task) -> float:
    def window() -> float:
        start, passes = time.process_time(), 0
        while (spent := time.process_time() - start) < WINDOW_SECONDS:
            task()
            passes += 1
        return spent / passes

    return min(window() for _ in range(WINDOWS))


def print_heading(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")


def print_row(title: str, forms: Iterable[str], figures: Iterable[float]) -> None:
    print(f"| {title} | {' | '.join(map(format, figures, forms))} |", flush=True)
