"""Crossover and mutation. Every threshold and category comes from an example in the window."""

from typing import Any

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.types import Floats
from driftline.learners.evolution.fitting.window import Examples, any_value
from driftline.learners.evolution.genetic.genomes import UNUSED, Genome, fill, length
from driftline.learners.oga.genome import (
    ABOVE,
    AMONG,
    AT_MOST,
    MAX_CONDITIONS,
    MAX_SET,
    MISSING,
    drop_condition,
)
from driftline.records.categories import OVERLONG

ADD_RATE = 0.25
DROP_RATE = 0.1
REPLACE_RATE = 0.15


@subkernel
def grow(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    """Add a condition that `example` meets and another example does not."""
    size = length(genome)
    if size == MAX_CONDITIONS:
        return
    for _ in range(6):
        feature = below(generator, len(example))
        own, other = example[feature], any_value(known, feature, generator)
        nominal = known.nominal[feature]
        if own == other or (np.isnan(own) and np.isnan(other)) or (nominal and own == OVERLONG):
            continue
        condition = genome[size]
        fill(condition["values"], MAX_SET, 0.0)
        condition["feature"], condition["count"] = feature, 1
        if np.isnan(own):
            condition["op"] = MISSING
        elif nominal:
            condition["op"], condition["values"][0] = AMONG, own
        elif np.isnan(other):
            condition["op"], condition["values"][0] = AT_MOST, own
        else:
            condition["op"] = ABOVE if own > other else AT_MOST
            condition["values"][0] = other + (own - other) * (0.05 + 0.9 * uniform(generator))
        _keep_newest_of_its_kind(genome)
        return


@subkernel
def _keep_newest_of_its_kind(genome: Genome) -> None:
    """A rule has at most one lower and one upper bound, or one other test, for each feature."""
    newest = genome[length(genome) - 1]
    feature, op = newest["feature"], newest["op"]
    kept = 0
    size = length(genome)
    for index in range(size):
        older = genome[index]
        bounds = min(op, older["op"]) == ABOVE and max(op, older["op"]) == AT_MOST
        if index == size - 1 or older["feature"] != feature or bounds:
            genome[kept] = older
            kept += 1
    for index in range(kept, size):
        genome[index]["op"] = UNUSED


@subkernel
def cross(child: Genome, mate: Genome, generator: Generator) -> None:
    """Uniform crossover: `child` loses some conditions and inherits some of `mate`'s."""
    for index in range(length(child) - 1, -1, -1):
        if uniform(generator) < 0.3:
            drop_condition(child, index)
    for index in range(length(mate)):
        size = length(child)
        if size < MAX_CONDITIONS and (size == 0 or uniform(generator) < 0.5):
            child[size] = mate[index]
            _keep_newest_of_its_kind(child)


@subkernel
def mutate(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    size, choice = length(genome), uniform(generator)
    index = below(generator, size)
    if size == 0 or (choice < ADD_RATE and size < MAX_CONDITIONS):
        grow(genome, example, known, generator)
    elif choice < ADD_RATE + DROP_RATE and size > 1:
        drop_condition(genome, index)
    elif choice < ADD_RATE + DROP_RATE + REPLACE_RATE or genome[index]["op"] == MISSING:
        drop_condition(genome, index)
        grow(genome, example, known, generator)
    elif genome[index]["op"] == AMONG:
        _toggle_category(genome[index], any_value(known, genome[index]["feature"], generator))
    else:
        # Towards another example's value: usually a nudge, sometimes most of the way.
        condition = genome[index]
        other = any_value(known, condition["feature"], generator)
        if not np.isnan(other):
            condition["values"][0] += (other - condition["values"][0]) * uniform(generator) ** 2


@subkernel
def _toggle_category(condition: Any, category: float) -> None:
    values, count = condition["values"], condition["count"]
    for index in range(count):
        if values[index] == category:
            if count > 1:
                values[index], values[count - 1] = values[count - 1], 0.0
                condition["count"] -= 1
            return
    if count < MAX_SET and not np.isnan(category) and category != OVERLONG:
        values[count] = category
        condition["count"] += 1
