"""The drift test: has the error risen well above the least that it has been?"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import subkernel
from driftline.kernels.types import Floats

ERRORS = 100
# The test runs after every so many errors, and those few tell how bad things are now.
LATEST = 10
DEVIATIONS = 4.0
# Besides being that significant, a drift adds this much to the error rate, or multiplies a
# regression's error by this much and makes it this share of the labels' deviation.
RISE = 0.15
GROWTH = 2.5
NOTICEABLE = 0.05
# At each test the least error creeps towards the present one, or one lucky stretch would be the
# standard for ever.
CREEP = 0.05

_STATUS = np.dtype([("count", "i8"), ("least", "f8"), ("least_deviation", "f8")])


class ErrorMonitor(NamedTuple):
    """The latest errors, and the least that their mean has been."""

    errors: Floats  # a ring
    status: NDArray[Any]


def new_alarm() -> ErrorMonitor:
    return ErrorMonitor(np.zeros(ERRORS), np.zeros(1, _STATUS))


@subkernel
def stale_share(alarm: ErrorMonitor, error: float, classes: int, spread: float) -> float:
    """Note an error. Returns the share of the cases that should go: zero unless there is drift."""
    status, errors = alarm.status[0], alarm.errors
    errors[status["count"] % ERRORS] = error
    status["count"] += 1
    if status["count"] < ERRORS or status["count"] % LATEST:
        return 0.0
    total = squares = latest = 0.0
    for each in errors:
        total += each
        squares += each * each
    mean, least = total / ERRORS, status["least"]
    deviation = np.sqrt(max(squares / ERRORS - mean * mean, 0.0) / ERRORS)
    if status["count"] == ERRORS or mean + deviation < least + status["least_deviation"]:
        status["least"], status["least_deviation"] = mean, deviation
        return 0.0
    status["least"] += CREEP * (mean - least)
    status["least_deviation"] += CREEP * (deviation - status["least_deviation"])
    if mean - least <= DEVIATIONS * max(deviation, status["least_deviation"]):
        return 0.0
    for back in range(1, LATEST + 1):
        latest += errors[(status["count"] - back) % ERRORS] / LATEST
    if classes == 0:
        return 0.5 if min(mean, latest) > max(GROWTH * least, NOTICEABLE * spread) else 0.0
    if min(mean, latest) - least <= RISE:
        return 0.0
    return 1.0 if 1 - max(mean, latest) <= 1 / classes else float(latest - least)
