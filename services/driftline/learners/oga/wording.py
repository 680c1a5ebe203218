"""Genomes as text and as a snapshot's conditions, and back."""

from typing import Any

import numpy as np

from driftline.errors import InputError
from driftline.learners import quoting
from driftline.learners.contract import Integers
from driftline.learners.oga.genome import (
    ABOVE,
    AMONG,
    AT_MOST,
    MAX_CONDITIONS,
    MAX_SET,
    MISSING,
    UNUSED,
    Genome,
    Genomes,
)
from driftline.records.categories import category_code, category_name
from driftline.records.snapshot import Absence, Comparison, Condition, Membership

_TEXTS_KEPT = 8192
_OP_TEXT = {ABOVE: ">", AT_MOST: "<=", AMONG: "in", MISSING: "is missing"}
_OP_CODES = {text: code for code, text in _OP_TEXT.items()}


class Wording:
    def __init__(self, features: list[str], names: dict[float, str]) -> None:
        self.features, self.names = features, names
        self._texts: dict[bytes, str] = {}

    def reasons(self, quoted: Genomes, indexes: Integers) -> list[str | None]:
        """An index of -1 gives None."""
        texts: list[str | None] = np.array([*map(self.text, quoted), None], object)[
            indexes
        ].tolist()
        return texts

    def text(self, genome: Genome) -> str:
        key = genome.tobytes()
        if key not in self._texts:
            if len(self._texts) > _TEXTS_KEPT:
                self._texts.clear()
            self._texts[key] = " and ".join(_phrase(*test) for test in self._tests(genome))
        return self._texts[key] or "default"

    def conditions(self, genome: Genome) -> list[Condition]:
        return [_condition(*test) for test in self._tests(genome)]

    def _tests(self, genome: Genome) -> list[tuple[str, str, Any]]:
        """Feature, operator and operand, by feature and with a lower bound first."""
        found = []
        for feature, op, count, values in genome.tolist():
            if op == UNUSED:
                break
            found.append((feature, op, values[:count].tolist()))
        return [
            (
                self.features[feature],
                _OP_TEXT[op],
                self._members(values) if op == AMONG else values[0],
            )
            for feature, op, values in sorted(found)
        ]

    def _members(self, codes: list[float]) -> list[str]:
        return sorted(category_name(code, self.names) for code in codes)

    def write_genome(self, genome: Genome, conditions: list[Condition]) -> None:
        """The inverse of `conditions`."""
        if len(conditions) > MAX_CONDITIONS:
            raise InputError(f"A rule may have at most {MAX_CONDITIONS} conditions.")
        for gene, condition in zip(genome, conditions, strict=False):
            values = [condition.value] if isinstance(condition, Comparison) else [0.0]
            if isinstance(condition, Membership):
                values = [category_code(value, self.names) for value in condition.values]
            if len(values) > MAX_SET:
                raise InputError(f"A condition may list at most {MAX_SET} categories.")
            gene["feature"] = self.features.index(condition.feature)
            gene["op"], gene["count"] = _OP_CODES[condition.op], len(values)
            gene["values"][: len(values)] = values


def _phrase(feature: str, op: str, operand: Any) -> str:
    if op == "in":
        return f"{quoting.quoted(feature)} in {{{', '.join(map(quoting.quoted, operand))}}}"
    if op == "is missing":
        return f"{quoting.quoted(feature)} {op}"
    return f"{quoting.quoted(feature)} {op} {repr(operand).removesuffix('.0')}"


def _condition(feature: str, op: Any, operand: Any) -> Condition:
    if op == "in":
        return Membership(feature=feature, op=op, values=operand)
    if op == "is missing":
        return Absence(feature=feature, op=op)
    return Comparison(feature=feature, op=op, value=operand)
