"""The genetic engine: evolve a population of candidate rules and return the fittest."""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import inline_subkernel, subkernel
from driftline.learners.evolution.randomness import Generator, below, uniform
from driftline.learners.evolution.sample import Sample, badly_predicted, gain, gather
from driftline.learners.evolution.selection import (
    Standings,
    admit,
    clear,
    new_standings,
    tournament,
)
from driftline.learners.evolution.window import Window
from driftline.learners.oga.genome import (
    UNUSED,
    Genome,
    Genomes,
    copy_genome,
    cover_all,
    length,
    narrow,
    new_genomes,
)
from driftline.learners.oga.variation import add_condition, cross, mutate

POPULATION = 8
FOUNDERS = 48
MAX_TRIALS = 200
# The search ends after this many offspring without a new best.
PATIENCE = 60
REVISION_PATIENCE = 20
CROSSOVER_RATE = 0.2
MUTANT_FOUNDERS = 0.5  # the rest are built around a badly predicted example
# The loss that a condition, and each further category in it, must save to be worth reading.
CONDITION_PRICE = 0.5
CATEGORY_PRICE = 0.2


class Population(NamedTuple):
    genomes: Genomes  # the last one is the candidate on trial
    standings: Standings


def new_population() -> Population:
    return Population(new_genomes(POPULATION + 1), new_standings(POPULATION))


@subkernel
def evolve(
    population: Population, parents: Genomes, window: Window, sample: Sample, generator: Generator
) -> int:
    """Returns the best member. Unless the default rule is among `parents`, all descend from one."""
    genomes, standings = population
    candidate, afresh = genomes[POPULATION], length(parents[0]) == 0
    founders, patience = (FOUNDERS, PATIENCE) if afresh else (POPULATION, REVISION_PATIENCE)
    clear(standings)
    for member in range(POPULATION):
        genomes[member, 0]["op"] = UNUSED
    last_gain, example = founders, window.rows[0]
    for trial in range(MAX_TRIALS):
        if trial % 4 == 0:
            example = window.rows[badly_predicted(sample, generator)]
        if trial >= founders:
            copy_genome(genomes[tournament(standings, generator)], candidate)
            if uniform(generator) < CROSSOVER_RATE:
                cross(candidate, genomes[tournament(standings, generator)], generator)
            else:
                mutate(candidate, window, example, generator)
        elif afresh and uniform(generator) > MUTANT_FOUNDERS:
            copy_genome(parents[0], candidate)
            for _ in range(1 + int(uniform(generator) < 0.5)):
                add_condition(candidate, window, example, generator)
        else:
            copy_genome(parents[below(generator, len(parents))], candidate)
            if trial:
                mutate(candidate, window, example, generator)
        member = admit(standings, _fitness(candidate, window, sample))
        if member >= 0:
            copy_genome(candidate, genomes[member])
        if member == standings.members[0]:
            last_gain = max(last_gain, trial)
        if trial > last_gain + patience:
            break
    return int(standings.members[0])


@inline_subkernel
def _fitness(genome: Genome, window: Window, sample: Sample) -> float:
    conditions, size = length(genome), sample.summary[0]["size"]
    if conditions == 0:
        return -np.inf
    cover_all(sample.cover, size)
    for index in range(conditions):
        feature = genome[index]["feature"]
        gather(sample, window, feature)
        narrow(sample.cover, size, sample.columns[feature], genome[index], window.origins[feature])
    return gain(sample) - price(genome)


@subkernel
def price(genome: Genome) -> float:
    total = 0.0
    for index in range(length(genome)):
        total += CONDITION_PRICE + CATEGORY_PRICE * (genome[index]["count"] - 1)
    return total
