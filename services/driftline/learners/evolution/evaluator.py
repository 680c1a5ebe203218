"""The rule-set evaluator. A generation refits the weights, then adds, revises and drops a rule."""

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.kernels.voting import highest
from driftline.learners.evolution.fitting.long_window import (
    hold_out_blocks,
    support_over_time,
    weigh_evidence,
)
from driftline.learners.evolution.fitting.loss import FitScope, measure_fit, total_loss
from driftline.learners.evolution.fitting.newton import make_move, penalty, plan_reinstatement
from driftline.learners.evolution.fitting.sample import draw_sample, neediest_output
from driftline.learners.evolution.fitting.window import Window, recentre
from driftline.learners.evolution.genetic.genomes import (
    Genomes,
    copy_genome,
    cover_window,
    length,
    polish,
)
from driftline.learners.evolution.genetic.search import complexity_cost, evolve
from driftline.learners.evolution.rule_set import (
    RuleSet,
    rule_count,
    sort_rules,
    spare_place,
    weakest_rule,
)
from driftline.learners.evolution.schedule import GenerationPlan
from driftline.learners.evolution.scratch import (
    GenerationScratch,
    is_scarce,
    measure_window,
    refit,
    relocate,
    twin_of_spare,
    worth_after_step,
    zero_weights,
)
from driftline.learners.evolution.weights import reapply_corrections, set_corrections_aside

# A generation that adds no rule always revises one; this share of the others do too.
REVISION_RATE = 0.2
# A revision must gain this much, so that rules do not change for nothing.
REVISION_MARGIN = 0.1
# In a long window, it must also gain this share of the rule's worth.
LONG_REVISION_SHARE = 0.02
# There, a rule needs this `support_over_time` to join the set, and in a strict plan that to stay.
JOINING_SUPPORT, STAYING_SUPPORT = 1.4, 1.2
NEWCOMER_STEPS = 2
LONE_AFRESH = 0.5
# Of the generations that revise a rule, this share also try to merge two.
MERGE_RATE = 0.4
MERGER_STEPS = 8


@subkernel
def run_generation(
    rules: RuleSet,
    window: Window,
    horizon: float,
    work: GenerationScratch,
    regression: bool,
    plan: GenerationPlan,
    others: RuleSet,
    generator: Generator,
) -> None:
    """Some of its searches start from the rules of `others`."""
    status, count, fit = rules.weights.status[0], rule_count(rules), work.fit
    recentre(window)
    measure_window(rules, window, horizon, work)
    set_corrections_aside(rules.weights)
    batch = rules.weights.batch[:count]
    scope = measure_fit(fit, window, work.covers, batch, status["outputs"], regression)
    status["unit"], revised = scope.unit, 0
    if window.is_long:
        weigh_evidence(fit, scope, window, plan.caution)
    if scope.unit:
        # Refitting any rule refits the default weights too.
        first = 1 + (below(generator, plan.stride) if plan.stride > 1 else 0)
        for rule in range(min(first, count - 1), count, plan.stride):
            refit(rules, work, scope, rule)
        added = False
        for search in range(plan.searches + plan.extra):
            if search >= plan.searches and not added:
                break
            if window.is_long:
                hold_out_blocks(fit, scope, window, horizon, generator)
            stock = others if search % 4 == 1 else rules
            added, revised = _add_rule(
                rules, window, work, scope, plan, stock.genomes[: rule_count(stock)], generator
            )
            if revised:
                _revise_rule(rules, window, work, scope, plan, revised, generator)
        while _drop_useless_rule(rules, work, scope) and window.is_long:
            pass
        if (
            revised
            and scope.stop <= 2
            and rule_count(rules) > 2
            and uniform(generator) < MERGE_RATE
        ):
            _merge_rules(rules, window, work, scope, plan, generator)
    reapply_corrections(rules.weights)
    sort_rules(rules)


@subkernel
def _drop_useless_rule(rules: RuleSet, work: GenerationScratch, scope: FitScope) -> bool:
    weakest = weakest_rule(rules)
    if not (weakest and rules.worth[weakest] < 0):
        return False
    zero_weights(rules, work, scope, weakest)
    rules.weights.status[0]["rules"] -= 1
    relocate(rules, work, scope, rule_count(rules), weakest)
    return True


@subkernel
def _add_rule(
    rules: RuleSet,
    window: Window,
    work: GenerationScratch,
    scope: FitScope,
    plan: GenerationPlan,
    parents: Genomes,
    generator: Generator,
) -> tuple[bool, int]:
    """Returns whether a rule was added, and a rule to revise next, or 0.

    In a full set the new rule replaces the weakest.
    """
    count = rule_count(rules)
    output = neediest_output(work.fit, scope, window, generator)
    worth = _breed(rules, window, work, scope, plan, output, parents, generator)
    any_rule = min(1 + below(generator, count - 1), count - 1)
    full = count == spare_place(rules)
    place = weakest_rule(rules) if full else count
    if not worth > (max(0.0, rules.worth[place]) if full else 0.0):
        return False, any_rule
    twin = twin_of_spare(rules, work, scope, place, place)
    if twin:
        return False, twin
    if full:
        zero_weights(rules, work, scope, place)
    else:
        rules.weights.status[0]["rules"] += 1
    _install(rules, window, work, scope, place)
    return True, any_rule if uniform(generator) < REVISION_RATE else 0


@subkernel
def _revise_rule(
    rules: RuleSet,
    window: Window,
    work: GenerationScratch,
    scope: FitScope,
    plan: GenerationPlan,
    place: int,
    generator: Generator,
) -> None:
    """Take a rule out and let its descendants compete with it, so that its bounds sharpen."""
    batch, sgd = rules.weights.batch, rules.weights.sgd
    output = scope.first + highest(batch[place][scope.first : scope.stop])
    zero_weights(rules, work, scope, place)
    incumbent = worth_after_step(rules, work, scope, place)
    stale = (
        plan.strict
        and support_over_time(work.fit, scope, work.covers[place], output, True) < STAYING_SUPPORT
    )
    # A lone rule has no others to bring in new ideas, so it also competes with newcomers.
    first = 0 if spare_place(rules) == 2 and uniform(generator) < LONE_AFRESH else place
    worth = _breed(
        rules, window, work, scope, plan, output, rules.genomes[first : place + 1], generator
    )
    twin = twin_of_spare(rules, work, scope, place, place)
    if twin:
        for _ in range(NEWCOMER_STEPS):
            refit(rules, work, scope, twin)
        rules.worth[place] = -np.inf
    elif worth > incumbent + REVISION_MARGIN + window.is_long * LONG_REVISION_SHARE * abs(
        incumbent
    ):
        for each in range(scope.stop):
            sgd[spare_place(rules), each] = sgd[place, each]
        _install(rules, window, work, scope, place)
    elif stale:
        rules.worth[place] = -np.inf
    else:
        plan_reinstatement(work.fit, scope)
        make_move(work.fit, scope, work.covers[place], batch, place)


@subkernel
def _merge_rules(
    rules: RuleSet,
    window: Window,
    work: GenerationScratch,
    scope: FitScope,
    plan: GenerationPlan,
    generator: Generator,
) -> None:
    """Try one rule in place of two. This leaves the fit unusable, so it comes last.

    Two weighted rules can stand in for their conjunction, and then neither alone can be improved.
    """
    count, spare, batch = rule_count(rules), spare_place(rules), rules.weights.batch
    first = 1 + int((count - 2) * uniform(generator) ** 3)
    second = first + 1 + int((count - 1 - first) * uniform(generator) ** 3)
    output, fit = scope.first, work.fit
    kept = batch[0, output], batch[first, output], batch[second, output]
    to_beat = total_loss(fit, scope)
    for parent, rule in enumerate((0, first, second)):
        copy_genome(rules.genomes[rule], work.parents[parent])
        if rule:
            to_beat += penalty(fit, scope, batch[rule, output]) + complexity_cost(
                rules.genomes[rule], is_scarce(rules, scope)
            )
            zero_weights(rules, work, scope, rule)
    if _breed(rules, window, work, scope, plan, output, work.parents, generator) > 0:
        for _ in range(MERGER_STEPS):
            refit(rules, work, scope, spare)
        cost = penalty(fit, scope, batch[spare, output]) + complexity_cost(
            rules.genomes[spare], is_scarce(rules, scope)
        )
        if total_loss(fit, scope) + cost < to_beat and not twin_of_spare(
            rules, work, scope, first, second
        ):
            polish(rules.genomes[spare], window, work.scratch)
            relocate(rules, work, scope, spare, first)
            rules.weights.status[0]["rules"] -= 1
            relocate(rules, work, scope, count - 1, second)
            return
    batch[0, output], batch[first, output], batch[second, output] = kept


@subkernel
def _breed(
    rules: RuleSet,
    window: Window,
    work: GenerationScratch,
    scope: FitScope,
    plan: GenerationPlan,
    output: int,
    parents: Genomes,
    generator: Generator,
) -> float:
    """Evolve a rule for the errors of `output`, into the spare place, and return its worth."""
    spare = spare_place(rules)
    draw_sample(work.sample, work.fit, scope, output, generator)
    best = evolve(
        work.population,
        parents,
        window,
        work.sample,
        work.scratch,
        is_scarce(rules, scope),
        generator,
    )
    copy_genome(work.population.genomes[best], rules.genomes[spare])
    cover_window(rules.genomes[spare], window, work.scratch, work.covers[spare])
    for each in range(scope.stop):
        rules.weights.batch[spare, each] = rules.weights.sgd[spare, each] = 0
    rules.quoted_as[spare] = -1
    if not length(rules.genomes[spare]):
        return -np.inf
    if window.is_long:
        support = support_over_time(work.fit, scope, work.covers[spare], output, plan.strict)
        if support < JOINING_SUPPORT:
            return -np.inf
    return worth_after_step(rules, work, scope, spare)


@subkernel
def _install(
    rules: RuleSet, window: Window, work: GenerationScratch, scope: FitScope, place: int
) -> None:
    relocate(rules, work, scope, spare_place(rules), place)
    polish(rules.genomes[place], window, work.scratch)
    for _ in range(NEWCOMER_STEPS):
        refit(rules, work, scope, place)
