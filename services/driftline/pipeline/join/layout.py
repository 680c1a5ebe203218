"""How the join's state, input and output are laid out for its kernels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Floats, Integers
from driftline.pipeline.join.names import NameTable
from driftline.pipeline.join.table import (
    KeyedQueue,
)

# The cells of a pending event. An early label has the first two. SERVED is three: the answers of
# the model and its baselines. SERIAL numbers the event's row among all that the learner has been
# given, which finds those answers; it is not saved. After the features come the columns
# that history derived, and then the learner's notes.
TIME, TARGET, SERVED, CONFIDENCE, SERIAL, FEATURES = 0, 1, 2, 5, 6, 7
# An output row has no time. An event's row has 1 there if the event is outside the sample.
UNSAMPLED = TIME
# The marks of a pending event. One that was answered while frozen is scored, and never learned.
# One whose wait cannot be measured, since the clock was taken back, is neither.
WAITING, FROZEN, UNTIMED = 1, 2, 3
# The marks of an id that no longer waits.
LABELLED, EXPIRED = 1, 2
# What an output row is: an event, a label to learn, a label that is only scored, or notice of a
# label that has come and is held until its wait ends.
EVENT_ROW, LEARNED_ROW, SCORED_ROW, REPORTED_ROW = range(4)
# Why `match` returned.
DONE, NEEDS_ROOM, NEEDS_THINNING = range(3)
# A key's rank is its top 53 bits, and the sample is the lowest ranks.
RANKS = 2**53
LABEL_OUTCOMES = ("joined", "duplicate", "expired", "unknown", "unsampled")
EVENT_OUTCOMES = ("defaulted", "expired", "evicted", "unsampled", "repeated", "withheld")
TOTALS = np.dtype(
    [(f"labels_{outcome}", "<i8") for outcome in LABEL_OUTCOMES]
    + [(f"events_{outcome}", "<i8") for outcome in EVENT_OUTCOMES]
    + [("clock", "<f8"), ("sampled_ranks", "<i8")]
)
CURSOR = np.dtype([("record", "i8"), ("row", "i8"), ("first_serial", "i8")])


class JoinState(NamedTuple):
    """The join's whole state, as kernels take it."""

    events: KeyedQueue
    early: KeyedQueue  # marked with their role
    finished: KeyedQueue
    names: NameTable
    totals: NDArray[Any]  # one TOTALS
    silence: NDArray[Any]  # one SILENCE
    gives_notice: bool  # of REPORTED_ROWs
    limit: int
    name_bytes: float  # the limit on the names that events hold; infinite if there is none
    wait: float  # infinite if there is none
    default: float  # NaN if there is none


class JoinInput(NamedTuple):
    """One batch of events and labels, as columns."""

    values: Floats  # [feature, record]
    targets: Floats
    keys: Integers
    clocks: Floats
    arrivals: Floats
    roles: NDArray[np.uint8]
    mark: int  # for the events that wait


class JoinOutput(NamedTuple):
    """The buffers that `match` fills."""

    cells: Floats  # [column, row], with a pending event's columns
    kinds: NDArray[np.uint8]  # [row]
    records: Integers  # [row]: the record at which it came about
    cursor: NDArray[Any]  # one CURSOR
