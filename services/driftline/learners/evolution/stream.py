"""Rows in, answers out: both memories score and learn each row, and evolve when they are due."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.random import Generator
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import REGRESSION
from driftline.learners.contract import Notes
from driftline.learners.evolution.block import BLOCK, RowBlock, fill_block
from driftline.learners.evolution.contest import (
    LONG,
    SHORT,
    choose_memory,
    compare_losses,
    is_far_behind,
)
from driftline.learners.evolution.evaluator import run_generation
from driftline.learners.evolution.fitting.long_window import thin_window
from driftline.learners.evolution.fitting.window import plan_thinning
from driftline.learners.evolution.memory import (
    KEEPING,
    ON_TRIAL,
    SERVING,
    RuleMemory,
    RuleOutputBuffers,
    process_block,
)
from driftline.learners.evolution.rule_set import copy_rules
from driftline.learners.evolution.schedule import (
    LATE_PLAN,
    MAX_INTERVAL,
    REFIT_PLAN,
    SERVING_PLAN,
    SETTLED_PLAN,
    SHORT_PLAN,
    SKIP,
    TRAILING_PLAN,
    GenerationPlan,
    schedule_long,
    schedule_next,
)
from driftline.learners.evolution.voting import VoteScratch

# Labels are late if this share of the short window comes between an event and its label.
LATE_SHARE = 1 / 16
# A memory that is far behind has one turn in this many: the short to evolve, the long to be judged.
TURNS = 4
# The long memory is slow to follow a drift, so its place is reviewed after every so many labels.
REVIEW_INTERVAL = 64


class RuleEngine(NamedTuple):
    """All that a learner hands to the kernel, whatever the batch."""

    task: int
    memories: tuple[RuleMemory, RuleMemory]  # SHORT and LONG
    contest: NDArray[Any]  # one CONTEST
    generator: Generator
    votes: VoteScratch
    block: RowBlock


def process_rows(
    engine: RuleEngine,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    notes: Notes,
    buffers: RuleOutputBuffers,
) -> None:
    """Predict and learn each row. Compiled per Species."""
    short, long = engine.memories
    contest, generator, start = engine.contest[0], engine.generator, 0
    while start < len(targets):
        # Rules change only in a generation, and none falls due inside a block.
        labels, totals = min(_labels_left(short), _labels_left(long)), short.window.totals[0]
        if contest["serving"] == LONG:
            labels = min(labels, REVIEW_INTERVAL - totals["seen"] % REVIEW_INTERVAL)
        stop, seen = _block_end(targets, start, labels), totals["seen"]
        fill_block(engine.block, values, start, stop - start)
        for which, memory in enumerate(engine.memories):
            role = ON_TRIAL if which == SHORT or contest["trying"] else KEEPING
            process_block(
                memory,
                engine.block,
                engine.votes,
                (start, stop),
                targets,
                notes,
                engine.task,
                ranking,
                SERVING if which == contest["serving"] else role,
                buffers,
                generator,
            )
        for row in range(stop - start):
            compare_losses(contest, short.losses[row], long.losses[row])
        is_review = totals["seen"] > seen and totals["seen"] % REVIEW_INTERVAL == 0
        if is_review and contest["serving"] == LONG:
            choose_memory(contest, short.stacker[0], engine.task == REGRESSION)
        for which in (SHORT, LONG):
            if _labels_left(long if which else short):
                continue
            memory, regression = engine.memories[which], engine.task == REGRESSION
            rules, window, schedule = memory.rules, memory.window, memory.schedule[0]
            plan = _plan_long(engine) if which else _plan_short(engine)
            if plan.searches >= 0:
                horizon, others = schedule["horizon"], short.rules
                run_generation(
                    rules, window, horizon, memory.work, regression, plan, others, generator
                )
            if which == LONG:
                thin_window(window, memory.work.fit, _labels_left(memory), generator)
        start = stop
    for rules in (short.rules, long.rules):
        for rule in range(len(rules.quoted_as)):
            rules.quoted_as[rule] = -1


@inline_subkernel
def _labels_left(memory: RuleMemory) -> int:
    return int(memory.schedule[0]["due"] - memory.window.totals[0]["seen"])


@subkernel
def _block_end(targets: Floats, start: int, labels: int) -> int:
    stop = start
    while labels and stop < min(len(targets), start + BLOCK):
        labels -= not np.isnan(targets[stop])
        stop += 1
    return stop


@subkernel
def _plan_short(engine: RuleEngine) -> GenerationPlan:
    """Schedule its next generation. Returns the plan for this one."""
    short, contest = engine.memories[SHORT], engine.contest[0]
    schedule, seen = short.schedule[0], short.window.totals[0]["seen"]
    schedule_next(schedule, len(short.window.targets))
    plan_thinning(short.window, short.rules.weights.status[0]["outputs"], schedule["drifted_at"])
    choose_memory(contest, short.stacker[0], engine.task == REGRESSION)
    has_turn = seen // MAX_INTERVAL % TURNS == 0
    pauses = is_far_behind(contest, LONG) and not (has_turn or _is_late(short))
    contest["trying"] = contest["long_generations"] > 0 and not pauses
    if schedule["interval"] < MAX_INTERVAL:
        return SHORT_PLAN
    return SKIP if is_far_behind(contest, SHORT) and not has_turn else SETTLED_PLAN


@subkernel
def _plan_long(engine: RuleEngine) -> GenerationPlan:
    """The same for the long memory. Young or far behind, it only refits the short one's rules."""
    (short, long), contest = engine.memories, engine.contest[0]
    size, capacity = long.window.totals[0]["size"], len(long.window.targets)
    window, behind = len(short.window.targets), False
    if _is_late(short):
        plan = LATE_PLAN
    elif contest["serving"] == LONG:
        plan = SERVING_PLAN
    else:
        behind = is_far_behind(contest, LONG)
        plan = REFIT_PLAN if behind or long.window.totals[0]["seen"] < 2 * window else TRAILING_PLAN
    schedule_long(long.schedule[0], plan, size, capacity, behind, window)
    if plan.searches == 0:
        if size < window and size + _labels_left(long) <= capacity:
            return SKIP
        copy_rules(short.rules, long.rules)
    contest["long_generations"] += 1
    return plan


@inline_subkernel
def _is_late(short: RuleMemory) -> bool:
    return bool(short.stacker[0]["delay"] > LATE_SHARE * len(short.window.targets))
