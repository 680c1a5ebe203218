"""Making new chromosomes: from events, by crossover and by mutation.

A chromosome says of each item whether it is in the antecedent, in the consequent or absent. Nearly
all are absent, so it lists the others, as a rule does. Each function returns the antecedent's
size, which is 0 for a chromosome that is no rule.
"""

from driftline.kernels.intrinsics import lowest_bit
from driftline.kernels.jit import subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.types import Integers
from driftline.learners.armga.bitsets import Bits, has
from driftline.learners.armga.items import Transactions

_LONG_SEED_RATE = 0.3
_RAREST_RATE = 0.5
# Of the mutations, these make a gene absent, and those make one present. Half do both.
_REMOVING_RATE = 0.55
_ADDING_RATE = 0.95
_TURNING_RATE = 0.4


@subkernel
def seed(item: int, child: Integers, bits: Bits, window: Transactions, random: Generator) -> int:
    """A rule with `item` in its antecedent, which some event follows."""
    child[1], size = item, 1
    if len(child) > 2 and uniform(random) < _LONG_SEED_RATE:
        child[2] = _companion(child[1:2], bits, window, random)
        size += child[2] >= 0
    child[0] = _companion(child[1 : size + 1], bits, window, random)
    return size if child[0] >= 0 else 0


@subkernel
def cross(mother: Integers, father: Integers, child: Integers, random: Generator) -> int:
    """The father's genes between two points, and the mother's outside them."""
    # A point between two absent genes would change nothing, so each lies at a present one.
    one, other = _any_gene(father, random), _any_gene(mother, random) + below(random, 2)
    low, high = (one, other) if one < other else (other, one + 1)
    genes = 0
    for place in range(len(child)):
        for side in range(2):
            item = father[place] if side else mother[place]
            if item >= 0 and (low <= item < high) == bool(side) and genes < len(child):
                # The first gene is the consequent: a parent's, if the child inherits one.
                child[genes], genes = item, genes + 1
    return max(genes - 1, 0)


@subkernel
def mutate(child: Integers, size: int, bits: Bits, window: Transactions, random: Generator) -> int:
    """Make a gene absent, or present, or both; then perhaps move one to the consequent."""
    choice = uniform(random)
    if choice < _REMOVING_RATE or size + 1 == len(child):
        child[below(random, size + 1)], size = child[size], size - 1
    if choice > 1 - _ADDING_RATE or size == 0:
        child[size + 1] = _companion(child[: size + 1], bits, window, random)
        size += child[size + 1] >= 0
    if uniform(random) < _TURNING_RATE:
        place = below(random, size + 1)
        child[0], child[place] = child[place], child[0]
    return size


@subkernel
def antecedent_size(rule: Integers) -> int:
    size = len(rule) - 1
    while rule[size] < 0:
        size -= 1
    return size


@subkernel
def _any_gene(rule: Integers, random: Generator) -> int:
    return int(rule[below(random, antecedent_size(rule) + 1)])


@subkernel
def _companion(items: Integers, bits: Bits, window: Transactions, random: Generator) -> int:
    """An item of a random event that holds `items`; best, one that the next two such events share.

    It is -1 if there is none.
    """
    event = _event_with(items, bits, below(random, 64 * bits.shape[1]))
    if event < 0:
        return -1
    second = _event_with(items, bits, event + 1)
    third = _event_with(items, bits, second + 1)
    others = window.items[window.starts[event] : window.starts[event + 1]]
    wants_rarest, at = uniform(random) < _RAREST_RATE, below(random, len(others))
    best, most_shared = -1, -1
    for _ in range(len(others)):
        at = at + 1 if at + 1 < len(others) else 0
        item = others[at]
        # Not looked up unless it could be the best: in a wide event, that is most of the search.
        new = 0 <= item < len(bits) and (not wants_rarest or item + len(bits) > most_shared)
        for taken in items:
            new &= item != taken
        if new:
            shared = int(has(bits[item], second)) + int(has(bits[item], third))
            if wants_rarest:
                shared = (shared > 0) * (item + shared * len(bits) // 2)
            if shared > most_shared:
                best, most_shared = item, shared
            if shared == 2 and not wants_rarest:
                break
    return int(best)


@subkernel
def _event_with(items: Integers, bits: Bits, start: int) -> int:
    """The first that holds them all, from `start` on and round again. -1 if none does."""
    words = bits.shape[1]
    word, events = (start >> 6) % words, -1 << (start & 63)
    for _ in range(words + 1):
        for item in items:
            events &= bits[item, word]
        if events:
            return int(64 * word + lowest_bit(events))
        word, events = word + 1 if word + 1 < words else 0, -1
    return -1
