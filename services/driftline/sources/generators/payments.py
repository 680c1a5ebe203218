"""Card payments, among which fraud shows mostly in the past of a card or a merchant."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from driftline.kernels.types import Floats, Integers
from driftline.sources.generators.generator import FIRST_DAY, Draws, StreamGenerator, named, serials
from driftline.sources.source import MAX_ROW, Drift

_DAY, _HOUR, _MINUTE = 86_400, 3600, 60
# Each category's typical price, and the share of its merchants that are online.
_CATEGORIES = {
    "groceries": (28, 0.1),
    "restaurants": (22, 0.2),
    "fuel": (45, 0.0),
    "pharmacy": (16, 0.2),
    "clothing": (52, 0.5),
    "entertainment": (18, 0.7),
    "electronics": (95, 0.6),
    "travel": (120, 0.8),
}
_CHANNELS = ("contactless", "chip", "online")
_CONTACTLESS_LIMIT = 50
# Payments in each hour of the day, relative to the others.
_RHYTHM = (2, 1, 1, 1, 1, 2, 4, 7, 10, 11, 12, 14, 16, 15, 13, 13, 14, 16, 16, 14, 11, 8, 5, 3)
_FAVOURITES, _LOYALTY = 8, 0.75
# Honest payments also come in runs, as on a shopping trip.
_TRIP_SHARE = 0.08
# Each week another merchant's till is compromised, and stays so for this many weeks.
_COMPROMISED_WEEKS = 3
_MERCHANTS_PER_COMPROMISE = 300

# The first is always there. So is the second, and the main attack goes round the last three.
ATTACKS = ("crooked merchants", "stolen cards", "card testing", "cash-outs")


class _Payments(NamedTuple):
    seconds: Floats  # since midnight
    cards: Integers
    merchants: Integers
    amounts: Floats


class Payments(StreamGenerator):
    """Card payments with their times. Rare fraud comes in bursts, and in new ways over time."""

    cards: int = Field(default=2000, ge=10, le=10**7, description="Cards in use.")
    merchants: int = Field(default=300, ge=20, le=10**6, description="Merchants that take them.")
    per_day: int = Field(default=2000, ge=100, le=10**6, description="Payments a day.")
    fraud: float = Field(default=0.01, ge=0, le=0.2, description="Their mean share of fraud.")
    attack_days: int = Field(
        default=20, ge=1, le=MAX_ROW, description="Days until the next kind of attack takes over."
    )

    @property
    def draws(self) -> int:
        return 1  # Unused: each day has random numbers of its own.

    def drifts(self, rows: int) -> list[Drift]:
        every = self.attack_days * self.per_day
        return [Drift(row) for row in range(every, rows, every)]

    def attacks(self, rows: int) -> Integers:
        """For each of the first rows, 0 if it is honest, or else its place in `ATTACKS` from 1."""
        town, days = _Town(self), range(-(-rows // self.per_day))
        return np.concatenate([town.day(day)[-1] for day in days])[:rows]

    def frames(self, blocks: Iterable[Draws]) -> Iterator[pl.DataFrame]:
        town = _Town(self)
        day_of = lru_cache(maxsize=1)(town.day)
        for block in blocks:
            first, skipped = divmod(int(block.rows[0]), self.per_day)
            days = map(day_of, range(first, int(block.rows[-1]) // self.per_day + 1))
            wanted = slice(skipped, skipped + len(block.rows))
            parts = [*zip(*days, strict=True)]
            yield town.frame(*((np.concatenate(p) if p[1:] else p[0])[wanted] for p in parts))


class _Town:
    """The cards and the merchants, and what happens to them on any given day."""

    def __init__(self, options: Payments) -> None:
        self._options = options
        random = np.random.default_rng([options.seed, 0])
        self._activity = _cumulative(random.lognormal(0, 0.7, options.cards))
        self._spending = random.lognormal(0, 0.7, options.cards)
        self._first_favourite = random.integers(0, 2**16, options.cards)
        self._popularity = _cumulative(random.lognormal(0, 1, options.merchants))
        self._favourites = self._popularity.searchsorted(random.random(2**16 + _FAVOURITES))
        self._categories = random.integers(0, len(_CATEGORIES), options.merchants)
        prices, online = np.array(list(_CATEGORIES.values()))[self._categories].T
        self._prices = prices * random.lognormal(0, 0.3, options.merchants)
        self._online = random.random(options.merchants) < online

    def day(self, day: int) -> tuple[Floats, Integers, Integers, Floats, Integers]:
        """Seconds since the first day, cards, merchants, amounts and attacks, in time order."""
        options = self._options
        random = np.random.default_rng([options.seed, 1, day])
        attacks = (self._stolen_cards, self._card_testing, self._cash_outs)
        main = day // options.attack_days % len(attacks)
        expected = options.fraud * options.per_day
        frauds = [
            self._compromised_tills(random, 0.4 * expected, day // 7),
            self._stolen_cards(random, 0.2 * expected),
            attacks[main](random, 0.4 * expected),
        ]
        honest = max(0, options.per_day - sum(len(each.cards) for each in frauds))
        seconds, cards, merchants, amounts = map(
            np.concatenate, zip(self._honest(random, honest), *frauds, strict=True)
        )
        seconds %= _DAY
        order = seconds[: options.per_day].argsort(kind="stable")
        sizes = [honest, *(len(each.cards) for each in frauds)]
        causes = np.repeat([0, 1, 2, 2 + main], sizes)[order]
        return day * _DAY + seconds[order], cards[order], merchants[order], amounts[order], causes

    def frame(
        self, seconds: Floats, cards: Integers, at: Integers, amounts: Floats, attacks: Integers
    ) -> pl.DataFrame:
        instants = (FIRST_DAY + seconds.astype("m8[s]")).astype("M8[ms]")
        amounts = np.maximum(amounts, 0.01).round(2)
        channels = np.where(self._online[at], 2, amounts > _CONTACTLESS_LIMIT)
        return pl.DataFrame(
            {
                "time": pl.Series(instants).dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
                "card_id": serials("card", cards),
                "merchant_id": serials("merchant", at),
                "category": named(list(_CATEGORIES), self._categories[at]),
                "channel": named(_CHANNELS, channels),
                "amount": amounts,
                "is_fraud": (attacks > 0).astype(np.int64),
            }
        )

    def _honest(self, random: np.random.Generator, count: int) -> _Payments:
        seconds, cards = _times(random, count), self._activity.searchsorted(random.random(count))
        trips = int(_TRIP_SHARE * count)
        earlier = random.integers(trips, count, trips) if trips else np.empty(0, np.int64)
        seconds[:trips] = seconds[earlier] + random.exponential(45 * _MINUTE, trips)
        cards[:trips] = cards[earlier]
        favourite = self._first_favourite[cards] + random.integers(0, _FAVOURITES, count)
        loyal = random.random(count) < _LOYALTY
        merchants = np.where(loyal, self._favourites[favourite], self._anywhere(random, count))
        return _Payments(seconds, cards, merchants, self._usual(random, cards, merchants))

    def _compromised_tills(self, random: np.random.Generator, mean: float, week: int) -> _Payments:
        """A few merchants charge any card an ordinary amount. Only their chargebacks tell."""
        options, count = self._options, random.poisson(mean)
        each_week = max(1, options.merchants // _MERCHANTS_PER_COMPROMISE)
        tills = [
            np.random.default_rng([options.seed, 2, week + age]).integers(
                0, options.merchants, each_week
            )
            for age in range(_COMPROMISED_WEEKS)
        ]
        merchants = random.choice(np.concatenate(tills), count)
        cards = self._activity.searchsorted(random.random(count))
        return _Payments(
            _times(random, count), cards, merchants, self._usual(random, cards, merchants)
        )

    def _stolen_cards(self, random: np.random.Generator, mean: float) -> _Payments:
        """A thief pays at one merchant after another, and more than the card's owner would."""
        thieves, seconds = _bursts(random, mean, size=6, gap=12 * _MINUTE)
        cards = random.integers(0, self._options.cards, len(thieves))[thieves]
        merchants = self._anywhere(random, len(cards))
        return _Payments(seconds, cards, merchants, 2.5 * self._usual(random, cards, merchants))

    def _card_testing(self, random: np.random.Generator, mean: float) -> _Payments:
        """A script tries a list of card numbers at one merchant, for smallish amounts."""
        scripts, seconds = _bursts(random, mean, size=12, gap=40)
        online = np.flatnonzero(self._online) if self._online.any() else np.arange(1)
        merchants = random.choice(online, len(scripts))[scripts]
        cards = random.integers(0, self._options.cards, len(scripts))
        return _Payments(seconds, cards, merchants, random.lognormal(2.2, 0.6, len(cards)))

    def _cash_outs(self, random: np.random.Generator, mean: float) -> _Payments:
        """One card pays one accomplice again and again, hours apart, for much the same amount."""
        pairs, seconds = _bursts(random, mean, size=4, gap=1.5 * _HOUR)
        cards = random.integers(0, self._options.cards, len(pairs))
        merchants = random.integers(0, self._options.merchants, len(pairs))
        amounts = 3 * self._usual(random, cards, merchants)[pairs]
        amounts *= random.uniform(0.9, 1.1, len(pairs))
        return _Payments(seconds, cards[pairs], merchants[pairs], amounts)

    def _anywhere(self, random: np.random.Generator, count: int) -> Integers:
        return self._popularity.searchsorted(random.random(count))

    def _usual(self, random: np.random.Generator, cards: Integers, merchants: Integers) -> Floats:
        scatter = random.lognormal(0, 0.45, len(cards))
        return np.asarray(self._spending[cards] * self._prices[merchants] * scatter)


def _bursts(
    random: np.random.Generator, mean: float, size: int, gap: float
) -> tuple[Integers, Floats]:
    """Payments in bursts: each one's burst, from 0, and its time. The arguments are means."""
    sizes = 2 + random.poisson(size - 2, random.poisson(mean / size))
    bursts = np.repeat(np.arange(len(sizes)), sizes)
    elapsed = random.exponential(gap, len(bursts)).cumsum()
    return bursts, (_times(random, len(sizes)) - elapsed[sizes.cumsum() - sizes])[bursts] + elapsed


def _times(random: np.random.Generator, count: int) -> Floats:
    """Seconds since midnight, by the rhythm of a day."""
    shares = np.append(0, _cumulative(np.array(_RHYTHM, float)))
    return np.asarray(np.interp(random.random(count), shares, _HOUR * np.arange(len(shares))))


def _cumulative(weights: Floats) -> Floats:
    """Shares that rise to exactly 1, in which `searchsorted` draws by weight."""
    sums = weights.cumsum()
    return np.asarray(sums / sums[-1])
