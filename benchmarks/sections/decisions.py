"""Whether a `top` share and an interval's coverage hold, and their cost. Needs the event tables."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.clock import timed
from benchmarks.event_tables import EventFolder, EventTable
from benchmarks.peers import lightgbm
from benchmarks.run import TRIAL_DIVISOR, Figures, Run
from benchmarks.sections.history_features import history_of
from driftline import Model
from driftline.sources.open import open_source

LEARNERS, LEVEL, SHOPS, DAYS, COST_ROWS = ("oga", "ensemble"), 0.9, 200, 200, 40_000
DECISION = {"class": 1, "actions": {"review": {"top": 0.01}}}
ANSWER = {
    "decision": pl.String,
    "interval": pl.List(pl.Float64),
    "probabilities": pl.Struct({"1": pl.Float64}),
    "prediction": pl.String,
}


def settings_of(table: EventTable) -> dict:
    """The keys that a config and a Model share, with a decision or an interval."""
    kinds = {
        each.name: "nominal" if each.dtype == pl.String else "numeric" for each in table.inputs
    }
    kinds |= dict.fromkeys(table.entities, "entity") | {"time": "timestamp"}
    output = {"interval": LEVEL} if table.task == "regression" else {"decision": DECISION}
    return {"features": kinds, "history": {}, **output}


def evaluated(table: EventTable, learner: str, run: Run) -> tuple[dict, pl.DataFrame]:
    """`evaluate`'s summary, and its answer for each row."""
    source, config, answers = (run.scratch / name for name in ("t.csv", "t.yaml", "t.jsonl"))
    settings = settings_of(table)
    target = {"name": table.target, "task": table.task, "interval": settings.pop("interval", None)}
    settings |= {"name": "m", "input": {"topic": "t", "time": "time"}, "target": target}
    config.write_text(json.dumps(settings))
    table.frame.write_csv(source)
    command = [sys.executable, "-m", "driftline", "evaluate", source, "--config", config, "--json"]
    command += ["--learner", learner, "--label-delay", f"{table.label_delay}s"]
    done = subprocess.run([*command, "--predictions", answers], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout), pl.read_ndjson(answers, schema=ANSWER)


def decisions(table: EventTable, learner: str, run: Run) -> dict:
    summary, answers = evaluated(table, learner, run)
    flagged = (answers["decision"] == "review").to_numpy()[table.first_scored :]
    positive = table.labels[table.first_scored :] == 1
    answered = answers["prediction"].is_not_null().to_numpy()
    given = (
        table.labels[answered],
        answers["probabilities"].struct["1"].fill_null(0).filter(answered),
    )
    gaps = (
        summary["average_precision"] - average_precision_score(*given),
        summary["auc"] - roc_auc_score(*given),
    )
    return {
        "Flagged": flagged.mean(),
        "Precision": positive[flagged].mean(),
        "Recall": flagged[positive].mean(),
        "Gap to scikit-learn": max(map(abs, gaps)),
    }


def served_bounds(table: EventTable, learner: str, run: Run) -> list[np.ndarray]:
    pairs = evaluated(table, learner, run)[1]["interval"]
    return [pairs.list.get(side).to_numpy() for side in (0, 1)]


def judged(table: EventTable, low: np.ndarray, high: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean interval score, and whether each scored row was covered."""
    low, high, labels = (each[table.first_scored :] for each in (low, high, table.labels))
    distance = np.maximum(low - labels, 0) + np.maximum(labels - high, 0)
    return np.nanmean(high - low + distance * 2 / (1 - LEVEL)), distance == 0


def intervals(table: EventTable, run: Run) -> dict:
    quantiles, grid = ((1 - LEVEL) / 2, (1 + LEVEL) / 2), {}
    both = lightgbm.inputs_for(table), lightgbm.inputs_for(table, history_of(table))
    peers = [judged(table, *(lightgbm.predictions(table, x, q) for q in quantiles)) for x in both]
    their_score, they_covered = min(peers, key=lambda each: each[0])
    for learner in LEARNERS:
        score, covered = judged(table, *served_bounds(table, learner, run))
        grid[f"{table.name}, {learner}"] = {
            "Coverage": covered.mean(),
            "LightGBM's coverage": they_covered.mean(),
            "Score": score,
            "LightGBM's score": their_score,
        }
    return grid


def generated(name: str, task: str, entities: list[str], rows: int) -> EventTable:
    frame = pl.concat(open_source(name, rows=rows).frames()).drop("id", strict=False)
    frame = frame.with_columns(
        pl.col("time").cast(pl.String).str.to_datetime(time_unit="ms", time_zone="UTC")
    ).with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    return EventTable(name, task, entities, 86_399, frame)


def by_size(shops: EventTable, learner: str, run: Run) -> dict:
    _, covered = judged(shops, *served_bounds(shops, learner, run))
    rank = shops.frame.select(pl.col("sales").mean().over("shop_id").rank("dense")).to_numpy()
    tenth = (10 * (rank[shops.first_scored :, 0] - 1)) // SHOPS
    smallest, largest = (covered[tenth == each].mean() for each in (0, 9))
    return {"All shops": covered.mean(), "Smallest tenth": smallest, "Largest tenth": largest}


def cost(table: EventTable) -> dict:
    def serve(settings: dict) -> None:
        model = Model(target=table.target, task=table.task, time="time", **settings)
        for rows in table.frame.iter_slices(2000):
            numbers = range(len(rows))
            model.learn(rows).to_messages(map(str, numbers), "m", 0, numbers, numbers)

    configured = settings_of(table)
    plain = {key: configured[key] for key in ("features", "history")}
    seconds = [[timed(partial(serve, each))[1] for each in (plain, configured)] for _ in range(4)]
    without, with_it = len(table.frame) / np.min(seconds, axis=0)
    return {"Without": without, "With": with_it, "Kept": with_it / without}


def measure(run: Run) -> Figures:
    folder = EventFolder(run.folder)
    figures: Figures = {"decisions": {}, "intervals": {}}
    for name in folder.names:
        table = folder.table(name, every=TRIAL_DIVISOR if run.trial else 1)
        if table.task == "regression":
            figures["intervals"] |= intervals(table, run)
        else:
            figures["decisions"][name] = decisions(table, LEARNERS[0], run)
    shops = generated("shops", "regression", ["shop_id"], SHOPS * run.size(DAYS))
    payments = generated(
        "payments", "classification", ["card_id", "merchant_id"], run.size(COST_ROWS)
    )
    figures["sizes"] = {learner: by_size(shops, learner, run) for learner in LEARNERS}
    figures["cost"] = {
        "A decision, on payments": cost(payments),
        "Intervals, on shops": cost(shops),
    }
    return figures
