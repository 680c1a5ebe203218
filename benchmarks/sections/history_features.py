"""LightGBM on our history features, against itself on exact windows. Needs the event tables."""

import numpy as np
import polars as pl

from benchmarks.event_tables import EventFolder, EventTable
from benchmarks.peers import lightgbm
from benchmarks.peers.exact_history import followed_numbers
from benchmarks.run import TRIAL_DIVISOR, Figures, Run
from driftline.config.history import HistoryOptions
from driftline.history.history import History
from driftline.records.metadata import EVENT, LABEL
from driftline.records.schema import Target


def history_of(table: EventTable) -> pl.DataFrame:
    """Each event's derived features, with every label arriving after the table's delay."""
    inputs, count = table.inputs, len(table.frame)
    kinds = {each.name: "nominal" if each.dtype == pl.String else "numeric" for each in inputs}
    kinds |= dict.fromkeys(table.entities, "entity")
    target = Target(name=table.target, task=table.task)
    history = History(kinds, inputs.columns, target, HistoryOptions(of=followed_numbers(table)))

    values = inputs.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy().T
    # Just before each event come the labels that are new to it.
    rows = np.arange(count)
    places = table.labels_known.searchsorted(rows, side="right")
    is_label = np.insert(np.zeros(count, bool), places, True)
    rows, times = np.insert(rows, places, rows), 1000 * table.seconds
    derived = history.process(
        values[:, rows],
        np.where(is_label, table.labels[rows], np.nan),
        np.where(is_label, LABEL, EVENT),
        times[rows] + 1000 * table.label_delay * is_label,
        times[rows],
    )
    return pl.DataFrame(dict(zip(history.names, derived[:, ~is_label], strict=True)))


def measure(run: Run) -> Figures:
    folder, grid = EventFolder(run.folder), {}
    for name in folder.names:
        table = folder.table(name, every=TRIAL_DIVISOR if run.trial else 1)
        history = history_of(table)
        baseline = table.loss(table.running_mean())
        theirs = folder.published_loss(table, "lightgbm-history")
        ours = table.loss(lightgbm.predictions(table, lightgbm.inputs_for(table, history)))
        grid[name] = {
            "Our features": history.width,
            "Running mean": baseline,
            "On exact windows": theirs,
            "On ours": ours,
            "Gain kept": (baseline - ours) / (baseline - theirs),
        }
    return {"losses": grid}
