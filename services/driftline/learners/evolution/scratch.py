"""Where rules are measured against the window: their covers, and refitting one at a time."""

from typing import NamedTuple

from driftline.kernels.jit import subkernel
from driftline.kernels.simd import count_bits
from driftline.learners.evolution.covers import Covers, new_covers, word_count
from driftline.learners.evolution.genomes import Genomes, Scratch, cover_window
from driftline.learners.evolution.loss import Fit, Scope, new_fit
from driftline.learners.evolution.newton import make_move, plan_newton_step, plan_removal
from driftline.learners.evolution.rule_set import RuleSet, move_rule, rule_count, spare_place
from driftline.learners.evolution.sample import Sample, new_sample
from driftline.learners.evolution.search import SCARCE_EXAMPLES, Population, asking_price
from driftline.learners.evolution.window import Window, weigh_examples

# Two rules are twins when this share of the examples that either covers is covered by both.
TWIN_OVERLAP = 0.8


class Workbench(NamedTuple):
    """Scratch space. Nothing in it outlives a generation."""

    covers: Covers
    fit: Fit
    sample: Sample
    population: Population
    parents: Genomes  # of a merger: the default rule and two others
    scratch: Scratch


def new_workbench(
    window: Window, rules: RuleSet, population: Population, scratch: Scratch
) -> Workbench:
    capacity, features = window.rows.shape
    places, outputs = rules.weights.steady.shape
    return Workbench(
        new_covers(places, capacity),
        new_fit(capacity, places, outputs),
        new_sample(capacity, features),
        population,
        population.genomes[:3].copy(),
        scratch,
    )


@subkernel
def survey_window(rules: RuleSet, window: Window, horizon: float, bench: Workbench) -> None:
    """Fill in the covers and the example weights."""
    outputs = rules.weights.status[0]["outputs"]
    weigh_examples(window, outputs, horizon, bench.fit.example_weights, bench.fit.rarity)
    for rule in range(rule_count(rules)):
        cover_window(rules.genomes[rule], window, bench.scratch, bench.covers[rule])


@subkernel
def is_scarce(rules: RuleSet, scope: Scope) -> bool:
    """A lone rule has to be long, so it keeps the usual prices."""
    return scope.size < SCARCE_EXAMPLES and spare_place(rules) > 2


@subkernel
def appraise(rules: RuleSet, bench: Workbench, scope: Scope, rule: int) -> float:
    """Plan a Newton step for a rule, and return what the rule would then be worth."""
    saved = plan_newton_step(bench.fit, scope, bench.covers[rule], rules.weights.steady[rule])
    return saved - asking_price(rules.genomes[rule], is_scarce(rules, scope))


@subkernel
def refit(rules: RuleSet, bench: Workbench, scope: Scope, rule: int) -> None:
    rules.worth[rule] = appraise(rules, bench, scope, rule)
    make_move(bench.fit, scope, bench.covers[rule], rules.weights.steady, rule)


@subkernel
def silence(rules: RuleSet, bench: Workbench, scope: Scope, rule: int) -> None:
    plan_removal(bench.fit, scope, bench.covers[rule], rules.weights.steady[rule])
    make_move(bench.fit, scope, bench.covers[rule], rules.weights.steady, rule)


@subkernel
def relocate(rules: RuleSet, bench: Workbench, scope: Scope, source: int, target: int) -> None:
    move_rule(rules, source, target)
    for word in range(word_count(scope.size)):
        bench.covers[target, word] = bench.covers[source, word]


@subkernel
def twin_of_spare(
    rules: RuleSet, bench: Workbench, scope: Scope, other_than: int, or_than: int
) -> int:
    """A rule that covers nearly the same examples as the one on trial, or 0."""
    cover = bench.covers[spare_place(rules)]
    for rule in range(1, rule_count(rules)):
        other = bench.covers[rule]
        both = either = 0
        for word in range(word_count(scope.size)):
            both += count_bits(cover[word] & other[word])
            either += count_bits(cover[word] | other[word])
        if rule != other_than and rule != or_than and both > TWIN_OVERLAP * either:
            return rule
    return 0
