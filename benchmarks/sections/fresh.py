"""Long, steady streams that no default was tuned on, against MOA's 100-tree forest.

Never tune on these seeds. If that has happened, change SEED.
"""

import numpy as np
import polars as pl

from benchmarks.data import LEARNERS, Table
from benchmarks.run import Figures, Run
from benchmarks.sections.peers import score

SEED, ROWS = 7_340_033, 50_000
FEATURES = 10
# This share of the labels is drawn again at random.
NOISE = 0.05
FOREST = "moa-arf100"

Stream = tuple[np.ndarray, np.ndarray]  # [row, feature], and each row's class


def random_tree(random: np.random.Generator, rows: int, depth: int = 7) -> Stream:
    """Each node cuts its own box in two, and each leaf has one of two classes."""
    points, each = random.random((rows, FEATURES)), np.arange(rows)
    features, cuts = random.integers(FEATURES, size=2**depth), random.uniform(0.2, 0.8, 2**depth)
    within, nodes = points.copy(), np.ones(rows, int)
    for _ in range(depth):
        place, cut = within[each, features[nodes]], cuts[nodes]
        right = place > cut
        within[each, features[nodes]] = np.where(right, (place - cut) / (1 - cut), place / cut)
        nodes = 2 * nodes + right
    return points, random.integers(2, size=2 * 2**depth)[nodes]


def clusters(random: np.random.Generator, rows: int, count: int = 50) -> Stream:
    """Round clusters of unequal size and spread, each with one of three classes."""
    centres, spreads = random.random((count, FEATURES)), random.uniform(0.05, 0.3, count)
    chosen = random.choice(count, rows, p=random.dirichlet(np.full(count, 2)))
    points = random.normal(centres[chosen], spreads[chosen, None], (rows, FEATURES))
    return points, random.integers(3, size=count)[chosen]


def curved_boundary(random: np.random.Generator, rows: int, waves: int = 8) -> Stream:
    """The sign of a sum of waves, which run in random directions through four features."""
    points = random.random((rows, FEATURES))
    phases = points[:, :4] @ random.normal(0, 4, (4, waves)) + random.uniform(0, 2 * np.pi, waves)
    heights = np.sin(phases).sum(axis=1)
    return points, (heights > np.median(heights)).astype(int)


CONCEPTS = {"Random tree": random_tree, "Clusters": clusters, "Curved boundary": curved_boundary}


def drawn(run: Run, concept: str, seed: int) -> Table:
    random, rows = np.random.default_rng(seed), run.size(ROWS)
    points, classes = CONCEPTS[concept](random, rows)
    classes = np.where(random.random(rows) < NOISE, random.permutation(classes), classes)
    path = run.scratch / "fresh.csv"
    frame = pl.DataFrame(points).with_columns(label="c" + pl.Series(classes).cast(pl.String))
    frame.write_csv(path, float_precision=5)
    return Table(concept, "stream", "classification", "label", [], path, rows)


def measure(run: Run) -> Figures:
    grid = {}
    for seed, concept in enumerate(CONCEPTS, start=SEED):
        table = drawn(run, concept, seed)
        grid[concept] = {each: 100 * table.evaluate(each)["accuracy"] for each in LEARNERS}
        grid[concept][FOREST] = score(table, run.moa.answers(FOREST, table, 0))
    return {"accuracy": grid}
