"""The saved form of a window and its pace, and rebuilding them at any capacity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.learners.contract import Integers, State, restored
from driftline.learners.evolution.pace import MAX_INTERVAL, MIN_INTERVAL
from driftline.learners.evolution.window import RESERVED_SHARE, Window


def window_state(window: Window) -> State:
    size = window.totals[0]["size"]
    return {
        "window.rows": window.rows[:size],
        "window.targets": window.targets[:size],
        "window.arrivals": window.arrivals[:size],
        "window.queue_of": window.queue_of[:size],
        "window.origins": window.origins,
        "window.seen": window.totals["seen"],
        "window.centred_at": window.totals["centred_at"],
    }


def restore_window(window: Window, state: State) -> None:
    """Fill a new `window`. If it is the smaller, it keeps what eviction would have kept."""
    arrivals, queue_of = state["window.arrivals"], state["window.queue_of"]
    (seen,), (centred_at,) = state["window.seen"], state["window.centred_at"]
    if ((arrivals < 0) | (arrivals >= seen) | (queue_of < 0)).any() or (seen and not len(arrivals)):
        raise ValueError("the window's examples are out of order")
    capacity = len(window.targets)
    share = int(RESERVED_SHARE * capacity / len(window.queues))
    protected = np.zeros(len(arrivals), bool)
    for queue in range(len(window.queues)):
        protected[_oldest_first(arrivals, queue_of, queue)[::-1][:share]] = True
    kept = np.sort(np.lexsort((arrivals, protected))[::-1][:capacity])

    size = len(kept)
    window.rows[:size] = restored(state["window.rows"][kept], window.rows[:size])
    window.targets[:size] = state["window.targets"][kept]
    window.arrivals[:size], window.queue_of[:size] = arrivals[kept], queue_of[kept]
    window.origins[:] = state["window.origins"]
    window.columns[:, :size] = (window.rows[:size] - window.origins).T
    window.totals[0] = size, seen, centred_at
    for queue in np.unique(queue_of[kept]):
        slots = _oldest_first(arrivals[kept], queue_of[kept], queue)
        window.successors[slots[:-1]] = slots[1:]
        window.queues[queue] = slots[0], slots[-1], len(slots)


def _oldest_first(arrivals: Integers, queue_of: Integers, queue: int) -> Integers:
    members = np.flatnonzero(queue_of == queue)
    return members[np.argsort(arrivals[members])]


def pace_state(pace: NDArray[Any]) -> State:
    return {f"pace.{field}": pace[field] for field in pace.dtype.names or ()}


def restore_pace(pace: NDArray[Any], state: State, window: Window) -> None:
    for field in pace.dtype.names or ():
        pace[field] = state[f"pace.{field}"]
    if not (
        pace["due"] > window.totals["seen"] and MIN_INTERVAL <= pace["interval"] <= MAX_INTERVAL
    ):
        raise ValueError("the next generation is not scheduled")
