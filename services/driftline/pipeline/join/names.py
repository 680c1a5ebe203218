"""The text of the categories that waiting events hold, each once, in flat arrays.

A dict would take several times the memory. Each name counts the cells that hold it, so the bytes
in use follow from the events alone. No answer depends on when unused names are dropped.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers
from driftline.pipeline.join import table
from driftline.pipeline.join.keys import END, join_texts, split_texts
from driftline.pipeline.join.table import ABSENT, GONE, KeyedQueue, add, find, remove
from driftline.records.names import Names

Text = NDArray[np.uint8]

# What a name takes besides its text.
ENTRY_BYTES = 48
_START, _LENGTH, _HOLDERS = range(3)
_LISTED, _PINNED = 1, 2
_MIN_TEXT_ROOM = 1 << 16
_TOTALS = np.dtype([("text_stop", "i8"), ("held_bytes", "i8")])


class NameTable(NamedTuple):
    """Names by their category codes."""

    entries: KeyedQueue
    text: Text  # in the entries' order, each name followed by END
    columns: Integers  # the cells of an event that hold categories
    totals: NDArray[Any]  # one _TOTALS


def empty_names(columns: Integers) -> NameTable:
    return NameTable(table.empty_table(3), np.zeros(0, np.uint8), columns, np.zeros(1, _TOTALS))


def packed(names: Names) -> tuple[Floats, Text]:
    return np.fromiter(names, np.float64, len(names)), join_texts(names.values()).copy()


def has_room_for(names: NameTable, count: int, length: int) -> bool:
    fits = names.totals[0]["text_stop"] + length <= len(names.text)
    return bool(fits) and table.room(names.entries) >= count


def repacked(names: NameTable, labels: Floats, count: int, length: int) -> NameTable:
    """With room for more names, and without those that neither an event nor `labels` holds."""
    _drop_unused(names, labels)
    used = int(names.totals[0]["text_stop"])
    names.text.resize(used + length + max(_MIN_TEXT_ROOM, used // 4), refcheck=False)
    return names._replace(entries=table.repacked(names.entries, count))


def find_texts(names: NameTable, codes: Floats) -> tuple[Floats, Text]:
    """Those of `codes` that have names, ascending and each once, and their text."""
    codes = np.unique(codes)
    places = np.empty(len(codes), np.int64)
    text = np.empty(_locate(names, codes, places), np.uint8)
    _copy_texts(names, places, text)
    return codes[places != ABSENT], text


def look_up(names: NameTable, codes: Floats) -> Names:
    named, text = find_texts(names, codes)
    return dict(zip(named.tolist(), split_texts(text), strict=True))


@kernel
def add_names(names: NameTable, codes: Floats, text: Text) -> None:
    """List the names that are new. There must be room, and an END for each code."""
    totals, stop = names.totals[0], 0
    for code in codes:
        start = stop
        while text[stop] != END:
            stop += 1
        stop += 1
        if np.isnan(code) or _place_of(names, code) != ABSENT:
            continue
        cells = names.entries.cells[add(names.entries, int(code), _LISTED)]
        cells[_START], cells[_LENGTH], cells[_HOLDERS] = totals["text_stop"], stop - start, 0
        _append(names, text, start, stop)


@inline_subkernel
def count_holder(names: NameTable, events: Floats, event: int, change: int) -> None:
    """Count an event that begins (1) or ceases (-1) to hold its categories."""
    cells = names.entries.cells
    for column in names.columns:
        place = _place_of(names, events[event, column])
        if place != ABSENT:
            was_held = cells[place, _HOLDERS] > 0
            cells[place, _HOLDERS] += change
            if was_held != (cells[place, _HOLDERS] > 0):
                names.totals[0]["held_bytes"] += change * (ENTRY_BYTES + int(cells[place, _LENGTH]))


@kernel
def count_holders(names: NameTable, events: Floats, places: Integers, change: int) -> None:
    for event in places:
        count_holder(names, events, event, change)


@inline_subkernel
def _place_of(names: NameTable, code: float) -> int:
    return ABSENT if np.isnan(code) else find(names.entries, int(code))


@inline_subkernel
def _append(names: NameTable, text: Text, start: int, stop: int) -> None:
    at = names.totals[0]["text_stop"]
    for index in range(stop - start):
        names.text[at + index] = text[start + index]
    names.totals[0]["text_stop"] = at + stop - start


@kernel
def _drop_unused(names: NameTable, labels: Floats) -> None:
    entries, cells = names.entries, names.entries.cells
    for label in labels:
        place = _place_of(names, label)
        if place != ABSENT:
            entries.marks[place] = _PINNED
    names.totals[0]["text_stop"] = 0
    for place in range(entries.ends[0]["stop"]):
        if entries.marks[place] == _PINNED or cells[place, _HOLDERS] > 0:
            start = int(cells[place, _START])
            entries.marks[place], cells[place, _START] = _LISTED, names.totals[0]["text_stop"]
            _append(names, names.text, start, start + int(cells[place, _LENGTH]))
        elif entries.marks[place] != GONE:
            remove(entries, place)


@kernel
def _locate(names: NameTable, codes: Floats, places: Integers) -> int:
    """Fill `places`, and return the length of the text there."""
    length = 0
    for index in range(len(codes)):
        place = places[index] = _place_of(names, codes[index])
        if place != ABSENT:
            length += int(names.entries.cells[place, _LENGTH])
    return length


@kernel
def _copy_texts(names: NameTable, places: Integers, text: Text) -> None:
    at = 0
    for place in places:
        if place != ABSENT:
            start = int(names.entries.cells[place, _START])
            for index in range(int(names.entries.cells[place, _LENGTH])):
                text[at] = names.text[start + index]
                at += 1
