"""A batch as history's kernels take it, and the keys of its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.history.arithmetic import bits_of, mixed
from driftline.history.layout import (
    RecordLayout,
)
from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.types import Floats, Integers

NO_KEY = 0


class HistoryRows(NamedTuple):
    """Events and labels in their order, and room for their features."""

    values: Floats  # [column, row]
    outcomes: Floats  # [outcome, row]: NaN without a label to count
    default: Floats  # [outcome]: what an event counts as until it is reported; NaN if nothing
    is_event: NDArray[np.bool_]
    defaulted: NDArray[np.bool_]  # whether it is an event that counts as `default`
    clocks: Floats
    event_times: Floats
    keys: Integers  # [row, grouping]
    derived: Floats  # [feature, row]
    first_serial: int  # how many rows were counted before these


class CountingScratch(NamedTuple):
    """What the kernel holds for one row."""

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
                    key = mixed(key ^ bits_of(code + 0.0))
            if grouping["season_steps"]:
                step = np.floor(event_time_of(rows, row) / grouping["season_step"])
                key = mixed(key ^ bits_of(step % grouping["season_steps"] + 0.0))
            rows.keys[row, number] = NO_KEY if missing else key


@inline_subkernel
def event_time_of(rows: HistoryRows, row: int) -> float:
    """No later than the clock, or a stray time would keep its label the last for good."""
    time, clock = rows.event_times[row], rows.clocks[row]
    return float(time if time <= clock else clock)
