"""The STAGGER concepts of Schlimmer and Granger (1986)."""

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Floats
from driftline.sources.generators.concepts import BinaryConceptGenerator, Verdicts
from driftline.sources.generators.generator import named

_SIZES = ("small", "medium", "large")
_COLOURS = ("red", "green", "blue")
_SHAPES = ("circle", "square", "triangle")


class Stagger(BinaryConceptGenerator):
    """Wanted blocks are small and red, then green or round, then medium or large."""

    target = "wanted"
    classes = ("no", "yes")
    concept_count = 3

    noise: float = Field(default=0, ge=0, le=0.5, description="Share of labels flipped.")

    @property
    def draws(self) -> int:
        return 3

    def examples(self, uniform: Floats) -> tuple[pl.DataFrame, Verdicts]:
        size, colour, shape = (3 * uniform).astype(np.int64)
        features = {
            "size": named(_SIZES, size),
            "colour": named(_COLOURS, colour),
            "shape": named(_SHAPES, shape),
        }
        small, red, green, circle = size == 0, colour == 0, colour == 1, shape == 0
        return pl.DataFrame(features), [small & red, green | circle, ~small]
