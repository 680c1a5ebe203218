"""The random radial basis functions of Bifet, Holmes, Pfahringer, Kirkby and Gavaldà (2009)."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Floats
from driftline.records.schema import MAX_CLASSES
from driftline.sources.generators.generator import (
    MAX_DIMENSIONS,
    Draws,
    StreamGenerator,
    dot,
    gaussian,
    named,
    numbered,
    rounded,
)


class RandomRbf(StreamGenerator):
    """Blobs of random class, size and spread, which may move."""

    features: int = Field(default=10, ge=1, le=MAX_DIMENSIONS, description="Dimensions.")
    classes: int = Field(default=2, ge=2, le=MAX_CLASSES, description="Classes to draw from.")
    centroids: int = Field(default=50, ge=1, le=10_000, description="Blobs.")
    speed: float = Field(default=0, ge=0, le=1, description="How far each blob moves per row.")

    @property
    def draws(self) -> int:
        return 1 + 2 * (1 + self.features)

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        random = np.random.default_rng([self.seed, 1])
        starts = random.random((self.features, self.centroids))
        headings = _unit(random.normal(size=starts.shape))
        classes = random.integers(self.classes, size=self.centroids)
        weights, spreads = random.random((2, self.centroids))
        bounds = weights.cumsum()
        names = [f"class_{number}" for number in range(1, self.classes + 1)]
        for block in blocks:
            blob = bounds[:-1].searchsorted(block.uniform[0] * bounds[-1])
            normal = gaussian(block.uniform[1::2], block.uniform[2::2])
            unbounded = starts[:, blob] + headings[:, blob] * (self.speed * block.rows)
            centres = 1 - np.abs(unbounded % 2 - 1)  # bounced off the walls of the unit cube
            points = centres + _unit(normal[1:]) * (normal[0] * spreads[blob])
            yield numbered(rounded(points), "class", named(names, classes[blob]))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(dot(vectors, vectors))
