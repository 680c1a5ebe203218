"""OGA and River's adaptive tree in River's `progressive_val_score`, on the same parsed rows."""

from functools import partial

from river.evaluate import progressive_val_score
from river.metrics import Accuracy
from river.tree import HoeffdingAdaptiveTreeClassifier

from benchmarks.clock import timed
from benchmarks.data import Table
from benchmarks.run import Figures, Run
from driftline import RiverClassifier
from driftline.pipeline.warm_up import warm_up

ROWS = 20_000


def compare(table: Table) -> dict[str, float]:
    frame = table.frame().head(ROWS)
    # River's way to say that a value is missing is to leave it out.
    events = (
        {name: cell for name, cell in row.items() if cell is not None}
        for row in frame.drop(table.target).iter_rows(named=True)
    )
    score = partial(progressive_val_score, list(zip(events, frame[table.target], strict=True)))
    tree = HoeffdingAdaptiveTreeClassifier(nominal_attributes=table.nominal, seed=0)
    ours, our_seconds = timed(partial(score, RiverClassifier(), Accuracy()))
    theirs, their_seconds = timed(partial(score, tree, Accuracy()))
    return {
        "OGA, rows a second": len(frame) / our_seconds,
        "The tree's": len(frame) / their_seconds,
        "Ratio": their_seconds / our_seconds,
        "OGA's accuracy": ours.get(),
        "The tree's accuracy": theirs.get(),
    }


def measure(run: Run) -> Figures:
    warm_up("oga")
    return {"river": {table.name: compare(table) for table in run.data.tables("stream")}}
