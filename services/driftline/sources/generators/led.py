"""The LED display of Breiman, Friedman, Olshen and Stone (1984)."""

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Integers
from driftline.sources.generators.concepts import ConceptGenerator
from driftline.sources.generators.generator import Draws, named

_LAMPS = 24
_SEGMENTS = "abcdefg"  # clockwise from the top, then the middle
_DIGITS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
_LIT = np.array([[segment in digit for digit in _DIGITS] for segment in _SEGMENTS])
# In each concept, how many segments have changed places with a random lamp.
_SWAPPED = np.array([0, 3, 5, 7])


class Led(ConceptGenerator):
    """A digit on seven faulty lamps among 17 random ones, which change places."""

    concept_count = len(_SWAPPED)

    noise: float = Field(default=0.1, ge=0, le=0.5, description="Share of segments flipped.")

    @property
    def draws(self) -> int:
        return 1 + _LAMPS

    def frame(self, block: Draws, concepts: Integers) -> pl.DataFrame:
        digits, chances = (10 * block.uniform[0]).astype(np.int64), block.uniform[1:]
        lamps, segments = chances < 0.5, len(_SEGMENTS)
        lamps[:segments] = _LIT[:, digits] ^ (chances[:segments] < self.noise)
        swapped = np.arange(segments)[:, None] < _SWAPPED[concepts]
        own, spare = lamps[:segments], lamps[segments : 2 * segments]
        own[:], spare[:] = np.where(swapped, spare, own), np.where(swapped, own, spare)
        columns = {f"lamp_{n}": named(("off", "on"), lamp) for n, lamp in enumerate(lamps, 1)}
        return pl.DataFrame({**columns, "digit": named(list("0123456789"), digits)})
