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


def moa_scores(run: Run, table: Table, peers: list[str], delay: int) -> dict[str, float]:
    known = {} if run.full else run.data.published(table, delay)
    return {
        peer: score(table, run.moa.answers(peer, table, delay))
        for peer in peers
        if peer not in known
    }


def measure(run: Run) -> Figures:
    figures: Figures = {"stream": {}, "rare": {}, "regression": {}, "late": {}}
    for table in run.data.tables("stream", "rare"):
        scores = figures[table.kind][table.name] = moa_scores(run, table, moa.CLASSIFIERS, 0)
        scores |= {peer: score(table, river.answers(peer, table)) for peer in river.CLASSIFIERS}
        late = [peer for peer in moa.CLASSIFIERS if peer in run.data.published(table, LABEL_DELAY)]
        figures["late"][table.name] = moa_scores(run, table, late, LABEL_DELAY)
    for table in run.data.tables("regression"):
        figures["regression"][table.name] = moa_scores(run, table, moa.REGRESSORS, 0)
    return figures
