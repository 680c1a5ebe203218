"""The saved form of a window, its rules and their schedule, and rebuilding them at any capacity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Integers, State, fields_of
from driftline.learners.contract import examples_of, is_moderate, restored
from driftline.learners.evolution.fitting.window import RESERVED_SHARE, Window
from driftline.learners.evolution.genetic.genomes import genes_in_use
from driftline.learners.evolution.memory import RuleMemory
from driftline.learners.evolution.rule_set import RuleSet
from driftline.learners.evolution.schedule import (
    MAX_INTERVAL,
    MIN_INTERVAL,
    MIN_LONG_INTERVAL,
    new_schedule,
)
from driftline.learners.stacking.saving import restore_stacker, stacker_state, stacker_with_classes
from driftline.records.batch import MAX_MAGNITUDE

_SAVED_TOTALS = ("seen", "centred_at", "thinned", "left_out")
# Learning never makes more, whose square would not fit in float32.
_MAX_STANDS_FOR = 1e15


def memory_state(memory: RuleMemory) -> State:
    parts = window_state(memory.window), rule_state(memory.rules), stacker_state(memory.stacker)
    return fields_of("pace", memory.schedule) | parts[0] | parts[1] | parts[2]


def restore_memory(memory: RuleMemory, state: State) -> None:
    """Fill a new memory. In format 1, one table of weights or the other answered."""
    restore_window(memory.window, state)
    restore_rules(memory.rules, state)
    restore_schedule(memory.schedule, state, memory.window)
    sgd = not memory.window.is_long and bool(state.get("rules.quick_lead", -1) >= 0)
    restore_stacker(memory.stacker, state, [not sgd, sgd])
    keys = ("rules.steady", "rules.quick", "rules.unit")
    figures = [np.maximum(state["rules.worth"], 0), *(state[key] for key in keys)]
    if not all(map(is_moderate, figures)):
        raise ValueError("a weight is impossible")
    if not (np.abs(state["window.targets"]) <= MAX_MAGNITUDE).all():
        raise ValueError("a label is impossible")


def first_long_state(short: State) -> State:
    """A long memory for a model that was saved without one: a copy of the short."""
    schedule = new_schedule(len(short["window.rows"]) + 1, MIN_LONG_INTERVAL)
    schedule["due"] += short["window.seen"]
    return short | fields_of("pace", schedule) | {"window.left_out": np.zeros(1)}


def window_state(window: Window) -> State:
    size = window.totals[0]["size"]
    return {
        "window.rows": window.rows[:size],
        "window.targets": window.targets[:size],
        "window.arrivals": window.arrivals[:size],
        "window.queue_of": window.queue_of[:size],
        "window.origins": window.origins,
        "window.stands_for": window.stands_for[:size],
        **{f"window.{field}": window.totals[field] for field in _SAVED_TOTALS},
    }


def restore_window(window: Window, state: State) -> None:
    """Fill a new `window`. If it is the smaller, it keeps what eviction would have kept."""
    arrivals, queue_of = state["window.arrivals"], state["window.queue_of"]
    for field in _SAVED_TOTALS:
        window.totals[field] = state[f"window.{field}"]
    totals, seen = window.totals[0], window.totals[0]["seen"]
    known = 0 <= totals["thinned"] < len(window.queues)
    weighed = (state["window.stands_for"] >= 1) & (state["window.stands_for"] < _MAX_STANDS_FOR)
    if not (known and 0 <= totals["left_out"] < 1 and weighed.all()):
        raise ValueError("the window's sampling is impossible")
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
    window.stands_for[:size], totals["size"] = state["window.stands_for"][kept], size
    for queue in np.unique(queue_of[kept]):
        slots = _oldest_first(arrivals[kept], queue_of[kept], queue)
        window.successors[slots[:-1]] = slots[1:]
        window.queues[queue] = slots[0], slots[-1], len(slots)


def _oldest_first(arrivals: Integers, queue_of: Integers, queue: int) -> Integers:
    members = np.flatnonzero(queue_of == queue)
    return members[np.argsort(arrivals[members])]


def restore_schedule(schedule: NDArray[Any], state: State, window: Window) -> None:
    for key, field in fields_of("pace", schedule).items():
        field[:] = state[key]
    if not (
        schedule["due"] > window.totals["seen"]
        and MIN_INTERVAL <= schedule["interval"] <= (2**16 if window.is_long else MAX_INTERVAL)
        and schedule["horizon"] >= 1
    ):
        raise ValueError("the next generation is not scheduled")


def rule_state(rules: RuleSet) -> State:
    """The rules' saved form, which does not depend on how long a genome may be."""
    batch, sgd, status = rules.weights
    count = status[0]["rules"]
    in_use = genes_in_use(rules.genomes[:count])
    return {
        **fields_of("genes", rules.genomes[:count][in_use]),
        "rules.lengths": in_use.sum(axis=1),
        "rules.steady": batch[:count],
        "rules.quick": sgd[:count],
        "rules.worth": rules.worth[:count],
        "rules.unit": status["unit"],
    }


def restore_rules(rules: RuleSet, state: State) -> None:
    """Fill a new rule set. If it is the smaller, it keeps the best rules."""
    lengths, max_genes = state["rules.lengths"], rules.genomes.shape[1]
    if lengths[0] != 0:
        raise ValueError("the default rule is absent")
    genomes = np.zeros((len(lengths), max_genes), rules.genomes.dtype)
    for field in genomes.dtype.names or ():
        genomes[field][np.arange(max_genes) < lengths[:, None]] = state[f"genes.{field}"]
    count = min(len(lengths), len(rules.worth) - 1)
    rules.genomes[:count], rules.worth[:count] = genomes[:count], state["rules.worth"][:count]
    batch, sgd, status = rules.weights
    batch[:count] = restored(state["rules.steady"][:count], batch[:count])
    sgd[:count] = restored(state["rules.quick"][:count], sgd[:count])
    status["rules"] = count
    status["unit"] = state["rules.unit"]


def with_classes(state: State, kept: Integers) -> State:
    """A saved memory, less the examples and weights of classes that are not kept."""
    places, targets = examples_of(kept, state["window.targets"])
    state = state | {"window.targets": targets, "window.queue_of": targets.astype(np.int64)}
    for key in ("window.rows", "window.arrivals", "window.stands_for"):
        state[key] = state[key][places]
    for key in ("window.thinned", "window.left_out"):  # the next generation plans them anew
        state[key] = np.zeros_like(state[key])
    for key in ("rules.steady", "rules.quick"):
        weights = state[key][:, kept]
        # Of two classes, only the second has a score.
        state[key] = weights - weights[:, :1] if len(kept) <= 2 else weights
    return stacker_with_classes(state, kept)
