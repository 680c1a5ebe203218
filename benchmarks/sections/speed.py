"""Rows per CPU-second from a file to the score: our learners, MOA's and River's."""

from functools import partial

from benchmarks.data import LEARNERS, Table
from benchmarks.peers import moa, river
from benchmarks.run import Figures, Run
from driftline.pipeline.warm_up import warm_up


def rates(run: Run, table: Table, moa_peers: list[str]) -> dict[str, float]:
    ours = {
        learner: table.rows / run.clock.seconds(partial(table.evaluate, learner))
        for learner in LEARNERS
    }
    return ours | {peer: run.moa.rate(peer, table) for peer in moa_peers}


def measure(run: Run) -> Figures:
    for learner in LEARNERS:
        warm_up(learner)
    streams = {
        table.name: rates(run, table, moa.CLASSIFIERS)
        | {peer: river.rate(peer, table, run.clock) for peer in river.CLASSIFIERS}
        for table in run.data.tables("stream")
    }
    regression = {
        table.name: rates(run, table, ["moa-amrules"]) for table in run.data.tables("regression")
    }
    return {"stream": streams, "regression": regression}
