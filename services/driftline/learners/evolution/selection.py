"""Who breeds and who is replaced."""

from driftline.learners.compiling import subkernel
from driftline.learners.contract import Floats
from driftline.learners.evolution.randomness import Generator, below

TOURNAMENT = 3


@subkernel
def tournament(fitness: Floats, size: int, generator: Generator) -> int:
    winner = below(generator, size)
    for _ in range(TOURNAMENT - 1):
        rival = below(generator, size)
        if fitness[rival] > fitness[winner]:
            winner = rival
    return winner


@subkernel
def fittest(fitness: Floats, size: int) -> int:
    best = 0
    for member in range(1, size):
        if fitness[member] > fitness[best]:
            best = member
    return best


@subkernel
def displaced_by(fitness: Floats, size: int, newcomer: float) -> int:
    """The weakest member if the newcomer beats it, else -1. So the elite always survives.

    A newcomer exactly as fit as a member is taken for its clone, and refused.
    """
    weakest = 0
    for member in range(size):
        if fitness[member] == newcomer:
            return -1
        if fitness[member] < fitness[weakest]:
            weakest = member
    return weakest if newcomer > fitness[weakest] else -1
