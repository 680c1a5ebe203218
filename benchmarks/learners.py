"""The four learners side by side, and the ensemble beside MOA's 100-tree adaptive forest.

    python benchmarks/learners.py DATA_FOLDER [--jar moa.jar] [--only electricity,credit_g]

The folder is that of streams.py. Speed is rows per CPU-second, warm, from an uncompressed file to
the score. The forest takes minutes over a whole stream and slows as it grows, so it is given the
best of three short stretches while it is young. Static tables are cross-validated in ten folds.
"""

import time
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

from streams_moa import fetch_jar, steady_rate, write_arff
from tables import (
    MIXED_TABLES,
    WINDOW_SECONDS,
    WINDOWS,
    chosen_tables,
    evaluation,
    new_parser,
    peer_scores,
    print_heading,
    print_row,
    unpack,
)

from driftline.evaluation.cross_validation import CrossValidation
from driftline.evaluation.job import Outputs
from driftline.learners.registry import parse_options
from driftline.model.models import warm_up

KINDS = ["oga", "l2gp", "iblstreams", "ensemble"]
FOREST, FOREST_WARM_UP_ROWS = "moa.classifiers.meta.AdaptiveRandomForest -s 100", 1500


def run(table: dict, path: Path, kind: str, protocol: CrossValidation | None = None) -> dict:
    warm_up(kind)
    started = time.process_time()
    job = evaluation(table, path, parse_options({"kind": kind}, kind))
    summary = job.run(Outputs(), protocol=protocol)
    return summary | {"rate": summary["rows"] / (time.process_time() - started)}


def print_table(title: str, columns: dict[str, str], rows: dict[str, list], mean=fmean) -> None:
    if rows:
        print_heading(title, *columns)
        for name, figures in rows.items():
            print_row(name, columns.values(), figures)
        if mean:
            print_row("**Mean**", columns.values(), map(mean, zip(*rows.values(), strict=True)))


def compare_streams(tables: list[tuple[dict, Path]], data: Path, jar: Path) -> None:
    accuracy, honesty, speed = {}, {}, {}
    for table, path in tables:
        name, summaries = table["name"], [run(table, path, kind) for kind in KINDS]
        peers = peer_scores(table, data)
        best = max(score for peer, score in peers.items() if peer != "moa-nochange")
        ours = [100 * summary["accuracy"] for summary in summaries]
        accuracy[name] = [
            *ours,
            peers["moa-arf100"],
            peers["moa-samknn"],
            best,
            peers["moa-nochange"],
        ]
        honesty[name] = [summaries[-1]["log_loss"], summaries[-1]["calibration_error"]]
        arff = write_arff(path, [*table["nominal_columns"], table["target"]])
        forest = steady_rate(jar, FOREST, arff, FOREST_WARM_UP_ROWS, WINDOWS, WINDOW_SECONDS)
        speed[name] = [
            *(each["rate"] for each in summaries),
            forest,
            summaries[-1]["rate"] / forest,
        ]
    columns = [*KINDS, "Forest", "SAM-kNN", "Best peer", "Last label"]
    print_table("Accuracy, %", dict.fromkeys(columns, ".1f"), accuracy)
    print_table("Ensemble", {"Log loss": ".3f", "Calibration error": ".1%"}, honesty)
    columns = dict.fromkeys([*KINDS, "Forest", "Ensemble / forest"], ",.0f")
    print_table("Rows per CPU-second", columns, speed, geometric_mean)


def compare_regression(tables: list[tuple[dict, Path]], data: Path) -> None:
    rows = {
        table["name"]: [
            *(run(table, path, kind)["mae"] for kind in KINDS),
            min(peer_scores(table, data).values()),
        ]
        for table, path in tables
    }
    print_table("MAE", dict.fromkeys([*KINDS, "Best of MOA"], ".4g"), rows, mean=None)


def compare_static(tables: list[tuple[dict, Path]], data: Path) -> None:
    rows, folds = {}, CrossValidation(folds=10)
    for table, path in tables:
        if table["name"] in MIXED_TABLES:
            ours = [100 * run(table, path, kind, folds)["accuracy"] for kind in KINDS]
            peers = peer_scores(table, data)
            rows[table["name"]] = [*ours, peers["weka-part"], peers["weka-rf100"]]
    print_table("10-fold accuracy, %", dict.fromkeys([*KINDS, "PART", "Forest"], ".1f"), rows)


def main() -> None:
    parser, kinds = new_parser(__doc__), ("stream", "regression", "static")
    arguments, tables = parser.parse_args(), chosen_tables(parser, kinds)
    with TemporaryDirectory() as scratch:
        streams, regression, static = (
            [(t, unpack(t, arguments.data, Path(scratch))) for t in tables if t["kind"] == kind]
            for kind in kinds
        )
        if streams:
            compare_streams(streams, arguments.data, arguments.jar or fetch_jar(Path(scratch)))
        compare_regression(regression, arguments.data)
        compare_static(static, arguments.data)


if __name__ == "__main__":
    main()
