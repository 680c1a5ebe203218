"""Choosing a decision's action for each event, by its probability or its rank among recent ones."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel, pinned, subkernel
from driftline.kernels.random import Generator, new_generator, uniform
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import is_moderate, restored
from driftline.model.metrics.score_counts import bin_of
from driftline.records.decision import Decision

# Ranks are taken among enough events to hold this many of the narrowest `top`.
WINDOW_ACTIONS, LEAST_WINDOW = 100, 5000
# An action that is this many short of its share has that share multiplied by e, and one that is
# over has it divided. Fewer would make the threshold jitter, and more would let the count stray.
_SLACK_ACTIONS = 25
_GROUP = 256  # bins are also counted in groups, which shortens a rank's sum
_BINS = _GROUP**2


class _Ranks(NamedTuple):
    """The decider's settings and state, as kernels take them."""

    probabilities: Floats  # [action]: NaN for a `top`
    tops: Floats  # [action]: NaN for a `probability`
    shortfalls: Floats  # [action]: its share of the events so far, less those that it held for
    window: NDArray[np.uint16]  # a ring of bins; empty without a `top`
    counts: NDArray[np.int32]  # the window's events in each bin, and then in each group
    events: Integers  # one count
    generator: Generator  # seeded anew for each tie


class Decider:
    """Takes the first action that holds.

    A `top` holds for an event whose rank among the recent ones is within the share. Ranks lag when
    scores drift, so the share is raised or lowered until the count is right again.
    """

    def __init__(self, decision: Decision) -> None:
        actions = decision.actions.values()
        tops = [action.top for action in actions if action.top]
        size = max(LEAST_WINDOW, math.ceil(WINDOW_ACTIONS / min(tops))) if tops else 0
        self._ranks = _Ranks(
            np.array([action.probability for action in actions], float),
            np.array([action.top for action in actions], float),
            np.zeros(len(actions)),
            np.zeros(size, np.uint16),
            np.zeros(_BINS + _GROUP, np.int32),
            np.zeros(1, np.int64),
            new_generator(0),
        )
        self._pinned = pinned(self._ranks)

    def decide(
        self, probabilities: Floats, eligible: NDArray[np.bool_], values: Floats, count: bool
    ) -> Floats:
        """Each row's index into `Decision.names`. A row that is not eligible gets `otherwise`.

        Without `count`, each row is decided as if it came next, and nothing changes.
        """
        actions = np.empty(len(probabilities))
        _decide(self._pinned, probabilities, eligible, np.ascontiguousarray(values), count, actions)
        return actions

    def state(self) -> State:
        ranks = self._ranks
        window = ranks.window[: ranks.events[0]]
        return {"events": ranks.events, "shortfalls": ranks.shortfalls, "window": window}

    def restore(self, state: State) -> None:
        ranks = self._ranks
        ranks.events[:] = restored(state["events"], ranks.events)
        ranks.shortfalls[:] = restored(state["shortfalls"], ranks.shortfalls)
        if not (0 <= ranks.events[0] < 2**62 and is_moderate(ranks.shortfalls)):
            raise ValueError("the decision's counts are impossible")
        window = ranks.window[: ranks.events[0]]
        window[:] = restored(state["window"], window)
        counts = np.bincount(window, minlength=_BINS)
        ranks.counts[:] = np.append(counts, counts.reshape(-1, _GROUP).sum(axis=1))


@kernel
def _decide(
    ranks: _Ranks,
    probabilities: Floats,
    eligible: NDArray[np.bool_],
    values: Floats,
    count: bool,
    actions: Floats,
) -> None:
    for row, probability in enumerate(probabilities):
        actions[row] = len(ranks.tops)
        if not eligible[row]:
            continue
        place = bin_of(probability, _BINS)
        rank = _rank(ranks, place, values, row) if len(ranks.window) else 1.0
        for action in range(len(ranks.tops) - 1, -1, -1):
            top, holds = ranks.tops[action], probability >= ranks.probabilities[action]
            if not np.isnan(top):
                holds = rank < top * np.exp(ranks.shortfalls[action] / _SLACK_ACTIONS)
                if count:
                    ranks.shortfalls[action] += top - holds
            if holds:
                actions[row] = action
        if count and len(ranks.window):
            _remember(ranks, place)


@subkernel
def _rank(ranks: _Ranks, place: int, values: Floats, row: int) -> float:
    """The share of the window that is likelier than this event, which falls anywhere in its tie.

    Where it falls depends on its features too, so that rows decided at one point are split.
    """
    group, above = place // _GROUP, 0
    for count in ranks.counts[place + 1 : (group + 1) * _GROUP]:
        above += count
    for count in ranks.counts[_BINS + group + 1 :]:
        above += count
    seed = np.uint64(ranks.events[0])
    for feature in range(len(values)):
        value = np.float64(values[feature, row])
        bits = np.uint64(1) if np.isnan(value) or value == 0 else value.view(np.uint64)
        seed = (seed * np.uint64(0x100000001B3)) ^ bits ^ (bits >> np.uint64(32))
    ranks.generator[0] = seed
    among_ties = uniform(ranks.generator) * (ranks.counts[place] + 1)
    return float((above + among_ties) / (min(ranks.events[0], len(ranks.window)) + 1))


@subkernel
def _remember(ranks: _Ranks, place: int) -> None:
    slot = ranks.events[0] % len(ranks.window)
    if ranks.events[0] >= len(ranks.window):
        oldest = int(ranks.window[slot])
        ranks.counts[oldest] -= 1
        ranks.counts[_BINS + oldest // _GROUP] -= 1
    ranks.window[slot] = place
    ranks.counts[place] += 1
    ranks.counts[_BINS + place // _GROUP] += 1
    ranks.events[0] += 1
