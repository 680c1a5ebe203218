"""From a key's record to an event's features."""

from typing import Any

import numpy as np

from driftline.history.arithmetic import clipped, fill_decays
from driftline.history.features import Statistic
from driftline.history.layout import (
    EVENT_CLOCK,
    FIRST_COUNT,
    LABEL_CLOCK,
    LAST_LABEL,
    LAST_LABEL_TIME,
    STREAM_SLOT,
    RecordLayout,
)
from driftline.history.rows import CountingScratch, HistoryRows
from driftline.history.table import (
    ABSENT,
    KeyTable,
)
from driftline.kernels.jit import inline_subkernel

# A key's rate starts from this many labels at the stream's rate.
PRIOR_LABELS = 2.0
# A mean whose weight has faded below this is missing.
LEAST_WEIGHT = 1e-20


@inline_subkernel
def read_features(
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
    fill_decays(layout, gap, scratch.event_decays)
    fill_decays(layout, label_gap, scratch.label_decays)
    for number in range(grouping["first_feature"], grouping["stop_feature"]):
        feature, value = layout.features[number], np.nan
        statistic, window, cell = feature["statistic"], feature["window"], feature["cell"]
        if statistic == Statistic.RATE:
            value = _rate(layout, table, scratch, slot, window, cell)
        elif statistic == Statistic.COUNT:
            value = cells[slot, FIRST_COUNT + window] * scratch.event_decays[window] if known else 0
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
        rows.derived[number, row] = np.float32(clipped(value))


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
