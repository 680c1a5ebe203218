"""The case base: labelled examples, oldest first."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, Integers
from driftline.records.schema import MAX_CLASSES

# What editing thinks of a case. Marked cases leave together, at the next revision.
USEFUL, REDUNDANT, CONTRADICTED = range(3)
# This share of the base is divided among the classes, and no class is pushed out of its part.
RESERVED_SHARE = 0.125

_TOTALS = np.dtype(
    [
        ("size", "i8"),
        ("seen", "i8"),
        ("classes", "i8"),  # how many are known; 0 for regression
        ("lowest", "f8"),  # of all the labels seen
        ("highest", "f8"),
    ]
)


class Cases(NamedTuple):
    """The case base. A case's place is its rank by arrival, while its values keep one slot."""

    rows: Floats  # [slot, feature]
    slots: Integers  # [place]; past `size`, the free ones
    labels: Floats  # [place]
    marks: NDArray[np.uint8]  # [place]
    class_counts: Integers
    totals: NDArray[Any]


def new_cases(capacity: int, features: int, classes: int) -> Cases:
    return Cases(
        rows=np.zeros((capacity, features)),
        slots=np.arange(capacity),
        labels=np.zeros(capacity),
        marks=np.zeros(capacity, np.uint8),
        class_counts=np.zeros(MAX_CLASSES, np.int64),
        totals=np.array([(0, 0, classes, np.inf, -np.inf)], _TOTALS),
    )


@subkernel
def admit(cases: Cases, label: float, regression: bool) -> None:
    """Make a case of the values in the first free slot."""
    totals = cases.totals[0]
    cases.labels[totals["size"]], cases.marks[totals["size"]] = label, USEFUL
    totals["size"] += 1
    totals["seen"] += 1
    totals["lowest"] = min(totals["lowest"], label)
    totals["highest"] = max(totals["highest"], label)
    if not regression:
        cases.class_counts[int(label)] += 1
        totals["classes"] = max(totals["classes"], int(label) + 1)


@subkernel
def reserve(cases: Cases, capacity: int) -> int:
    """How many cases each class may keep, however old they are."""
    return int(RESERVED_SHARE * capacity / max(1, cases.totals[0]["classes"]))


@subkernel
def is_rare(cases: Cases, label: int) -> bool:
    """Whether a class has less than its reserve."""
    return bool(cases.class_counts[label] < reserve(cases, len(cases.slots)))


@kernel
def thin_out(cases: Cases, most: int) -> None:
    """Drop the contradicted cases; then redundant ones, and then the oldest, down to `most`."""
    slots, labels, marks, counts = cases.slots, cases.labels, cases.marks, cases.class_counts
    totals = cases.totals[0]
    size, classified, reserved = totals["size"], totals["classes"] > 0, reserve(cases, most)
    contradicted = redundant = 0
    for place in range(size):
        contradicted += marks[place] == CONTRADICTED
        redundant += marks[place] == REDUNDANT
    redundant = min(redundant, size - contradicted - most)
    oldest = size - contradicted - max(0, redundant) - most
    kept = 0
    for place in range(size):
        label, mark = labels[place], marks[place]
        if mark == REDUNDANT and redundant > 0:
            redundant -= 1
        elif mark == USEFUL and oldest > 0 and (not classified or counts[int(label)] > reserved):
            oldest -= 1
        elif mark != CONTRADICTED:
            slots[kept], slots[place] = slots[place], slots[kept]
            labels[kept], marks[kept] = label, mark
            kept += 1
            continue
        if classified:
            counts[int(label)] -= 1
    totals["size"] = kept


def stored(cases: Cases, places: slice = slice(None)) -> tuple[Floats, Floats]:
    """The values and labels of some cases, oldest first."""
    size = cases.totals[0]["size"]
    return cases.rows[cases.slots[:size][places]], cases.labels[:size][places].copy()


def fill(cases: Cases, rows: Floats, labels: Floats) -> None:
    """Replace all the cases."""
    size = cases.totals["size"] = len(labels)
    cases.slots[:] = np.arange(len(cases.slots))
    cases.rows[:size], cases.labels[:size], cases.marks[:size] = rows, labels, 0
    if cases.totals["classes"]:
        cases.class_counts[:] = np.bincount(labels.astype(int), minlength=len(cases.class_counts))
