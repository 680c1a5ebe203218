"""Shopping baskets in which some products go together, for a season."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Integers
from driftline.sources.formats.baskets import BASKET_COLUMN
from driftline.sources.generators.generator import Draws, StreamGenerator
from driftline.sources.source import MAX_ROW, Drift

# Most popular first.
_PRODUCTS = """milk bread eggs butter coffee apples bananas cheese pasta rice yoghurt
    tomatoes onions chicken potatoes tea juice beer wine crisps chocolate cereal flour sugar
    ham salad lemons olives honey salmon garlic basil mustard sausages charcoal cream berries
    nuts soup candles"""
_NAMES = _PRODUCTS.split()
_HABITS = 10
# The last few habits need two products to set them off.
_PAIRED_HABITS = 2
_TRIP_SHARE = 0.08


class ShoppingBaskets(StreamGenerator):
    """Shoppers' habits, such as buying basil with pasta, change with each season."""

    drift_every: int = Field(default=20_000, ge=1, le=MAX_ROW, description="Rows in a season.")
    strength: float = Field(
        default=0.8, ge=0, le=1, description="How often a habit is followed. 0: none exists."
    )

    @property
    def draws(self) -> int:
        return len(_NAMES) + 2 * _HABITS

    def drifts(self, rows: int) -> list[Drift]:
        return [Drift(row) for row in range(self.drift_every, rows, self.drift_every)]

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        shares = 0.3 / np.arange(1, len(_NAMES) + 1) ** 0.9
        for block in blocks:
            chance, trips, moods = np.split(block.uniform, [len(_NAMES), len(_NAMES) + _HABITS])
            bought = chance < shares[:, None]
            seasons, rows = block.rows // self.drift_every, np.arange(len(block.rows))
            for habit, (cue, second_cue, follower) in enumerate(self._habits(seasons)):
                if habit < _HABITS - _PAIRED_HABITS:
                    second_cue = cue
                trip = trips[habit] < _TRIP_SHARE * (self.strength > 0)
                bought[cue, rows] |= trip
                bought[second_cue, rows] |= trip
                cued = bought[cue, rows] & bought[second_cue, rows]
                bought[follower, rows] |= cued & (moods[habit] < self.strength)
            flags = pl.DataFrame(bought.T, _NAMES, orient="row")
            items = pl.concat_list(pl.when(name).then(pl.lit(name)) for name in _NAMES)
            yield flags.select(items.list.drop_nulls().alias(BASKET_COLUMN))

    def _habits(self, seasons: Integers) -> Integers:
        """[habit, role, row]: products, none of which has two roles in one season."""
        present = range(seasons[0], seasons[-1] + 1)
        orders = [np.random.default_rng([self.seed, s]).permutation(len(_NAMES)) for s in present]
        casts = np.array(orders)[:, : 3 * _HABITS].T.reshape(_HABITS, 3, -1)
        return casts[:, :, seasons - seasons[0]]
