"""From all rules that pass to those worth reading: the fittest that are distinct and still hold."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Integers
from driftline.learners.armga.bitsets import Bits, count_both, intersect, narrow
from driftline.learners.armga.judging import COVERED, HITS, FoundRules, ItemCounts, some_of
from driftline.learners.armga.significance import stands_out

# Rules are variants of one finding if this share of their events is common to both.
SAME_EVENTS = 0.9
MAX_VARIANTS = 4
# A rule has lapsed if it clearly does worse in this newest share of the window, and has lost
# half of its lead there.
NEWEST = 0.25


class _Kept(NamedTuple):
    rules: Integers  # [n]: their places in the ranking
    events: Bits  # [n, word]: those that hold all of the rule's items
    explained: Bits  # [n, word]: the same, for all kept rules of a consequent together
    first_of: Integers  # [item]: its row in `explained`, or -1
    cover: Bits


def shortlist(census: ItemCounts, found: FoundRules, most: int, min_novelty: float) -> FoundRules:
    """The rules worth reading, by relative confidence, then by support, then by brevity."""
    sizes, hits = np.count_nonzero(found.rules >= 0, axis=1), found.tallies[:, HITS]
    order = np.lexsort((sizes - 8 * hits, -found.fitness))
    (items, words), room = census.bits.shape, min(most, len(order))
    sets = np.empty((room, words), np.int64), np.zeros((room, words), np.int64)
    kept = _Kept(np.empty(room, np.int64), *sets, np.full(items, -1), np.empty(words, np.int64))
    count = _keep(census, found, order, min_novelty, kept)
    return some_of(found, kept.rules[:count])


@kernel
def _keep(
    census: ItemCounts, found: FoundRules, order: Integers, min_novelty: float, kept: _Kept
) -> int:
    count = 0
    for at in order:
        if count == len(kept.rules):
            break
        rule, hits, events = found.rules[at], found.tallies[at, HITS], kept.events[count]
        kept.cover[:] = -1
        for item in rule[1:]:
            if item >= 0:
                narrow(kept.cover, census.bits[item])
        intersect(kept.cover, census.bits[rule[0]], events)
        row = kept.first_of[rule[0]]
        if row >= 0 and hits - count_both(events, kept.explained[row]) < min_novelty * hits:
            continue
        if min_novelty and _variants(found, kept, count, hits) >= MAX_VARIANTS:
            continue
        if _has_lapsed(census, rule[0], hits, found.tallies[at, COVERED], kept.cover):
            continue
        kept.first_of[rule[0]] = row = count if row < 0 else row
        for word in range(len(events)):
            kept.explained[row, word] |= events[word]
        kept.rules[count] = at
        count += 1
    return count


@subkernel
def _variants(found: FoundRules, kept: _Kept, count: int, hits: int) -> int:
    variants = 0
    for other in range(count):
        its_hits = found.tallies[kept.rules[other], HITS]
        if min(hits, its_hits) >= SAME_EVENTS * max(hits, its_hits):
            both = count_both(kept.events[other], kept.events[count])
            variants += both >= SAME_EVENTS * (hits + its_hits - both)
    return variants


@subkernel
def _has_lapsed(census: ItemCounts, consequent: int, hits: int, covered: int, cover: Bits) -> bool:
    first, level = int(len(cover) * (1 - NEWEST)), census.log_levels[1]
    newest, holders = cover[first:], census.bits[consequent, first:]
    new_covered, new_hits = count_both(newest, newest), count_both(newest, holders)
    old = hits - new_hits, covered - new_covered
    if level > 0 or not stands_out(*old, hits, covered, level, census.factorials):
        return False
    usual = count_both(holders, holders) / (census.events - 64 * first)
    return new_hits / new_covered - usual < (old[0] / old[1] - usual) / 2
