"""Accuracy and speed on drifting streams, beside MOA. Needs Java 17 or later, with its compiler.

    python benchmarks/streams.py DATA_FOLDER [--learner oga] [--jar moa.jar] [--only outdoor,...]

The folder holds manifest.json, peers.csv and a NAME.csv.gz for each table. Speed is rows per
CPU-second of the whole process, warm, from an uncompressed file to the score.
"""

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
    unpack,
)

from driftline.evaluation.choices import choose_learners
from driftline.evaluation.job import Outputs
from driftline.learners.registry import LearnerOptions
from driftline.records.frames import batch_from_frame
from driftline.sources.opening import open_source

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


def measure(table: dict, path: Path, options: LearnerOptions, jar: Path) -> dict[str, float]:
    nominal, rare = table["nominal_columns"], table["kind"] == "rare"
    first = evaluation(table, path, options)
    summary = first.run(Outputs())

    def read() -> None:
        for frame in open_source(str(path), text_columns=nominal).frames():
            batch_from_frame(frame, first.model.schema)

    seconds = cpu_seconds(lambda: evaluation(table, path, options).run(Outputs()))
    arff = write_arff(path, [*nominal, table["target"]])
    moa_seconds, confusion = time_tree(jar, arff, WINDOWS, WINDOW_SECONDS)
    return {
        "driftline": 100 * driftline_score(summary, rare),
        "HAT, this run": 100 * moa_score(confusion, rare),
        "driftline rows/s": summary["rows"] / seconds,
        "Reading share": cpu_seconds(read) / seconds,
        "HAT rows/s": confusion.sum() / moa_seconds,
        "Speed ratio": moa_seconds / seconds,
    }


# Each column's format, and its average over the streams.
COLUMNS = {
    **dict.fromkeys(["driftline", *PEERS.values(), "HAT, this run"], ("{:.1f}", fmean)),
    "driftline rows/s": ("{:,.0f}", geometric_mean),
    "Reading share": ("{:.0%}", fmean),
    "HAT rows/s": ("{:,.0f}", geometric_mean),
    "Speed ratio": ("{:.2f}", geometric_mean),
}


def print_row(title: str, figures: dict[str, float]) -> None:
    cells = [form.format(figures[column]) for column, (form, _) in COLUMNS.items()]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--learner", default="oga", metavar="KIND[:KEY=VALUE,...]")
    arguments, tables = parser.parse_args(), chosen_tables(parser, ("stream", "rare"))
    (options,) = choose_learners(None, [arguments.learner], []).values()

    print(f"| Stream | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    streams = []
    with TemporaryDirectory() as scratch:
        jar = arguments.jar or fetch_jar(Path(scratch))
        for table in tables:
            figures = measure(table, unpack(table, arguments.data, Path(scratch)), options, jar)
            scores = peer_scores(table, arguments.data)
            figures |= {title: scores[peer] for peer, title in PEERS.items()}
            print_row(table["name"] + " (F1)" * (table["kind"] == "rare"), figures)
            if table["kind"] == "stream":
                streams.append(figures)
    if streams:
        means = {name: mean([s[name] for s in streams]) for name, (_, mean) in COLUMNS.items()}
        print_row(f"**Mean of {len(streams)}**", means)
    print(
        "\nScores are accuracy in percent, or the rare class's F1. Rates are per CPU-second, and "
        "their means are geometric. Means leave out F1 rows."
    )


if __name__ == "__main__":
    main()
