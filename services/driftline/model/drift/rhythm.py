"""The loss that is usual at each hour of the week, learned from earlier days and weeks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.timestamps import WEEKDAY_CODES
from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats

_DAY, _WEEK = 24, 168  # hours
FIRST_HOUR = 1000.0 * _WEEK  # where `hours_of` starts, with room to go back
# Slots are the hours of the week, then the hours of the day, then the weekdays.
_FIRST_OF_DAY, _FIRST_WEEKDAY, _SLOTS = _WEEK, _WEEK + _DAY, _WEEK + _DAY + 7
# What is left of earlier visits to a slot after each further one.
_WEEKLY_FADING, _DAILY_FADING = 0.5, 0.8
_LEAST_VISIT = 8  # labels; a shorter one runs on into the next
_ENOUGH = 32  # labels, by which an hour of the week needs no help from coarser slots

SLOT = np.dtype(
    [
        ("visit", "f8"),  # the number of the present day or week
        ("open", "f8", 3),  # this visit's labels, the sum of their losses, and that of the squares
        ("past", "f8", 3),  # the same of earlier visits, faded
    ]
)


def new_rhythm() -> NDArray[Any]:
    return np.zeros(_SLOTS, SLOT)


def hours_of(hours_of_day: Floats, weekdays: Floats, labels: Floats, last: Floats) -> Floats:
    """Hours on one scale, from a timestamp's two features. `last` holds the latest, and is kept."""
    hours = np.empty(len(labels))
    _count_hours(hours_of_day, weekdays, WEEKDAY_CODES, labels, last, hours)
    return hours


@kernel
def _count_hours(
    hours_of_day: Floats, weekdays: Floats, codes: Floats, labels: Floats, last: Floats, out: Floats
) -> None:
    """The features do not tell the week, so each label is put nearest to the one before."""
    for row in range(len(labels)):
        out[row] = np.nan
        if not np.isnan(labels[row] + hours_of_day[row]):
            for day in range(len(codes)):
                if codes[day] == weekdays[row]:
                    step = _DAY * day + hours_of_day[row] - last[0]
                    out[row] = last[0] = last[0] + (step + _WEEK // 2) % _WEEK - _WEEK // 2


@kernel
def follow_rhythm(slots: NDArray[Any], hours: Floats, losses: Floats, usual: Floats) -> None:
    """Fill `usual` with the loss to expect of each row, or 0, and then count the row's own."""
    hour, expected = np.nan, 0.0
    own = of_day = weekday = 0
    for row, loss in enumerate(losses):
        usual[row] = 0.0
        if np.isnan(loss) or not abs(hours[row]) < 2.0**40:
            continue
        if hours[row] != hour:
            hour, whole = hours[row], int(hours[row])
            own, of_day = whole % _WEEK, _FIRST_OF_DAY + whole % _DAY
            weekday = _FIRST_WEEKDAY + whole // _DAY % 7
            expected = _expected(slots, whole)
        usual[row] = expected
        for slot in (own, of_day, weekday):
            sums = slots[slot]["open"]
            sums[0], sums[1], sums[2] = sums[0] + 1, sums[1] + loss, sums[2] + loss * loss


@subkernel
def _expected(slots: NDArray[Any], hour: int) -> float:
    """The hours on either side count too, since peaks move, as with daylight saving."""
    fine, coarse = 0.0, _usual(slots[_FIRST_WEEKDAY + hour // _DAY % 7], hour // _WEEK, True)
    for near in range(hour - 1, hour + 2):
        fine = max(fine, _usual(slots[near % _WEEK], near // _WEEK, True))
        coarse = max(coarse, _usual(slots[_FIRST_OF_DAY + near % _DAY], near // _DAY, False))
    return fine if slots[hour % _WEEK]["past"][0] >= _ENOUGH else max(fine, coarse)


@subkernel
def _usual(slot: Any, visit: int, weekly: bool) -> float:
    """The mean loss of the slot's earlier visits, less half its standard error."""
    past, present = slot["past"], slot["open"]
    if visit > slot["visit"]:
        slot["visit"] = visit
        if present[0] >= _LEAST_VISIT:
            for power in range(3):
                past[power] *= _WEEKLY_FADING if weekly else _DAILY_FADING
                past[power] += present[power]
                present[power] = 0
    if not past[0] > 0:
        return 0.0
    mean = past[1] / past[0]
    error = math.sqrt(max(0.0, past[2] / past[0] - mean**2) / past[0])
    return max(0.0, float(mean - error / 2))
