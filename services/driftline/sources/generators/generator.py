"""What generators share: a seed, label noise, and concepts that take turns."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from driftline.records.schema import FeatureType
from driftline.records.settings import Settings
from driftline.sources.source import Chunk

CHUNK_ROWS = 16_384

Concepts = Sequence[NDArray[np.bool_]]


class Generator(Settings):
    """A two-class stream. Each row is a function of the options and its row number alone."""

    target: ClassVar[str]
    classes: ClassVar[tuple[str, str]]  # where the concept is false, and where it is true
    draws: ClassVar[int]  # uniform numbers per row

    seed: int = Field(default=0, ge=0)
    drift_every: int = Field(
        default=20_000, ge=1, le=10**18, description="Rows between changes to the next concept."
    )
    noise: float = Field(default=0.05, ge=0, le=0.5, description="Share of labels flipped.")

    @abstractmethod
    def examples(self, uniform: NDArray[np.float64]) -> tuple[pl.DataFrame, Concepts]:
        """Features made from `uniform[draw, row]`, and each concept's verdict on them."""

    def chunks(self, rows: int | None, text_columns: Collection[str]) -> Iterator[Chunk]:
        random = np.random.default_rng(self.seed)
        for start in count(0, CHUNK_ROWS):
            size = CHUNK_ROWS if rows is None else min(CHUNK_ROWS, rows - start)
            # Drawn row by row, so that the chunk size changes nothing.
            uniform = random.random((size, self.draws + 1)).T
            features, concepts = self.examples(uniform[1:])
            turn = np.arange(start, start + size) // self.drift_every
            verdicts = np.choose(turn % len(concepts), concepts) ^ (uniform[0] < self.noise)
            frame = features.hstack([named(self.classes, verdicts).alias(self.target)])
            columns: dict[str, FeatureType] = {
                name: "nominal" if dtype == pl.String or name in text_columns else "numeric"
                for name, dtype in frame.schema.items()
            }
            yield Chunk(frame, columns)


def named(names: Sequence[str], positions: NDArray[np.int64] | NDArray[np.bool_]) -> pl.Series:
    return pl.Series(names).gather(positions.astype(np.uint32))
