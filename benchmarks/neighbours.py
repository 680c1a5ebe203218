"""IBLStreams beside MOA's instance-based learners. Needs Java 17 or later, with its compiler.

    python benchmarks/neighbours.py DATA_FOLDER [--jar moa.jar] [--only electricity,lev]

The folder is that of streams.py. Speed is rows per CPU-second, warm, from an uncompressed file.
Each side is timed only once its memory is full, so streams too short for that have no speed. MOA
takes minutes over a whole stream, so its rate is the best of three short stretches.
"""

import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from streams_moa import fetch_jar, steady_rate, write_arff
from tables import (
    WINDOW_SECONDS,
    WINDOWS,
    chosen_tables,
    cpu_seconds,
    evaluation,
    new_parser,
    print_heading,
    print_row,
    unpack,
)

from driftline import Model
from driftline.evaluation.job import Outputs
from driftline.learners.options import IblStreamsOptions
from driftline.learners.registry import LearnerOptions

FILLING_ROWS = 5000
RIVALS = ["moa.classifiers.lazy.kNN -k 16 -w 5000", "moa.classifiers.lazy.SAMkNN"]
DEFAULTS = IblStreamsOptions()


def run(
    table: dict, path: Path, options: LearnerOptions = DEFAULTS, rows: int | None = None
) -> dict:
    return evaluation(table, path, options, rows).run(Outputs())


def compare_speed(tables: list[tuple[dict, Path]], jar: Path) -> None:
    print_heading(
        "Rows per CPU-second", "Final cases", "IBLStreams", "kNN", "SAM-kNN", "x kNN", "x SAM-kNN"
    )
    rows, forms = [], [",.0f"] * 4 + [".0f"] * 2
    for table, path in tables:
        summary = run(table, path)
        if summary["rows"] < 2 * FILLING_ROWS:
            continue
        filling = cpu_seconds(partial(run, table, path, rows=FILLING_ROWS))
        rate = (summary["rows"] - FILLING_ROWS) / (cpu_seconds(partial(run, table, path)) - filling)
        arff = write_arff(path, [*table["nominal_columns"], table["target"]])
        theirs = [
            steady_rate(jar, each, arff, FILLING_ROWS, WINDOWS, WINDOW_SECONDS) for each in RIVALS
        ]
        rows.append([summary["rules"], rate, *theirs, *(rate / each for each in theirs)])
        print_row(table["name"], forms, rows[-1])
    if rows:
        print_row("**Geometric mean**", forms, map(geometric_mean, zip(*rows, strict=True)))


def compare_ordinal(tables: list[tuple[dict, Path]]) -> None:
    print_heading("MAE, in classes", "Weighted median", "Weighted mode")
    for table, path in tables:
        strategies = DEFAULTS, IblStreamsOptions(prediction="weighted_mode")
        print_row(
            table["name"], [".3f"] * 2, [run(table, path, each)["mae"] for each in strategies]
        )


def show_growth() -> None:
    """On a noisy hyperplane through the features that matter, from arrays, with a full memory."""
    print_heading("Cases, features (that matter)", "µs a row", "Final cases", "Accuracy, %")
    rng, timed = np.random.default_rng(1), 10_000
    for cases, features, mattering in (
        (5000, 10, 10),
        (50_000, 10, 10),
        (5000, 200, 10),
        (5000, 200, 200),
    ):
        rows = rng.random((cases + 2 * timed, features))
        labels = (rows[:, :mattering].mean(axis=1) > 0.5) ^ (rng.random(len(rows)) < 0.05)
        model = Model(
            [f"x{n}" for n in range(features)], "y", learner="iblstreams", max_cases=cases
        )
        model.learn(rows[:-timed], labels[:-timed])
        started = time.process_time()
        answers = model.learn(rows[-timed:], labels[-timed:])
        micros = (time.process_time() - started) / timed * 1e6
        accuracy = 100 * np.mean((np.array(answers.values) == "true") == labels[-timed:])
        print_row(
            f"{cases:,}, {features} ({mattering})",
            [".1f", ",", ".1f"],
            [micros, model.rule_count, accuracy],
        )


def main() -> None:
    parser, kinds = new_parser(__doc__), ("stream", "ordinal")
    arguments, tables = parser.parse_args(), chosen_tables(parser, kinds)
    with TemporaryDirectory() as scratch:
        streams, ordinal = (
            [(t, unpack(t, arguments.data, Path(scratch))) for t in tables if t["kind"] == kind]
            for kind in kinds
        )
        if streams:
            compare_speed(streams, arguments.jar or fetch_jar(Path(scratch)))
        if ordinal:
            compare_ordinal(ordinal)
    show_growth()


if __name__ == "__main__":
    main()
