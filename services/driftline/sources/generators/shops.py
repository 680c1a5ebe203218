"""The daily sales of a chain of shops."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from pydantic import Field

from driftline.sources.generators.generator import (
    FIRST_DAY,
    Draws,
    StreamGenerator,
    gaussian,
    named,
    serials,
)
from driftline.sources.source import MAX_ROW, Drift

# Each kind of location's sales from Monday to Sunday, relative to its mean.
_WEEKS = {
    "high street": (0.85, 0.85, 0.9, 1.0, 1.2, 1.5, 0.7),
    "mall": (0.7, 0.7, 0.75, 0.85, 1.1, 1.6, 1.3),
    "offices": (1.2, 1.3, 1.3, 1.3, 1.1, 0.5, 0.3),
}
_PROMOTED_SHARE, _PROMOTION_LIFT = 0.1, 1.3
_SEASON_DAYS = (90, 365)


class Shops(StreamGenerator):
    """Regression: the daily sales of shops that differ widely in size, with a weekly rhythm."""

    shops: int = Field(default=200, ge=1, le=10**6, description="Rows a day.")
    noise: float = Field(
        default=0.1, ge=0, le=1, description="Standard deviation, as a share of a shop's level."
    )
    halve_day: int | None = Field(
        default=None, ge=0, le=MAX_ROW, description="From this day on, some shops sell half."
    )
    halved: float = Field(default=0.2, ge=0, le=1, description="The share of shops that do.")

    @property
    def draws(self) -> int:
        return 2

    def drifts(self, rows: int) -> list[Drift]:
        row = (self.halve_day or 0) * self.shops
        return [Drift(row)] if self.halved and 0 < row < rows else []

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        random = np.random.default_rng([self.seed, 0])
        sizes = random.lognormal(np.log(400), 1.1, self.shops)
        locations = random.integers(0, len(_WEEKS), self.shops)
        quirks = random.lognormal(0, 0.08, (self.shops, 7))
        weeks = np.array(list(_WEEKS.values()))[locations] * quirks
        # Each shop's level also swings slowly, by a season of its own.
        swings, phases = random.uniform(0, 0.2, self.shops), random.random(self.shops)
        periods = random.uniform(*_SEASON_DAYS, self.shops)
        halves = random.permutation(self.shops) < round(self.halved * self.shops)
        for block in blocks:
            day, shop = np.divmod(block.rows, self.shops)
            promoted = block.uniform[0] < _PROMOTED_SHARE
            season = 1 + swings[shop] * np.sin(2 * np.pi * (day / periods[shop] + phases[shop]))
            level = sizes[shop] * weeks[shop, day % 7] * season
            level[promoted] *= _PROMOTION_LIFT
            if self.halve_day is not None:
                level[halves[shop] & (day >= self.halve_day)] /= 2
            sales = level * (1 + self.noise * gaussian(block.for_noise, block.uniform[1]))
            yield pl.DataFrame(
                {
                    "time": pl.Series(FIRST_DAY + day.astype("m8[D]")).dt.to_string("%Y-%m-%d"),
                    "shop_id": serials("shop", shop),
                    "location": named(list(_WEEKS), locations[shop]),
                    "promotion": named(["no", "yes"], promoted),
                    "sales": np.maximum(sales, 0).round(2),
                }
            )
