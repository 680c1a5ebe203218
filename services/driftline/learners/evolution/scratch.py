"""Where rules are measured against the window: their covers, and refitting one at a time."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.intrinsics import popcount
from driftline.kernels.jit import subkernel
from driftline.learners.evolution.fitting.covers import Covers, new_covers, word_count
from driftline.learners.evolution.fitting.loss import FitScope, WindowFit, new_fit
from driftline.learners.evolution.fitting.newton import make_move, plan_newton_step, plan_removal
from driftline.learners.evolution.fitting.sample import FitnessSample, new_sample
from driftline.learners.evolution.fitting.window import Window, weigh_examples
from driftline.learners.evolution.genetic.genomes import Genomes, Scratch, cover_window
from driftline.learners.evolution.genetic.search import SCARCE_EXAMPLES, Population, complexity_cost
from driftline.learners.evolution.rule_set import RuleSet, move_rule, rule_count, spare_place

# Two rules are twins when this share of the examples that either covers is covered by both.
TWIN_OVERLAP = 0.8


class GenerationScratch(NamedTuple):
    """Scratch space for one generation."""

    covers: Covers
    fit: WindowFit
    sample: FitnessSample
    population: Population
    parents: Genomes  # of a merger: the default rule and two others
    scratch: Scratch


def new_generation_scratch(
    window: Window, rules: RuleSet, population: Population, scratch: Scratch
) -> GenerationScratch:
    capacity, features = window.rows.shape
    places, outputs = rules.weights.batch.shape
    return GenerationScratch(
        new_covers(places, capacity),
        new_fit(capacity, places, outputs, window.is_long),
        new_sample(capacity, features, window.is_long),
        population,
        population.genomes[:3].copy(),
        scratch,
    )


@subkernel
def measure_window(rules: RuleSet, window: Window, horizon: float, work: GenerationScratch) -> None:
    """Fill in the covers and the example weights."""
    outputs = rules.weights.status[0]["outputs"]
    weigh_examples(window, outputs, horizon, work.fit.example_weights, work.fit.rarity)
    for rule in range(rule_count(rules)):
        cover_window(rules.genomes[rule], window, work.scratch, work.covers[rule])


@subkernel
def is_scarce(rules: RuleSet, scope: FitScope) -> bool:
    """Whether few examples make long rules cost more. A lone rule has to be long, so it is not."""
    return scope.size < SCARCE_EXAMPLES and spare_place(rules) > 2


@subkernel
def worth_after_step(rules: RuleSet, work: GenerationScratch, scope: FitScope, rule: int) -> float:
    """Plan a Newton step for a rule, and return what the rule would then be worth."""
    saved = plan_newton_step(work.fit, scope, work.covers[rule], rules.weights.batch[rule])
    return saved - complexity_cost(rules.genomes[rule], is_scarce(rules, scope))


@subkernel
def refit(rules: RuleSet, work: GenerationScratch, scope: FitScope, rule: int) -> None:
    rules.worth[rule] = worth_after_step(rules, work, scope, rule)
    make_move(work.fit, scope, work.covers[rule], rules.weights.batch, rule)


@subkernel
def zero_weights(rules: RuleSet, work: GenerationScratch, scope: FitScope, rule: int) -> None:
    plan_removal(work.fit, scope, work.covers[rule], rules.weights.batch[rule])
    make_move(work.fit, scope, work.covers[rule], rules.weights.batch, rule)


@subkernel
def relocate(
    rules: RuleSet, work: GenerationScratch, scope: FitScope, source: int, target: int
) -> None:
    move_rule(rules, source, target)
    for word in range(word_count(scope.size)):
        work.covers[target, word] = work.covers[source, word]


@subkernel
def twin_of_spare(
    rules: RuleSet, work: GenerationScratch, scope: FitScope, other_than: int, or_than: int
) -> int:
    """A rule that covers nearly the same examples as the one on trial, or 0."""
    cover = work.covers[spare_place(rules)]
    for rule in range(1, rule_count(rules)):
        other = work.covers[rule]
        both = either = 0
        for word in range(word_count(scope.size)):
            both += popcount(np.uint32(cover[word] & other[word]))
            either += popcount(np.uint32(cover[word] | other[word]))
        if rule != other_than and rule != or_than and both > TWIN_OVERLAP * either:
            return rule
    return 0
