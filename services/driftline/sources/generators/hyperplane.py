"""The hyperplane of the IBLStreams manual, and the rotating one of Hulten et al. (2001)."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Floats
from driftline.sources.generators.generator import (
    MAX_DIMENSIONS,
    Draws,
    StreamGenerator,
    dot,
    named,
    numbered,
    rounded,
)

_POWERS = {"distance": 1, "square_distance": 2, "cubic_distance": 3}


class Hyperplane(StreamGenerator):
    """The side of a random hyperplane that a point lies on or, for regression, its distance."""

    mode: Literal["binary", "distance", "square_distance", "cubic_distance"] = Field(
        default="binary", description="binary, distance, square_distance or cubic_distance."
    )
    features: int = Field(default=10, ge=1, le=MAX_DIMENSIONS, description="Dimensions.")
    noise: float = Field(default=0, ge=0, le=0.5, description="Share of labels disturbed.")
    drifting: int = Field(default=2, ge=0, description="Weights that move.")
    step: float = Field(default=0, ge=0, le=1, description="How far they move per row.")
    reversal: float = Field(
        default=0.1, ge=0, le=1, description="Each one's chance per row of turning round."
    )

    @property
    def draws(self) -> int:
        return self.features + 1 + self._moving

    @property
    def _moving(self) -> int:
        return min(self.drifting, self.features)

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        initial = _java_doubles(self.seed, self.features)[:, None]
        # Counted in whole steps, which add up the same wherever a chunk ends.
        travelled = np.zeros((self._moving, 1), np.int64)
        heading = np.ones_like(travelled)
        for block in blocks:
            points, (jolts,), chances = np.split(block.uniform, [self.features, self.features + 1])
            turns = np.where(chances < self.reversal, -1, 1)
            headings = np.hstack([heading, turns]).cumprod(axis=1)
            steps = np.hstack([travelled, headings[:, :-1]]).cumsum(axis=1)
            travelled, heading = steps[:, -1:], headings[:, -1:]
            weights = initial.repeat(len(block.rows), axis=1)
            weights[: self._moving] += self.step * steps[:, :-1]
            yield self._labelled(rounded(points), weights, block.for_noise < self.noise, jolts)

    def _labelled(
        self, points: Floats, weights: Floats, noisy: np.ndarray, jolts: Floats
    ) -> pl.DataFrame:
        if self.mode == "binary":
            above = dot(weights, points - 0.5) >= 0
            return numbered(points, "side", named(("below", "above"), above ^ noisy))
        power, signed = _POWERS[self.mode], 2 * jolts - 1
        # As in the manual, distances are from the parallel hyperplane through the origin.
        exact = (dot(weights, points) / np.sqrt(dot(weights, weights))) ** power
        error = np.copysign((np.abs(signed) * np.sqrt(self.features)) ** power, signed)
        return numbered(points, self.mode, rounded(np.where(noisy, np.abs(exact + error), exact)))


class RotatingHyperplane(Hyperplane):
    """A hyperplane whose weights all wander, with noisy labels."""

    noise: float = Field(default=0.05, ge=0, le=0.5, description="Share of labels disturbed.")
    drifting: int = Field(default=10, ge=0, description="Weights that move.")
    step: float = Field(default=0.001, ge=0, le=1, description="How far they move per row.")


def _java_doubles(seed: int, count: int) -> Floats:
    """What `java.util.Random` draws, so that a seed means the hyperplane that it does in MOA."""
    multiplier, modulus = 0x5DEECE66D, 2**48
    state = (seed ^ multiplier) % modulus
    doubles = np.empty(count)
    for index in range(count):
        high = (state * multiplier + 11) % modulus
        state = (high * multiplier + 11) % modulus
        doubles[index] = ((high >> 22 << 27) + (state >> 21)) / 2**53
    return doubles
