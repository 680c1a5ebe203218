"""Recommending from a fixed set of rules, and trying them on an item that is held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.armga.items import BASKET, Vocabulary
from driftline.records.batch import Batch

# The columns of an outcome. The baselines recommend popular items: as many, or the most allowed.
TRIED, HIT, POPULAR_HIT, FULL_POPULAR_HIT, OFFERED = range(5)
OUTCOME_WIDTH = 5

Marks = NDArray[np.bool_]


@dataclass(frozen=True)
class Rulebook:
    """A fixed set of rules to recommend from."""

    vocabulary: Vocabulary  # commonest first
    rules: Integers  # surest first

    @cached_property
    def _popularity(self) -> Integers:
        """Each item's rank within its feature."""
        features = self.vocabulary.features
        order, ranks = np.argsort(features, kind="stable"), np.empty_like(features)
        ranks[order] = np.arange(len(order)) - features[order].searchsorted(features[order])
        return ranks

    def recommend(
        self, batch: Batch, most: int, first_event: int | None = None
    ) -> tuple[Integers, Integers]:
        """The rule behind each row's recommendations, padded with -1, and each row's outcome.

        Only with `first_event`, the number of row 0, is an item held out to give outcomes.
        """
        words, chosen = self.vocabulary, np.full((len(batch), most), -1)
        outcomes = np.zeros((0 if first_event is None else len(batch), OUTCOME_WIDTH), np.int64)
        book = self.rules, words.kinds, words.features, self._popularity
        marks = np.zeros(len(words) + len(words.kinds), np.bool_), np.empty(most, np.int64)
        _recommend_rows(*words.read(batch), first_event or 0, *book, *marks, chosen, outcomes)
        return chosen, outcomes


def surest_first(confidences: Floats) -> Integers:
    return np.argsort(-confidences, kind="stable")


@kernel
def _recommend_rows(
    starts: Integers,
    items: Integers,
    first_event: int,
    rules: Integers,
    kinds: Integers,
    features: Integers,
    popularity: Integers,
    present: Marks,
    spare: Integers,
    chosen: Integers,
    outcomes: Integers,
) -> None:
    """`present` marks the event's items, and from its end backwards the features that it fills."""
    has_baskets = False
    for kind in kinds:
        has_baskets |= kind == BASKET
    for row in range(len(chosen)):
        event, eligible = items[starts[row] : starts[row + 1]], 0
        for item in event:
            _mark(item, True, kinds, features, present)
            eligible += not has_baskets or kinds[_feature(item, features)] == BASKET
        _recommend(rules, features, present, chosen[row])
        if len(outcomes) and eligible and len(event) > 1:
            # Steps of the golden ratio spread the choices evenly, and need no random state.
            left, held = int((first_event + row) * 0.6180339887498949 % 1 * eligible), -1
            for item in event:
                if left >= 0 and (not has_baskets or kinds[_feature(item, features)] == BASKET):
                    left, held = left - 1, item
            _mark(held, False, kinds, features, present)
            offered, outcome = _recommend(rules, features, present, spare), outcomes[row]
            outcome[TRIED], outcome[OFFERED] = 1, offered
            if held >= 0:
                rank = popularity[held]
                for item in event:
                    rank -= 0 <= item < held and features[item] == features[held]
                outcome[POPULAR_HIT], outcome[FULL_POPULAR_HIT] = rank < offered, rank < len(spare)
                for rule in spare[:offered]:
                    outcome[HIT] += rules[rule, 0] == held
        for item in event:
            _mark(item, False, kinds, features, present)


@inline_subkernel
def _feature(item: int, features: Integers) -> int:
    return int(features[item]) if item >= 0 else -1 - item


@inline_subkernel
def _mark(item: int, state: bool, kinds: Integers, features: Integers, present: Marks) -> None:
    if item >= 0:
        present[item] = state
    if kinds[_feature(item, features)] != BASKET:
        present[-1 - _feature(item, features)] = state


@subkernel
def _recommend(rules: Integers, features: Integers, present: Marks, chosen: Integers) -> int:
    """No value is recommended for a feature that has one."""
    count = 0
    for rule in range(len(rules)):
        if not present[rules[rule, 1]]:
            continue
        consequent = rules[rule, 0]
        fires = not (present[consequent] or present[-1 - features[consequent]])
        for item in rules[rule, 2:]:
            fires &= item < 0 or present[item]
        for earlier in chosen[:count]:
            fires &= rules[earlier, 0] != consequent
        if fires:
            chosen[count], count = rule, count + 1
            if count == len(chosen):
                break
    return count
