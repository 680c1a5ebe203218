"""History's kernel: each row reads its keys' records, and is then counted in them."""

from typing import Any

import numpy as np

from driftline.history.arithmetic import clipped, dither_for, fill_decays, rounded
from driftline.history.layout import (
    EVENT_CLOCK,
    FIRST_COUNT,
    LABEL_CLOCK,
    LAST_LABEL,
    LAST_LABEL_TIME,
    STREAM_SLOT,
    RecordLayout,
)
from driftline.history.reading import read_features
from driftline.history.rows import NO_KEY, CountingScratch, HistoryRows, event_time_of
from driftline.history.table import (
    ABSENT,
    KeyTable,
    find,
    insert,
    prefetch_index,
    prefetch_record,
)
from driftline.kernels.jit import inline_subkernel, kernel

# Each row has this many stamps, one for each of its keys. No plan has more groupings.
STAMPS_PER_ROW = 128
_ROWS_AHEAD = 6


@kernel
def count_rows(
    layout: RecordLayout,
    table: KeyTable,
    rows: HistoryRows,
    scratch: CountingScratch,
    start: int,
    counting: bool,
) -> int:
    """Returns the row at which the table needs room, or else the number of rows."""
    stream = len(layout.groupings) - 1
    for row in range(start, len(rows.keys)):
        _prefetch_ahead(table, rows, row, stream)
        is_event, labelled = rows.is_event[row], not np.isnan(rows.outcomes[0, row])
        teaches = counting and (labelled or rows.defaulted[row])
        if not _find_slots(layout, table, rows, scratch, row, counting and is_event, teaches):
            return row
        # The stream is counted last, since the others' rates shrink toward its own.
        for number in range(stream + 1):
            grouping, slot = layout.groupings[number], scratch.slots[number]
            if is_event and number < stream and rows.keys[row, number] == NO_KEY:
                for feature in range(grouping["first_feature"], grouping["stop_feature"]):
                    rows.derived[feature, row] = np.nan
            elif is_event:
                read_features(layout, table, rows, scratch, row, grouping, slot)
            if slot != ABSENT and counting and is_event and grouping["counts_events"]:
                _count_event(layout, table, rows, scratch, row, grouping, slot)
            if slot != ABSENT and teaches:
                _count_label(layout, table, rows, scratch, row, slot)
        if not is_event:
            for feature in range(len(rows.derived)):
                rows.derived[feature, row] = np.nan
    return len(rows.keys)


@inline_subkernel
def _prefetch_ahead(table: KeyTable, rows: HistoryRows, row: int, keys: int) -> None:
    for number in range(keys):
        if row + 2 * _ROWS_AHEAD < len(rows.keys):
            prefetch_index(table, rows.keys[row + 2 * _ROWS_AHEAD, number])
        if row + _ROWS_AHEAD < len(rows.keys):
            prefetch_record(table, rows.keys[row + _ROWS_AHEAD, number])


@inline_subkernel
def _find_slots(
    layout: RecordLayout,
    table: KeyTable,
    rows: HistoryRows,
    scratch: CountingScratch,
    row: int,
    counts_event: bool,
    teaches: bool,
) -> bool:
    """False if the table needs room. Repeating it then does no harm."""
    stream, slots = len(layout.groupings) - 1, scratch.slots
    first_stamp = (rows.first_serial + row + 1) * STAMPS_PER_ROW
    slots[stream] = STREAM_SLOT
    # Known keys are stamped first, so that a row's new key cannot evict another of its own.
    for adding in range(2):
        for number in range(stream):
            key = rows.keys[row, number]
            written = teaches or (counts_event and layout.groupings[number]["counts_events"] != 0)
            if not adding:
                slots[number] = ABSENT if key == NO_KEY else find(table, key)
            elif written and key != NO_KEY and slots[number] == ABSENT:
                slots[number] = insert(table, key)
                if slots[number] == ABSENT:
                    return False
            if (counts_event or teaches) and slots[number] != ABSENT:
                table.stamps[slots[number]] = first_stamp + number
    return True


@inline_subkernel
def _count_event(
    layout: RecordLayout,
    table: KeyTable,
    rows: HistoryRows,
    scratch: CountingScratch,
    row: int,
    grouping: Any,
    slot: int,
) -> None:
    cells, decays, dither = table.singles, scratch.event_decays, dither_for(rows.first_serial + row)
    table.doubles[slot, EVENT_CLOCK] = rows.clocks[row]
    for window in range(len(decays)):
        cell = FIRST_COUNT + window
        cells[slot, cell] = rounded(cells[slot, cell] * decays[window] + 1, dither)
    for number in range(len(layout.means) if grouping["follows_numbers"] else 0):
        mean = layout.means[number]
        cell, decay, value = mean["cell"], decays[mean["window"]], rows.values[mean["column"], row]
        weight, value = (0.0, 0.0) if np.isnan(value) else (1.0, value)
        cells[slot, cell] = rounded(cells[slot, cell] * decay + weight, dither)
        cells[slot, cell + 1] = rounded(cells[slot, cell + 1] * decay + value, dither)


@inline_subkernel
def _count_label(
    layout: RecordLayout,
    table: KeyTable,
    rows: HistoryRows,
    scratch: CountingScratch,
    row: int,
    slot: int,
) -> None:
    """With a default, an event counts as that at once, and a report only adds the difference.

    Otherwise every rate would be too high until the negatives' wait ends.
    """
    cells, decays, dither = table.singles, scratch.label_decays, dither_for(rows.first_serial + row)
    labelled = not np.isnan(rows.outcomes[0, row])
    if labelled and event_time_of(rows, row) >= table.doubles[slot, LAST_LABEL_TIME]:
        table.doubles[slot, LAST_LABEL_TIME] = event_time_of(rows, row)
        cells[slot, LAST_LABEL] = clipped(rows.outcomes[0, row])
    corrects = not rows.is_event[row] and not np.isnan(rows.default[0])
    if not rows.is_event[row]:
        fill_decays(layout, max(0.0, rows.clocks[row] - table.doubles[slot, LABEL_CLOCK]), decays)
    if corrects and _is_default(rows, row):
        return
    table.doubles[slot, LABEL_CLOCK] = rows.clocks[row]
    for window in range(len(decays)):
        cell = layout.label_weights + window
        weight = cells[slot, cell] * decays[window]
        # A report needs one event's weight to stand on, even if its own has faded.
        added = max(0.0, 1 - weight) if corrects else 1.0
        cells[slot, cell] = rounded(weight + added, dither)
        for outcome in range(len(rows.outcomes)):
            cell += len(decays)
            value = rows.outcomes[outcome, row] if labelled else rows.default[outcome]
            if corrects:
                value -= (1 - added) * rows.default[outcome]
            cells[slot, cell] = rounded(cells[slot, cell] * decays[window] + value, dither)


@inline_subkernel
def _is_default(rows: HistoryRows, row: int) -> bool:
    same = True
    for outcome in range(len(rows.outcomes)):
        same &= rows.outcomes[outcome, row] == rows.default[outcome]
    return same
