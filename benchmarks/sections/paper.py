"""The OGA paper's comparison: its data sets and rivals, on one 80/20 split that all of them get."""

import math
from dataclasses import replace

import numpy as np
from scipy.stats import binomtest

from benchmarks.clock import timed
from benchmarks.data import OGA_TABLES, Table
from benchmarks.peers.moa import Outcome, Split
from benchmarks.run import Figures, Grid, Run
from driftline import Model
from driftline.api.inputs import labelled_batch
from driftline.evaluation.cross_validation import fit_table
from driftline.model.base import OnlineModel
from driftline.pipeline.warm_up import warm_up

TABLES = ["kdd99_10pct", *OGA_TABLES, "moa_hyperplane", "moa_sea"]
TRAINING_SHARE = 0.8
# The paper repeats a small table up to this size. AWE and HAT learn little from less.
REPEATED_ROWS = 10_000
SIGNIFICANCE, TIME_TIE = 0.05, 1.25


def split_of(table: Table) -> Split:
    """A stream keeps its order. The intrusion table repeats many rows, and here has each once."""
    frame = table.frame()
    if table.kind == "intrusion":
        frame = frame.unique(maintain_order=True)
    if table.kind != "stream":
        frame = frame[np.random.default_rng(0).permutation(len(frame))]
    return Split(frame, int(TRAINING_SHARE * len(frame)))


def oga(table: Table, split: Split, **options: int) -> Outcome:
    """A static table is learned as `evaluate --folds` learns a fold."""
    model = Model(table.features, table.target, **options)
    batch = labelled_batch(split.frame, None, model.schema)

    def train_and_test() -> tuple[OnlineModel, list]:
        trained = model.pipeline.model
        if table.kind == "stream":
            trained.process(batch[: split.training], learn=True, late=None)
        else:
            rows, random = np.arange(split.training), np.random.default_rng(0)
            trained, _ = fit_table(trained, batch, rows, random)
        return trained, trained.predict(batch[split.training :].unlabelled()).values

    (trained, answers), seconds = timed(train_and_test)
    labels = split.frame[split.training :, -1].to_numpy()
    return Outcome(np.array(answers, object) == labels, seconds, trained.rule_count)


def by_error(ours: Outcome, theirs: Outcome) -> str:
    """McNemar's exact test, on the test rows that only one side gets right."""
    won, lost = int(sum(ours.right & ~theirs.right)), int(sum(theirs.right & ~ours.right))
    if won == lost or binomtest(won, won + lost).pvalue >= SIGNIFICANCE:
        return "tie"
    return "win" if won > lost else "lose"


def by_time(ours: Outcome, theirs: Outcome) -> str:
    if theirs.seconds > TIME_TIE * ours.seconds:
        return "win"
    return "lose" if ours.seconds > TIME_TIE * theirs.seconds else "tie"


def records(ours: dict[str, list[Outcome]], rivals: dict[str, list[Outcome]]) -> Grid:
    def record(judge, own: list[Outcome], theirs: list[Outcome]) -> str:
        verdicts = list(map(judge, own, theirs))
        return " / ".join(str(verdicts.count(each)) for each in ("win", "lose", "tie"))

    return {
        f"{name}, by {what}": {peer: record(judge, own, theirs) for peer, theirs in rivals.items()}
        for what, judge in (("error", by_error), ("run time", by_time))
        for name, own in ours.items()
    }


def measure(run: Run) -> Figures:
    warm_up("oga")
    tables = run.data.named(TABLES)
    splits = list(map(split_of, tables))
    enough = run.size(REPEATED_ROWS)
    repeated = [replace(each, passes=math.ceil(enough / each.training)) for each in splits]
    rivals = {
        "moa-awe": run.moa.holdout("moa-awe", repeated),
        "weka-part": run.moa.holdout("weka-part", splits),
        "moa-hat": run.moa.holdout("moa-hat", repeated),
    }
    ours = {
        "oga": list(map(oga, tables, splits)),
        "oga at PART's size": [
            oga(table, split, max_rules=part.rules)
            for table, split, part in zip(tables, splits, rivals["weka-part"], strict=True)
        ],
    }

    def grid(figure, sides: dict[str, list[Outcome]]) -> Grid:
        return {
            table.name: {name: figure(outcomes[number]) for name, outcomes in sides.items()}
            for number, table in enumerate(tables)
        }

    return {
        "error": grid(lambda outcome: 100 * np.mean(~outcome.right), ours | rivals),
        "seconds": grid(lambda outcome: outcome.seconds, ours | rivals),
        "rules": grid(lambda outcome: outcome.rules, ours | {"weka-part": rivals["weka-part"]}),
        "records": records(ours, rivals),
    }
