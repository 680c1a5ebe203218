"""Vowpal Wabbit, which learns from each label as soon as it is known."""

from pathlib import Path

import numpy as np
import polars as pl
from vowpalwabbit import Workspace

from benchmarks.event_tables import EventTable

# It is sensitive to its step size, so a table gets the best of these.
STEP_SIZES = [["--learning_rate", "0.5"], ["--learning_rate", "0.1"], ["--coin"]]
BINS = 16


def write_examples(table: EventTable, inputs: pl.DataFrame, path: Path) -> np.ndarray:
    """Write each event without its label, and again with it when that is known.

    Returns the line of each event.
    """
    rows, known = np.arange(len(inputs)), table.labels_known
    features = inputs.select(
        pl.concat_str(
            (
                f"{n}=" + _category(each, table.first_scored).cast(pl.String).fill_null("")
                for n, each in enumerate(inputs)
            ),
            separator=" ",
        )
    ).to_series()
    if table.task == "regression":
        mean, deviation = _scale(table)
        labels = (table.labels - mean) / deviation
    else:
        labels = 2 * table.labels - 1
    labelled = (pl.Series(labels).cast(pl.String) + " | " + features)[: known[-1]]
    lines = np.append(rows + known, (rows + known.searchsorted(rows, side="right"))[: known[-1]])
    ordered = pl.concat(["| " + features, labelled]).gather(lines.argsort())
    ordered.to_frame().write_csv(path, include_header=False, quote_style="never")
    return lines[: len(rows)]


def predictions(table: EventTable, examples: Path, options: list[str]) -> np.ndarray:
    """A number or the probability of class 1, for each line."""
    written = examples.with_suffix(".predictions")
    options = [*options, "--data", str(examples), "--predictions", str(written), "-b", "22"]
    if table.task != "regression":
        options += ["--loss_function", "logistic", "--link", "logistic"]
    Workspace(arg_list=[*options, "--quiet"]).finish()
    answers = pl.read_csv(written, has_header=False, schema={"answer": pl.Float64})["answer"]
    mean, deviation = _scale(table) if table.task == "regression" else (0, 1)
    return mean + deviation * answers.to_numpy()


def _category(column: pl.Series, unscored: int) -> pl.Series:
    """A number becomes its quantile among the unscored rows, so that its effect can bend."""
    if column.dtype == pl.String:
        return column.rank("dense")
    numbers = column.cast(pl.Float64).to_numpy()
    early = np.sort(column[:unscored].drop_nulls().to_numpy())
    edges = np.unique(early[:: max(1, len(early) // BINS)])
    return pl.Series(np.where(np.isnan(numbers), -1, edges.searchsorted(numbers)))


def _scale(table: EventTable) -> tuple[float, float]:
    early = table.labels[: table.first_scored]
    return early.mean(), early.std()
