"""The genetic search. Every rule that passes joins the population, and the fitter breed more."""

import numpy as np

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.types import Integers
from driftline.learners.armga.items import Transactions
from driftline.learners.armga.judging import (
    CountCache,
    FoundRules,
    ItemCounts,
    admit,
    count_chosen,
    new_count_cache,
    new_found,
    remember,
    slot_of,
    some_of,
)
from driftline.learners.armga.variation import antecedent_size, cross, mutate, seed

_LEAST_SEEDING_RATE = 0.2
# A rule of the population is bred from this many times as often as an item is seeded from.
_BREEDING_WEIGHT = 4
_CROSSOVER_RATE = 0.2
_MUTATION_RATE_AFTER_CROSSOVER = 0.3


def genetic_search(
    census: ItemCounts, window: Transactions, carried: Integers, trials: int, random: Generator
) -> tuple[FoundRules, int]:
    """Judge the `carried` rules and `trials` children. Also gives how many of them differed."""
    found = new_found(len(carried) + trials, carried.shape[1] - 1)
    cache, tried = (new_count_cache(census, len(found.rules)) for _ in range(2))
    child = np.empty(carried.shape[1], np.int64)
    count = _evolve(census, window, cache, tried.known, carried, child, found, random)
    return some_of(found, slice(count)), int(tried.known[-1, 1])


@kernel
def _evolve(
    census: ItemCounts,
    window: Transactions,
    cache: CountCache,
    tried: Integers,
    carried: Integers,
    child: Integers,
    found: FoundRules,
    random: Generator,
) -> int:
    count, items = 0, len(census.counts)
    next_seed = below(random, items)
    for trial in range(len(found.rules) if items else 0):
        if trial < len(carried):
            size = _copy(carried[trial], child)
        elif uniform(random) < max(_LEAST_SEEDING_RATE, items / (items + _BREEDING_WEIGHT * count)):
            next_seed = (next_seed + 1) % items  # in turn, so that no rare item is passed over
            size = seed(next_seed, child, census.bits, window, random)
        else:
            size = _breed(census, window, found, count, child, random)
        if size == 0:
            continue
        key = census.keys[child[0]] * 3
        for item in child[1 : size + 1]:
            key ^= census.keys[item]
        if tried[slot_of(key, tried), 0]:
            continue
        remember(key, 0, tried)
        hits = count_chosen(census, cache, child, (2 << size) - 1)
        if hits >= census.min_count:
            count += admit(census, cache, child, size, hits, found, count)
    return count


@subkernel
def _breed(
    census: ItemCounts,
    window: Transactions,
    found: FoundRules,
    count: int,
    child: Integers,
    random: Generator,
) -> int:
    mother = found.rules[_select(found, count, random)]
    if uniform(random) >= _CROSSOVER_RATE:
        return mutate(child, _copy(mother, child), census.bits, window, random)
    size = cross(mother, found.rules[_select(found, count, random)], child, random)
    if size and uniform(random) < _MUTATION_RATE_AFTER_CROSSOVER:
        return mutate(child, size, census.bits, window, random)
    return size


@subkernel
def _select(found: FoundRules, count: int, random: Generator) -> int:
    """The fitter of two."""
    one, other = below(random, count), below(random, count)
    return one if found.fitness[one] >= found.fitness[other] else other


@subkernel
def _copy(rule: Integers, child: Integers) -> int:
    for place in range(len(rule)):
        child[place] = rule[place]
    return antecedent_size(rule)
