"""Rows in, answers out: predict each row, learn it, and run a generation when one is due."""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import kernel, subkernel
from driftline.learners.contract import Floats, Integers, Singles
from driftline.learners.evolution.randomness import Generator
from driftline.learners.evolution.voting import (
    ORDINAL,
    REGRESSION,
    add_votes,
    deciding_rule,
    highest,
    median_class,
    moving_rule,
    softmax,
)
from driftline.learners.evolution.window import Window, add_example, padded
from driftline.learners.oga.evaluator import Workbench, run_generation
from driftline.learners.oga.genome import Genomes, copy_genome, cover_all, length, narrow
from driftline.learners.oga.rule_set import RuleSet

# Rows whose covers are found together.
BLOCK = 128
MIN_INTERVAL = 8
INTERVAL = 128
INTERVAL_GROWTH = 0.0625
QUICK_RATE = 3.0
QUICK_DEFAULT = 1.0
LEAD_MEMORY = 0.998
REGRESSION_RATE = 0.3


class Ballot(NamedTuple):
    """Scratch space for one block of rows."""

    covers: Singles  # [rule, row in the block]
    holding: Integers  # the rules that hold for the current row
    steady: Floats  # [output]: scores
    quick: Floats
    shares: Floats  # [output]: probabilities


class Replies(NamedTuple):
    predictions: Floats  # [row]
    probabilities: Floats  # [row, class]
    reasons: Integers  # [row]: an index into `quoted`, or -1
    quoted: Genomes  # rules as they stood when they gave a reason


def new_ballot(rules: RuleSet) -> Ballot:
    places, outputs = rules.steady.shape
    scores = (np.zeros(outputs) for _ in range(3))
    return Ballot(padded(places, BLOCK), np.zeros(places, np.int64), *scores)


def most_quotes(max_rules: int, rows: int) -> int:
    """No more rules than this can give a reason in a batch."""
    return min(rows, 1 + max_rules + 4 * (1 + rows // MIN_INTERVAL))


@kernel
def process_rows(
    rules: RuleSet,
    window: Window,
    generator: Generator,
    bench: Workbench,
    ballot: Ballot,
    task: int,
    ranking: Integers,
    values: Floats,
    targets: Floats,
    replies: Replies,
) -> int:
    """Returns how many rules were quoted."""
    status, totals = rules.status[0], window.totals[0]
    start = quoted = 0
    while start < len(targets):
        # Rules change only in a generation, and none falls due inside a block.
        stop = min(len(targets), start + min(BLOCK, status["next_generation"] - totals["seen"]))
        _cover_block(rules, values, start, stop, ballot.covers)
        for row in range(start, stop):
            count = 0
            for rule in range(status["rules"]):
                ballot.holding[count] = rule
                count += ballot.covers[rule, row - start] != 0
            add_votes(rules.steady, ballot.holding, count, status["outputs"], ballot.steady)
            add_votes(rules.quick, ballot.holding, count, status["outputs"], ballot.quick)
            if totals["seen"]:
                rule = _answer(rules, ballot, count, task, ranking, replies, row)
                if rules.quoted_as[rule] < 0:
                    copy_genome(rules.genomes[rule], replies.quoted[quoted])
                    rules.quoted_as[rule] = quoted
                    quoted += 1
                replies.reasons[row] = rules.quoted_as[rule]
            else:
                replies.predictions[row], replies.reasons[row] = np.nan, -1
            target = targets[row]
            if np.isnan(target):
                continue
            if task == REGRESSION:
                _follow_number(rules, ballot, count, target, totals["seen"])
            else:
                _follow_class(
                    rules, ballot, count, int(target), replies.probabilities[row], totals["seen"]
                )
            queue = 0 if task == REGRESSION else int(target)
            add_example(window, values, row, target, queue, status["outputs"])
        if totals["seen"] == status["next_generation"]:
            run_generation(rules, window, bench, task == REGRESSION, generator)
            status["next_generation"] += int(
                max(MIN_INTERVAL, min(INTERVAL, totals["seen"] * INTERVAL_GROWTH))
            )
        start = stop
    for rule in range(len(rules.quoted_as)):
        rules.quoted_as[rule] = -1
    return quoted


@subkernel
def _cover_block(rules: RuleSet, values: Floats, start: int, stop: int, covers: Singles) -> None:
    """In float64, unlike the search, so that a reason is true of its event as printed."""
    for rule in range(rules.status[0]["rules"]):
        genome = rules.genomes[rule]
        cover_all(covers[rule], stop - start)
        for index in range(length(genome)):
            column = values[genome[index]["feature"]][start:stop]
            narrow(covers[rule], stop - start, column, genome[index], 0.0)


@subkernel
def _answer(
    rules: RuleSet,
    ballot: Ballot,
    count: int,
    task: int,
    ranking: Integers,
    replies: Replies,
    row: int,
) -> int:
    """Write the prediction and return the rule that is its reason."""
    outputs, quick = rules.status[0]["outputs"], rules.status[0]["quick_lead"] > 0
    weights = rules.quick if quick else rules.steady
    scores = ballot.quick if quick else ballot.steady
    if task == REGRESSION:
        replies.predictions[row] = scores[0]
        return moving_rule(weights, ballot.holding, count, scores[0])
    softmax(scores, outputs, replies.probabilities[row])
    if task == ORDINAL:
        answer = median_class(replies.probabilities[row], outputs, ranking)
    else:
        answer = highest(scores, outputs)
    replies.predictions[row] = answer
    return deciding_rule(weights, ballot.holding, count, scores, outputs, answer)


@subkernel
def _follow_class(
    rules: RuleSet, ballot: Ballot, count: int, label: int, served: Floats, seen: int
) -> None:
    """One gradient step on the quick weights."""
    status = rules.status[0]
    if label == status["outputs"]:
        top = highest(ballot.steady, label)
        status["outputs"] += 1
        if label == 1:
            ballot.quick[1] = ballot.steady[1] = 0
        for rule in range(status["rules"]):
            rules.steady[rule, label] = rules.quick[rule, label] = 0
        ballot.quick[label] = ballot.steady[label] = 0
        softmax(ballot.quick, label + 1, ballot.shares)
    elif status["quick_lead"] > 0:
        for output in range(status["outputs"]):
            ballot.shares[output] = served[output]
    else:
        softmax(ballot.quick, status["outputs"], ballot.shares)
    outputs = status["outputs"]
    lead = int(highest(ballot.quick, outputs) == label) - int(
        highest(ballot.steady, outputs) == label
    )
    status["quick_lead"] = LEAD_MEMORY * status["quick_lead"] + lead
    ballot.shares[label] -= 1
    rate = QUICK_RATE / (count - 1 + QUICK_DEFAULT)
    if outputs == 2:
        rate *= 2
    for index in range(count):
        rule = np.uint64(ballot.holding[index])
        step = rate if index else rate * QUICK_DEFAULT
        for output in range(1 if outputs == 2 else 0, outputs):
            rules.quick[rule, output] -= step * ballot.shares[output]


@subkernel
def _follow_number(rules: RuleSet, ballot: Ballot, count: int, target: float, seen: int) -> None:
    status = rules.status[0]
    if seen == 0:
        rules.steady[0, 0] = rules.quick[0, 0] = target
        return
    limit = 4 * status["unit"] if status["unit"] else np.inf
    error = target - ballot.quick[0]
    lead = min(abs(target - ballot.steady[0]), 4 * limit) - min(abs(error), 4 * limit)
    status["quick_lead"] = LEAD_MEMORY * status["quick_lead"] + lead
    step = REGRESSION_RATE * max(-limit, min(limit, error)) / count
    for index in range(count):
        rules.quick[ballot.holding[index], 0] += step
