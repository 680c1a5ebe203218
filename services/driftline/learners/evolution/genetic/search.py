"""The genetic engine: evolve a population of candidate rules and return the fittest."""

from collections.abc import Callable
from typing import NamedTuple

from driftline.kernels.jit import subkernel
from driftline.kernels.random import Generator, below, uniform
from driftline.learners.evolution.fitting.sample import FitnessSample, badly_predicted, gain
from driftline.learners.evolution.fitting.window import Examples, Window
from driftline.learners.evolution.genetic.genomes import (
    Genome,
    Genomes,
    Scratch,
    copy_genome,
    cover_sample,
    cross,
    grow,
    length,
    mutate,
    price,
)
from driftline.learners.evolution.genetic.selection import (
    FitnessRanks,
    admit,
    clear,
    new_ranks,
    tournament,
)

POPULATION = 8
FOUNDERS = 48
MAX_TRIALS = 200
# A revision ends after this many offspring without a new best.
REVISION_PATIENCE = 40
CROSSOVER_RATE = 0.2
HEIR_FOUNDERS = 0.5  # from current rules; the rest are built around a badly predicted example
CROSSED_FOUNDERS = 0.3  # of those heirs; the rest are mutants
# Below this many examples a long rule that fits is probably chance, so prices are doubled but for
# this allowance. Many one-condition rules then take the place of a few long ones.
SCARCE_EXAMPLES = 1024
SCARCE_ALLOWANCE = 0.9


class Population(NamedTuple):
    """The candidate rules of one search."""

    genomes: Genomes  # the last one is the candidate on trial
    ranks: FitnessRanks
    patience: int  # as REVISION_PATIENCE, for a new rule


def new_population(new_genomes: Callable[[int], Genomes], patience: int) -> Population:
    return Population(new_genomes(POPULATION + 1), new_ranks(POPULATION), patience)


@subkernel
def evolve(
    population: Population,
    parents: Genomes,
    window: Window,
    sample: FitnessSample,
    scratch: Scratch,
    scarce: bool,
    generator: Generator,
) -> int:
    """Breed rules, and return the best member. Without the default, all descend from a parent."""
    genomes, ranks, patience = population.genomes, population.ranks, population.patience
    candidate, afresh = genomes[POPULATION], length(parents[0]) == 0
    founders, patience = (FOUNDERS, patience) if afresh else (POPULATION, REVISION_PATIENCE)
    if scarce:  # a longer search would only find what fits these few examples by chance
        patience //= 2
    clear(ranks)
    for member in range(POPULATION):
        copy_genome(parents[0], genomes[member])
    last_gain, example = founders, window.rows[0]
    known = Examples(window.rows[: window.totals[0]["size"]], window.nominal)
    for trial in range(MAX_TRIALS):
        if trial % 4 == 0:
            example = window.rows[badly_predicted(sample, generator)]
        if trial >= founders:
            copy_genome(genomes[tournament(ranks, generator)], candidate)
            if uniform(generator) < CROSSOVER_RATE:
                cross(candidate, genomes[tournament(ranks, generator)], generator)
            else:
                mutate(candidate, example, known, generator)
        elif afresh and uniform(generator) > HEIR_FOUNDERS:
            copy_genome(parents[0], candidate)
            for _ in range(1 + int(uniform(generator) < 0.5)):
                grow(candidate, example, known, generator)
        else:
            copy_genome(parents[below(generator, len(parents))], candidate)
            if len(parents) > 1 and uniform(generator) < CROSSED_FOUNDERS:
                cross(candidate, parents[below(generator, len(parents))], generator)
            elif trial:
                mutate(candidate, example, known, generator)
        if length(candidate) == 0:
            continue
        cover_sample(candidate, window, sample, scratch)
        member = admit(ranks, gain(sample) - complexity_cost(candidate, scarce))
        if member >= 0:
            copy_genome(candidate, genomes[member])
        if member == ranks.members[0]:
            last_gain = max(last_gain, trial)
        if trial > last_gain + patience:
            break
    return int(ranks.members[0])


@subkernel
def complexity_cost(genome: Genome, scarce: bool) -> float:
    usual = price(genome)
    return max(0.0, 2 * usual - SCARCE_ALLOWANCE) if scarce else usual
