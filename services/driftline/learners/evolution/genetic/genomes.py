"""What the engine asks of a genome. OGA and L2GP each answer for their own kind of gene.

A genome is an array of genes, records with an `op` field, in which the UNUSED ones come last. The
functions marked `@per_gene` are compiled to the implementation for that array's dtype.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import per_gene, subkernel
from driftline.kernels.random import Generator
from driftline.kernels.types import Floats
from driftline.learners.evolution.fitting.covers import ColumnView, Cover
from driftline.learners.evolution.fitting.sample import FitnessSample
from driftline.learners.evolution.fitting.window import Examples, Window

UNUSED = 0

Genome = NDArray[Any]  # [gene]
Genomes = NDArray[Any]  # [rule, gene]
Scratch = Any  # buffers of the species' own choosing


@subkernel
def length(genome: Genome) -> int:
    count = 0
    while count < len(genome) and genome[count]["op"] != UNUSED:
        count += 1
    return count


@subkernel
def copy_genome(source: Genome, target: Genome) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def genes_in_use(genomes: Genomes) -> NDArray[np.bool_]:
    return genomes["op"].astype(np.bool_)


@subkernel
def fill(array: Any, size: int, value: float) -> None:
    for index in range(size):
        array[index] = value


@per_gene
def cover_columns(genome: Genome, table: ColumnView, scratch: Scratch, cover: Cover) -> None:
    """Mark the rows that the rule holds for."""


@subkernel
def cover_window(genome: Genome, window: Window, scratch: Scratch, cover: Cover) -> None:
    table = ColumnView(window.columns, window.totals[0]["size"], window.origins)
    cover_columns(genome, table, scratch, cover)


@per_gene
def cover_sample(genome: Genome, window: Window, sample: FitnessSample, scratch: Scratch) -> None:
    """Fit any constants that variation has left unsettled, and fill `sample.cover`."""


@per_gene
def price(genome: Genome) -> float:
    """The loss that the rule must save to be worth reading."""
    raise NotImplementedError


@per_gene
def grow(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    """Add a condition that sets `example` apart."""


@per_gene
def mutate(genome: Genome, example: Floats, known: Examples, generator: Generator) -> None:
    """Make one random change, guided by a badly predicted `example`."""


@per_gene
def cross(child: Genome, mate: Genome, generator: Generator) -> None:
    """Replace part of `child` with part of `mate`."""


@per_gene
def polish(genome: Genome, window: Window, scratch: Scratch) -> None:
    """Make a winner easier to read, without changing which examples it covers."""
