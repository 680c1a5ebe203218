"""ARMGA against its own exact search, mlxtend's miners and NiaARM, on the basket files."""

import multiprocessing
import resource
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import polars as pl
from mlxtend.frequent_patterns import apriori, fpgrowth, hmine
from mlxtend.preprocessing import TransactionEncoder
from niaarm import Dataset, NiaARM

from benchmarks.clock import Clock, timed
from benchmarks.run import Figures, Run
from driftline import AssociationModel
from driftline.api.inputs import unlabelled_batch
from driftline.autoconfig.sample import ColumnChoices
from driftline.evaluation.job import Evaluation, Outputs
from driftline.kernels.random import new_generator
from driftline.learners.armga.formatter import kinds_of
from driftline.learners.armga.genetic import genetic_search
from driftline.learners.armga.mining import count_window, mine
from driftline.learners.options import ArmgaOptions
from driftline.pipeline.warm_up import warm_up
from driftline.sources.open import open_source

MOST_BASKETS, TOP, SEEDS = 100_000, 50, 3
MINERS = {
    "fpgrowth": fpgrowth,
    "apriori": apriori,
    "apriori, low memory": partial(apriori, low_memory=True),
    "hmine": hmine,
}
# A miner is given up once it is slower than the best so far, or past these.
MINER_SECONDS, MINER_BYTES = 120, 12 << 30
EXACT, SCHEMA = ArmgaOptions(search="apriori"), AssociationModel().pipeline.schema
NO_RULES = np.empty((0, EXACT.max_antecedent + 1), np.int64)


def top_mean(baskets: pl.DataFrame, **options) -> float:
    model = AssociationModel(max_rules=TOP, **options)
    model.learn(baskets)
    return sum(rule.relative_confidence for rule in model.snapshot().rules) / TOP


def quality(path: Path, baskets: pl.DataFrame, clock: Clock) -> dict[str, float]:
    def evaluate() -> dict:
        return Evaluation(str(path), ColumnChoices(), ArmgaOptions(), len(baskets)).run(Outputs())

    exact = top_mean(baskets.tail(EXACT.window), search="apriori")
    shares = [top_mean(baskets, seed=seed) / exact for seed in range(SEEDS)]
    summary = evaluate()
    return {
        f"Exact top {TOP}": exact,
        "Genetic / exact": fmean(shares),
        "Worst seed": min(shares),
        "Baskets per CPU-second": len(baskets) / clock.window(evaluate),
        "Items recommended": summary["mean_recommendations"],
        "Hit rate": summary["hit_rate"],
        "As many popular": summary["popular_hit_rate"],
        "Five popular": summary["full_popular_hit_rate"],
    }


def counted(window: pl.DataFrame):
    return count_window(unlabelled_batch(window, SCHEMA), kinds_of(SCHEMA), EXACT)


def miner_seconds(name: str, table: pd.DataFrame, most_seconds: float) -> float:
    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, most_seconds)
    resource.setrlimit(resource.RLIMIT_AS, (MINER_BYTES, MINER_BYTES))
    support = (EXACT.min_count - 0.5) / len(table)
    return timed(lambda: MINERS[name](table, support, max_len=EXACT.max_antecedent + 1))[1]


def exact_speeds(window: pl.DataFrame, clock: Clock) -> dict:
    """Their table is built beforehand, and they find no rules. Our time covers both."""
    ours = clock.seconds(lambda: mine(counted(window), NO_RULES, EXACT, 0, new_generator(0)))
    table, seconds = pd.DataFrame(TransactionEncoder().fit_transform(window["items"].to_list())), {}
    for name in MINERS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            patience = min(seconds.values(), default=MINER_SECONDS)
            with suppress(TimeoutError, MemoryError):
                seconds[name] = pool.apply(miner_seconds, (name, table, patience))
    fastest = min(seconds, key=seconds.get)
    return {
        "Our apriori": ours,
        "mlxtend's fastest": fastest,
        "Its time": seconds[fastest],
        "Our lead": seconds[fastest] / ours,
    }


def evaluation_speeds(mushrooms: pl.DataFrame, clock: Clock) -> dict[str, float]:
    """Ours counts distinct rules only, and includes making them; NiaARM's are drawn beforehand."""
    window = counted(mushrooms)

    def search() -> int:
        return genetic_search(
            window.census, window.transactions, NO_RULES, 32_768, new_generator(0)
        )[1]

    ours = search() / clock.seconds(search)
    rows = [dict(item.split("=") for item in basket) for basket in mushrooms["items"]]
    data = Dataset(pd.DataFrame(rows).astype("category"))
    problem = NiaARM(data.dimension, data.features, data.transactions, ("support", "confidence"))
    vectors = np.random.default_rng(0).random((200, data.dimension))
    theirs = len(vectors) / clock.seconds(lambda: list(map(problem.evaluate, vectors)))
    return {"armga": ours, "NiaARM": theirs, "Our lead": ours / theirs}


def measure(run: Run) -> Figures:
    warm_up("armga")
    figures: Figures = {"quality": {}, "exact": {}, "evaluation": {}}
    for name in run.data.names("baskets"):
        path = run.data.path / f"{name}.basket.gz"
        baskets = pl.concat(open_source(str(path), rows=run.size(MOST_BASKETS)).frames())
        figures["quality"][name] = quality(path, baskets, run.clock)
        figures["exact"][name] = exact_speeds(baskets.tail(run.size(EXACT.window)), run.clock)
        if name == "mushroom_baskets":  # NiaARM reads tables, and only these baskets make one.
            figures["evaluation"][name] = evaluation_speeds(baskets, run.clock)
    return figures
