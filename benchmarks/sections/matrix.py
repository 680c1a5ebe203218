"""The timing matrix: each learner and each way of running one, as one factor at a time grows."""

import math

from benchmarks.draining import running_broker
from benchmarks.run import Figures, Run
from benchmarks.timing.cell import Cell
from benchmarks.timing.runner import Runner

FEW_ROWS, MANY_ROWS = 1000, 5_000_000
# Of CPU time beyond that for FEW_ROWS. The long one lets some base cells reach MANY_ROWS.
SECONDS, LONG_SECONDS = 2.0, 40.0

LEARNERS = ["oga", "l2gp", "iblstreams", "ensemble", "armga"]
WAYS = ["evaluate", "--predictions", "score", "produce", "serve", "frames", "one dict"]
BASE = "Base"
VARIATIONS = {
    BASE: {},
    "Ordinal, 5 classes": {"task": "ordinal", "classes": 5},
    "Regression": {"task": "regression"},
    "500 features": {"features": 500},
    "100 classes": {"classes": 100},
    "Late labels": {"late": True},
    "The last three": {"features": 500, "classes": 100, "late": True},
}
LONG = {Cell(way) for way in ("evaluate", "score", "produce", "serve", "frames")}
# These fill the caches of kernels and bytecode, as an installation's first runs do.
WARMING = [
    *(Cell(learner=learner) for learner in ("ensemble", "armga")),
    *(Cell(way, late=True) for way in ("produce", "serve", "frames")),
]


def grids() -> dict[str, dict[str, dict[str, Cell]]]:
    """In an order that puts `evaluate` before `score`, and `produce` before `serve`."""
    growing = {name: factors for name, factors in VARIATIONS.items() if "task" not in factors}
    return {
        "learners": {
            name: {
                learner: Cell(learner=learner, **factors)
                for learner in LEARNERS
                if learner != "armga" or factors.keys() <= {"features"}
            }
            for name, factors in VARIATIONS.items()
        },
        "ways": {
            name: {
                way: Cell(way, **factors)
                for way in WAYS[1:]
                if way != "score" or "late" not in factors
            }
            for name, factors in growing.items()
        },
        "others": {
            learner: {
                way: Cell(way, learner)
                for way in ("score", "serve", "one dict")
                if way != "score" or learner in ("l2gp", "armga")
            }
            for learner in LEARNERS[1:]
        },
    }


def time_cell(run: Run, runner: Runner, cell: Cell) -> dict[str, float]:
    few = runner.run(cell, FEW_ROWS, math.inf)
    seconds = (LONG_SECONDS if cell in LONG else SECONDS) * run.size(MANY_ROWS) / MANY_ROWS
    many = runner.run(cell, run.size(MANY_ROWS), few.cpu_seconds + seconds)
    return {
        "few_seconds": few.cpu_seconds,
        "rows": many.rows,
        "seconds": many.cpu_seconds,
        "row_seconds": (many.cpu_seconds - few.cpu_seconds) / max(1, many.rows - few.rows),
    }


def measure(run: Run) -> Figures:
    with running_broker() as broker:
        runner = Runner(broker.cluster, broker.folder)
        for cell in WARMING:
            runner.run(cell, FEW_ROWS, math.inf)
        return {
            name: {
                title: {column: time_cell(run, runner, cell) for column, cell in row.items()}
                for title, row in grid.items()
            }
            for name, grid in grids().items()
        }
