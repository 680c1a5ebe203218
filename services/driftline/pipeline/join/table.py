"""A queue whose entries can also be found by key, in memory that follows their number.

Entries are appended, and removing one only clears its mark. When the arrays run out, `repacked`
closes the gaps and sizes them anew. No answer depends on when that happens.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers

GONE, ABSENT = 0, -1
_MIN_ROOM = 4096
_ENDS = np.dtype([("first", "i8"), ("stop", "i8"), ("size", "i8")])


class KeyedQueue(NamedTuple):
    """A queue of keyed rows, with a hash index."""

    keys: Integers  # [place]
    marks: NDArray[np.uint8]  # [place]: GONE, or whatever the owner means by it
    cells: Floats  # [place, column]
    slots: NDArray[np.int32]  # each key's newest place, by linear probing
    ends: NDArray[Any]  # one _ENDS


def new_table(keys: Integers, marks: NDArray[np.uint8], cells: Floats) -> KeyedQueue:
    """A table of these entries. It takes over the arrays, which no view may refer to."""
    ends = np.array([(0, len(keys), 0)], _ENDS)
    return repacked(KeyedQueue(keys, marks, cells, np.empty(0, np.int32), ends))


def empty_table(columns: int) -> KeyedQueue:
    return new_table(np.empty(0, np.int64), np.empty(0, np.uint8), np.empty((0, columns)))


def repacked(table: KeyedQueue) -> KeyedQueue:
    _close_gaps(table)
    size = table_size(table)
    capacity = size + max(_MIN_ROOM, size // 2)
    # In place, since a copy would double the memory for a moment. So views must never be kept.
    for array in (table.keys, table.marks, table.cells):
        array.resize((capacity, *array.shape[1:]), refcheck=False)
    table = table._replace(slots=np.full(1 << (capacity * 4 // 3).bit_length(), ABSENT, np.int32))
    _fill_slots(table)
    return table


def table_size(table: KeyedQueue) -> int:
    return int(table.ends[0]["size"])


def places(table: KeyedQueue) -> NDArray[np.intp]:
    """The place of every entry, oldest first."""
    return np.flatnonzero(table.marks[: table.ends[0]["stop"]])


def remove_all(table: KeyedQueue, chosen: NDArray[np.intp]) -> None:
    table.marks[chosen] = GONE
    table.ends["size"] -= len(chosen)


def is_cramped(table: KeyedQueue) -> bool:
    return bool(len(table.keys) - table.ends[0]["stop"] < _MIN_ROOM // 2)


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
    ends["stop"] += 1
    ends["size"] += 1
    return place


@inline_subkernel
def remove(table: KeyedQueue, place: int) -> None:
    table.marks[place] = GONE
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
            for column in range(table.cells.shape[1]):
                table.cells[size, column] = table.cells[place, column]
            size += 1
    ends["first"], ends["stop"], ends["size"] = 0, size, size


@kernel
def _fill_slots(table: KeyedQueue) -> None:
    for place in range(table.ends[0]["stop"]):
        table.slots[_slot_of(table, table.keys[place])] = place
