"""The peers' whole-stream scores that peers.csv lacks or, in a full run, all of them."""

import numpy as np

from benchmarks.data import LABEL_DELAY, Table
from benchmarks.peers import moa, river
from benchmarks.run import Figures, Run


def score(table: Table, answers: np.ndarray) -> float:
    """MAE, the rarest class's F1 or accuracy, as in peers.csv."""
    labels = table.frame()[table.target].to_numpy()
    if table.kind == "regression":
        return np.abs(answers - labels).mean()
    if table.kind == "rare":
        classes, counts = np.unique(labels, return_counts=True)
        rare, said = (each == classes[counts.argmin()] for each in (labels, answers))
        return 200 * (rare & said).sum() / (rare.sum() + said.sum())
    return 100 * (answers == labels).mean()


def scores(run: Run, table: Table, delay: int) -> dict[str, float]:
    if table.kind == "regression":
        runners = dict.fromkeys(moa.REGRESSORS, run.moa)
    else:
        runners = dict.fromkeys(moa.CLASSIFIERS, run.moa) | dict.fromkeys(river.CLASSIFIERS, river)
    known = {} if run.full else run.data.published(table, delay)
    return {
        peer: score(table, runner.answers(peer, table, delay))
        for peer, runner in runners.items()
        if peer not in known
    }


def measure(run: Run) -> Figures:
    figures: Figures = {"stream": {}, "rare": {}, "regression": {}, "late": {}}
    for table in run.data.tables("stream", "rare", "regression"):
        figures[table.kind][table.name] = scores(run, table, 0)
        if run.data.published(table, LABEL_DELAY):
            figures["late"][table.name] = scores(run, table, LABEL_DELAY)
    return figures
