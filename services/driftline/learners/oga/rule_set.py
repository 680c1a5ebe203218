"""The rules in force. Rule 0 is the default, with no conditions; the rest are best first."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Floats, Integers
from driftline.learners.oga.genome import Genomes, copy_genome, new_genomes

STATUS = np.dtype(
    [
        ("rules", "i8"),  # in force, the default included
        ("outputs", "i8"),  # classes met so far, or 1 for regression
        ("next_generation", "i8"),  # due when this many examples have been learned
        ("unit", "f8"),  # regression's typical error
        ("quick_lead", "f8"),  # by how much the quick weights have lately beaten the steady ones
        ("recent_loss", "f8"),
        ("usual_loss", "f8"),
        ("horizon", "f8"),
        ("interval", "f8"),
    ]
)
STATUS_FIELDS = STATUS.names or ()
FIRST_GENERATION = 4


class RuleSet(NamedTuple):
    genomes: Genomes
    steady: Floats  # [rule, output]: weights fitted to the window
    quick: Floats  # [rule, output]: the same, corrected after every example
    worth: Floats  # [rule]: the loss it saves, less its price
    quoted_as: Integers  # [rule]: its place among this batch's reasons, or -1
    status: NDArray[Any]  # one STATUS


def new_rule_set(max_rules: int, outputs: int) -> RuleSet:
    places = max_rules + 2  # and the default rule, and a challenger
    status = np.zeros(1, STATUS)
    status["rules"], status["outputs"], status["next_generation"] = 1, outputs, FIRST_GENERATION
    return RuleSet(
        genomes=new_genomes(places),
        steady=np.zeros((places, outputs)),
        quick=np.zeros((places, outputs)),
        worth=np.zeros(places),
        quoted_as=np.full(places, -1),
        status=status,
    )


@subkernel
def move_rule(rules: RuleSet, source: int, target: int) -> None:
    copy_genome(rules.genomes[source], rules.genomes[target])
    for output in range(rules.steady.shape[1]):
        rules.steady[target, output] = rules.steady[source, output]
        rules.quick[target, output] = rules.quick[source, output]
    rules.worth[target] = rules.worth[source]
    rules.quoted_as[target] = rules.quoted_as[source]


@subkernel
def sort_rules(rules: RuleSet) -> None:
    """Insertion sort, since few rules change places in a generation."""
    spare = len(rules.worth) - 1
    for rule in range(2, rules.status[0]["rules"]):
        if rules.worth[rule] > rules.worth[rule - 1]:
            move_rule(rules, rule, spare)
            place = rule
            while place > 1 and rules.worth[spare] > rules.worth[place - 1]:
                move_rule(rules, place - 1, place)
                place -= 1
            move_rule(rules, spare, place)
