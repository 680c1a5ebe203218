"""The structure of a rule in a snapshot. A missing value fails every test but `is missing`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from driftline.records.categories import MAX_CATEGORY_LENGTH
from driftline.records.schema import FeatureType

# A feature, and the type that it must have; None if either will do.
Use = tuple[str, FeatureType | None]


Category = Annotated[str, Field(min_length=1, max_length=MAX_CATEGORY_LENGTH)]


class SnapshotPart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Comparison(SnapshotPart):
    feature: str
    op: Literal[">", "<="]
    value: float

    def uses(self) -> Iterator[Use]:
        yield self.feature, "numeric"


class Membership(SnapshotPart):
    feature: str
    op: Literal["in"]
    values: list[Category] = Field(min_length=1)

    def uses(self) -> Iterator[Use]:
        yield self.feature, "nominal"


class Absence(SnapshotPart):
    feature: str
    op: Literal["is missing"]

    def uses(self) -> Iterator[Use]:
        yield self.feature, None


class Term(SnapshotPart):
    """The constant times the factors, over the divisor if there is one."""

    constant: float
    factors: list[str] = Field(min_length=1)
    divisor: str | None = None


class ArithmeticLeaf(SnapshotPart):
    """Holds when the terms add up to more than the threshold."""

    op: Literal["sum above"]
    terms: list[Term] = Field(min_length=1)
    threshold: float

    def uses(self) -> Iterator[Use]:
        for term in self.terms:
            yield from (
                (name, "numeric") for name in (*term.factors, *filter(None, [term.divisor]))
            )


class LogicalLeaf(SnapshotPart):
    """Holds when any of the tests does, or when none does."""

    op: Literal["any", "none"]
    tests: list[Annotated[Membership | Absence, Field(discriminator="op")]] = Field(min_length=1)

    def uses(self) -> Iterator[Use]:
        for test in self.tests:
            yield from test.uses()


Leaf = Annotated[ArithmeticLeaf | LogicalLeaf, Field(discriminator="op")]


class Tree(SnapshotPart):
    """L2GP's two-layered tree. It holds when every leaf of some branch does."""

    op: Literal["tree"]
    branches: list[Annotated[list[Leaf], Field(min_length=1)]] = Field(min_length=1)

    def uses(self) -> Iterator[Use]:
        for branch in self.branches:
            for leaf in branch:
                yield from leaf.uses()


Condition = Annotated[Comparison | Membership | Absence | Tree, Field(discriminator="op")]
