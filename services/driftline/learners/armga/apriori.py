"""The exact search: every rule of every frequent itemset.

As in Apriori, an itemset is counted only if the two that it joins are frequent. They are visited
depth first, so that a candidate costs one pass over its parent's bitset, and in an order that
puts each itemset after all of its subsets.
"""

from typing import NamedTuple

import numpy as np

from driftline.errors import ConfigError
from driftline.kernels.intrinsics import lowest_bit, popcount
from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Integers
from driftline.learners.armga.bitsets import Bits, count_both
from driftline.learners.armga.items import Transactions
from driftline.learners.armga.judging import (
    CountCache,
    FoundRules,
    ItemCounts,
    admit,
    new_count_cache,
    new_found,
    remember,
    some_of,
)

MAX_RULES = 2_000_000
# In words read: about a second or two.
MAX_WORK = 4_000_000_000

_WORK_OF_A_RULE = 100
_WORK_OF_A_LOOKUP = 4


class _Path(NamedTuple):
    """The itemset in hand. Each row belongs to the prefix of that length + 1."""

    items: Integers  # [depth]
    covers: Bits  # [depth, word]
    extensions: Integers  # [depth, n]: the commoner items that make it a frequent itemset
    extension_counts: Integers  # [depth]
    next_extensions: Integers  # [depth]
    busy_words: Integers  # [n]: where the deepest cover has any event
    companions: Integers  # [item]: how often each comes with the first item
    rule: Integers


def exact_search(census: ItemCounts, window: Transactions, max_antecedent: int) -> FoundRules:
    (items, words), depths = census.bits.shape, max_antecedent + 1
    shapes = depths, (depths, words), (depths, items), depths, depths, words, items, depths
    path = _Path(*(np.zeros(shape, np.int64) for shape in shapes))
    found, cache = new_found(MAX_RULES, max_antecedent), new_count_cache(census, len(window.items))
    count = _search(census, window, cache, path, found)
    if count < 0:
        raise too_much(census, max_antecedent)
    return some_of(found, slice(count))


def too_much(census: ItemCounts, max_antecedent: int) -> ConfigError:
    return ConfigError(
        f"search: apriori stopped, since {census.events:,} events hold too many frequent itemsets. "
        f"Raise min_count (now {census.min_count}), lower max_antecedent (now {max_antecedent}), "
        "or use search: genetic."
    )


@kernel
def _search(
    census: ItemCounts, window: Transactions, cache: CountCache, path: _Path, found: FoundRules
) -> int:
    """Returns how many rules it found, or -1 if it gave up."""
    count, work, deepest = 0, 0, len(path.items) - 2
    for first in range(len(census.counts)):
        # An item of every event adds nothing to a rule, and nothing can raise its share.
        if census.counts[first] == census.events:
            continue
        work += _count_companions(census, window, first, path)
        depth, path.items[0], descended = 0, first, True
        while depth >= 0:
            if descended:
                busy = _cover(census.bits, path, depth)
                count, cost = _extend(census, cache, path, depth, busy, found, count)
                work += cost
                if count < 0 or work > MAX_WORK:
                    return -1
            descended = (
                depth < deepest and path.next_extensions[depth] < path.extension_counts[depth]
            )
            if descended:
                path.items[depth + 1] = path.extensions[depth, path.next_extensions[depth]]
                path.next_extensions[depth] += 1
            depth += 1 if descended else -1
    return count


@subkernel
def _count_companions(census: ItemCounts, window: Transactions, first: int, path: _Path) -> int:
    """Reading the item's own events costs far less than a bitset for every other item."""
    work = first
    path.companions[:first] = 0
    for word in range(census.bits.shape[1]):
        rest = census.bits[first, word]
        while rest:
            event, rest = 64 * word + lowest_bit(rest), rest & (rest - 1)
            for item in window.items[window.starts[event] : window.starts[event + 1]]:
                work += _WORK_OF_A_LOOKUP
                if 0 <= item < first:
                    path.companions[item] += 1
    return work


@subkernel
def _cover(bits: Bits, path: _Path, depth: int) -> int:
    """Returns how many of the cover's words have an event."""
    own = bits[path.items[depth]]
    parent, busy = path.covers[depth - 1] if depth else own, 0
    for word in range(len(own)):
        path.covers[depth, word] = parent[word] & own[word]
        path.busy_words[busy] = word
        busy += path.covers[depth, word] != 0
    return busy


@subkernel
def _extend(
    census: ItemCounts,
    cache: CountCache,
    path: _Path,
    depth: int,
    busy: int,
    found: FoundRules,
    count: int,
) -> tuple[int, int]:
    """List the frequent extensions of the itemset, and judge their rules."""
    cover, key, kept = path.covers[depth], 0, 0
    for item in path.items[: depth + 1]:
        key ^= census.keys[item]
    candidates = path.next_extensions[depth - 1] - 1 if depth else path.items[0]
    work = 2 * len(cover)
    for at in range(candidates):
        item = path.extensions[depth - 1, at] if depth else at
        if depth == 0:
            hits = path.companions[item] * (census.counts[item] < census.events)
        elif _WORK_OF_A_LOOKUP * busy < len(cover):
            hits, work = 0, work + _WORK_OF_A_LOOKUP * busy
            for word in path.busy_words[:busy]:
                hits += popcount(cover[word] & census.bits[item, word])
        else:
            hits, work = count_both(cover, census.bits[item]), work + len(cover)
        if hits < census.min_count:
            continue
        path.extensions[depth, kept], kept = item, kept + 1
        if depth + 2 < len(path.items):
            remember(key ^ census.keys[item], hits, cache.known)
        if count + depth + 2 > len(found.rules):
            return -1, work
        rule = path.rule
        rule[0] = item
        for place in range(depth + 1):
            rule[place + 1] = path.items[place]
        for place in range(depth + 2):
            rule[0], rule[place] = rule[place], rule[0]
            count += admit(census, cache, rule, depth + 1, hits, found, count)
        work += _WORK_OF_A_RULE * (depth + 2)
    # The first extension has no commoner one to be joined with.
    path.extension_counts[depth], path.next_extensions[depth] = kept, 1
    return count, work
