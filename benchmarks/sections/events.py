"""Our learners on event tables with late labels, beside LightGBM and Vowpal Wabbit.

Needs the event tables.
"""

import resource
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.clock import timed
from benchmarks.data import LEARNERS
from benchmarks.event_tables import EventFolder, EventTable
from benchmarks.peers import lightgbm, vowpal_wabbit
from benchmarks.peers.exact_history import exact_history
from benchmarks.run import TRIAL_DIVISOR, Figures, Run
from driftline.pipeline.warm_up import warm_up

PLAIN, WITH_HISTORY = "lightgbm-plain", "lightgbm-history"
SURE = 0.9


def evaluate(table: EventTable, source: Path, learner: str) -> tuple[np.ndarray, float]:
    """Each row's number or probability of class 1, and the whole command's CPU seconds."""
    written = source.with_suffix(".jsonl")
    nominal = [each.name for each in table.inputs if each.dtype == pl.String]
    options = {
        "--learner": learner,
        "--task": table.task,
        "--time": "time",
        "--entity": ",".join(table.entities),
        "--nominal": ",".join(name for name in nominal if name not in table.entities),
        "--label-delay": f"{table.label_delay}s",
        "--predictions": str(written),
    }
    arguments = [each for option in options.items() if option[1] for each in option]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "driftline", "evaluate", str(source), *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if table.task == "regression":
        answers = pl.read_ndjson(written, schema={"prediction": pl.Float64}).to_series()
    else:
        schema = {"probabilities": pl.Struct({"1": pl.Float64})}
        answers = pl.read_ndjson(written, schema=schema).to_series().struct["1"]
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return answers.fill_null(0).to_numpy(), seconds


def scores(table: EventTable, answers: np.ndarray) -> dict[str, float]:
    found = {"loss": table.loss(answers)}
    if table.task != "regression":
        labels, answers = table.labels[table.first_scored :], answers[table.first_scored :]
        found["average_precision"] = average_precision_score(labels, answers)
        found["auc"] = roc_auc_score(labels, answers)
        if (answers > SURE).any():
            found["right_when_sure"] = labels[answers > SURE].mean()
    return found


def lightgbm_figures(table: EventTable, with_history: bool) -> dict[str, float]:
    def answer() -> np.ndarray:
        history = exact_history(table) if with_history else None
        return lightgbm.predictions(table, lightgbm.inputs_for(table, history))

    answers, seconds = timed(answer)
    return scores(table, answers) | {"cpu_seconds": seconds}


def vowpal_wabbit_figures(table: EventTable, examples: Path) -> dict[str, float]:
    """Those of its best set-up, chosen in hindsight. The time is that of one pass of its own."""
    trials = []
    for history in (None, exact_history(table)):
        lines = vowpal_wabbit.write_examples(table, lightgbm.inputs_for(table, history), examples)
        for options in vowpal_wabbit.STEP_SIZES:
            answers, seconds = timed(partial(vowpal_wabbit.predictions, table, examples, options))
            trials.append(scores(table, answers[lines]) | {"cpu_seconds": seconds})
    return min(trials, key=lambda found: found["loss"])


def measure(run: Run) -> Figures:
    folder, figures = EventFolder(run.folder), defaultdict(lambda: defaultdict(dict))
    for learner in LEARNERS:
        warm_up(learner)
    for name in folder.names:
        table = folder.table(name, every=TRIAL_DIVISOR if run.trial else 1)
        source = run.scratch / f"{name}.csv"
        table.frame.write_csv(source, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        results = {}
        for learner in LEARNERS:
            answers, seconds = evaluate(table, source, learner)
            results[learner] = scores(table, answers) | {"cpu_seconds": seconds}
        if run.full or not (published := folder.published(table, PLAIN)):
            results[PLAIN] = lightgbm_figures(table, with_history=False)
        else:
            results[PLAIN] = published | {"loss": folder.published_loss(table, PLAIN)}
            del results[PLAIN]["cpu_seconds"]  # from another run
        results[WITH_HISTORY] = lightgbm_figures(table, with_history=True)
        results["vowpal-wabbit"] = vowpal_wabbit_figures(table, run.scratch / "examples.txt")
        baseline = table.loss(table.running_mean())
        best_gain = baseline - min(results[PLAIN]["loss"], results[WITH_HISTORY]["loss"])
        for model, found in results.items():
            found["share"] = 100 * (baseline - found["loss"]) / best_gain
            for kind in ("share", "average_precision", "auc", "right_when_sure", "cpu_seconds"):
                if kind in found:
                    figures[kind][name][model] = float(found[kind])
    return {kind: dict(grid) for kind, grid in figures.items()}
