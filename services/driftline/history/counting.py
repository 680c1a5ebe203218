"""History's kernels: each row reads its keys' records, and is then counted in them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.history.features import Statistic
from driftline.history.layout import (
    EVENT_CLOCK,
    FIRST_COUNT,
    LABEL_CLOCK,
    LAST_LABEL,
    LAST_LABEL_TIME,
    RecordLayout,
)
from driftline.history.table import (
    ABSENT,
    KeyTable,
    find,
    insert,
    prefetch_index,
    prefetch_record,
)
from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers

NO_KEY = 0
STREAM_SLOT = 0
# Each row has this many stamps, one for each of its keys. No plan has more groupings.
STAMPS_PER_ROW = 128
# A key's rate starts from this many labels at the stream's rate.
PRIOR_LABELS = 2.0
# A mean whose weight has faded below this is missing.
LEAST_WEIGHT = 1e-20
LARGEST = 1e37

_ROWS_AHEAD = 6
_SPARE_BITS = 2**29 - 1  # those of a float64 that a float32 lacks


class HistoryRows(NamedTuple):
    """A batch as the kernel takes it."""

    values: Floats  # [column, row]
    outcomes: Floats  # [outcome, row]: NaN without a label to count
    default: Floats  # [outcome]: what an event counts as until it is reported; NaN if nothing
    is_event: NDArray[np.bool_]
    clocks: Floats
    event_times: Floats
    keys: Integers  # [row, grouping]
    derived: Floats  # [feature, row]
    first_serial: int  # how many rows were counted before these


class CountingScratch(NamedTuple):
    slots: Integers  # [grouping]
    event_decays: Floats  # [window]
    label_decays: Floats  # [window]


@kernel
def hash_keys(layout: RecordLayout, rows: HistoryRows, overlong: float) -> None:
    """Fills `rows.keys`. A missing or overlong value gives NO_KEY."""
    for number in range(len(layout.groupings) - 1):
        grouping = layout.groupings[number]
        for row in range(len(rows.keys)):
            key, missing = grouping["salt"], False
            for column in grouping["columns"]:
                if column >= 0:
                    code = rows.values[column, row]
                    missing |= np.isnan(code) or code == overlong
                    key = _mixed(key ^ _bits(code + 0.0))
            if grouping["season_steps"]:
                step = np.floor(_event_time(rows, row) / grouping["season_step"])
                key = _mixed(key ^ _bits(step % grouping["season_steps"] + 0.0))
            rows.keys[row, number] = NO_KEY if missing else key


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
        teaches = counting and (labelled or (is_event and not np.isnan(rows.default[0])))
        if not _find_slots(layout, table, rows, scratch, row, counting and is_event, teaches):
            return row
        # The stream is counted last, since the others' rates shrink toward its own.
        for number in range(stream + 1):
            grouping, slot = layout.groupings[number], scratch.slots[number]
            if is_event and number < stream and rows.keys[row, number] == NO_KEY:
                for feature in range(grouping["first_feature"], grouping["stop_feature"]):
                    rows.derived[feature, row] = np.nan
            elif is_event:
                _read(layout, table, rows, scratch, row, grouping, slot)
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
            if written and slots[number] != ABSENT:
                table.stamps[slots[number]] = first_stamp + number
    return True


@inline_subkernel
def _read(
    layout: RecordLayout,
    table: KeyTable,
    rows: HistoryRows,
    scratch: CountingScratch,
    row: int,
    grouping: Any,
    slot: int,
) -> None:
    """Writes a key's features, and leaves its decays in `scratch`."""
    known, clock, cells = slot != ABSENT, rows.clocks[row], table.singles
    gap = max(0.0, clock - table.doubles[slot, EVENT_CLOCK]) if known else np.inf
    label_gap = max(0.0, clock - table.doubles[slot, LABEL_CLOCK]) if known else np.inf
    _fill_decays(layout, gap, scratch.event_decays)
    _fill_decays(layout, label_gap, scratch.label_decays)
    for number in range(grouping["first_feature"], grouping["stop_feature"]):
        feature, value = layout.features[number], np.nan
        statistic, window, cell = feature["statistic"], feature["window"], feature["cell"]
        if statistic == Statistic.RATE:
            value = _rate(layout, table, scratch, slot, window, cell)
        elif statistic == Statistic.COUNT:
            value = cells[slot, FIRST_COUNT + window] * scratch.event_decays[window] if known else 0
        elif statistic == Statistic.LABEL_COUNT:
            value = (
                cells[slot, layout.label_weights + window] * scratch.label_decays[window]
                if known
                else 0
            )
        elif not known:
            pass
        elif statistic == Statistic.GAP:
            value = gap / 1000 if gap < np.inf else np.nan
        elif statistic == Statistic.LAST_LABEL:
            if table.doubles[slot, LAST_LABEL_TIME] > -np.inf:
                value = cells[slot, LAST_LABEL]
        elif statistic == Statistic.LABEL_MEAN:
            if label_gap < np.inf:
                value = np.float64(cells[slot, cell]) / cells[slot, layout.label_weights + window]
        elif cells[slot, cell] >= LEAST_WEIGHT:
            value = np.float64(cells[slot, cell + 1]) / cells[slot, cell]
            if statistic == Statistic.RATIO:
                value = rows.values[feature["column"], row] / value if value != 0 else np.nan
        rows.derived[number, row] = np.float32(_clipped(value))


@inline_subkernel
def _rate(
    layout: RecordLayout,
    table: KeyTable,
    scratch: CountingScratch,
    slot: int,
    window: int,
    cell: int,
) -> float:
    """The stream's own rate over the longest window is the prior, and is NaN before any label."""
    cells, longest = table.singles, len(layout.decay_rates) - 1
    rate = np.float64(cells[STREAM_SLOT, cell - window + longest])
    rate /= cells[STREAM_SLOT, layout.label_weights + longest]
    if slot != ABSENT and not (slot == STREAM_SLOT and window == longest):
        decay = scratch.label_decays[window]
        weight = decay * cells[slot, layout.label_weights + window]
        rate = (decay * cells[slot, cell] + PRIOR_LABELS * rate) / (weight + PRIOR_LABELS)
    return 0.0 if rate < 0 else 1.0 if rate > 1 else float(rate)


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
    cells, decays, dither = table.singles, scratch.event_decays, _dither(rows, row)
    table.doubles[slot, EVENT_CLOCK] = rows.clocks[row]
    for window in range(len(decays)):
        cell = FIRST_COUNT + window
        cells[slot, cell] = _rounded(cells[slot, cell] * decays[window] + 1, dither)
    for number in range(len(layout.means) if grouping["follows_numbers"] else 0):
        mean = layout.means[number]
        cell, decay, value = mean["cell"], decays[mean["window"]], rows.values[mean["column"], row]
        weight, value = (0.0, 0.0) if np.isnan(value) else (1.0, value)
        cells[slot, cell] = _rounded(cells[slot, cell] * decay + weight, dither)
        cells[slot, cell + 1] = _rounded(cells[slot, cell + 1] * decay + value, dither)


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
    cells, decays, dither = table.singles, scratch.label_decays, _dither(rows, row)
    labelled = not np.isnan(rows.outcomes[0, row])
    if labelled and _event_time(rows, row) >= table.doubles[slot, LAST_LABEL_TIME]:
        table.doubles[slot, LAST_LABEL_TIME] = _event_time(rows, row)
        cells[slot, LAST_LABEL] = _clipped(rows.outcomes[0, row])
    corrects = not rows.is_event[row] and not np.isnan(rows.default[0])
    if not rows.is_event[row]:
        _fill_decays(layout, max(0.0, rows.clocks[row] - table.doubles[slot, LABEL_CLOCK]), decays)
    if corrects and _is_default(rows, row):
        return
    table.doubles[slot, LABEL_CLOCK] = rows.clocks[row]
    for window in range(len(decays)):
        cell = layout.label_weights + window
        weight = cells[slot, cell] * decays[window]
        # A report needs one event's weight to stand on, even if its own has faded.
        added = max(0.0, 1 - weight) if corrects else 1.0
        cells[slot, cell] = _rounded(weight + added, dither)
        for outcome in range(len(rows.outcomes)):
            cell += len(decays)
            value = rows.outcomes[outcome, row] if labelled else rows.default[outcome]
            if corrects:
                value -= (1 - added) * rows.default[outcome]
            cells[slot, cell] = _rounded(cells[slot, cell] * decays[window] + value, dither)


@inline_subkernel
def _is_default(rows: HistoryRows, row: int) -> bool:
    same = True
    for outcome in range(len(rows.outcomes)):
        same &= rows.outcomes[outcome, row] == rows.default[outcome]
    return same


@inline_subkernel
def _event_time(rows: HistoryRows, row: int) -> float:
    """No later than the clock, or a stray time would keep its label the last for good."""
    time, clock = rows.event_times[row], rows.clocks[row]
    return float(time if time <= clock else clock)


@inline_subkernel
def _fill_decays(layout: RecordLayout, age: float, decays: Floats) -> None:
    for window in range(len(decays)):
        windows = age * layout.decay_rates[window]
        decays[window] = 1.0 if windows == 0 else math.exp(-windows) if windows < 80 else 0.0


@inline_subkernel
def _rounded(value: float, dither: int) -> float:
    """To a float32, up or down at random, so that errors cancel.

    Rounding to the nearest would stop a busy key's count at 2**24, and its decay much sooner.
    """
    bits = (_bits(_clipped(value)) + dither) & ~_SPARE_BITS
    return float(np.int64(bits).view(np.float64))


@inline_subkernel
def _clipped(value: float) -> float:
    return LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value


@inline_subkernel
def _dither(rows: HistoryRows, row: int) -> int:
    return _mixed(rows.first_serial + row + 1) & _SPARE_BITS


@inline_subkernel
def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


@inline_subkernel
def _mixed(number: int) -> int:
    """SplitMix64's finaliser."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))
