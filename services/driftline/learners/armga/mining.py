"""One search of the window, from its events to its shortlist of rules."""

from dataclasses import dataclass

import numpy as np

from driftline.kernels.random import Generator
from driftline.kernels.types import Integers
from driftline.learners.armga.apriori import exact_search, too_much
from driftline.learners.armga.bitsets import item_bitsets, words_for
from driftline.learners.armga.genetic import genetic_search
from driftline.learners.armga.intervals import cut_points
from driftline.learners.armga.items import NUMERIC, Transactions, Vocabulary, frequent_items
from driftline.learners.armga.judging import FoundRules, ItemCounts
from driftline.learners.armga.shortlist import shortlist
from driftline.learners.armga.significance import log_factorials, log_levels
from driftline.learners.options import ArmgaOptions
from driftline.records.batch import Batch

# Past this, the genetic search leaves out the rarest items.
MAX_BITSET_BYTES = 256 << 20
# Rules that carry over beyond those served: the next fittest, which may rise or breed.
_SPARE_RULES = 400


@dataclass(frozen=True, slots=True)
class CountedWindow:
    """The window, counted."""

    vocabulary: Vocabulary
    census: ItemCounts
    transactions: Transactions


def count_window(window: Batch, kinds: Integers, options: ArmgaOptions) -> CountedWindow:
    cuts = cut_points(window.values, np.flatnonzero(kinds == NUMERIC), options.intervals)
    vocabulary, counts, transactions = frequent_items(window, kinds, cuts, options.min_count)
    counts = counts[: MAX_BITSET_BYTES // (8 * max(1, words_for(len(window))))]
    census = ItemCounts(
        len(window),
        item_bitsets(transactions, len(counts)),
        counts,
        np.random.PCG64(0).random_raw(len(counts)).view(np.int64),
        options.min_count,
        log_levels(options.significance, len(counts), options.max_antecedent),
        log_factorials(len(window)),
    )
    return CountedWindow(vocabulary, census, transactions)


def mine(
    counted: CountedWindow, carried: Integers, options: ArmgaOptions, trials: int, random: Generator
) -> FoundRules:
    """Search for rules and shortlist them. The genetic search starts from `carried`."""
    census, most = counted.census, options.max_rules
    if options.search == "genetic":
        found, _ = genetic_search(census, counted.transactions, carried, trials, random)
        most += _SPARE_RULES
    elif len(census.counts) < len(counted.vocabulary):
        raise too_much(census, options.max_antecedent)
    else:
        found = exact_search(census, counted.transactions, options.max_antecedent)
    return shortlist(census, found, most, options.min_novelty)


def carried_over(
    rules: Integers, was: Vocabulary, now: CountedWindow, max_antecedent: int
) -> Integers:
    """The rules renumbered, without those that have lost an item or are too long."""
    numbers = now.vocabulary.numbers_of(was)
    numbers = np.append(np.where(numbers < len(now.census.counts), numbers, -1), -1)
    renumbered = np.full((len(rules), max_antecedent + 1), -1)
    width = min(rules.shape[1], max_antecedent + 1)
    renumbered[:, :width] = numbers[rules[:, :width]]
    return renumbered.compress((renumbered >= 0).sum(axis=1) == (rules >= 0).sum(axis=1), axis=0)
