"""Events as lists of numbered items: basket entries, categories and intervals alike."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers
from driftline.records.batch import Baskets, Batch
from driftline.records.categories import OVERLONG

NOMINAL, NUMERIC, BASKET = range(3)
KINDS = {"nominal": NOMINAL, "numeric": NUMERIC, "items": BASKET}

_FIRST_ROOM, _GROWTH = 8192, 16  # distinct items
# Rows that are coded together, a feature at a time, since a batch is laid out by feature.
_BLOCK = 32
_UNMET = -(2**62)

_NO_BASKETS = Baskets(np.zeros(0, np.int64), np.zeros(0))


class Transactions(NamedTuple):
    """Events as runs of item numbers."""

    starts: Integers  # [event + 1], into `items`
    items: Integers  # each once per event; -1 - feature for one that has no number


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The numbered items. Each is a feature and a code: a category's, or an interval's number."""

    kinds: Integers  # [feature]
    cuts: Floats  # [feature, cut]
    features: Integers  # [item]
    codes: Floats  # [item]
    slots: Integers  # a hash table of item + 1

    @classmethod
    def of(cls, kinds: Integers, cuts: Floats, features: Integers, codes: Floats) -> Self:
        slots = _table(len(codes))
        _enter_all(features, codes, slots)
        return cls(kinds, cuts, features, codes, slots)

    def __len__(self) -> int:
        return len(self.codes)

    def read(self, batch: Batch) -> Transactions:
        return self._read(batch, len(self), grow=False)[0]

    def numbers_of(self, other: "Vocabulary") -> Integers:
        """What `other`'s items are called here; -1 for those that are absent."""
        numbers = np.empty(len(other), np.int64)
        _find_all(other.features, other.codes, self.features, self.codes, self.slots, numbers)
        return numbers

    def _read(self, batch: Batch, known: int, grow: bool) -> tuple[Transactions, int]:
        baskets = batch.baskets or _NO_BASKETS
        starts, items = np.empty(len(batch) + 1, np.int64), np.empty(_entries(batch), np.int64)
        words = self.kinds, self.cuts, self.features, self.codes, self.slots
        values, last_seen = np.ascontiguousarray(batch.values), np.zeros(len(self), np.int64)
        intervals = np.full((len(values), self.cuts.shape[1] + 1), _UNMET)
        scratch = np.empty((len(values), _BLOCK + 1)), intervals, last_seen
        known = _read(
            values, baskets.starts, baskets.codes, *words, known, grow, *scratch, starts, items
        )
        return Transactions(starts, items[: starts[-1]]), known


def frequent_items(
    window: Batch, kinds: Integers, cuts: Floats, min_count: int
) -> tuple[Vocabulary, Integers, Transactions]:
    """The items, commonest first; their counts; and the window, with -1 for all other items."""
    # A table with room for every entry would be far larger than the CPU's cache.
    room, known = _FIRST_ROOM // _GROWTH, -1
    while known < 0:
        room = min(room * _GROWTH, _entries(window))
        every = Vocabulary(kinds, cuts, np.empty(room, np.int64), np.empty(room), _table(room))
        transactions, known = every._read(window, 0, grow=True)
    items = transactions.items
    counts = np.zeros(known, np.int64)
    _count(items, counts)
    kept = np.flatnonzero(counts >= min_count)
    kept = kept[np.lexsort((every.codes[kept], every.features[kept], -counts[kept]))]
    numbers = np.full(known, -1)
    numbers[kept] = np.arange(len(kept))
    _renumber(items, numbers)
    frequent = Vocabulary.of(kinds, cuts, every.features[kept], every.codes[kept])
    return frequent, counts[kept], transactions


def codes_in_baskets(batch: Batch) -> Floats:
    return (batch.baskets or _NO_BASKETS).codes


def _entries(batch: Batch) -> int:
    return batch.values.size + len(codes_in_baskets(batch))


def _table(items: int) -> Integers:
    return np.zeros(2 << items.bit_length(), np.int64)


@inline_subkernel
def _slot(feature: int, code: float, features: Integers, codes: Floats, slots: Integers) -> int:
    """Where the item is, or the free slot where it belongs."""
    # The feature must reach the low bits, or features that share their codes would share slots.
    mixed = np.uint64(np.int64(code) + feature * 1_000_003) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(mixed >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] and (codes[slots[slot] - 1] != code or features[slots[slot] - 1] != feature):
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@kernel
def _enter_all(features: Integers, codes: Floats, slots: Integers) -> None:
    for item in range(len(codes)):
        slots[_slot(features[item], codes[item], features, codes, slots)] = item + 1


@kernel
def _find_all(
    wanted_features: Integers,
    wanted_codes: Floats,
    features: Integers,
    codes: Floats,
    slots: Integers,
    numbers: Integers,
) -> None:
    for at in range(len(numbers)):
        slot = _slot(wanted_features[at], wanted_codes[at], features, codes, slots)
        numbers[at] = slots[slot] - 1


@kernel
def _count(items: Integers, counts: Integers) -> None:
    for item in items:
        if item >= 0:
            counts[item] += 1


@kernel
def _renumber(items: Integers, numbers: Integers) -> None:
    for at, item in enumerate(items):
        items[at] = numbers[item] if item >= 0 else -1


@inline_subkernel
def _code_block(values: Floats, start: int, kinds: Integers, cuts: Floats, block: Floats) -> None:
    """Copy rows from `start` on, with the number of its interval in place of each number."""
    for feature in range(len(kinds)):
        column, coded = values[feature, start : start + _BLOCK], block[feature]
        for row in range(len(column)):
            coded[row] = column[row]
        if kinds[feature] == NUMERIC:
            for row in range(len(column)):
                coded[row] = np.nan if np.isnan(column[row]) else 0.0
            for cut in cuts[feature]:
                for row in range(len(column)):
                    coded[row] += cut < column[row]


@kernel
def _read(
    values: Floats,
    basket_starts: Integers,
    basket_codes: Floats,
    kinds: Integers,
    cuts: Floats,
    features: Integers,
    codes: Floats,
    slots: Integers,
    known: int,
    grow: bool,
    block: Floats,
    intervals: Integers,
    last_seen: Integers,
    starts: Integers,
    items: Integers,
) -> int:
    """Returns how many items are known afterwards, or -1 if there is no room for them.

    `intervals` remembers each one's item, which spares most numbers the hash table.
    """
    written = 0
    for row in range(values.shape[1]):
        starts[row] = written
        if row % _BLOCK == 0:
            _code_block(values, row, kinds, cuts, block)
        for feature in range(len(kinds)):
            # Unsigned indexes spare this, the usual path, the checks for negative ones.
            at, first, stop = np.uint64(feature), 0, 1
            code = block[at, np.uint64(row) % np.uint64(_BLOCK)]
            if np.isnan(code):
                continue
            numeric = kinds[at] == NUMERIC
            met = intervals[at, np.uint64(np.int64(code))] if numeric else _UNMET
            if met != _UNMET:
                items[np.uint64(written)] = met
                written += 1
                continue
            if kinds[feature] == BASKET:
                first, stop = basket_starts[row], basket_starts[row + 1]
            for entry in range(first, stop):
                if kinds[feature] == BASKET:
                    code = basket_codes[entry]
                slot = _slot(feature, code, features, codes, slots)
                if grow and not slots[slot] and code != OVERLONG:
                    if known == len(codes):
                        starts[-1] = 0
                        return -1
                    features[known], codes[known] = feature, code
                    known += 1
                    slots[slot] = known
                item = slots[slot] - 1
                if item < 0:
                    items[written] = -1 - feature
                    written += 1
                elif last_seen[item] <= row:
                    last_seen[item], items[written] = row + 1, item
                    written += 1
            if numeric:
                intervals[feature, int(code)] = items[written - 1]
    starts[-1] = written
    return known
