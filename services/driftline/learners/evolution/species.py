"""All that sets one evolving learner apart from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Integers
from driftline.learners.evolution import scratch, stream
from driftline.learners.evolution.genetic.genomes import Genome, Genomes, Scratch, genes_in_use
from driftline.records.conditions import Condition

_TEXTS_KEPT = 8192


class RuleFormatter(ABC):
    """Genomes as text and as a snapshot's conditions, and back."""

    def __init__(self, features: list[str], names: dict[float, str]) -> None:
        self.features, self.names = features, names
        self._texts: dict[bytes, str] = {}

    def reasons(self, quoted: Genomes, indexes: Integers) -> list[str | None]:
        """The text of the quoted rule at each index, or None for -1."""
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.clear()
        used = np.flatnonzero(np.bincount(indexes + 1)[1:]).tolist()
        texts = np.full(len(quoted) + 1, None)
        for index in used:
            texts[index] = self.text(quoted[index])
        return list(texts[indexes].tolist())

    def text(self, genome: Genome) -> str:
        key = genome.tobytes()
        if not (text := self._texts.get(key)):
            text = self._texts[key] = self._phrase(_genes(genome)) or "default"
        return text

    def conditions(self, genome: Genome) -> list[Condition]:
        return self._conditions(_genes(genome))

    @abstractmethod
    def _phrase(self, genes: list[Any]) -> str: ...

    @abstractmethod
    def _conditions(self, genes: list[Any]) -> list[Condition]: ...

    @abstractmethod
    def genes(self, conditions: list[Condition]) -> list[Any]:
        """The inverse of `conditions`. Raises InputError for those of another learner."""


def _genes(genome: Genome) -> list[Any]:
    genes: list[Any] = genome[genes_in_use(genome)].tolist()
    return genes


@dataclass(frozen=True)
class Species:
    """A kind of genome: its genes, limits and text, and the kernels compiled for it."""

    gene: np.dtype[Any]
    max_genes: int
    patience: int  # the search for a new rule ends after this many offspring without a new best
    formatter: type[RuleFormatter]
    new_scratch: Callable[[int], Scratch]  # for covers of up to this many rows
    is_sound: Callable[[Genomes, int], bool]  # whether kernels can trust these, given the features

    def new_genomes(self, count: int) -> Genomes:
        return np.zeros((count, self.max_genes), self.gene)

    @cached_property
    def process_rows(self) -> Callable[..., None]:
        return kernel(stream.process_rows, self.gene)

    @cached_property
    def measure_window(self) -> Callable[..., None]:
        return kernel(scratch.measure_window, self.gene)
