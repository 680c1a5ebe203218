"""Association rules from sets and fractions, with nothing from the package."""

from fractions import Fraction
from itertools import combinations
from math import comb


def count(baskets, items):
    return sum(set(items) <= basket for basket in baskets)


def fisher(hits, part, all_hits, whole):
    """The chance of `hits` or more."""
    tail = range(hits, min(part, all_hits) + 1)
    ways = sum(comb(all_hits, k) * comb(whole - all_hits, part - k) for k in tail)
    return Fraction(ways, comb(whole, part))


def rules(baskets, min_count, max_antecedent, significance):
    """Each (antecedent, consequent) that beats all simpler rules."""
    items = sorted(item for item in set().union(*baskets) if count(baskets, [item]) >= min_count)
    found = set()
    for size in range(1, max_antecedent + 1):
        possible = len(items) * comb(len(items) - 1, size)
        for left in combinations(items, size):
            for right in set(items) - set(left):
                hits, covered = count(baskets, [*left, right]), count(baskets, left)
                simpler = [
                    (count(baskets, [*part, right]), count(baskets, part))
                    for length in range(size * (hits >= min_count))
                    for part in combinations(left, length)
                ]
                level = 2 if significance == 1 else significance / max_antecedent / possible
                if simpler and all(
                    hits * whole > all_hits * covered
                    and fisher(hits, covered, all_hits, whole) <= level
                    for all_hits, whole in simpler
                ):
                    found.add((frozenset(left), right))
    return found
