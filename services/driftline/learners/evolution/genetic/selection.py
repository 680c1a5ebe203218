"""Who breeds and who is replaced, in a population that is kept in order of fitness."""

from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.random import Generator, below
from driftline.kernels.types import Floats, Integers

TOURNAMENT = 3


class FitnessRanks(NamedTuple):
    """A population's members in order of fitness."""

    members: Integers  # [rank]: fittest first
    fitness: Floats  # [rank]


def new_ranks(size: int) -> FitnessRanks:
    return FitnessRanks(np.zeros(size, np.int64), np.zeros(size))


@subkernel
def clear(ranks: FitnessRanks) -> None:
    for rank in range(len(ranks.members)):
        ranks.members[rank], ranks.fitness[rank] = rank, -np.inf


@subkernel
def tournament(ranks: FitnessRanks, generator: Generator) -> int:
    rank = size = len(ranks.members)
    for _ in range(TOURNAMENT):
        rank = min(rank, below(generator, size))
    return int(ranks.members[rank])


@subkernel
def admit(ranks: FitnessRanks, newcomer: float) -> int:
    """Rank a newcomer's fitness, and return the member that it replaces, or -1.

    Only the weakest is ever replaced, so the elite survives. A newcomer exactly as fit as a
    member is taken for its clone, and refused.
    """
    members, fitness = ranks.members, ranks.fitness
    if not newcomer > fitness[-1]:
        return -1
    place = 0
    for rank in range(len(fitness)):
        place += fitness[rank] > newcomer
    if fitness[place] == newcomer:
        return -1
    replaced: int = members[-1]
    for rank in range(len(fitness) - 1, place, -1):
        members[rank], fitness[rank] = members[rank - 1], fitness[rank - 1]
    members[place], fitness[place] = replaced, newcomer
    return replaced
