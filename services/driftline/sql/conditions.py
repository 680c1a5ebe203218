"""A rule's conditions as an SQL test, which is false or NULL where the rule does not hold."""

from collections.abc import Iterable
from typing import assert_never

from driftline.records.categories import category_text
from driftline.records.conditions import (
    Absence,
    ArithmeticLeaf,
    Comparison,
    Condition,
    Leaf,
    LogicalLeaf,
    Membership,
    Term,
    Tree,
)
from driftline.sql.dialects import Dialect
from driftline.sql.inputs import Inputs


class ConditionWriter:
    """Writes tests, and tells `inputs` which columns they need."""

    def __init__(self, inputs: Inputs, dialect: Dialect) -> None:
        self._inputs, self._dialect = inputs, dialect

    def all_of(self, conditions: Iterable[Condition | Leaf]) -> str:
        return " AND ".join(map(self._test, conditions))

    def _test(self, test: Condition | Leaf) -> str:
        match test:
            case Comparison():
                bound = self._dialect.number(test.value)
                return f"{self._inputs.alias(test.feature)} {test.op} {bound}"
            case Membership():
                values = filter(None, map(category_text, test.values))
                held = list(filter(self._dialect.can_hold, values))
                listed = ", ".join(map(self._dialect.string, held)) or "NULL"
                return f"{self._inputs.alias(test.feature, held)} IN ({listed})"
            case Absence():
                return f"{self._inputs.alias(test.feature)} IS NULL"
            case Tree():
                return f"({' OR '.join(map(self.all_of, test.branches))})"
            case LogicalLeaf():
                either = f"({' OR '.join(map(self._test, test.tests))})"
                return either if test.op == "any" else f"({either} IS NOT TRUE)"
            case ArithmeticLeaf():
                return self._sum_above(test)
            case _:
                assert_never(test)

    def _sum_above(self, leaf: ArithmeticLeaf) -> str:
        """The terms have the sides and the order that L2GP gives them, so that they round alike."""
        left = [self._term(term) for term in leaf.terms if term.constant > 0]
        right = [self._term(term) for term in leaf.terms if term.constant <= 0]
        sides = [
            " + ".join(left) or "0",
            " + ".join([*right, self._dialect.number(leaf.threshold)]),
        ]
        if any(term.divisor for term in leaf.terms):
            sides = list(map(self._dialect.unless_nan, sides))
        return " > ".join(sides)

    def _term(self, term: Term) -> str:
        """The term without its sign. Dividing by zero gives an infinity, and 0 / 0 nothing."""
        constant = [] if abs(term.constant) == 1 else [self._dialect.number(abs(term.constant))]
        product = " * ".join([*constant, *map(self._inputs.factor, term.factors)])
        if not term.divisor:
            return product
        divisor = self._inputs.factor(term.divisor)
        infinite = f"nullif({product}, 0) * {self._dialect.infinity}"
        return f"CASE WHEN {divisor} = 0 THEN {infinite} ELSE {product} / {divisor} END"
