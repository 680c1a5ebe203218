"""What generators share: a seed, and uniform numbers that do not depend on the chunk size."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from driftline.config.base import Settings
from driftline.kernels.types import Floats, Integers
from driftline.records.schema import FeatureType
from driftline.sources.source import Drift, SourceChunk, type_of

CHUNK_ROWS = 16_384
MAX_DIMENSIONS = 1000
# Of the generators that have times. A Monday.
FIRST_DAY = np.datetime64("2024-01-01")

_CHUNK_DRAWS = 2**20
_DECIMALS = 6


@dataclass(frozen=True, slots=True)
class Draws:
    """The random numbers for a block of rows."""

    rows: Integers  # the row numbers
    for_noise: Floats  # [row]
    uniform: Floats  # [draw, row]


class StreamGenerator(Settings):
    """A synthetic stream. Each row is a function of the options and its row number alone."""

    seed: int = Field(default=0, ge=0, description="Same seed, same rows.")

    @property
    @abstractmethod
    def draws(self) -> int:
        """Uniform numbers per row."""

    @abstractmethod
    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        """A frame for each block, with the target last."""

    def drifts(self, rows: int) -> list[Drift]:
        return []

    def chunks(self, rows: int | None, text_columns: Collection[str]) -> Iterator[SourceChunk]:
        for frame in self.frames(self._blocks(rows)):
            columns: dict[str, FeatureType] = {
                name: "nominal" if name in text_columns else type_of(dtype)
                for name, dtype in frame.schema.items()
            }
            yield SourceChunk(frame, columns)

    def _blocks(self, rows: int | None) -> Iterator[Draws]:
        random = np.random.default_rng(self.seed)
        step = min(CHUNK_ROWS, _CHUNK_DRAWS // self.draws)
        for start in count(0, step) if rows is None else range(0, rows, step):
            size = step if rows is None else min(step, rows - start)
            # Drawn row by row, so that the chunk size changes nothing.
            uniform = random.random((size, self.draws + 1)).T
            yield Draws(np.arange(start, start + size), uniform[0], uniform[1:])


def named(names: Sequence[str], positions: Integers | NDArray[np.bool_]) -> pl.Series:
    return pl.Series(names).gather(positions.astype(np.uint32))


def serials(kind: str, numbers: Integers) -> pl.Series:
    """Keys such as `card-17`, from 1."""
    return f"{kind}-" + pl.Series(numbers + 1).cast(pl.String)


def numbered(features: Floats, target: str, labels: pl.Series | Floats) -> pl.DataFrame:
    """Columns x1, x2, ... and the target."""
    columns = {f"x{number}": values for number, values in enumerate(features, start=1)}
    return pl.DataFrame({**columns, target: labels})


def rounded(numbers: Floats) -> Floats:
    """Round, to keep messages short and hide last-digit differences between CPUs."""
    return np.round(numbers, _DECIMALS)


def gaussian(first: Floats, second: Floats) -> Floats:
    """Box and Muller's standard normal numbers, from two uniform ones each."""
    return np.asarray(np.sqrt(-2 * np.log1p(-first)) * np.cos(2 * np.pi * second))


def dot(left: Floats, right: Floats) -> Floats:
    """The dot product over the first axis, in order: BLAS rounds by the number of rows."""
    return np.asarray(sum(a * b for a, b in zip(left, right, strict=True)))
