"""IBLStreams: beside a kNN with the same memory, as its memory grows, and in its manual."""

from functools import partial

import numpy as np

from benchmarks.clock import timed
from benchmarks.data import Table
from benchmarks.run import Figures, Run
from driftline import Model
from driftline.autoconfig.sample import ColumnChoices
from driftline.evaluation.choices import choose_learners
from driftline.evaluation.job import Evaluation, Outputs
from driftline.evaluation.protocols import Holdout

KIND, FILLING_ROWS = "iblstreams", 5000
# Cases, features, and features that matter.
SIZES = [(5000, 10, 10), (50_000, 10, 10), (5000, 200, 10), (5000, 200, 200)]
_DRIFTING = "hyperplane:{0},seed=1+drift:at=50000,width={1}+hyperplane:{0},seed=13".format
_BY_MODE = "prediction=weighted_mode,adaptation=k,weighting=equal,initial_width=1000,k=16,max_k=40"
EXAMPLES = [
    ("hyperplane:features=4,seed=1", _BY_MODE),
    (_DRIFTING("features=4", 1000), _BY_MODE),
    (
        _DRIFTING("features=4,mode=distance", 10_000),
        "prediction=weighted_mean,adaptation=k,weighting=linear,initial_width=300,k=16,max_k=40",
    ),
    (
        _DRIFTING("features=4,mode=square_distance", 10_000),
        "prediction=local_linear,adaptation=sigma,weighting=gaussian,initial_width=300,k=16,"
        "sigma=0.5",
    ),
]


def speeds(run: Run, table: Table) -> dict[str, float]:
    """Each side is timed once its memory is full."""
    cases, first = table.evaluate(KIND)["rules"], run.size(FILLING_ROWS)
    filling = run.clock.seconds(partial(table.evaluate, KIND, rows=first))
    ours = (table.rows - first) / (run.clock.seconds(partial(table.evaluate, KIND)) - filling)
    theirs = run.moa.rate("moa-knn5000", table)
    return {"Final cases": cases, KIND: ours, "moa-knn5000": theirs, "Our lead": ours / theirs}


def growth(cases: int, features: int, mattering: int, last: int) -> dict[str, float]:
    """On a noisy hyperplane through the features that matter, from arrays, with a full memory."""
    random = np.random.default_rng(1)
    rows = random.random((cases + 2 * last, features))
    labels = (rows[:, :mattering].mean(axis=1) > 0.5) ^ (random.random(len(rows)) < 0.05)
    model = Model([f"x{n}" for n in range(features)], "y", learner=KIND, max_cases=cases)
    model.learn(rows[:-last], labels[:-last])
    answers, seconds = timed(lambda: model.learn(rows[-last:], labels[-last:]))
    return {
        "µs a row": 1e6 * seconds / last,
        "Final cases": model.rule_count,
        "Accuracy, %": 100 * np.mean((np.array(answers.values) == "true") == labels[-last:]),
    }


def example(run: Run, source: str, settings: str) -> str:
    (options,) = choose_learners(None, [f"{KIND}:{settings}"], []).values()
    blocks = Holdout(train_rows=run.size(5000), test_rows=run.size(1000))
    job = Evaluation(source, ColumnChoices(), options, run.size(120_000))
    spread = job.run(Outputs(), protocol=blocks)["spread"]
    if "accuracy" in spread:
        return f"{spread['accuracy']['mean']:.2%}"
    return f"RMSE {spread['rmse']['mean']:.4f}, MAE {spread['mae']['mean']:.4f}"


def measure(run: Run) -> Figures:
    streams = [
        each for each in run.data.tables("stream") if each.rows >= 2 * run.size(FILLING_ROWS)
    ]
    numbered = {str(number): each for number, each in enumerate(EXAMPLES, 1)}
    return {
        "speed": {table.name: speeds(run, table) for table in streams},
        "growth": {
            f"{cases:,}, {features} ({mattering})": growth(
                run.size(cases), features, mattering, run.size(10_000)
            )
            for cases, features, mattering in SIZES
        },
        "ordinal": {
            table.name: {
                "Weighted median": table.evaluate(KIND)["mae"],
                "Weighted mode": table.evaluate(KIND, prediction="weighted_mode")["mae"],
            }
            for table in run.data.tables("ordinal")
        },
        "examples": {
            "With the manual's options": {n: example(run, *each) for n, each in numbered.items()},
            "With our defaults": {n: example(run, each[0], "") for n, each in numbered.items()},
        },
    }
