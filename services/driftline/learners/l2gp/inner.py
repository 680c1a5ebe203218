"""Variation inside one leaf. An arithmetic leaf stays arithmetic, and a logical one logical."""

from typing import Any

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.math import shortest_between
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.types import Floats
from driftline.learners.evolution.fitting.window import Examples, any_value
from driftline.learners.evolution.genetic.genomes import Genome
from driftline.learners.l2gp.covers import leaf_sum
from driftline.learners.l2gp.tree import (
    EQUALS,
    MAX_FACTORS,
    MAX_TERMS,
    MISSING,
    NO_FEATURE,
    SAME_LEAF,
    TERM,
    factor_count,
    leaf_end,
    open_gap,
    remove,
    write_gene,
)
from driftline.records.categories import OVERLONG

# Newton steps for the constants of a new shape, and for one that has already done well.
ROUGH_FIT = 2
FINE_FIT = 6

NUDGE_RATE = 0.35
ADD_TERM_RATE = 0.25
DROP_TERM_RATE = 0.1
FACTOR_RATE = 0.15
ROUND_RATE = 0.12
DIVISION_RATE = 0.25


@subkernel
def any_feature(known: Examples, nominal: bool, generator: Generator) -> int:
    """A random feature of that type, or NO_FEATURE."""
    count = len(known.nominal)
    for _ in range(8):
        feature = below(generator, count)
        if known.nominal[feature] == nominal:
            return feature
    start = below(generator, count)
    for step in range(count):
        if known.nominal[(start + step) % count] == nominal:
            return (start + step) % count
    return NO_FEATURE


@subkernel
def mutate_sum(genome: Genome, head: int, known: Examples, generator: Generator) -> int:
    """Change an arithmetic leaf, and return how many steps of fitting it now needs."""
    terms, choice = leaf_end(genome, head) - head, uniform(generator)
    chosen = head + below(generator, terms)
    if choice < NUDGE_RATE:
        _nudge_threshold(genome, head, known, generator)
        return 0
    choice -= NUDGE_RATE
    if choice < ADD_TERM_RATE:
        return ROUGH_FIT if add_term(genome, head, any_feature(known, False, generator)) else 0
    choice -= ADD_TERM_RATE
    if choice < FACTOR_RATE:
        if genome[chosen]["divides"] and uniform(generator) < 0.7:
            return 0 if _clear_fraction(genome, head, chosen) else ROUGH_FIT
        _change_factors(genome, head, chosen, known, generator)
        drop_repeats(genome, head)
        return ROUGH_FIT
    choice -= FACTOR_RATE
    if terms == 1:
        _nudge_threshold(genome, head, known, generator)
        return 0
    if choice < DROP_TERM_RATE:
        remove(genome, chosen, chosen + 1)
        return ROUGH_FIT + 1
    if choice < DROP_TERM_RATE + ROUND_RATE:
        _round_boldly(genome, head, generator)
        return 0
    return FINE_FIT


@subkernel
def add_term(genome: Genome, head: int, feature: int) -> bool:
    end = leaf_end(genome, head)
    if feature == NO_FEATURE or end - head == MAX_TERMS or not open_gap(genome, end, 1):
        return False
    write_gene(genome[end], TERM, SAME_LEAF, feature, 1.0)
    drop_repeats(genome, head)
    return leaf_end(genome, head) > end


@subkernel
def _nudge_threshold(genome: Genome, head: int, known: Examples, generator: Generator) -> None:
    """Towards another example's sum: usually a little, sometimes most of the way."""
    example = known.rows[below(generator, len(known.rows))]
    move = (leaf_sum(genome, head, example) - genome[head]["threshold"]) * uniform(generator) ** 2
    if np.isfinite(move) and move:
        moved = genome[head]["threshold"] + move
        genome[head]["threshold"] = shortest_between(moved - abs(move) / 4, moved + abs(move) / 4)


@subkernel
def _change_factors(
    genome: Genome, head: int, chosen: int, known: Examples, generator: Generator
) -> None:
    """Drop a term's last factor, or give it one: a new feature, or another whole term."""
    gene = genome[chosen]
    factors, features = factor_count(gene), gene["features"]
    if factors == MAX_FACTORS or gene["divides"] or (factors > 1 and uniform(generator) < 0.5):
        features[factors - 1], gene["divides"] = NO_FEATURE, False
        return
    other = head + below(generator, leaf_end(genome, head) - head)
    merged = other != chosen and factor_count(genome[other]) == 1 and uniform(generator) < 0.7
    feature = genome[other]["features"][0] if merged else any_feature(known, False, generator)
    if feature == NO_FEATURE:
        return
    gene["divides"] = uniform(generator) < DIVISION_RATE
    for factor in range(factors):
        gene["divides"] = gene["divides"] and features[factor] != feature
    _append_factor(gene, feature)
    if merged:
        remove(genome, other, other + 1)


@subkernel
def _append_factor(gene: Any, feature: int) -> None:
    features, last = gene["features"], factor_count(gene)
    features[last] = feature
    for factor in range(last, 0, -1):
        if not gene["divides"] and features[factor] < features[factor - 1]:
            features[factor], features[factor - 1] = features[factor - 1], features[factor]


@subkernel
def _clear_fraction(genome: Genome, head: int, chosen: int) -> bool:
    """Multiply through by a term's divisor: `x > z/y` becomes `x*y > z`. True if that is exact."""
    end, gene, exact = leaf_end(genome, head), genome[chosen], True
    last = factor_count(gene) - 1
    divisor, threshold = int(gene["features"][last]), genome[head]["threshold"]
    for index in range(head, end):
        if factor_count(genome[index]) < MAX_FACTORS and not genome[index]["divides"]:
            _append_factor(genome[index], divisor)
        elif index != chosen:
            exact = False
    gene["features"][last], gene["divides"], genome[head]["threshold"] = NO_FEATURE, False, 0.0
    if threshold and add_term(genome, head, divisor):
        genome[leaf_end(genome, head) - 1]["values"] = -threshold
    elif threshold:
        exact = False
    terms = leaf_end(genome, head) - head
    drop_repeats(genome, head)
    return exact and terms > 1 and terms == leaf_end(genome, head) - head


@subkernel
def _round_boldly(genome: Genome, head: int, generator: Generator) -> None:
    """Real laws often have constants such as 0, 1 and 2, which a fit only comes near."""
    for index in range(head, leaf_end(genome, head)):
        constant = genome[index]["values"]
        slack = 0.15 * abs(constant)
        genome[index]["values"] = shortest_between(constant - slack, constant + slack)
    threshold = genome[head]["threshold"]
    slack = abs(threshold) * (1.0 if uniform(generator) < 0.5 else 0.1)
    genome[head]["threshold"] = shortest_between(threshold - slack, threshold + slack)


@subkernel
def mutate_tests(
    genome: Genome, head: int, example: Floats, known: Examples, generator: Generator
) -> None:
    end, choice = leaf_end(genome, head), uniform(generator)
    chosen = head + below(generator, end - head)
    if choice < 0.3 and genome[head]["negated"]:
        _spell_out_negation(genome, head, known, generator)
        return
    if choice < 0.1:
        genome[head]["negated"] = True
        return
    if choice < 0.3 and end - head > 1:
        remove(genome, chosen, chosen + 1)
        return
    feature = genome[chosen]["features"][0] if choice < 0.8 else any_feature(known, True, generator)
    if feature == NO_FEATURE or not known.nominal[feature] or end - head == MAX_TERMS:
        return
    category = any_value(known, feature, generator) if choice < 0.65 else example[feature]
    if category != OVERLONG and open_gap(genome, end, 1):
        write_test(genome[end], SAME_LEAF, feature, category)
        drop_repeats(genome, head)


@subkernel
def _spell_out_negation(genome: Genome, head: int, known: Examples, generator: Generator) -> None:
    """List the categories that `not in` lets through, as far as some examples show them."""
    excluded, feature = leaf_end(genome, head) - head, genome[head]["features"][0]
    for _ in range(32 if known.nominal[feature] else 0):
        end, category = leaf_end(genome, head), any_value(known, feature, generator)
        if category != OVERLONG and end - head < MAX_TERMS and open_gap(genome, end, 1):
            write_test(genome[end], SAME_LEAF, feature, category)
            drop_repeats(genome, head)
    genome[head]["negated"] = False
    if leaf_end(genome, head) > head + excluded:
        remove(genome, head, head + excluded)


@subkernel
def write_test(gene: Any, link: int, feature: int, category: float) -> None:
    missing = np.isnan(category)
    write_gene(gene, MISSING if missing else EQUALS, link, feature, 0.0 if missing else category)


@subkernel
def drop_repeats(genome: Genome, head: int) -> None:
    """Remove each term or test that stands twice in a leaf."""
    for later in range(leaf_end(genome, head) - 1, head, -1):
        for earlier in range(head, later):
            a, b = genome[earlier], genome[later]
            same = a["op"] == b["op"] and a["divides"] == b["divides"]
            for factor in range(MAX_FACTORS):
                same = same and a["features"][factor] == b["features"][factor]
            if same and (a["op"] == TERM or a["values"] == b["values"]):
                remove(genome, later, later + 1)
                break
