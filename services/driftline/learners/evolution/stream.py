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
from driftline.learners.evolution.block import BLOCK, RowBlock, fill_block
from driftline.learners.evolution.evaluator import run_generation
from driftline.learners.evolution.fitting.covers import ColumnView
from driftline.learners.evolution.fitting.window import (
    Window,
    add_example,
    plan_thinning,
    store_values,
)
from driftline.learners.evolution.genetic.genomes import Genomes, copy_genome, cover_columns
from driftline.learners.evolution.rule_set import RuleSet, rule_count
from driftline.learners.evolution.schedule import MIN_INTERVAL, schedule_next
from driftline.learners.evolution.scratch import GenerationScratch
from driftline.learners.evolution.voting import VoteScratch, add_votes, deciding_rule, moving_rule
from driftline.learners.evolution.weights import (
    Weights,
    compare_tables,
    correct_for_class,
    correct_for_number,
)

# The answer served, and those by the batch and by the SGD weights.
NOTE_COUNT = 3


class RuleEngine(NamedTuple):
    """All that a learner hands to the kernel, whatever the batch."""

    task: int
    rules: RuleSet
    window: Window
    schedule: NDArray[Any]
    generator: Generator
    work: GenerationScratch
    votes: VoteScratch
    block: RowBlock


class RuleOutputBuffers(NamedTuple):
    """Where the kernel writes a batch's answers."""

    predictions: Floats  # [row]
    probabilities: Floats  # [row, class]
    reasons: Integers  # [row]: an index into `quoted`, or -1
    quoted: Genomes  # rules as they stood when they gave a reason


def max_quoted(max_rules: int, rows: int) -> int:
    """The most rules that a batch can quote: one a row, and a generation writes at most three."""
    return min(rows, 1 + max_rules + 3 * (1 + rows // MIN_INTERVAL))


def process_rows(
    engine: RuleEngine,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    notes: Notes,
    buffers: RuleOutputBuffers,
) -> int:
    """Predict and learn each row, and return how many rules were quoted. Compiled per Species."""
    task, rules, window, votes = engine.task, engine.rules, engine.window, engine.votes
    schedule, totals, block = engine.schedule[0], window.totals[0], engine.block
    start = quoted = 0
    while start < len(targets):
        # Rules change only in a generation, and none falls due inside a block.
        stop = min(len(targets), start + min(BLOCK, schedule["due"] - totals["seen"]))
        size, scratch = stop - start, engine.work.scratch
        fill_block(block, values, start, size)
        table = ColumnView(block.columns, size, block.origins)
        for rule in range(rule_count(rules)):
            cover_columns(rules.genomes[rule], table, scratch, block.covers[rule])
        for row in range(start, stop):
            count = _list_holding(block, row - start, rule_count(rules), votes.holding)
            holding = votes.holding[:count]
            _count_votes(rules.weights, votes, holding)
            if totals["seen"]:
                rule = _answer(rules.weights, votes, holding, task, ranking, buffers, row)
                if rules.quoted_as[rule] < 0:
                    copy_genome(rules.genomes[rule], buffers.quoted[quoted])
                    rules.quoted_as[rule] = quoted
                    quoted += 1
                buffers.reasons[row] = rules.quoted_as[rule]
            else:
                buffers.predictions[row], buffers.reasons[row] = np.nan, -1
            served, batch, sgd = _answers_to_judge(engine, notes, row, buffers.predictions[row])
            target = targets[row]
            if not np.isnan(target):
                tolerance = rules.weights.status[0]["unit"] if task == REGRESSION else 0.0
                schedule["mistakes"] += not abs(served - target) <= tolerance
                compare_tables(rules.weights, batch, sgd, target, task == REGRESSION)
                block.slots[row - start] = _learn(engine, holding, target)
        store_values(window, block.columns, block.slots[:size])
        if totals["seen"] == schedule["due"]:
            schedule_next(schedule, len(window.targets))
            plan_thinning(window, rules.weights.status[0]["outputs"], schedule["drifted_at"])
            regression = task == REGRESSION
            run_generation(
                rules, window, schedule["horizon"], engine.work, regression, engine.generator
            )
        start = stop
    for rule in range(len(rules.quoted_as)):
        rules.quoted_as[rule] = -1
    return quoted


@inline_subkernel
def _list_holding(block: RowBlock, row: int, rules: int, holding: Integers) -> int:
    """Returns how many rules hold for this row."""
    count, word, bit = 0, np.uint64(row // WORD), BIT_OF_ROW[row % WORD]
    for rule in range(rules):
        holding[np.uint64(count)] = rule
        count += block.covers[rule, word] >> bit & 1
    return count


@inline_subkernel
def _count_votes(weights: Weights, votes: VoteScratch, holding: Integers) -> None:
    outputs = weights.status[0]["outputs"]
    add_votes(weights.batch, holding, votes.batch[:outputs])
    add_votes(weights.sgd, holding, votes.sgd[:outputs])


@inline_subkernel
def _answer(
    weights: Weights,
    votes: VoteScratch,
    holding: Integers,
    task: int,
    ranking: Integers,
    buffers: RuleOutputBuffers,
    row: int,
) -> int:
    """Write the prediction and return the rule that is its reason."""
    sgd = weights.status[0]["sgd_lead"] >= 0
    table = weights.sgd if sgd else weights.batch
    scores = (votes.sgd if sgd else votes.batch)[: weights.status[0]["outputs"]]
    if task == REGRESSION:
        buffers.predictions[row] = scores[0]
        return moving_rule(table, holding, scores[0])
    answer = softmax(scores, buffers.probabilities[row])
    if task == ORDINAL:
        answer = median_class(buffers.probabilities[row], ranking)
    buffers.predictions[row] = answer
    return deciding_rule(table, holding, scores, answer)


@inline_subkernel
def _answers_to_judge(
    engine: RuleEngine, notes: Notes, row: int, served: float
) -> tuple[float, float, float]:
    """This row's answers or, if it is a late label, those that its event got."""
    table, sources, column = notes.table, notes.sources, notes.first + row
    if len(sources) and sources[row] >= 0:
        return table[0, sources[row]], table[1, sources[row]], table[2, sources[row]]
    votes, outputs = engine.votes, engine.rules.weights.status[0]["outputs"]
    batch, sgd = votes.batch[0], votes.sgd[0]
    if engine.task != REGRESSION:
        batch, sgd = highest(votes.batch[:outputs]), highest(votes.sgd[:outputs])
    if len(sources):
        table[0, column], table[1, column], table[2, column] = served, batch, sgd
    return served, batch, sgd


@inline_subkernel
def _learn(engine: RuleEngine, holding: Integers, target: float) -> int:
    """Returns the example's slot in the window, or -1."""
    weights, window = engine.rules.weights, engine.window
    status, queue, error = weights.status[0], 0, 0.0
    if engine.task == REGRESSION:
        correct_for_number(weights, engine.votes, holding, target, window.totals[0]["seen"])
    else:
        queue = int(target)
        if queue == status["outputs"]:
            status["outputs"] += 1
            _count_votes(weights, engine.votes, holding)
        correct_for_class(weights, engine.votes, holding, queue)
        error = -engine.votes.errors[queue]
    return add_example(window, target, queue, status["outputs"], error, engine.generator)
