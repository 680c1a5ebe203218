"""ARMGA against its own exact search, mlxtend's miners and NiaARM, on the basket files.

    python -m benchmarks.associations DATA_FOLDER     # needs `pip install mlxtend niaarm`

Each exact miner gets the newest 10,000 baskets, a count of 5 and itemsets of up to four. The
peers' tables are built beforehand, and mlxtend is not asked for rules; our time covers both.
"""

import multiprocessing
import resource
from functools import partial
from pathlib import Path
from statistics import fmean
from time import process_time

import numpy as np
import pandas as pd
import polars as pl
from mlxtend.frequent_patterns import apriori, fpgrowth, hmine
from mlxtend.preprocessing import TransactionEncoder
from niaarm import Dataset, NiaARM

from benchmarks.tables import cpu_seconds, new_parser, print_heading, print_row
from driftline import AssociationModel
from driftline.evaluation.job import Evaluation, Outputs
from driftline.inference.sample import ColumnChoices
from driftline.learners.armga.genetic import genetic_search
from driftline.learners.armga.mining import mine, survey
from driftline.learners.armga.wording import kinds_of
from driftline.learners.evolution.randomness import new_generator
from driftline.learners.options import ArmgaOptions
from driftline.model.inputs import unlabelled_batch
from driftline.model.models import warm_up
from driftline.sources.opening import open_source

FILES = ["groceries", "retail", "mushroom_baskets"]
TOP, SEEDS = 50, 5
MINERS = {
    "fpgrowth": fpgrowth,
    "apriori": apriori,
    "apriori, low memory": partial(apriori, low_memory=True),
    "hmine": hmine,
}
# A miner is given up once it is slower than the best so far, or past these.
MINER_SECONDS, MINER_BYTES = 120, 12 << 30
EXACT, SCHEMA = ArmgaOptions(search="apriori"), AssociationModel().schema
NO_RULES = np.empty((0, EXACT.max_antecedent + 1), np.int64)


def top_mean(baskets: pl.DataFrame, **options) -> float:
    model = AssociationModel(max_rules=TOP, **options)
    model.learn(baskets)
    return sum(rule.relative_confidence for rule in model.snapshot().rules) / TOP


def quality(path: Path, baskets: pl.DataFrame) -> list[float]:
    def evaluate() -> dict:
        return Evaluation(str(path), ColumnChoices(), ArmgaOptions()).run(Outputs())

    exact = top_mean(baskets.tail(EXACT.window), search="apriori")
    shares = [top_mean(baskets, seed=seed) / exact for seed in range(SEEDS)]
    summary = evaluate()
    rates = (summary[name] for name in ("hit_rate", "popular_hit_rate", "full_popular_hit_rate"))
    speed = len(baskets) / cpu_seconds(evaluate)
    return [exact, fmean(shares), min(shares), speed, summary["mean_recommendations"], *rates]


def counted(window: pl.DataFrame):
    return survey(unlabelled_batch(window, SCHEMA), kinds_of(SCHEMA), EXACT)


def miner_seconds(name: str, table: pd.DataFrame) -> float:
    resource.setrlimit(resource.RLIMIT_AS, (MINER_BYTES, MINER_BYTES))
    started = process_time()
    MINERS[name](table, (EXACT.min_count - 0.5) / len(table), max_len=EXACT.max_antecedent + 1)
    return process_time() - started


def exact_speeds(window: pl.DataFrame) -> list:
    ours = cpu_seconds(lambda: mine(counted(window), NO_RULES, EXACT, 0, new_generator(0)))
    table, seconds = pd.DataFrame(TransactionEncoder().fit_transform(window["items"].to_list())), {}
    for name in MINERS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(len, [""])  # Its start-up is not the miner's.
            patience = 2 * min(seconds.values(), default=MINER_SECONDS) + 2
            try:
                seconds[name] = pool.apply_async(miner_seconds, (name, table)).get(patience)
            except (multiprocessing.TimeoutError, MemoryError):
                continue
    fastest = min(seconds, key=seconds.get)
    return [ours, fastest, seconds[fastest], seconds[fastest] / ours]


def evaluation_speeds(mushrooms: pl.DataFrame) -> list[float]:
    """Ours counts distinct rules only, and includes making them; NiaARM's are drawn beforehand."""
    window = counted(mushrooms)

    def search() -> int:
        return genetic_search(
            window.census, window.transactions, NO_RULES, 32_768, new_generator(0)
        )[1]

    ours = search() / cpu_seconds(search)
    rows = [dict(item.split("=") for item in basket) for basket in mushrooms["items"]]
    data = Dataset(pd.DataFrame(rows).astype("category"))
    problem = NiaARM(data.dimension, data.features, data.transactions, ("support", "confidence"))
    vectors = np.random.default_rng(0).random((200, data.dimension))
    theirs = len(vectors) / cpu_seconds(lambda: list(map(problem.evaluate, vectors)))
    return [ours, theirs, ours / theirs]


def main() -> None:
    arguments = new_parser(__doc__).parse_args()
    warm_up("armga")
    paths = {name: arguments.data / f"{name}.basket.gz" for name in arguments.only or FILES}
    frames = {name: pl.concat(open_source(str(path)).frames()) for name, path in paths.items()}
    print_heading(
        "Baskets",
        *("Exact top 50", "Genetic / exact", "Worst seed", "Baskets per CPU-second"),
        *("Items recommended", "Hit rate", "As many popular", "Five popular"),
    )
    forms = [".3f", ".1%", ".1%", ",.0f", ".1f", ".1%", ".1%", ".1%"]
    for name, baskets in frames.items():
        print_row(name, forms, quality(paths[name], baskets))
    print_heading("CPU-seconds", "apriori", "mlxtend's fastest", "Its time", "Our lead")
    for name, baskets in frames.items():
        print_row(name, [".3f", "", ".2f", ".0f"], exact_speeds(baskets.tail(EXACT.window)))
    if (mushrooms := frames.get("mushroom_baskets")) is not None:
        print_heading("Rules evaluated per CPU-second", "ARMGA", "NiaARM", "Our lead")
        print_row("mushroom", [",.0f"] * 3, evaluation_speeds(mushrooms))


if __name__ == "__main__":
    main()
