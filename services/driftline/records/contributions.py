"""What `explain` adds to a prediction."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
from pydantic import BaseModel, ConfigDict, Field


class Contribution(msgspec.Struct, frozen=True, gc=False):
    """A condition that is true of an event, and what it added to the score."""

    condition: str
    weight: float


class PublishedContribution(BaseModel):
    """A condition that is true of the event, and what it added to the score."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    condition: str = Field(description="Written as a `reason` is. `default` holds for any event.")
    weight: float = Field(
        description="What it adds to the number, or to the log odds of `explained_class` against "
        "the likeliest other class."
    )


class Explanations(NamedTuple):
    """Each row's contributions, and the class that they are for. None for a row with no answer."""

    contributions: list[list[Contribution] | None]
    classes: list[str | None]  # None for a number too

    def of_rows(self, rows: list[int]) -> "Explanations":
        return Explanations([self.contributions[n] for n in rows], [self.classes[n] for n in rows])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        whole = cls([], [])
        for part in parts:
            whole.contributions.extend(part.contributions)
            whole.classes.extend(part.classes)
        return whole
