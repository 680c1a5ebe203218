"""The `history` block of a config, and its limits. This loads no kernel."""

from collections.abc import Hashable, Sequence
from typing import Self

from pydantic import Field, model_validator

from driftline.config.base import Settings
from driftline.config.durations import Duration, milliseconds
from driftline.errors import MistakeAt

MAX_WINDOWS = MAX_FOLLOWED = MAX_PAIRS = 8
MAX_ENTITIES = 16
MIN_KEYS, MAX_KEYS = 128, 20_000_000
USUAL_FOLLOWED = 4


class HistoryOptions(Settings):
    """What is remembered of each `entity` feature, and of the whole stream."""

    windows: tuple[Duration, ...] = Field(
        default=("1h", "1d", "7d", "30d"),
        min_length=1,
        max_length=MAX_WINDOWS,
        description="How fast the past fades. A record that is one window old weighs 1/e.",
    )
    of: tuple[str, ...] | None = Field(
        default=None,
        max_length=MAX_FOLLOWED,
        description="The numeric features whose mean each entity follows. By default the first "
        f"{USUAL_FOLLOWED} by name.",
    )
    pairs: tuple[tuple[str, ...], ...] = Field(
        default=(),
        max_length=MAX_PAIRS,
        description="Two entity or nominal features each, whose combinations are keys too.",
    )
    max_keys: int = Field(
        default=1_000_000,
        ge=MIN_KEYS,
        le=MAX_KEYS,
        description="Keys that a shard remembers, of all features together. The longest unseen is "
        "evicted first.",
    )

    @model_validator(mode="after")
    def _check_lists(self) -> Self:
        if any(len(pair) != 2 or pair[0] == pair[1] for pair in self.pairs):
            raise MistakeAt("pairs", "each must name two different features, as in [[card, shop]]")
        _refuse_repeats("windows", "a length", [*map(milliseconds, self.windows)])
        _refuse_repeats("of", "a feature", self.of or ())
        _refuse_repeats("pairs", "a pair", [*map(frozenset, self.pairs)])
        return self

    @property
    def window_milliseconds(self) -> dict[str, int]:
        """Each window's length, shortest first."""
        return {name: milliseconds(name) for name in sorted(self.windows, key=milliseconds)}


def _refuse_repeats(key: str, what: str, items: Sequence[Hashable]) -> None:
    if len(set(items)) < len(items):
        raise MistakeAt(key, f"lists {what} twice")
