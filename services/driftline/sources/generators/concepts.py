"""Generators with a few fixed concepts, which take turns."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from driftline.kernels.types import Floats, Integers
from driftline.sources.generators.generator import Draws, StreamGenerator, named
from driftline.sources.source import MAX_ROW, Drift

Verdicts = Sequence[NDArray[np.bool_]]


class ConceptGenerator(StreamGenerator):
    """A generator that changes to its next concept every `drift_every` rows."""

    concept_count: ClassVar[int]

    concept: int = Field(
        default=1, ge=1, description="The first concept; without drift_every, the only one."
    )
    drift_every: int = Field(
        default=20_000, ge=1, le=MAX_ROW, description="Rows between changes to the next concept."
    )

    @model_validator(mode="after")
    def _check_concept(self) -> Self:
        if self.concept > self.concept_count:
            raise ValueError(f"concept must be from 1 to {self.concept_count}")
        return self

    @abstractmethod
    def frame(self, block: Draws, concepts: Integers) -> pl.DataFrame:
        """Make a block's rows, given each row's concept, counting from 0."""

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        for block in blocks:
            turns = self.concept - 1 + block.rows // self._turn_rows
            yield self.frame(block, turns % self.concept_count)

    def drifts(self, rows: int) -> list[Drift]:
        return [Drift(row) for row in range(self._turn_rows, rows, self._turn_rows)]

    @property
    def _turn_rows(self) -> int:
        given = self.model_fields_set
        return MAX_ROW if "concept" in given and "drift_every" not in given else self.drift_every


class BinaryConceptGenerator(ConceptGenerator):
    """A generator whose concepts each decide between two classes."""

    target: ClassVar[str]
    classes: ClassVar[tuple[str, str]]  # where the concept is false, and where it is true

    noise: float = Field(default=0.05, ge=0, le=0.5, description="Share of labels flipped.")

    @abstractmethod
    def examples(self, uniform: Floats) -> tuple[pl.DataFrame, Verdicts]:
        """Features made from `uniform[draw, row]`, and each concept's verdict on them."""

    def frame(self, block: Draws, concepts: Integers) -> pl.DataFrame:
        features, verdicts = self.examples(block.uniform)
        labels = np.choose(concepts, verdicts) ^ (block.for_noise < self.noise)
        return features.hstack([named(self.classes, labels).alias(self.target)])
