"""Cutting numeric features into intervals that hold about equally many events."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.math import shortest_between
from driftline.kernels.types import Floats, Integers

# A cut may miss its quantile by this share of an interval, so that it reads well and keeps still.
_SLACK = 0.125
_VALUES_AT_ONCE = 65_536


def cut_points(values: Floats, numeric: Integers, intervals: int) -> Floats:
    """The cuts as [feature, cut], ascending and padded with infinity. Intervals end with a cut."""
    cuts = np.full((len(values), intervals - 1), np.inf)
    # A few features at a time, which stay in the CPU's cache.
    step = max(1, _VALUES_AT_ONCE // max(1, values.shape[1]))
    for start in range(0, len(numeric), step):
        some = numeric[start : start + step]
        ordered = values[some]
        ordered.sort()
        _cut(ordered, some, cuts)
    return cuts


@kernel
def _cut(ordered: Floats, numeric: Integers, cuts: Floats) -> None:
    intervals = cuts.shape[1] + 1
    for index in range(len(numeric)):
        column, count, made = ordered[index], ordered.shape[1], 0
        while count and np.isnan(column[count - 1]):  # missing values sort last
            count -= 1
        below_top = count - 1
        while below_top >= 0 and column[below_top] == column[count - 1]:
            below_top -= 1
        if below_top < 0:
            continue
        own, slack = cuts[numeric[index]], int(_SLACK * count / intervals)
        for quantile in range(1, intervals):
            middle = quantile * count // intervals
            # A cut at the top value would leave nothing above it.
            low = column[min(max(middle - 1 - slack, 0), below_top)]
            cut = shortest_between(low, column[min(middle + slack, below_top)])
            if made == 0 or cut > own[made - 1]:
                own[made] = cut
                made += 1
