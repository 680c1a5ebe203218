"""Accuracy and speed on drifting streams, beside MOA. Needs Java 17 or later, with its compiler.

    python benchmarks/streams.py DATA_FOLDER [--jar moa.jar] [--only electricity,outdoor]

The folder holds manifest.json, peers.csv and a NAME.csv.gz for each table. Speed is rows per
CPU-second of the whole process, warm, from an uncompressed file to the score.
"""

import argparse
import gzip
import json
import time
from itertools import islice
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from streams_moa import fetch_jar, time_tree, write_arff

from driftline.evaluation.job import Evaluation, Outputs
from driftline.evaluation.setup import ColumnChoices
from driftline.learners.options import OgaOptions
from driftline.records.frames import batch_from_frame
from driftline.sources.opening import open_source

ROWS = 50_000
PEERS = {
    "moa-nochange": "Last label",
    "moa-hat": "HAT",
    "moa-samknn": "SAM-kNN",
    "moa-arf100": "ARF",
}
# Each side's time is the best of this many windows, each of at least this many CPU-seconds.
WINDOWS, WINDOW_SECONDS = 3, 0.7


def cpu_seconds(task) -> float:
    def window() -> float:
        start, passes = time.process_time(), 0
        while (spent := time.process_time() - start) < WINDOW_SECONDS:
            task()
            passes += 1
        return spent / passes

    return min(window() for _ in range(WINDOWS))


def driftline_score(summary: dict, rare: bool) -> float:
    if not rare:
        return summary["accuracy"]
    return min(summary["classes"].values(), key=lambda scores: scores["labels"]).get("f1", 0)


def moa_score(confusion: np.ndarray, rare: bool) -> float:
    if not rare:
        return confusion.trace() / confusion.sum()
    rarest = confusion.sum(axis=1).argmin()
    return 2 * confusion[rarest, rarest] / (confusion[rarest].sum() + confusion[:, rarest].sum())


def measure(table: dict, data: Path, scratch: Path, jar: Path) -> dict[str, float]:
    path = scratch / f"{table['name']}.csv"
    with gzip.open(data / f"{path.name}.gz") as packed:
        path.write_bytes(b"".join(islice(packed, 1 + ROWS)))
    nominal, rare = table["nominal_columns"], table["kind"] == "rare"
    choices = ColumnChoices(table["target"], "classification", nominal)

    def evaluation() -> Evaluation:
        return Evaluation(str(path), choices, OgaOptions())

    first = evaluation()
    summary = first.run(Outputs())

    def read() -> None:
        for frame in open_source(str(path), text_columns=nominal).frames():
            batch_from_frame(frame, first.model.schema)

    seconds = cpu_seconds(lambda: evaluation().run(Outputs()))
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
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--jar", type=Path, help="default: taken from the capymoa wheel")
    parser.add_argument("--only", type=lambda names: names.split(","), help="table names")
    arguments = parser.parse_args()
    manifest = json.loads((arguments.data / "manifest.json").read_text(encoding="utf-8"))
    tables = [table for table in manifest if table["kind"] in ("stream", "rare")]
    if arguments.only:
        if unknown := set(arguments.only) - {table["name"] for table in tables}:
            parser.error(f"no such stream: {', '.join(sorted(unknown))}")
        tables = [table for table in tables if table["name"] in arguments.only]
    peers = pl.read_csv(arguments.data / "peers.csv").filter(delay=0)

    print(f"| Stream | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    streams = []
    with TemporaryDirectory() as scratch:
        jar = arguments.jar or fetch_jar(Path(scratch))
        for table in tables:
            figures = measure(table, arguments.data, Path(scratch), jar)
            scores = dict(peers.filter(data=table["name"]).select("peer", "score").rows())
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
