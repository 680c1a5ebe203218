"""A queue whose entries can also be found by key, in memory that follows their number.

Entries are appended, and removing one only clears its mark. When the arrays run out, `repacked`
closes the gaps and sizes them anew. No answer depends on when that happens. Each entry
has a rising number, by which a checkpoint finds it again wherever it has moved.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers

GONE, ABSENT = 0, -1
_MIN_ROOM = 4096
_ENDS = np.dtype([("first", "i8"), ("stop", "i8"), ("size", "i8"), ("next_number", "i8")])


class KeyedQueue(NamedTuple):
    """A queue of keyed rows, with a hash index."""

    keys: Integers  # [place]
    marks: NDArray[np.uint8]  # [place]: GONE, or whatever the owner means by it
    cells: Floats  # [place, column]
    numbers: Integers  # [place]
    changed: NDArray[np.bool_]  # [place]: set by whoever alters the entry
    slots: NDArray[np.int32]  # each key's newest place, by linear probing
    ends: NDArray[Any]  # one _ENDS


def empty_table(columns: int) -> KeyedQueue:
    keys, numbers, slots = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32)
    marks, changed, cells = np.empty(0, np.uint8), np.empty(0, np.bool_), np.empty((0, columns))
    return repacked(KeyedQueue(keys, marks, cells, numbers, changed, slots, np.zeros(1, _ENDS)), 0)


def repacked(table: KeyedQueue, extra: int) -> KeyedQueue:
    """Without gaps, and with room for `extra` entries and then some."""
    _close_gaps(table)
    size = table_size(table)
    capacity = size + extra + max(_MIN_ROOM, size // 4)
    # In place, since a copy would double the memory for a moment. So views must never be kept.
    for array in (table.keys, table.marks, table.cells, table.numbers, table.changed):
        array.resize((capacity, *array.shape[1:]), refcheck=False)
    table = table._replace(slots=np.full(1 << (capacity * 4 // 3).bit_length(), ABSENT, np.int32))
    _fill_slots(table, 0)
    return table


def put(
    table: KeyedQueue, numbers: Integers, keys: Integers, marks: NDArray[np.uint8], cells: Floats
) -> tuple[Integers, Integers]:
    """Overwrite the entries that have these ascending numbers, and append those that are newer.

    Others were removed later, and are left out. Returns the places overwritten and appended.
    """
    stop = int(table.ends[0]["stop"])
    at, found = find_numbers(table, numbers)
    table.marks[at[found]], table.cells[at[found]] = marks[found], cells[found]
    newer = slice(np.count_nonzero(at < stop), None)
    added = slice(stop, stop + len(numbers[newer]))
    table.keys[added], table.marks[added] = keys[newer], marks[newer]
    table.cells[added], table.numbers[added] = cells[newer], numbers[newer]
    table.ends["stop"] = added.stop
    table.ends["size"] += added.stop - stop
    table.ends["next_number"] = max(next_number(table), numbers.max(initial=-1) + 1)
    _fill_slots(table, stop)
    return at[found], np.arange(stop, added.stop)


def places_from(table: KeyedQueue, numbers: Integers) -> Integers:
    """For each number, the first place whose own is no lower."""
    return np.searchsorted(table.numbers[: table.ends[0]["stop"]], numbers)


def find_numbers(table: KeyedQueue, numbers: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    """`places_from`, and whether each holds an entry with that very number."""
    at = places_from(table, numbers)
    same = (at < table.ends[0]["stop"]) & (table.numbers.take(at, mode="clip") == numbers)
    return at, same & (table.marks.take(at, mode="clip") != GONE)


def changed_places(table: KeyedQueue) -> NDArray[np.intp]:
    return np.flatnonzero(table.changed[: table.ends[0]["stop"]])


def next_number(table: KeyedQueue) -> int:
    return int(table.ends[0]["next_number"])


def room(table: KeyedQueue) -> int:
    return int(len(table.keys) - table.ends[0]["stop"])


def table_size(table: KeyedQueue) -> int:
    return int(table.ends[0]["size"])


def places(table: KeyedQueue) -> NDArray[np.intp]:
    """The place of every entry, oldest first."""
    return np.flatnonzero(table.marks[: table.ends[0]["stop"]])


def remove_all(table: KeyedQueue, chosen: NDArray[np.intp]) -> None:
    table.marks[chosen], table.changed[chosen] = GONE, True
    table.ends["size"] -= len(chosen)


def is_cramped(table: KeyedQueue) -> bool:
    return room(table) < _MIN_ROOM // 2


@inline_subkernel
def has_room(table: KeyedQueue) -> bool:
    """Whether there is room for whatever one record may add."""
    return bool(table.ends[0]["stop"] + 2 <= len(table.keys))


@inline_subkernel
def find(table: KeyedQueue, key: int) -> int:
    if table.ends[0]["size"] == 0:
        return ABSENT
    place: int = table.slots[_slot_of(table, key)]
    return place if place != ABSENT and table.marks[place] != GONE else ABSENT


@inline_subkernel
def add(table: KeyedQueue, key: int, mark: int) -> int:
    """Append an entry, in place of any with this key, and return its place."""
    ends, slot = table.ends[0], _slot_of(table, key)
    if table.slots[slot] != ABSENT and table.marks[table.slots[slot]] != GONE:
        remove(table, table.slots[slot])
    place: int = ends["stop"]
    table.keys[place], table.marks[place], table.slots[slot] = key, mark, place
    table.numbers[place], table.changed[place] = ends["next_number"], True
    ends["next_number"] += 1
    ends["stop"] += 1
    ends["size"] += 1
    return place


@inline_subkernel
def remove(table: KeyedQueue, place: int) -> None:
    table.marks[place], table.changed[place] = GONE, True
    table.ends[0]["size"] -= 1


@inline_subkernel
def oldest(table: KeyedQueue) -> int:
    """The place of the oldest entry. The table may not be empty."""
    place: int = table.ends[0]["first"]
    while table.marks[place] == GONE:
        place += 1
    table.ends[0]["first"] = place
    return place


@inline_subkernel
def _slot_of(table: KeyedQueue, key: int) -> int:
    mask = len(table.slots) - 1
    slot = key & mask
    while table.slots[slot] != ABSENT and table.keys[table.slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _close_gaps(table: KeyedQueue) -> None:
    ends, size = table.ends[0], 0
    for place in range(ends["first"], ends["stop"]):
        if table.marks[place] != GONE:
            table.keys[size], table.marks[size] = table.keys[place], table.marks[place]
            table.numbers[size], table.changed[size] = table.numbers[place], table.changed[place]
            for column in range(table.cells.shape[1]):
                table.cells[size, column] = table.cells[place, column]
            size += 1
    ends["first"], ends["stop"], ends["size"] = 0, size, size


@kernel
def _fill_slots(table: KeyedQueue, start: int) -> None:
    for place in range(start, table.ends[0]["stop"]):
        table.slots[_slot_of(table, table.keys[place])] = place
