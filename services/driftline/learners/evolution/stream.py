"""Rows in, answers out: predict each row, learn it, and run a generation when one is due."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel
from driftline.kernels.random import Generator
from driftline.kernels.simd import BIT_OF_ROW, WORD
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import ORDINAL, REGRESSION, highest, median_class, softmax
from driftline.learners.contract import Notes
from driftline.learners.evolution.block import BLOCK, Block, fill_block
from driftline.learners.evolution.evaluator import run_generation
from driftline.learners.evolution.genomes import Genomes, copy_genome, cover_block
from driftline.learners.evolution.rule_set import RuleSet, rule_count
from driftline.learners.evolution.schedule import MIN_INTERVAL, schedule_next
from driftline.learners.evolution.scratch import Workbench
from driftline.learners.evolution.voting import Ballot, add_votes, deciding_rule, moving_rule
from driftline.learners.evolution.weights import (
    Weights,
    compare_tables,
    correct_for_class,
    correct_for_number,
)
from driftline.learners.evolution.window import Window, add_example, plan_thinning, store_values

# The answer served, and those by the steady and by the quick weights.
NOTE_COUNT = 3


class Engine(NamedTuple):
    """All that a learner hands to the kernel, whatever the batch."""

    task: int
    rules: RuleSet
    window: Window
    pace: NDArray[Any]
    generator: Generator
    bench: Workbench
    ballot: Ballot
    block: Block


class Replies(NamedTuple):
    predictions: Floats  # [row]
    probabilities: Floats  # [row, class]
    reasons: Integers  # [row]: an index into `quoted`, or -1
    quoted: Genomes  # rules as they stood when they gave a reason


def most_quotes(max_rules: int, rows: int) -> int:
    """A row quotes one rule, and a generation writes at most three."""
    return min(rows, 1 + max_rules + 3 * (1 + rows // MIN_INTERVAL))


def process_rows(
    engine: Engine,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    notes: Notes,
    replies: Replies,
) -> int:
    """Returns how many rules were quoted. Each Species compiles this for its own genes."""
    task, rules, window, ballot = engine.task, engine.rules, engine.window, engine.ballot
    pace, totals, block = engine.pace[0], window.totals[0], engine.block
    start = quoted = 0
    while start < len(targets):
        # Rules change only in a generation, and none falls due inside a block.
        stop = min(len(targets), start + min(BLOCK, pace["due"] - totals["seen"]))
        size, scratch = stop - start, engine.bench.scratch
        fill_block(block, values, start, size)
        for rule in range(rule_count(rules)):
            cover_block(rules.genomes[rule], block.columns, size, scratch, block.covers[rule])
        for row in range(start, stop):
            count = _list_holding(block, row - start, rule_count(rules), ballot.holding)
            holding = ballot.holding[:count]
            _count_votes(rules.weights, ballot, holding)
            if totals["seen"]:
                rule = _answer(rules.weights, ballot, holding, task, ranking, replies, row)
                if rules.quoted_as[rule] < 0:
                    copy_genome(rules.genomes[rule], replies.quoted[quoted])
                    rules.quoted_as[rule] = quoted
                    quoted += 1
                replies.reasons[row] = rules.quoted_as[rule]
            else:
                replies.predictions[row], replies.reasons[row] = np.nan, -1
            served, steady, quick = _answers_to_judge(engine, notes, row, replies.predictions[row])
            target = targets[row]
            if not np.isnan(target):
                tolerance = rules.weights.status[0]["unit"] if task == REGRESSION else 0.0
                pace["mistakes"] += not abs(served - target) <= tolerance
                compare_tables(rules.weights, steady, quick, target, task == REGRESSION)
                block.slots[row - start] = _learn(engine, holding, target)
        store_values(window, block.columns, block.slots[:size])
        if totals["seen"] == pace["due"]:
            schedule_next(pace, len(window.targets))
            plan_thinning(window, rules.weights.status[0]["outputs"], pace["drifted_at"])
            regression = task == REGRESSION
            run_generation(
                rules, window, pace["horizon"], engine.bench, regression, engine.generator
            )
        start = stop
    for rule in range(len(rules.quoted_as)):
        rules.quoted_as[rule] = -1
    return quoted


@inline_subkernel
def _list_holding(block: Block, row: int, rules: int, holding: Integers) -> int:
    """Returns how many rules hold for this row."""
    count, word, bit = 0, np.uint64(row // WORD), BIT_OF_ROW[row % WORD]
    for rule in range(rules):
        holding[np.uint64(count)] = rule
        count += block.covers[rule, word] >> bit & 1
    return count


@inline_subkernel
def _count_votes(weights: Weights, ballot: Ballot, holding: Integers) -> None:
    outputs = weights.status[0]["outputs"]
    add_votes(weights.steady, holding, ballot.steady[:outputs])
    add_votes(weights.quick, holding, ballot.quick[:outputs])


@inline_subkernel
def _answer(
    weights: Weights,
    ballot: Ballot,
    holding: Integers,
    task: int,
    ranking: Integers,
    replies: Replies,
    row: int,
) -> int:
    """Write the prediction and return the rule that is its reason."""
    quick = weights.status[0]["quick_lead"] >= 0
    table = weights.quick if quick else weights.steady
    scores = (ballot.quick if quick else ballot.steady)[: weights.status[0]["outputs"]]
    if task == REGRESSION:
        replies.predictions[row] = scores[0]
        return moving_rule(table, holding, scores[0])
    answer = softmax(scores, replies.probabilities[row])
    if task == ORDINAL:
        answer = median_class(replies.probabilities[row], ranking)
    replies.predictions[row] = answer
    return deciding_rule(table, holding, scores, answer)


@inline_subkernel
def _answers_to_judge(
    engine: Engine, notes: Notes, row: int, served: float
) -> tuple[float, float, float]:
    """This row's answers or, if it is a late label, those that its event got."""
    table, sources, column = notes.table, notes.sources, notes.first + row
    if len(sources) and sources[row] >= 0:
        return table[0, sources[row]], table[1, sources[row]], table[2, sources[row]]
    ballot, outputs = engine.ballot, engine.rules.weights.status[0]["outputs"]
    steady, quick = ballot.steady[0], ballot.quick[0]
    if engine.task != REGRESSION:
        steady, quick = highest(ballot.steady[:outputs]), highest(ballot.quick[:outputs])
    if len(sources):
        table[0, column], table[1, column], table[2, column] = served, steady, quick
    return served, steady, quick


@inline_subkernel
def _learn(engine: Engine, holding: Integers, target: float) -> int:
    """Returns the example's slot in the window, or -1."""
    weights, window = engine.rules.weights, engine.window
    status, queue, error = weights.status[0], 0, 0.0
    if engine.task == REGRESSION:
        correct_for_number(weights, engine.ballot, holding, target, window.totals[0]["seen"])
    else:
        queue = int(target)
        if queue == status["outputs"]:
            status["outputs"] += 1
            _count_votes(weights, engine.ballot, holding)
        correct_for_class(weights, engine.ballot, holding, queue)
        error = -engine.ballot.errors[queue]
    return add_example(window, target, queue, status["outputs"], error, engine.generator)
