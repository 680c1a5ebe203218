"""The rule-set evaluator. A generation refits every weight, then adds, revises and drops a rule."""

import numpy as np

from driftline.kernels.jit import section, subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.voting import highest
from driftline.learners.evolution.genomes import (
    Genomes,
    copy_genome,
    cover_window,
    length,
    polish,
)
from driftline.learners.evolution.loss import Scope, measure_fit, total_loss
from driftline.learners.evolution.newton import make_move, penalty, plan_reinstatement
from driftline.learners.evolution.rule_set import (
    RuleSet,
    rule_count,
    sort_rules,
    spare_place,
    weakest_rule,
)
from driftline.learners.evolution.sample import draw_sample, neediest_output
from driftline.learners.evolution.scratch import (
    Workbench,
    appraise,
    is_scarce,
    refit,
    relocate,
    silence,
    survey_window,
    twin_of_spare,
)
from driftline.learners.evolution.search import asking_price, evolve
from driftline.learners.evolution.weights import reapply_corrections, set_corrections_aside
from driftline.learners.evolution.window import Window, recentre

# A generation that adds no rule always revises one; this share of the others do too.
REVISION_RATE = 0.2
# A revision must gain this much, so that rules do not change for nothing.
REVISION_MARGIN = 0.1
NEWCOMER_STEPS = 2
LONE_AFRESH = 0.5
# Of the generations that revise a rule, this share also try to merge two.
MERGE_RATE = 0.4
MERGER_STEPS = 8


@section
def run_generation(
    rules: RuleSet,
    window: Window,
    horizon: float,
    bench: Workbench,
    regression: bool,
    generator: Generator,
) -> None:
    status, count = rules.weights.status[0], rule_count(rules)
    recentre(window)
    survey_window(rules, window, horizon, bench)
    set_corrections_aside(rules.weights)
    steady = rules.weights.steady[:count]
    scope = measure_fit(bench.fit, window, bench.covers, steady, status["outputs"], regression)
    status["unit"] = scope.unit
    if scope.unit:
        # Refitting any rule refits the default weights too.
        for rule in range(min(1, count - 1), count):
            refit(rules, bench, scope, rule)
        revised = _add_rule(rules, window, bench, scope, generator)
        if revised:
            _revise_rule(rules, window, bench, scope, revised, generator)
        _drop_useless_rule(rules, bench, scope)
        if (
            revised
            and scope.stop <= 2
            and rule_count(rules) > 2
            and uniform(generator) < MERGE_RATE
        ):
            _merge_rules(rules, window, bench, scope, generator)
    reapply_corrections(rules.weights)
    sort_rules(rules)


@subkernel
def _drop_useless_rule(rules: RuleSet, bench: Workbench, scope: Scope) -> None:
    weakest = weakest_rule(rules)
    if weakest and rules.worth[weakest] < 0:
        silence(rules, bench, scope, weakest)
        rules.weights.status[0]["rules"] -= 1
        relocate(rules, bench, scope, rule_count(rules), weakest)


@section
def _add_rule(
    rules: RuleSet, window: Window, bench: Workbench, scope: Scope, generator: Generator
) -> int:
    """In a full set the new rule replaces the weakest. Returns a rule to revise next, or 0."""
    count = rule_count(rules)
    output = neediest_output(bench.fit, scope, window, generator)
    worth = _breed(rules, window, bench, scope, output, rules.genomes[:count], generator)
    any_rule = min(1 + below(generator, count - 1), count - 1)
    full = count == spare_place(rules)
    place = weakest_rule(rules) if full else count
    if not worth > (max(0.0, rules.worth[place]) if full else 0.0):
        return any_rule
    twin = twin_of_spare(rules, bench, scope, place, place)
    if twin:
        return twin
    if full:
        silence(rules, bench, scope, place)
    else:
        rules.weights.status[0]["rules"] += 1
    _install(rules, window, bench, scope, place)
    return any_rule if uniform(generator) < REVISION_RATE else 0


@section
def _revise_rule(
    rules: RuleSet, window: Window, bench: Workbench, scope: Scope, place: int, generator: Generator
) -> None:
    """Take a rule out and let its descendants compete with it, so that its bounds sharpen."""
    steady, quick = rules.weights.steady, rules.weights.quick
    output = scope.first + highest(steady[place][scope.first : scope.stop])
    silence(rules, bench, scope, place)
    incumbent = appraise(rules, bench, scope, place)
    # A lone rule has no others to bring in new ideas, so it also competes with newcomers.
    first = 0 if spare_place(rules) == 2 and uniform(generator) < LONE_AFRESH else place
    worth = _breed(rules, window, bench, scope, output, rules.genomes[first : place + 1], generator)
    twin = twin_of_spare(rules, bench, scope, place, place)
    if twin:
        for _ in range(NEWCOMER_STEPS):
            refit(rules, bench, scope, twin)
        rules.worth[place] = -np.inf
    elif worth > incumbent + REVISION_MARGIN:
        for each in range(scope.stop):
            quick[spare_place(rules), each] = quick[place, each]
        _install(rules, window, bench, scope, place)
    else:
        plan_reinstatement(bench.fit, scope)
        make_move(bench.fit, scope, bench.covers[place], steady, place)


@section
def _merge_rules(
    rules: RuleSet, window: Window, bench: Workbench, scope: Scope, generator: Generator
) -> None:
    """Try one rule in place of two. This leaves the fit unusable, so it comes last.

    Two weighted rules can stand in for their conjunction, and then neither alone can be improved.
    """
    count, spare, steady = rule_count(rules), spare_place(rules), rules.weights.steady
    first = 1 + int((count - 2) * uniform(generator) ** 3)
    second = first + 1 + int((count - 1 - first) * uniform(generator) ** 3)
    output, fit = scope.first, bench.fit
    kept = steady[0, output], steady[first, output], steady[second, output]
    to_beat = total_loss(fit, scope)
    for parent, rule in enumerate((0, first, second)):
        copy_genome(rules.genomes[rule], bench.parents[parent])
        if rule:
            to_beat += penalty(fit, scope, steady[rule, output]) + asking_price(
                rules.genomes[rule], is_scarce(rules, scope)
            )
            silence(rules, bench, scope, rule)
    if _breed(rules, window, bench, scope, output, bench.parents, generator) > 0:
        for _ in range(MERGER_STEPS):
            refit(rules, bench, scope, spare)
        cost = penalty(fit, scope, steady[spare, output]) + asking_price(
            rules.genomes[spare], is_scarce(rules, scope)
        )
        if total_loss(fit, scope) + cost < to_beat and not twin_of_spare(
            rules, bench, scope, first, second
        ):
            polish(rules.genomes[spare], window, bench.scratch)
            relocate(rules, bench, scope, spare, first)
            rules.weights.status[0]["rules"] -= 1
            relocate(rules, bench, scope, count - 1, second)
            return
    steady[0, output], steady[first, output], steady[second, output] = kept


@section
def _breed(
    rules: RuleSet,
    window: Window,
    bench: Workbench,
    scope: Scope,
    output: int,
    parents: Genomes,
    generator: Generator,
) -> float:
    """Evolve a rule for the errors of `output`, into the spare place, and return its worth."""
    spare = spare_place(rules)
    draw_sample(bench.sample, bench.fit, scope, output, generator)
    best = evolve(
        bench.population,
        parents,
        window,
        bench.sample,
        bench.scratch,
        is_scarce(rules, scope),
        generator,
    )
    copy_genome(bench.population.genomes[best], rules.genomes[spare])
    cover_window(rules.genomes[spare], window, bench.scratch, bench.covers[spare])
    for each in range(scope.stop):
        rules.weights.steady[spare, each] = rules.weights.quick[spare, each] = 0
    rules.quoted_as[spare] = -1
    return appraise(rules, bench, scope, spare) if length(rules.genomes[spare]) else -np.inf


@subkernel
def _install(rules: RuleSet, window: Window, bench: Workbench, scope: Scope, place: int) -> None:
    relocate(rules, bench, scope, spare_place(rules), place)
    polish(rules.genomes[place], window, bench.scratch)
    for _ in range(NEWCOMER_STEPS):
        refit(rules, bench, scope, place)
