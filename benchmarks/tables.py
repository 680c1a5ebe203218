"""The rule learners beside Weka's PART on static tables, by shuffled 10-fold cross-validation.

    python benchmarks/tables.py DATA_FOLDER [--seeds 5] [--only car,yeast]

OGA gets its paper's eight tables, and no more rules than PART uses on each. L2GP gets the five
with mixed attributes, and its defaults. The other benchmarks on a data folder take its tables,
their evaluation and the clock from here.
"""

import argparse
import gzip
import json
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from statistics import fmean

import polars as pl

from driftline.evaluation.cross_validation import CrossValidation
from driftline.evaluation.job import Evaluation, Outputs
from driftline.inference.sample import ColumnChoices
from driftline.learners.registry import LearnerOptions, parse_options

ROWS = 50_000
OGA_TABLES = ["car", "kr_vs_kp", "krkopt", "letter", "nursery", "segment", "solar_flare", "yeast"]
MIXED_TABLES = ["credit_a", "credit_g", "heart_c", "hepatitis", "horse_colic"]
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


def beside_part(table: dict, data: Path, kind: str, seeds: int) -> list[float]:
    """Mean, worst and best accuracy over fold seeds; then the peers' and the sizes."""
    peers = pl.read_csv(data / "peers.csv")
    part = peers.filter(peer="weka-part", data=table["name"]).row(0, named=True)
    limit = {"max_rules": part["rules"]} if kind == "oga" else {}
    options, path = parse_options({"kind": kind, **limit}, kind), data / f"{table['name']}.csv.gz"
    protocols = [CrossValidation(folds=10, seed=seed) for seed in range(seeds)]
    runs = [evaluation(table, path, options).run(Outputs(), protocol=each) for each in protocols]
    scores = [100 * run["accuracy"] for run in runs]
    rules = max(run["spread"]["rules"]["max"] for run in runs)
    forest = peer_scores(table, data)["weka-rf100"]
    return [fmean(scores), min(scores), max(scores), part["score"], forest, rules, part["rules"]]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many fold seeds to average")
    arguments, tables = parser.parse_args(), chosen_tables(parser, ("static",))
    forms = [".1f"] * 5 + [".0f"] * 2
    for kind, names in (("oga", OGA_TABLES), ("l2gp", MIXED_TABLES)):
        rows = []
        for table in (table for table in tables if table["name"] in names):
            if not rows:
                titles = "Worst seed", "Best seed", "PART", "Forest", "Most rules", "PART's rules"
                print_heading("10-fold accuracy, %", kind, *titles)
            rows.append(beside_part(table, arguments.data, kind, arguments.seeds))
            print_row(table["name"], forms, rows[-1])
        if rows:
            print_row("**Mean**", forms, map(fmean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
