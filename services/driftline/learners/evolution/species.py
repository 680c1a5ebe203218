"""All that sets one evolving learner apart from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from driftline.kernels.jit import kernel_for
from driftline.kernels.types import Integers
from driftline.learners.evolution import scratch as workbench
from driftline.learners.evolution import stream
from driftline.learners.evolution.genomes import Genome, Genomes, Scratch, genes_in_use
from driftline.records.conditions import Condition

_TEXTS_KEPT = 8192


class Wording(ABC):
    """Genomes as text and as a snapshot's conditions, and back."""

    def __init__(self, features: list[str], names: dict[float, str]) -> None:
        self.features, self.names = features, names
        self._texts: dict[bytes, str] = {}

    def reasons(self, quoted: Genomes, indexes: Integers) -> list[str | None]:
        """An index of -1 gives None."""
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.clear()
        texts: list[str | None] = [*map(self.text, quoted), None]
        return list(map(texts.__getitem__, indexes.tolist()))

    def text(self, genome: Genome) -> str:
        key = genome.tobytes()
        if key not in self._texts:
            self._texts[key] = self._phrase(_genes(genome)) or "default"
        return self._texts[key]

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
    package: Path  # where its kernels are
    gene: np.dtype[Any]
    max_genes: int
    patience: int  # the search for a new rule ends after this many offspring without a new best
    wording: type[Wording]
    new_scratch: Callable[[int], Scratch]  # for covers of up to this many rows
    is_sound: Callable[[Genomes, int], bool]  # whether kernels can trust these, given the features

    def new_genomes(self, count: int) -> Genomes:
        return np.zeros((count, self.max_genes), self.gene)

    @cached_property
    def process_rows(self) -> Callable[..., int]:
        return kernel_for(self.package, stream.process_rows)

    @cached_property
    def survey_window(self) -> Callable[..., None]:
        return kernel_for(self.package, workbench.survey_window)
