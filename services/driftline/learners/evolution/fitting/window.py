"""The sliding window of examples, in which every class keeps a share.

Each class is a queue. A new example replaces the oldest one of any class that is above its share,
so a rare class reaches further back. A class that dominates is sampled so as to reach as far, or
anything that changes with time would seem to tell the two apart. Weights undo both biases, which
keeps probabilities honest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel, summing_subkernel
from driftline.kernels.math import decay
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.simd import WORD, padded
from driftline.kernels.types import Floats, Integers, Singles

# Together the classes' guaranteed shares fill this much of the window.
RESERVED_SHARE = 0.125
# A sampled class fills about this much of the window over the next class's reach, or since the
# last drift if that is later.
THINNED_ROOM = 0.7
# Searchable columns are centred again after this many examples.
RECENTRE_EVERY = 1024

QUEUE = np.dtype([("oldest", "i8"), ("newest", "i8"), ("size", "i8")])
TOTALS = np.dtype(
    [
        ("size", "i8"),
        ("seen", "i8"),
        ("centred_at", "i8"),
        ("thinned", "i8"),  # the dominant class
        ("left_out", "f8"),  # the chance that a well-predicted example of it is not kept
    ]
)


class Window(NamedTuple):
    """The examples that rules are evolved on."""

    rows: Floats  # [slot, feature], exactly as they came
    targets: Floats  # [slot]
    arrivals: Integers  # [slot]: how many examples came before it
    stands_for: Singles  # [slot]: how many examples, itself included
    queue_of: Integers  # [slot]
    successors: Integers  # [slot]: the next younger example in its queue
    queues: NDArray[Any]  # [class] of QUEUE; regression has one
    totals: NDArray[Any]  # one TOTALS
    nominal: NDArray[np.bool_]  # [feature]
    origins: Floats  # [feature]
    columns: Singles  # [feature, slot]: rows less origins, so float32 keeps a timestamp's seconds
    is_long: bool  # then it is thinned as `long_window` says, and its queues only count


class Examples(NamedTuple):
    """What variation needs of a window. Passing all of it would cost more than a mutation."""

    rows: Floats  # [example, feature]
    nominal: NDArray[np.bool_]  # [feature]


def new_window(
    capacity: int, nominal: NDArray[np.bool_], queue_count: int, is_long: bool = False
) -> Window:
    features = len(nominal)
    return Window(
        rows=np.zeros((capacity, features)),
        targets=np.zeros(capacity),
        arrivals=np.zeros(capacity, np.int64),
        stands_for=np.ones(capacity, np.float32),
        queue_of=np.zeros(capacity, np.int64),
        successors=np.zeros(capacity, np.int64),
        queues=np.zeros(queue_count, QUEUE),
        totals=np.zeros(1, TOTALS),
        nominal=nominal,
        origins=np.zeros(features),
        columns=padded(features, capacity),
        is_long=is_long,
    )


@inline_subkernel
def add_example(
    window: Window,
    target: float,
    queue_index: int,
    queue_count: int,
    error: float,
    generator: Generator,
) -> int:
    """Make room for an example. Returns its slot, for `store_values`, or -1 if it is left out.

    `error` is the probability that the rules gave to other classes.
    """
    totals, chance = window.totals[0], 1.0
    totals["seen"] += 1
    if totals["left_out"] > 0 and queue_index == totals["thinned"]:
        chance = min(1.0, 1 - totals["left_out"] + error)
        if uniform(generator) >= chance:
            return -1
    if totals["size"] < len(window.targets):
        slot: int = totals["size"]
        totals["size"] += 1
    elif window.is_long:
        return -1
    else:
        slot = _evict(window, queue_count)
    window.targets[slot] = target
    window.arrivals[slot], window.stands_for[slot] = totals["seen"] - 1, 1 / chance
    window.queue_of[slot] = queue_index
    queue = window.queues[queue_index]
    if queue["size"] == 0:
        queue["oldest"] = slot
    else:
        window.successors[queue["newest"]] = slot
    queue["newest"] = slot
    queue["size"] += 1
    return slot


@subkernel
def store_values(window: Window, values: Floats, slots: Integers) -> None:
    """Write examples' values. Each copy goes in its own order, which spares cache misses."""
    features = len(window.origins)
    for row in range(len(slots)):
        if slots[row] >= 0:
            kept = window.rows[slots[row]]
            for feature in range(features):
                kept[feature] = values[feature, row]
    for feature in range(features):
        source, column, origin = values[feature], window.columns[feature], window.origins[feature]
        for row in range(len(slots)):
            if slots[row] >= 0:
                column[np.uint64(slots[row])] = source[row] - origin


@inline_subkernel
def _evict(window: Window, queue_count: int) -> int:
    share = int(RESERVED_SHARE * len(window.targets) / queue_count)
    chosen, earliest = 0, window.totals[0]["seen"]
    for index in range(queue_count):
        queue = window.queues[index]
        if queue["size"] > share and window.arrivals[queue["oldest"]] < earliest:
            chosen, earliest = index, window.arrivals[queue["oldest"]]
    queue = window.queues[chosen]
    slot: int = queue["oldest"]
    queue["oldest"] = window.successors[slot]
    queue["size"] -= 1
    return slot


@subkernel
def plan_thinning(window: Window, queue_count: int, drifted_at: int) -> None:
    """Sample the largest class if even the second largest is about down to its share."""
    totals, queues, capacity = window.totals[0], window.queues, len(window.targets)
    largest = second = 0
    for index in range(1, queue_count):
        if queues[index]["size"] > queues[largest]["size"]:
            largest, second = index, largest
        elif second == largest or queues[index]["size"] > queues[second]["size"]:
            second = index
    share, size = RESERVED_SHARE * capacity / queue_count, queues[second]["size"]
    totals["thinned"], totals["left_out"] = largest, 0.0
    if second != largest and 0 < size < 2 * share:
        reach = totals["seen"] - max(window.arrivals[queues[second]["oldest"]], drifted_at)
        kept = THINNED_ROOM * capacity * max(1.0, size / share) ** 2
        totals["left_out"] = max(0.0, 1 - kept / reach) if reach > capacity else 0.0


@subkernel
def recentre(window: Window) -> None:
    """Move an origin that its feature has left far behind, relative to the feature's spread."""
    totals = window.totals[0]
    size = totals["size"]
    if totals["seen"] - totals["centred_at"] < min(RECENTRE_EVERY, totals["centred_at"]):
        return
    totals["centred_at"] = totals["seen"]
    for feature in range(len(window.origins)):
        if window.nominal[feature]:
            continue
        # The median of three spread-out examples, so that one wild value cannot become the origin.
        low, middle, high = np.nan, np.nan, np.nan
        for third in range(3):
            value = np.nan
            for slot in range(third * size // 3, (third + 1) * size // 3):
                value = window.rows[slot, feature]
                if not np.isnan(value):
                    break
            low, middle, high = middle, high, value
        if np.isnan(low + middle + high):
            continue
        median = median_of_three(low, middle, high)
        spread = max(low, middle, high) - min(low, middle, high)
        if abs(median - window.origins[feature]) > 16 * spread:
            window.origins[feature] = median
            for slot in range(size):
                window.columns[feature, slot] = window.rows[slot, feature] - median


@subkernel
def any_value(examples: Examples, feature: int, generator: Generator) -> float:
    return float(examples.rows[below(generator, len(examples.rows)), feature])


@subkernel
def median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@summing_subkernel
def weigh_examples(
    window: Window, queue_count: int, horizon: float, weights: Singles, rarity: Floats
) -> None:
    """Weigh the examples by age: weights fall by e every `horizon` examples.

    A class that reaches k windows back ages k times slower and weighs k times less, so each class
    totals its true share. `rarity` receives 1/k.
    """
    size, seen = window.totals[0]["size"], window.totals[0]["seen"]
    for index in range(queue_count):
        queue = window.queues[index]
        is_queued = queue["size"] and not window.is_long
        reach = seen - window.arrivals[queue["oldest"]] if is_queued else size
        rarity[index] = min(1.0, size / reach)
    for slot in range(size):
        weights[slot] = rarity[window.queue_of[slot]]
    rate = np.float32(1 / horizon)
    for slot in range(size):
        age = np.float32(np.int32(min(seen - window.arrivals[slot], 2**30)))
        weights[slot] *= window.stands_for[slot] * decay(-age * weights[slot] * rate)
    for slot in range(
        size, min(size + -size % WORD, len(weights))
    ):  # a long window may have shrunk
        weights[slot] = 0
    totals = window.totals[0]
    rarity[totals["thinned"]] = min(1.0, rarity[totals["thinned"]] / (1 - totals["left_out"]))
