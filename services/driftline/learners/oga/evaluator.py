"""The rule-set evaluator: one generation of refitting the rules and challenging one of them."""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import kernel, subkernel
from driftline.learners.contract import Singles
from driftline.learners.evolution.fitting import (
    Fit,
    Scope,
    apply_move,
    favoured_output,
    loss_saved,
    new_fit,
    newton_step,
    start_classification,
    start_regression,
)
from driftline.learners.evolution.randomness import Generator, below, uniform
from driftline.learners.evolution.sample import Sample, draw_sample, new_sample
from driftline.learners.evolution.window import Window, padded, recentre, weigh_examples
from driftline.learners.oga.genome import Genome, copy_genome, cover_all, length, narrow
from driftline.learners.oga.rule_set import RuleSet, move_rule, sort_rules
from driftline.learners.oga.search import Population, evolve, new_population, price
from driftline.learners.oga.thresholds import round_thresholds

HORIZON = 0.5
ENTRY_PRICE = 1.0
REFINE_RATE = 0.1
CHALLENGES = 1
EXACT_WORTH = 0
SWAP_MARGIN = 0.0
RIVAL_STEPS = 3
QUICK_KEPT = 0.5
STAY_WORTH = -1.0


class Workbench(NamedTuple):
    """Scratch space. Nothing in it outlives a generation."""

    covers: Singles  # [rule, slot]
    fit: Fit
    sample: Sample
    population: Population
    kept_default: Singles
    kept_fit: Singles


def new_workbench(window: Window, rules: RuleSet) -> Workbench:
    capacity, features = window.rows.shape
    places, outputs = rules.steady.shape
    return Workbench(
        padded(places, capacity),
        new_fit(capacity, outputs),
        new_sample(capacity, features),
        new_population(),
        np.zeros(outputs),
        padded(outputs, capacity),
    )


@subkernel
def run_generation(
    rules: RuleSet, window: Window, bench: Workbench, regression: bool, generator: Generator
) -> None:
    status = rules.status[0]
    recentre(window)
    scope = measure_fit(rules, window, bench, regression)
    status["unit"] = scope.unit
    if scope.unit == 0 or (status["outputs"] < 2 and not regression):
        return
    # While the steady weights move, the quick ones are held as corrections to them.
    for rule in range(status["rules"]):
        for output in range(scope.stop):
            rules.quick[rule, output] -= rules.steady[rule, output]
    for rule in range(1 if status["rules"] > 1 else 0, status["rules"]):
        cover, weights = bench.covers[rule], rules.steady[rule]
        rules.worth[rule] = newton_step(bench.fit, scope, cover, weights, rules.steady[0])
        if EXACT_WORTH:
            rules.worth[rule] = loss_saved(bench.fit, scope, cover, weights)
        rules.worth[rule] -= price(rules.genomes[rule])
    for _ in range(CHALLENGES):
        _challenge(rules, window, bench, scope, generator)
    for rule in range(status["rules"]):
        for output in range(scope.stop):
            correction = QUICK_KEPT * rules.quick[rule, output]
            rules.quick[rule, output] = rules.steady[rule, output] + correction
    sort_rules(rules)
    if status["rules"] > 1 and rules.worth[status["rules"] - 1] < STAY_WORTH:
        status["rules"] -= 1


@subkernel
def measure_fit(rules: RuleSet, window: Window, bench: Workbench, regression: bool) -> Scope:
    """Fill the workbench's covers and fit from the window and the steady weights."""
    status, fit, size = rules.status[0], bench.fit, window.totals[0]["size"]
    count, outputs = status["rules"], status["outputs"]
    survey_window(rules, window, bench)
    if regression:
        scope = Scope(size, 0, 1, regression, status["unit"])
        unit = start_regression(fit, scope, window, bench.covers, rules.steady, count)
        return Scope(size, 0, 1, regression, unit)
    scope = Scope(size, 1 if outputs == 2 else 0, outputs, regression, 1.0)
    start_classification(fit, scope, window, bench.covers, rules.steady, count)
    return scope


@kernel
def survey_window(rules: RuleSet, window: Window, bench: Workbench) -> None:
    """Fill the workbench's covers and example weights."""
    status, fit = rules.status[0], bench.fit
    weigh_examples(
        window, status["outputs"], len(window.targets) * HORIZON, fit.example_weights, fit.rarity
    )
    for rule in range(status["rules"]):
        _cover_window(rules.genomes[rule], window, bench.covers[rule])


@subkernel
def _cover_window(genome: Genome, window: Window, cover: Singles) -> None:
    size = window.totals[0]["size"]
    cover_all(cover, size)
    for index in range(length(genome)):
        feature = genome[index]["feature"]
        narrow(cover, size, window.columns[feature], genome[index], window.origins[feature])


@subkernel
def _challenge(
    rules: RuleSet, window: Window, bench: Workbench, scope: Scope, generator: Generator
) -> None:
    """Take one rule out, evolve a rival on the errors left, and keep the better of the two."""
    status, fit = rules.status[0], bench.fit
    count, spare = status["rules"], len(rules.worth) - 1
    place, output = count, _needy_output(window, fit, scope, generator)
    if count > 1 and uniform(generator) < REFINE_RATE:
        place = 1 + below(generator, count - 1)
        output = favoured_output(scope, rules.steady[place])
    elif count == spare:
        place = 1
        for rule in range(2, count):
            if rules.worth[rule] < rules.worth[place]:
                place = rule
    to_beat = ENTRY_PRICE
    for each in range(scope.first, scope.stop):
        bench.kept_default[each] = rules.steady[0, each]
        for slot in range(scope.size):
            bench.kept_fit[each, slot] = fit.fitted[each, slot]
    if place < count:
        to_beat = loss_saved(fit, scope, bench.covers[place], rules.steady[place])
        to_beat += SWAP_MARGIN - price(rules.genomes[place])
        apply_move(fit, scope, bench.covers[place])
        for each in range(scope.first, scope.stop):
            rules.steady[0, each] += fit.outside[each]

    size = draw_sample(bench.sample, fit, scope, output, generator)
    challenged = rules.genomes[place if place < count else 0]
    signed = scope.stop > 2
    best = evolve(
        bench.population,
        rules.genomes,
        count,
        challenged,
        window,
        bench.sample,
        size,
        signed,
        generator,
    )
    rival, cover, weights = rules.genomes[spare], bench.covers[spare], rules.steady[spare]
    copy_genome(bench.population.genomes[best], rival)
    round_thresholds(rival, window)
    _cover_window(rival, window, cover)
    for each in range(len(weights)):
        weights[each] = rules.quick[spare, each] = 0
    for _ in range(RIVAL_STEPS):
        newton_step(fit, scope, cover, weights, rules.steady[0])
    rules.worth[spare] = loss_saved(fit, scope, cover, weights) - price(rival)

    if length(rival) and rules.worth[spare] > to_beat:
        rules.quoted_as[spare] = -1
        move_rule(rules, spare, place)
        status["rules"] = max(count, place + 1)
        for slot in range(scope.size):
            bench.covers[place, slot] = cover[slot]
    else:
        for each in range(scope.first, scope.stop):
            rules.steady[0, each] = bench.kept_default[each]
            for slot in range(scope.size):
                fit.fitted[each, slot] = bench.kept_fit[each, slot]


@subkernel
def _needy_output(window: Window, fit: Fit, scope: Scope, generator: Generator) -> int:
    """The class of a recent example that the rules get wrong: each class evolves on its own."""
    if scope.stop <= 2:
        return scope.first
    needy, worst = 0, -1.0
    for _ in range(16):
        slot = below(generator, scope.size)
        label = int(window.targets[slot])
        error = (1 - fit.fitted[label, slot]) * fit.example_weights[slot] / fit.rarity[label]
        if error > worst:
            needy, worst = label, error
    return needy
