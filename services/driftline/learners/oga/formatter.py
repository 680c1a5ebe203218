"""OGA's genomes as text and as a snapshot's conditions, and back."""

from typing import Any

from driftline.errors import InputError
from driftline.learners.evolution.species import RuleFormatter
from driftline.learners.oga.genome import ABOVE, AMONG, AT_MOST, MAX_SET, MISSING
from driftline.learners.quoting import exact, listed, quoted
from driftline.records.categories import category_code, category_name
from driftline.records.conditions import Absence, Comparison, Condition, Membership

_OP_TEXT = {ABOVE: ">", AT_MOST: "<=", AMONG: "in", MISSING: "is missing"}
_OP_CODES = {text: code for code, text in _OP_TEXT.items()}


class OgaFormatter(RuleFormatter):
    """Conjunctions as text and as a snapshot's conditions."""

    def _phrase(self, genes: list[Any]) -> str:
        return " and ".join(_phrase(*test) for test in self._tests(genes))

    def _conditions(self, genes: list[Any]) -> list[Condition]:
        return [_condition(*test) for test in self._tests(genes)]

    def _tests(self, genes: list[Any]) -> list[tuple[str, str, Any]]:
        """Feature, operator and operand, by feature and with a lower bound first."""
        tests = []
        for feature, op, count, values in sorted(genes, key=lambda gene: gene[:2]):
            operand = values[:count].tolist()
            if op == AMONG:
                operand = [sorted(category_name(code, self.names) for code in operand)]
            tests.append((self.features[feature], _OP_TEXT[op], operand[0]))
        return tests

    def genes(self, conditions: list[Condition]) -> list[Any]:
        genes = []
        for condition in conditions:
            if isinstance(condition, Membership) and len(condition.values) <= MAX_SET:
                values = [category_code(value, self.names) for value in condition.values]
            elif isinstance(condition, Comparison | Absence):
                values = [getattr(condition, "value", 0.0)]
            else:
                raise InputError(f"OGA never writes the condition {condition.model_dump_json()}.")
            feature, padding = self.features.index(condition.feature), [0] * (MAX_SET - len(values))
            genes.append((feature, _OP_CODES[condition.op], len(values), values + padding))
        return genes


def _phrase(feature: str, op: str, operand: Any) -> str:
    if op == "is missing":
        return f"{quoted(feature)} {op}"
    return f"{quoted(feature)} {op} {listed(operand) if op == 'in' else exact(operand)}"


def _condition(feature: str, op: Any, operand: Any) -> Condition:
    if op == "in":
        return Membership(feature=feature, op=op, values=operand)
    if op == "is missing":
        return Absence(feature=feature, op=op)
    return Comparison(feature=feature, op=op, value=operand)
