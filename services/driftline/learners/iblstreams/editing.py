"""Which old cases a new example contradicts, and which it makes redundant."""

import numpy as np

from driftline.learners.compiling import inline_subkernel, subkernel
from driftline.learners.contract import Floats, Integers
from driftline.learners.iblstreams.cases import CONTRADICTED, REDUNDANT, Cases, reserve

# The test region is this many nearest cases. Only the nearest few of its older half may go, and
# its youngest few speak for the present.
REGION = 50
CANDIDATES = 5
WITNESSES = 5
EDIT = 3
BAND = 4.0


@subkernel
def edit(cases: Cases, places: Integers, labels: Floats, label: float, dense: bool) -> None:
    """`places` and `labels` are the test region's, nearest first."""
    classified = cases.totals[0]["classes"] > 0
    agreeing = 0
    for index in range(REGION):
        agreeing += labels[index] == label
    if agreeing >= REGION - 1 and dense and EDIT & 2:
        for place in places[:CANDIDATES]:
            if cases.labels[place] == label and _older(places, place) < REGION // 2:
                cases.marks[place] = max(cases.marks[place], REDUNDANT)
                break
    if not EDIT & 1:
        return
    suspects = 0
    for index in range(CANDIDATES):
        suspects += labels[index] != label
    if suspects == 0:
        return

    youngest = _youngest(places)
    total = squares = 0.0
    for index in range(REGION):
        gap = (labels[index] != label) if classified else labels[index] - label
        total += gap * (places[index] >= youngest)
        squares += gap * gap * (places[index] >= youngest)
    mean = total / WITNESSES
    deviation = np.sqrt(max(squares / WITNESSES - mean * mean, 0.0))
    if total > 0 if classified else abs(mean) > 1.645 * deviation / np.sqrt(WITNESSES):
        return
    reserved = reserve(cases, len(cases.slots))
    for index in range(CANDIDATES):
        place, other = places[index], labels[index]
        if classified:
            wrong = other != label and cases.class_counts[int(other)] > reserved
        else:
            wrong = abs(other - label - mean) > BAND * deviation
        if wrong and _older(places, place) < REGION // 2:
            cases.marks[place] = CONTRADICTED


@inline_subkernel
def _older(places: Integers, place: int) -> int:
    count = 0
    for index in range(REGION):
        count += places[index] < place
    return count


@inline_subkernel
def _youngest(places: Integers) -> int:
    """The place of the oldest witness."""
    last = 2**62
    for _ in range(WITNESSES):
        newest = -1
        for index in range(REGION):
            newest = max(newest, places[index] if places[index] < last else -1)
        last = newest
    return last
