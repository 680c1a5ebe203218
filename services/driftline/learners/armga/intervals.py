"""Cutting numeric features into intervals that hold about equally many events."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.math import shortest_between
from driftline.kernels.types import Floats, Integers

# A cut may miss its quantile by this share of an interval, so that it reads well and keeps still.
_SLACK = 0.125


def cut_points(values: Floats, numeric: Integers, intervals: int) -> Floats:
    """The cuts as [feature, cut], ascending and padded with infinity. Intervals end with a cut."""
    cuts = np.full((len(values), intervals - 1), np.inf)
    ordered = np.sort(values[numeric])
    _cut(ordered, np.count_nonzero(ordered == ordered, axis=1), numeric, cuts)
    return cuts


@kernel
def _cut(ordered: Floats, present: Integers, numeric: Integers, cuts: Floats) -> None:
    intervals = cuts.shape[1] + 1
    for index in range(len(numeric)):
        column, count, made = ordered[index], present[index], 0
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
