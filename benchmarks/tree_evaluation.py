"""How fast L2GP evaluates its trees, beside gplearn on the same trees and rows.

    python benchmarks/tree_evaluation.py DATA_FOLDER     # needs `pip install gplearn`

The trees are those that L2GP holds after learning each table. gplearn gets each one as a program,
with numpy's own comparisons and logic as functions, and the window as contiguous columns.

L2GP is timed in two ways. The learner evaluates trees inside its kernel. Called from Python, once
for all of a table's trees, numba also spends some microseconds on the types of the arguments.
"""

import argparse
import json
import timeit
from functools import reduce
from pathlib import Path
from statistics import geometric_mean
from time import process_time

import numba
import numpy as np
import polars as pl
from gplearn._program import _Program
from gplearn.functions import _Function, add2, mul2

from driftline import Model
from driftline.learners.evolution.covers import unpacked
from driftline.learners.evolution.genomes import cover_window
from driftline.records.categories import category_code

TABLES = ["electricity", "noaa_weather", "moa_agrawal", "moa_hyperplane", "moa_rbf", "phishing"]
REPEATS = 2000
DIVIDE, ABOVE, EQUAL, AND, OR = (
    _Function(function, function.__name__, 2)
    for function in (np.divide, np.greater, np.equal, np.logical_and, np.logical_or)
)
NOT, MISSING = (_Function(each, each.__name__, 1) for each in (np.logical_not, np.isnan))


def joined(function: _Function, programs: list[list]) -> list:
    return reduce(lambda left, right: [function, *left, *right], programs)


def leaf_program(leaf, features: list[str]) -> list:
    if leaf.op == "sum above":
        terms = []
        for term in leaf.terms:
            factors = [[features.index(name)] for name in term.factors]
            product = joined(mul2, factors + [[term.constant]] * (term.constant != 1))
            terms.append(
                [DIVIDE, *product, features.index(term.divisor)] if term.divisor else product
            )
        if len(terms) == 1 and leaf.terms[0].constant == -1 and len(terms[0]) == 3:
            return [ABOVE, -leaf.threshold, terms[0][1]]  # x < c needs no multiplication
        return [ABOVE, *joined(add2, terms), leaf.threshold]
    tests = []
    for test in leaf.tests:
        column = features.index(test.feature)
        codes = [category_code(value, {}) for value in getattr(test, "values", [])]
        tests += [[EQUAL, column, code] for code in codes] or [[MISSING, column]]
    return [NOT] * (leaf.op == "none") + joined(OR, tests)


def gplearn_program(rule, features: list[str]) -> _Program:
    branches = rule.conditions[0].branches
    program = _Program.__new__(_Program)
    program.program = joined(
        OR, [joined(AND, [leaf_program(leaf, features) for leaf in each]) for each in branches]
    )
    return program


@numba.njit
def cover_all(genomes, window, scratch, covers, repeats):
    for _ in range(repeats):
        for rule in range(len(genomes)):
            cover_window(genomes[rule], window, scratch, covers[rule])


def seconds(task, repeats: int) -> float:
    return min(timeit.repeat(task, timer=process_time, number=repeats, repeat=5)) / repeats


def compare(table: dict, data: Path) -> tuple[float, float]:
    frame = pl.read_csv(data / f"{table['name']}.csv.gz", infer_schema_length=None).head(10_000)
    nominal, target = table["nominal_columns"], table["target"]
    types = {c: "nominal" if c in nominal else "numeric" for c in frame.columns if c != target}
    model = Model(types, target, learner="l2gp")
    model.learn(frame)
    engine, rules = model._learner._engine, model.snapshot().rules
    programs = [gplearn_program(rule, model.schema.feature_names) for rule in rules]
    rows, covers = np.asfortranarray(engine.window.rows), engine.bench.covers
    genomes = engine.rules.genomes[1 : len(rules) + 1]

    def ours(repeats: int = 1) -> None:
        cover_all(genomes, engine.window, engine.bench.scratch, covers, repeats)

    def theirs() -> list:
        return [program.execute(rows) for program in programs]

    ours()
    agreement = np.mean(np.array(theirs()) == unpacked(covers[: len(rules)], len(rows)))
    inside = seconds(lambda: ours(REPEATS), 1) / REPEATS / len(rules)
    called, peer = seconds(ours, REPEATS) / len(rules), seconds(theirs, 30) / len(rules)
    print(
        f"| {table['name']} | {len(rules)} | {agreement:.2%} | {peer * 1e6:.1f} "
        f"| {inside * 1e6:.2f} | {peer / inside:.0f} | {called * 1e6:.2f} | {peer / called:.0f} |"
    )
    return peer / inside, peer / called


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    manifest = json.loads((data / "manifest.json").read_text(encoding="utf-8"))
    print(
        "| Table | Trees | Same result | gplearn, µs a tree | L2GP in its kernel | Ratio "
        "| L2GP from Python | Ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    with np.errstate(all="ignore"):
        ratios = [compare(table, data) for table in manifest if table["name"] in TABLES]
    inside, called = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric means: {inside:.0f} in the kernel, {called:.0f} from Python")


if __name__ == "__main__":
    main()
