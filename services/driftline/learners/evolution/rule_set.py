"""The rules in force. Rule 0 is the default, with no conditions; the rest are best first."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.types import Floats, Integers
from driftline.learners.evolution.genetic.genomes import Genomes, copy_genome
from driftline.learners.evolution.weights import Weights, new_weights


class RuleSet(NamedTuple):
    """The rules in force, and a spare last place for one that is on trial or on the move."""

    genomes: Genomes
    weights: Weights
    worth: Floats  # [rule]: the loss it saves, less its price
    quoted_as: Integers  # [rule]: its place among this batch's reasons, or -1


def new_rule_set(blank: Genomes, outputs: int) -> RuleSet:
    places = len(blank)
    weights = new_weights(places, outputs)
    return RuleSet(blank, weights, np.zeros(places), np.full(places, -1))


@subkernel
def rule_count(rules: RuleSet) -> int:
    """How many rules are in force, the default one included."""
    return int(rules.weights.status[0]["rules"])


@subkernel
def spare_place(rules: RuleSet) -> int:
    return len(rules.worth) - 1


@subkernel
def weakest_rule(rules: RuleSet) -> int:
    weakest = rule_count(rules) - 1
    for rule in range(1, rule_count(rules)):
        if rules.worth[rule] < rules.worth[weakest]:
            weakest = rule
    return weakest


@subkernel
def move_rule(rules: RuleSet, source: int, target: int) -> None:
    copy_genome(rules.genomes[source], rules.genomes[target])
    for table in (rules.weights.batch, rules.weights.sgd):
        for output in range(table.shape[1]):
            table[target, output] = table[source, output]
    rules.worth[target] = rules.worth[source]
    rules.quoted_as[target] = rules.quoted_as[source]


@subkernel
def sort_rules(rules: RuleSet) -> None:
    """Insertion sort, since few rules change places in a generation."""
    spare = spare_place(rules)
    for rule in range(2, rule_count(rules)):
        if rules.worth[rule] > rules.worth[rule - 1]:
            move_rule(rules, rule, spare)
            place = rule
            while place > 1 and rules.worth[spare] > rules.worth[place - 1]:
                move_rule(rules, place - 1, place)
                place -= 1
            move_rule(rules, spare, place)


@subkernel
def copy_rules(source: RuleSet, target: RuleSet) -> None:
    """Replace every rule of `target`, which has at least as many places."""
    target.weights.status[0]["rules"] = rule_count(source)
    for rule in range(rule_count(source)):
        copy_genome(source.genomes[rule], target.genomes[rule])
        target.quoted_as[rule], target.worth[rule] = -1, source.worth[rule]
        for output in range(source.weights.status[0]["outputs"]):
            weight = source.weights.batch[rule, output]
            target.weights.batch[rule, output] = target.weights.sgd[rule, output] = weight
