"""Counting itemsets, and whether a rule says more than every simpler one. Both searches use it.

A rule is a row of item numbers: its consequent, then its antecedent, then -1 as padding.
"""

from typing import NamedTuple

import numpy as np

from driftline.kernels.intrinsics import lowest_bit
from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.armga.bitsets import Bits, count_both, intersect, narrow
from driftline.learners.armga.significance import stands_out

CONSEQUENT = 1  # its bit in a choice of a rule's items
HITS, COVERED = range(2)


class ItemCounts(NamedTuple):
    """The window, ready for counting."""

    events: int
    bits: Bits  # [item, word]
    counts: Integers  # [item]
    keys: Integers  # [item]: random, so that their exclusive or names an itemset
    min_count: int
    log_levels: Floats  # [antecedent size]
    factorials: Floats


class FoundRules(NamedTuple):
    """Rules that pass, as a search writes them down."""

    rules: Integers  # [rule, place]
    tallies: Integers  # [rule, HITS or COVERED]
    # Relative confidence: (confidence - consequent's support) / (1 - consequent's support).
    fitness: Floats


class CountCache(NamedTuple):
    """The itemsets that have been counted, so that none is counted twice."""

    known: Integers  # [slot, key or count]: a hash table of itemsets; the last row counts them
    cover: Bits  # [word]


def new_found(room: int, max_antecedent: int) -> FoundRules:
    rules, tallies = (np.empty((room, width), np.int64) for width in (max_antecedent + 1, 2))
    return FoundRules(rules, tallies, np.empty(room))


def some_of(found: FoundRules, chosen: slice | Integers) -> FoundRules:
    return FoundRules(found.rules[chosen], found.tallies[chosen], found.fitness[chosen])


def new_count_cache(census: ItemCounts, itemsets: int) -> CountCache:
    slots = 2 << min(itemsets, 2**20).bit_length()
    return CountCache(np.zeros((slots + 1, 2), np.int64), np.empty(census.bits.shape[1], np.int64))


@inline_subkernel
def slot_of(key: int, known: Integers) -> int:
    """Where the key is, or the free slot where it belongs."""
    slot = key & (len(known) - 2)
    while known[slot, 0] != key and known[slot, 0]:
        slot = (slot + 1) & (len(known) - 2)
    return slot


@inline_subkernel
def remember(key: int, count: int, known: Integers) -> None:
    """Cache a count. A table that is half full takes no more, which only costs recounts."""
    if 2 * known[-1, 1] < len(known) - 1:
        slot = slot_of(key, known)
        known[slot, 0], known[slot, 1] = key, count
        known[-1, 1] += 1


@inline_subkernel
def count_chosen(census: ItemCounts, cache: CountCache, rule: Integers, chosen: int) -> int:
    """How many events hold the items whose places in `rule` are the bits of `chosen`."""
    if not chosen & (chosen - 1):
        return int(census.counts[rule[lowest_bit(chosen)]]) if chosen else census.events
    key, rest = 0, chosen
    while rest:
        key ^= census.keys[rule[lowest_bit(rest)]]
        rest &= rest - 1
    slot = slot_of(key, cache.known)
    if cache.known[slot, 0]:
        return int(cache.known[slot, 1])
    count = _count_anew(census.bits, rule, chosen, cache.cover)
    remember(key, count, cache.known)
    return count


@subkernel
def _count_anew(bits: Bits, rule: Integers, chosen: int, cover: Bits) -> int:
    first, rest = bits[rule[lowest_bit(chosen)]], chosen & (chosen - 1)
    second, rest = bits[rule[lowest_bit(rest)]], rest & (rest - 1)
    if not rest:
        return count_both(first, second)
    intersect(first, second, cover)
    while rest & (rest - 1):
        narrow(cover, bits[rule[lowest_bit(rest)]])
        rest &= rest - 1
    return count_both(cover, bits[rule[lowest_bit(rest)]])


@inline_subkernel
def admit(
    census: ItemCounts,
    cache: CountCache,
    rule: Integers,
    size: int,
    hits: int,
    found: FoundRules,
    at: int,
) -> bool:
    """Write the rule down if it beats each rule with a part of its antecedent, or with none.

    `size` counts the antecedent's items, and `hits` the events that hold all of the rule's.
    """
    whole, level = (2 << size) - 2, census.log_levels[size]
    covered = count_chosen(census, cache, rule, whole)
    for step in range(0, whole, 2):
        # The empty antecedent costs no count, and the longest ones refute the most.
        simpler = whole - step if step else 0
        its_hits = count_chosen(census, cache, rule, simpler | CONSEQUENT)
        its_covered = count_chosen(census, cache, rule, simpler)
        if not stands_out(hits, covered, its_hits, its_covered, level, census.factorials):
            return False
    for place in range(found.rules.shape[1]):
        found.rules[at, place] = rule[place] if place <= size else -1
    found.tallies[at, HITS], found.tallies[at, COVERED] = hits, covered
    usual, events = census.counts[rule[0]], census.events
    found.fitness[at] = (hits * events - covered * usual) / (covered * (events - usual))
    return True
