"""Accuracy and speed on drifting streams, beside MOA. Needs Java 17 or later, with its compiler.

    python benchmarks/streams.py DATA_FOLDER [--learner oga]... [--jar moa.jar] [--only outdoor,...]

The folder holds manifest.json, peers.csv and a NAME.csv.gz for each table. Speed is rows per
CPU-second of the whole process, warm, from an uncompressed file to the score.
"""

from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from streams_moa import fetch_jar, time_tree, write_arff
from tables import (
    WINDOW_SECONDS,
    WINDOWS,
    chosen_tables,
    cpu_seconds,
    evaluation,
    new_parser,
    peer_scores,
    print_heading,
    print_row,
    unpack,
)

from driftline.evaluation.choices import choose_learners
from driftline.evaluation.job import Outputs
from driftline.learners.registry import LearnerOptions

PEERS = {
    "moa-nochange": "Last label",
    "moa-hat": "HAT",
    "moa-samknn": "SAM-kNN",
    "moa-arf100": "ARF",
}


def driftline_score(summary: dict, rare: bool) -> float:
    if not rare:
        return summary["accuracy"]
    return min(summary["classes"].values(), key=lambda scores: scores["labels"]).get("f1", 0)


def moa_score(confusion: np.ndarray, rare: bool) -> float:
    if not rare:
        return confusion.trace() / confusion.sum()
    rarest = confusion.sum(axis=1).argmin()
    return 2 * confusion[rarest, rarest] / (confusion[rarest].sum() + confusion[:, rarest].sum())


def measure(table: dict, path: Path, learners: dict, jar: Path) -> dict[str, float]:
    rare, arff = (
        table["kind"] == "rare",
        write_arff(path, [*table["nominal_columns"], table["target"]]),
    )
    moa_seconds, confusion = time_tree(jar, arff, WINDOWS, WINDOW_SECONDS)
    figures = {"HAT, this run": 100 * moa_score(confusion, rare)}
    figures["HAT rows/s"] = confusion.sum() / moa_seconds
    for name, options in learners.items():
        run = partial(run_once, table, path, options)
        summary, seconds = run(), cpu_seconds(run)
        figures[name] = 100 * driftline_score(summary, rare)
        figures[f"{name} rows/s"] = summary["rows"] / seconds
        figures[f"{name} / HAT"] = moa_seconds / seconds
    return figures


def run_once(table: dict, path: Path, options: LearnerOptions) -> dict:
    return evaluation(table, path, options).run(Outputs())


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--learner", action="append", metavar="KIND[:KEY=VALUE,...]")
    arguments, tables = parser.parse_args(), chosen_tables(parser, ("stream", "rare"))
    learners = choose_learners(None, arguments.learner, [])
    forms = dict.fromkeys([*learners, *PEERS.values(), "HAT, this run"], ".1f")
    means = dict.fromkeys(forms, fmean)
    forms |= dict.fromkeys([f"{name} rows/s" for name in [*learners, "HAT"]], ",.0f")
    forms |= dict.fromkeys([f"{name} / HAT" for name in learners], ".2f")

    print_heading("Stream", *forms)
    streams = []
    with TemporaryDirectory() as scratch:
        jar = arguments.jar or fetch_jar(Path(scratch))
        for table in tables:
            figures = measure(table, unpack(table, arguments.data, Path(scratch)), learners, jar)
            scores = peer_scores(table, arguments.data)
            figures |= {title: scores[peer] for peer, title in PEERS.items()}
            title = table["name"] + " (F1)" * (table["kind"] == "rare")
            print_row(title, forms.values(), map(figures.get, forms))
            if table["kind"] == "stream":
                streams.append(figures)
    if streams:
        overall = [means.get(name, geometric_mean)([s[name] for s in streams]) for name in forms]
        print_row(f"**Mean of {len(streams)}**", forms.values(), overall)
    print(
        "\nScores are accuracy in percent, or the rare class's F1. Rates are per CPU-second, and "
        "their means are geometric. Means leave out F1 rows."
    )


if __name__ == "__main__":
    main()
