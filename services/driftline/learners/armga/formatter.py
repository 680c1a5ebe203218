"""Items and rules as text and as a snapshot's structure, and back."""

import math
from collections.abc import Sequence

import numpy as np

from driftline.kernels.types import Integers
from driftline.learners.armga.items import BASKET, KINDS, NUMERIC, Vocabulary
from driftline.learners.armga.judging import FoundRules, ItemCounts
from driftline.learners.armga.rulebook import Rulebook, surest_first
from driftline.learners.quoting import exact, quoted
from driftline.records.associations import AssociationRule, Item
from driftline.records.categories import category_code, category_name
from driftline.records.schema import Schema


def kinds_of(schema: Schema) -> Integers:
    return np.array([KINDS[schema.features[name]] for name in schema.feature_names])


class AssociationFormatter:
    """Association rules as text, each made when it is first asked for."""

    def __init__(
        self, columns: list[str], vocabulary: Vocabulary, rules: Integers, names: dict[float, str]
    ) -> None:
        self._columns, self._vocabulary, self._rules = columns, vocabulary, rules
        self._names = names
        self._worded: dict[int, tuple[str, str]] = {}

    def recommendation(self, rule: int) -> tuple[str, str]:
        """The rule's consequent, and its text."""
        if rule not in self._worded:
            numbers = self._numbers(rule)
            self._worded[rule] = self._text(numbers[-1], in_rule=False), self._rule_text(numbers)
        return self._worded[rule]

    def described(self, found: FoundRules, census: ItemCounts) -> list[AssociationRule]:
        rules = []
        for rule, (hits, covered) in enumerate(found.tallies.tolist()):
            numbers = self._numbers(rule)
            texts = [self._text(number, in_rule=False) for number in numbers]
            described = AssociationRule(
                text=self._rule_text(numbers),
                antecedent=texts[:-1],
                consequent=texts[-1:],
                items=[self._item(number) for number in numbers],
                count=hits,
                support=hits / census.events,
                confidence=hits / covered,
                lift=hits * census.events / (covered * int(census.counts[numbers[-1]])),
                relative_confidence=float(found.fitness[rule]),
            )
            rules.append(described)
        return rules

    def _numbers(self, rule: int) -> list[int]:
        """The antecedent in alphabetical order, then the consequent."""
        consequent, *antecedent = (item for item in self._rules[rule].tolist() if item >= 0)
        return [*sorted(antecedent, key=self._text), consequent]

    def _rule_text(self, numbers: list[int]) -> str:
        *antecedent, consequent = map(self._text, numbers)
        return f"{{{', '.join(antecedent)}}} => {{{consequent}}}"

    def _parts(self, number: int) -> tuple[str, str | None, float | None, float | None]:
        words = self._vocabulary
        feature, code = words.features[number], float(words.codes[number])
        if words.kinds[feature] != NUMERIC:
            return self._columns[feature], category_name(code, self._names), None, None
        ends = [math.inf, *words.cuts[feature].tolist(), math.inf][int(code) : int(code) + 2]
        above, up_to = (None if end == math.inf else end for end in ends)
        return self._columns[feature], None, above, up_to

    def _item(self, number: int) -> Item:
        feature, value, above, up_to = self._parts(number)
        return Item(feature=feature, value=value, above=above, up_to=up_to)

    def _text(self, number: int, in_rule: bool = True) -> str:
        feature, value, above, up_to = self._parts(number)
        if in_rule:
            feature, value = quoted(feature), value and quoted(value)
        if value is not None:
            in_basket = self._vocabulary.kinds[self._vocabulary.features[number]] == BASKET
            return value if in_basket else f"{feature}={value}"
        if up_to is None:
            return f"{feature} is present" if above is None else f"{feature} > {exact(above)}"
        return ("" if above is None else f"{exact(above)} < ") + f"{feature} <= {exact(up_to)}"


def read_rules(
    schema: Schema, rules: Sequence[AssociationRule]
) -> tuple[Rulebook, AssociationFormatter]:
    """A snapshot's rules, ready to recommend from."""
    columns, names = schema.feature_names, dict[float, str]()
    numbers = {item: 0 for rule in rules for item in rule.items}
    ends: dict[str, set[float]] = {name: set() for name in columns}
    for number, item in enumerate(numbers):
        numbers[item] = number
        ends[item.feature] |= {end for end in (item.above, item.up_to) if end is not None}
    cuts = np.full((len(columns), max(map(len, ends.values()))), np.inf)
    for own, found in zip(cuts, ends.values(), strict=True):
        own[: len(found)] = sorted(found)
    features = np.array([columns.index(item.feature) for item in numbers], np.int64)
    codes = [
        category_code(item.value, names)
        if item.value is not None
        else cuts[feature].searchsorted(np.inf if item.up_to is None else item.up_to)
        for item, feature in zip(numbers, features, strict=True)
    ]
    vocabulary = Vocabulary.of(kinds_of(schema), cuts, features, np.array(codes, float))
    table = np.full((len(rules), max((len(rule.items) for rule in rules), default=2)), -1)
    for row, rule in zip(table, rules, strict=True):
        row[: len(rule.items)] = [numbers[item] for item in reversed(rule.items)]
    table = table[surest_first(np.array([rule.confidence for rule in rules]))]
    return Rulebook(vocabulary, table), AssociationFormatter(columns, vocabulary, table, names)
