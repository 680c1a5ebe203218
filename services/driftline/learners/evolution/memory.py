"""A memory: a window of examples, the rules evolved on it, and how far they are trusted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, subkernel
from driftline.kernels.random import Generator
from driftline.kernels.simd import BIT_OF_ROW, WORD
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import ORDINAL, REGRESSION, median_class, softmax
from driftline.learners.contract import Notes
from driftline.learners.evolution.block import RowBlock
from driftline.learners.evolution.fitting.covers import ColumnView
from driftline.learners.evolution.fitting.window import Window, add_example, store_values
from driftline.learners.evolution.genetic.genomes import Genomes, copy_genome, cover_columns
from driftline.learners.evolution.rule_set import RuleSet, rule_count
from driftline.learners.evolution.scratch import GenerationScratch
from driftline.learners.evolution.voting import VoteScratch, add_votes, deciding_rule, moving_rule
from driftline.learners.evolution.weights import correct_for_class, correct_for_number, fold_weights
from driftline.learners.stacking.baseline import within_range
from driftline.learners.stacking.stacker import (
    LIKELIEST,
    SLOPES,
    exchange_notes,
    is_late_label,
    learn_label,
    note_no_answer,
    take_notes,
)

# The short memory stacks its batch weights and its SGD weights. The long one has only the first.
_SHORT_NOTES, _LONG_NOTES = SLOPES + 2, SLOPES + 1
NOTE_COUNT = _SHORT_NOTES + _LONG_NOTES

# A memory only keeps the examples, or its answers are judged too, or they are also served.
KEEPING, ON_TRIAL, SERVING = range(3)


class RuleMemory(NamedTuple):
    """The short memory or the long one."""

    rules: RuleSet
    window: Window
    schedule: NDArray[Any]  # one SCHEDULE
    stacker: NDArray[Any]  # one STACKER
    work: GenerationScratch
    losses: Floats  # [row of the block]: of the answer that a label judges, or NaN


class RuleOutputBuffers(NamedTuple):
    """Where the kernel writes a batch's answers."""

    predictions: Floats  # [row]
    probabilities: Floats  # [row, class]
    reasons: Integers  # [row]: an index into `quoted`, or -1
    quoted: Genomes  # rules as they stood when they gave a reason
    quoted_count: Integers  # one
    # The rest have no length unless terms are wanted. A term is a rule that holds for a row.
    defaults: Floats  # [row, output]: the default rule's weights
    term_rows: Integers  # [term]
    term_rules: Integers  # [term]: an index into `quoted`
    term_weights: Floats  # [term, output]
    term_count: Integers  # one


@subkernel
def process_block(
    memory: RuleMemory,
    block: RowBlock,
    votes: VoteScratch,
    rows: tuple[int, int],
    targets: Floats,
    notes: Notes,
    task: int,
    ranking: Integers,
    role: int,
    buffers: RuleOutputBuffers,
    generator: Generator,
) -> None:
    """Score and learn the block's rows. Only the memory that is SERVING writes its answers."""
    rules, window, stacker = memory.rules, memory.window, memory.stacker[0]
    (start, stop), status, long = rows, rules.weights.status[0], window.is_long
    jotted = votes.jotted[: _LONG_NOTES if long else _SHORT_NOTES]
    table = ColumnView(block.columns, stop - start, block.origins)
    for rule in range(0 if role == KEEPING else rule_count(rules)):
        cover_columns(rules.genomes[rule], table, memory.work.scratch, block.covers[rule])
    for row in range(start, stop):
        late, outputs, count = is_late_label(notes, row), status["outputs"], 0
        unanswered = late or role == KEEPING or not window.totals[0]["seen"]
        if not (long and unanswered):
            count = _list_holding(block, row - start, status["rules"], votes.holding)
        holding = votes.holding[:count]
        add_votes(rules.weights.batch, holding, votes.scores[0][:outputs])
        if not long:
            add_votes(rules.weights.sgd, holding, votes.scores[1][:outputs])
        if unanswered:
            note_no_answer(stacker, jotted)
        else:
            take_notes(stacker, votes.scores, outputs, votes.spare, jotted)
            if role == SERVING:
                _answer(rules, stacker, votes, holding, task, ranking, buffers, row)
        exchange_notes(notes, row, _SHORT_NOTES if long else 0, jotted)
        target, loss, block.slots[row - start] = targets[row], np.nan, -1
        if not np.isnan(target):
            loss = learn_label(stacker, jotted, target, task == REGRESSION, votes.system, 1.0)
            if task == REGRESSION:
                is_right = loss <= status["unit"] ** 2
            else:
                is_right = target == jotted[LIKELIEST] if outputs > 2 else loss < np.log(2)
            memory.schedule[0]["mistakes"] += not (is_right or long)
            block.slots[row - start] = _learn(
                rules, window, votes, holding, task, target, generator
            )
        memory.losses[row - start] = loss
    store_values(window, block.columns, block.slots[: stop - start])


@inline_subkernel
def _list_holding(block: RowBlock, row: int, rules: int, holding: Integers) -> int:
    """Returns how many rules hold for this row."""
    count, word, bit = 0, np.uint64(row // WORD), BIT_OF_ROW[row % WORD]
    for rule in range(rules):
        holding[np.uint64(count)] = rule
        count += block.covers[rule, word] >> bit & 1
    return count


@inline_subkernel
def _answer(
    rules: RuleSet,
    stacker: Any,
    votes: VoteScratch,
    holding: Integers,
    task: int,
    ranking: Integers,
    buffers: RuleOutputBuffers,
    row: int,
) -> None:
    """Write the prediction and its reason, by the very weights that a snapshot would list."""
    scores = votes.spare[: rules.weights.status[0]["outputs"]]
    fold_weights(rules.weights, stacker, holding, votes.served)
    add_votes(votes.served, holding, scores)
    if task == REGRESSION:
        buffers.predictions[row] = within_range(stacker, scores[0])
        rule = moving_rule(votes.served, holding, scores[0])
    else:
        answer = softmax(scores, buffers.probabilities[row])
        if task == ORDINAL:
            answer = median_class(buffers.probabilities[row], ranking)
        buffers.predictions[row] = answer
        rule = deciding_rule(votes.served, holding, scores, answer)
    buffers.reasons[row] = _quote(rules, rule, buffers)
    if len(buffers.defaults):
        _note_terms(rules, votes.served, holding, buffers, row)
        if task == REGRESSION:  # the default takes any cut to the range of the labels
            buffers.defaults[row, 0] += buffers.predictions[row] - scores[0]


@inline_subkernel
def _quote(rules: RuleSet, rule: int, buffers: RuleOutputBuffers) -> int:
    """The rule's index in `quoted`."""
    if rules.quoted_as[rule] < 0:
        rules.quoted_as[rule] = buffers.quoted_count[0]
        copy_genome(rules.genomes[rule], buffers.quoted[rules.quoted_as[rule]])
        buffers.quoted_count[0] += 1
    return int(rules.quoted_as[rule])


@subkernel
def _note_terms(
    rules: RuleSet, served: Floats, holding: Integers, buffers: RuleOutputBuffers, row: int
) -> None:
    outputs, term = rules.weights.status[0]["outputs"], np.uint64(buffers.term_count[0])
    for output in range(outputs == 2, outputs):
        buffers.defaults[row, output] = served[0, output]
    for rule in holding[1:]:
        buffers.term_rows[term], buffers.term_rules[term] = row, _quote(rules, rule, buffers)
        for output in range(buffers.term_weights.shape[1]):
            scored = (outputs == 2) <= output < outputs
            buffers.term_weights[term, output] = served[np.uint64(rule), output] if scored else 0
        term += np.uint64(1)
    buffers.term_count[0] = term


@inline_subkernel
def _learn(
    rules: RuleSet,
    window: Window,
    votes: VoteScratch,
    holding: Integers,
    task: int,
    target: float,
    generator: Generator,
) -> int:
    """Returns the example's slot in the window, or -1."""
    weights, status = rules.weights, rules.weights.status[0]
    queue, error = 0 if task == REGRESSION else int(target), 0.0
    if queue == status["outputs"]:
        status["outputs"] += 1
        add_votes(weights.sgd, holding, votes.scores[1][: queue + 1])
        if window.is_long:  # its next generation is far off, and a stray label must not count
            weights.batch[0, queue] = weights.batch[0, 0] - np.log1p(window.totals[0]["seen"])
            weights.sgd[0, queue] = weights.batch[0, queue]
    if not window.is_long and task == REGRESSION:
        correct_for_number(weights, votes, holding, target, window.totals[0]["seen"])
    elif not window.is_long:
        error = correct_for_class(weights, votes, holding, queue)
    return add_example(window, target, queue, status["outputs"], error, generator)
