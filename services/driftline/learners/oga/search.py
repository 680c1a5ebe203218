"""The genetic engine: evolve a population of candidate rules and return the fittest."""

from typing import NamedTuple

import numpy as np

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Floats
from driftline.learners.evolution.randomness import Generator, below, uniform
from driftline.learners.evolution.sample import Sample, badly_predicted, gain, gather
from driftline.learners.evolution.selection import displaced_by, fittest, tournament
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

POPULATION = 16
FOUNDERS = 48
OFFSPRING = 150
CROSSOVER_RATE = 0.2
INHERITED_FOUNDERS = 0.25
# What each condition must save in loss to be worth reading.
CONDITION_PRICE = 0.5


class Population(NamedTuple):
    genomes: Genomes  # the last one is the candidate being tried
    fitness: Floats


def new_population() -> Population:
    return Population(new_genomes(POPULATION + 1), np.zeros(POPULATION))


@subkernel
def evolve(
    population: Population,
    rules: Genomes,
    rule_count: int,
    challenged: Genome,
    window: Window,
    sample: Sample,
    size: int,
    signed: bool,
    generator: Generator,
) -> int:
    """Founders come from badly predicted examples and current rules. Returns the best member."""
    genomes, fitness = population
    candidate = genomes[POPULATION]
    for member in range(POPULATION):
        fitness[member] = -np.inf
        for index in range(len(candidate)):
            genomes[member, index]["op"] = UNUSED
    example = window.rows[badly_predicted(sample, size, generator, signed)]
    for trial in range(FOUNDERS + OFFSPRING):
        if trial % 4 == 3:
            example = window.rows[badly_predicted(sample, size, generator, signed)]
        if trial == 0:
            copy_genome(challenged, candidate)
        elif trial >= FOUNDERS:
            copy_genome(genomes[tournament(fitness, POPULATION, generator)], candidate)
            if uniform(generator) < CROSSOVER_RATE:
                cross(candidate, genomes[tournament(fitness, POPULATION, generator)], generator)
            else:
                mutate(candidate, window, example, generator)
        elif uniform(generator) < INHERITED_FOUNDERS:
            copy_genome(rules[below(generator, rule_count)], candidate)
            mutate(candidate, window, example, generator)
        else:
            copy_genome(rules[0], candidate)
            for _ in range(1 + below(generator, 2)):
                add_condition(candidate, window, example, generator)
        score = _fitness(candidate, window, sample, size)
        member = displaced_by(fitness, POPULATION, score)
        if member >= 0:
            copy_genome(candidate, genomes[member])
            fitness[member] = score
    return fittest(fitness, POPULATION)


@subkernel
def _fitness(genome: Genome, window: Window, sample: Sample, size: int) -> float:
    conditions = length(genome)
    if conditions == 0:
        return -np.inf
    cover_all(sample.cover, size)
    for index in range(conditions):
        feature = genome[index]["feature"]
        gather(sample, size, window, feature)
        narrow(sample.cover, size, sample.columns[feature], genome[index], window.origins[feature])
    return gain(sample, size) - price(genome)


@subkernel
def price(genome: Genome) -> float:
    total = 0.0
    for index in range(length(genome)):
        total += CONDITION_PRICE * (0.6 + 0.4 * genome[index]["count"])
    return total
