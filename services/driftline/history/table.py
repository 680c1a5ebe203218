"""A bounded hash table of fixed-size records that evicts the longest unseen key.

A key keeps its slot until it is evicted, and the newcomer takes that slot. So a checkpoint's delta
is just the slots that were stamped since the last one. Slot 0 belongs to no key.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.history.prefetch import prefetch
from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers, Singles

ABSENT = -1
KEY = 0  # the word of a record that holds its key
COUNTERS = np.dtype([("size", "i8"), ("evictions", "i8"), ("next_victim", "i8")])

_LOW = 2**32 - 1
_MIN_INDEX = 1024
_WORDS_PER_LINE = 8
# One search for the longest unseen keys serves until about this share of the table is evicted.
_VICTIM_SHARE = 1 / 32
_SAMPLED_STAMPS = 1024


class KeyTable(NamedTuple):
    """The table's arrays. The first three are views of the same records."""

    words: Integers  # [slot, word]
    doubles: Floats
    singles: Singles
    stamps: Integers  # [slot]: rises whenever a key is seen
    buckets: Integers  # the index, by linear probing: a key's high half and its slot, or 0
    victims: Integers  # [victim, slot or stamp], longest unseen first; stale once the stamp differs
    blank: Integers  # [word]: a new key's record
    counters: NDArray[Any]  # one COUNTERS; `size` includes slot 0


def new_table(max_keys: int, blank: Integers) -> KeyTable:
    """Reserves room for all keys. Only written pages take memory, so growing copies nothing."""
    words, stamps = np.zeros((max_keys + 1, len(blank)), np.int64), np.zeros(max_keys + 1, np.int64)
    words[0] = blank
    views = words, words.view(np.float64), words.view(np.float32)
    index, victims = np.zeros(_MIN_INDEX, np.int64), np.zeros((0, 2), np.int64)
    return KeyTable(*views, stamps, index, victims, blank, np.array([(1, 0, 0)], COUNTERS))


def used_slots(table: KeyTable) -> int:
    return int(table.counters[0]["size"])


def used_bytes(table: KeyTable) -> int:
    per_slot = table.blank.nbytes + table.stamps.itemsize
    return used_slots(table) * per_slot + table.buckets.nbytes + table.victims.nbytes


def with_room(table: KeyTable) -> KeyTable:
    """The table, ready for the key that `insert` had no room for."""
    size = used_slots(table)
    if size < len(table.words):
        return _with_index_for(table, size + 1)
    stamps = table.stamps[1:]
    # Any stamp will do as the cut, since all that are older are taken in order.
    sample = np.sort(stamps[:: 1 + len(stamps) // _SAMPLED_STAMPS])
    slots = np.flatnonzero(stamps <= sample[int(_VICTIM_SHARE * len(sample))])
    slots = slots[np.argsort(stamps[slots])]
    table.counters["next_victim"] = 0
    return table._replace(victims=np.column_stack([slots + 1, stamps[slots]]))


def overwritten(table: KeyTable, slots: Integers, words: Integers, stamps: Integers) -> KeyTable:
    """The table with these records in these slots, which must ascend and leave no slot unused."""
    size = used_slots(table)
    if len(slots) and (slots[0] < 0 or (slots[1:] <= slots[:-1]).any()):
        raise ValueError("history's slots are out of order")
    grown = size + np.count_nonzero(slots >= size)
    if len(slots) and slots[-1] >= grown:
        raise ValueError("a part of history is missing")
    if grown > len(table.words):
        raise ValueError("history has more keys than max_keys")
    table = _with_index_for(table, int(grown))._replace(victims=np.zeros((0, 2), np.int64))
    table.counters["next_victim"] = 0
    _overwrite(table, slots, words, stamps)
    return table


def _with_index_for(table: KeyTable, size: int) -> KeyTable:
    length = len(table.buckets)
    while not _fits.py_func(size, length):  # type: ignore[attr-defined]
        length *= 2
    if length == len(table.buckets):
        return table
    index = np.zeros(length, np.int64)
    _rehash(table.buckets, index)
    return table._replace(buckets=index)


@inline_subkernel
def find(table: KeyTable, key: int) -> int:
    """The key's slot, or ABSENT."""
    place = _home(table.buckets, key)
    while table.buckets[place] != 0:
        entry: int = table.buckets[place]
        if entry >> 32 == key >> 32 and table.words[entry & _LOW, KEY] == key:
            return entry & _LOW
        place = (place + 1) & (len(table.buckets) - 1)
    return ABSENT


@inline_subkernel
def insert(table: KeyTable, key: int) -> int:
    """The slot of a blank record for a new key, or ABSENT if `with_room` must come first."""
    counters = table.counters[0]
    slot: int = counters["size"]
    if slot == len(table.words):
        slot = _evict(table)
        if slot == ABSENT:
            return ABSENT
    elif _fits(slot + 1, len(table.buckets)):
        counters["size"] += 1
    else:
        return ABSENT
    for word in range(len(table.blank)):
        table.words[slot, word] = table.blank[word]
    table.words[slot, KEY] = key
    _link(table.buckets, _entry(key, slot))
    return slot


@inline_subkernel
def prefetch_index(table: KeyTable, key: int) -> None:
    prefetch(table.buckets, _home(table.buckets, key))


@inline_subkernel
def prefetch_record(table: KeyTable, key: int) -> None:
    """Call it some time after `prefetch_index`, and some time before `find`."""
    place = _home(table.buckets, key)
    while table.buckets[place] != 0:
        if table.buckets[place] >> 32 == key >> 32:
            _prefetch_slot(table, table.buckets[place] & _LOW)
            return
        place = (place + 1) & (len(table.buckets) - 1)


@inline_subkernel
def _prefetch_slot(table: KeyTable, slot: int) -> None:
    width = len(table.blank)
    for word in range(0, width, _WORDS_PER_LINE):
        prefetch(table.words, slot * width + word)
    prefetch(table.words, slot * width + width - 1)
    prefetch(table.stamps, slot)


@inline_subkernel
def _evict(table: KeyTable) -> int:
    counters, victims = table.counters[0], table.victims
    while counters["next_victim"] < len(victims):
        victim = counters["next_victim"]
        counters["next_victim"] += 1
        if victim + 16 < len(victims):
            _prefetch_slot(table, victims[victim + 16, 0])
            prefetch_index(table, table.words[victims[victim + 8, 0], KEY])
        slot: int = victims[victim, 0]
        if table.stamps[slot] == victims[victim, 1]:
            _unlink(table.buckets, _entry(table.words[slot, KEY], slot))
            counters["evictions"] += 1
            return slot
    return ABSENT


@inline_subkernel
def _fits(size: int, index_length: int) -> bool:
    return 8 * size <= 5 * index_length


@inline_subkernel
def _entry(key: int, slot: int) -> int:
    return (key & ~_LOW) | slot


@inline_subkernel
def _home(index: Integers, key_or_entry: int) -> int:
    """From the highest bits, so that rehashing walks both indexes in order."""
    return (((key_or_entry >> 32) & _LOW) * len(index)) >> 32


@inline_subkernel
def _link(index: Integers, entry: int) -> None:
    place = _home(index, entry)
    while index[place] != 0:
        place = (place + 1) & (len(index) - 1)
    index[place] = entry


@inline_subkernel
def _unlink(index: Integers, entry: int) -> None:
    """Moves later entries back into the hole, so that no tombstone is left."""
    mask, hole = len(index) - 1, _home(index, entry)
    while index[hole] != entry:
        hole = (hole + 1) & mask
    place = (hole + 1) & mask
    while index[place] != 0:
        if (place - _home(index, index[place])) & mask >= (place - hole) & mask:
            index[hole], hole = index[place], place
        place = (place + 1) & mask
    index[hole] = 0


@kernel
def _rehash(old: Integers, new: Integers) -> None:
    for entry in old:
        if entry != 0:
            _link(new, entry)


@kernel
def _overwrite(table: KeyTable, slots: Integers, words: Integers, stamps: Integers) -> None:
    counters = table.counters[0]
    for row in range(len(slots)):
        if row + 16 < len(slots):
            prefetch_index(table, words[row + 16, KEY])
            _prefetch_slot(table, slots[row + 16])
        slot, key = slots[row], words[row, KEY]
        if slot == counters["size"]:
            counters["size"] += 1
            _link(table.buckets, _entry(key, slot))
        elif slot > 0 and table.words[slot, KEY] != key:
            _unlink(table.buckets, _entry(table.words[slot, KEY], slot))
            _link(table.buckets, _entry(key, slot))
        for word in range(len(table.blank)):
            table.words[slot, word] = words[row, word]
        table.stamps[slot] = stamps[row]
