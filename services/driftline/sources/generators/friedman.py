"""The first test function of Friedman (1991)."""

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Integers
from driftline.sources.generators.concepts import ConceptGenerator
from driftline.sources.generators.generator import Draws, gaussian, numbered, rounded

_INPUTS = np.array([[0, 1, 2, 3, 4], [3, 5, 1, 0, 2]])  # [concept, term]


class Friedman(ConceptGenerator):
    """Regression: a curved function of five features in ten, whose roles change."""

    concept_count = len(_INPUTS)

    noise: float = Field(
        default=1, ge=0, le=1e6, description="Standard deviation of the noise in the target."
    )

    @property
    def draws(self) -> int:
        return 11

    def frame(self, block: Draws, concepts: Integers) -> pl.DataFrame:
        features = rounded(block.uniform[1:])
        a, b, c, d, e = np.take_along_axis(features, _INPUTS[concepts].T, axis=0)
        exact = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        noise = self.noise * gaussian(block.for_noise, block.uniform[0])
        return numbered(features, "y", rounded(exact + noise))
