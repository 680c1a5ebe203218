"""How fast L2GP evaluates its trees, beside gplearn on the same trees and rows.

gplearn gets each as a program, with numpy's own comparisons and logic as functions.
"""

from functools import reduce

import numba
import numpy as np
from gplearn._program import _Program
from gplearn.functions import _Function, add2, mul2

from benchmarks.clock import Clock
from benchmarks.data import Table
from benchmarks.run import Figures, Run
from driftline import Model
from driftline.learners.evolution.fitting.covers import unpacked
from driftline.learners.evolution.genetic.genomes import cover_window
from driftline.records.categories import category_code

TABLES = ["electricity", "noaa_weather", "moa_agrawal", "moa_hyperplane", "moa_rbf", "phishing"]
ROWS, REPEATS = 10_000, 2000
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


def compare(table: Table, clock: Clock) -> dict[str, float]:
    model = Model(table.features, table.target, learner="l2gp")
    model.learn(table.frame().head(ROWS))
    engine, rules = model.pipeline.model._learner._serving, model.snapshot().rules
    programs = [gplearn_program(rule, model.schema.feature_names) for rule in rules]
    rows, covers = (
        np.asfortranarray(engine.window.rows[: engine.window.totals[0]["size"]]),
        engine.work.covers,
    )
    genomes = engine.rules.genomes[1 : len(rules) + 1]

    def ours(repeats: int = 1) -> None:
        cover_all(genomes, engine.window, engine.work.scratch, covers, repeats)

    def theirs() -> list:
        return [program.execute(rows) for program in programs]

    ours()
    agreement = np.mean(np.array(theirs()) == unpacked(covers[: len(rules)], len(rows)))
    peer, called, inside = (
        1e6 * clock.seconds(task) / len(rules) for task in (theirs, ours, lambda: ours(REPEATS))
    )
    return {
        "Same result": agreement,
        "gplearn": peer,
        "L2GP": inside / REPEATS,
        "Our lead": peer * REPEATS / inside,
        "L2GP from Python": called,
        "Our lead from Python": peer / called,
    }


def measure(run: Run) -> Figures:
    with np.errstate(all="ignore"):
        return {"tables": {each.name: compare(each, run.clock) for each in run.data.named(TABLES)}}
