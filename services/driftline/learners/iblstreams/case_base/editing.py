"""Which old cases a new example contradicts, and which it makes redundant."""

import numpy as np

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.case_base.cases import CONTRADICTED, REDUNDANT, Cases, reserve

# The test region is this many nearest cases. Only the nearest few may go, if they are in its older
# half, and its youngest few speak for the present.
REGION = 50
CANDIDATES = 5
WITNESSES = 5
# A number is contradicted if it is this many of the witnesses' deviations from their mean.
BAND = 4.0


@subkernel
def mark_redundant(
    cases: Cases, places: Integers, labels: Floats, label: float, tolerance: float
) -> None:
    """Mark a case that the example can replace, if all but one of the region agree with it."""
    agreeing = 0
    for index in range(REGION):
        agreeing += abs(labels[index] - label) <= tolerance
    if agreeing < REGION - 1:
        return
    for index in range(CANDIDATES):
        if abs(labels[index] - label) <= tolerance and _is_old(places, places[index]):
            cases.marks[places[index]] = max(cases.marks[places[index]], REDUNDANT)
            return


@subkernel
def mark_contradicted(cases: Cases, places: Integers, labels: Floats, label: float) -> None:
    """Mark old candidates that disagree with `label`, if the witnesses bear it out."""
    suspects = 0
    for index in range(CANDIDATES):
        suspects += labels[index] != label
    if suspects == 0:
        return
    classified, first_witness = cases.totals[0]["classes"] > 0, _first_witness(places)
    total = squares = 0.0
    for index in range(REGION):
        gap = (labels[index] != label) if classified else labels[index] - label
        total += gap * (places[index] >= first_witness)
        squares += gap * gap * (places[index] >= first_witness)
    mean = total / WITNESSES
    deviation = np.sqrt(max(squares / WITNESSES - mean * mean, 0.0))
    if abs(mean) > (0.0 if classified else 1.645 * deviation / np.sqrt(WITNESSES)):
        return
    reserved = reserve(cases, len(cases.slots))
    for index in range(CANDIDATES):
        other = labels[index]
        if classified:
            wrong = other != label and cases.class_counts[int(other)] > reserved
        else:
            wrong = abs(other - label - mean) > BAND * deviation
        if wrong and _is_old(places, places[index]):
            cases.marks[places[index]] = CONTRADICTED


@inline_subkernel
def _is_old(places: Integers, place: int) -> bool:
    older = 0
    for index in range(REGION):
        older += places[index] < place
    return older < REGION // 2


@inline_subkernel
def _first_witness(places: Integers) -> int:
    last = 2**62
    for _ in range(WITNESSES):
        newest = -1
        for index in range(REGION):
            newest = max(newest, places[index] if places[index] < last else -1)
        last = newest
    return last
