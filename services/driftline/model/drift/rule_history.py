"""A learner's rules at its last few inspections, and how two rule sets differ."""

from collections import deque
from collections.abc import Callable

from driftline.learners.contract import Outlines
from driftline.records.drift import RuleOutline

_INSPECTIONS_KEPT = 2
_MOST_RULES = 5

LazyRules = Callable[[], Outlines]


class RuleHistory:
    """The rules at each of the last few inspections."""

    def __init__(self, saved: list[tuple[int, Outlines]]) -> None:
        lazy = ((labels, rules.copy) for labels, rules in saved)
        self._inspections: deque[tuple[int, LazyRules]] = deque(lazy, _INSPECTIONS_KEPT)

    def add(self, labels: int, rules: LazyRules) -> None:
        self._inspections.append((labels, rules))

    def before(self, labels: int) -> LazyRules:
        """The newest rules that are older than `labels`; failing that, the oldest."""
        found: LazyRules = list
        for number, (inspected, rules) in enumerate(self._inspections):
            if number == 0 or inspected <= labels:
                found = rules
        return found

    def saved(self) -> list[tuple[int, Outlines]]:
        return [(labels, rules()) for labels, rules in self._inspections]


def rules_lacking(rules: Outlines, others: Outlines) -> list[RuleOutline]:
    """The first few of `rules` that `others` lack, or hold with another verdict."""
    known = {(text, _verdict(prediction)) for text, prediction in others}
    lacking = [rule for rule in rules if (rule[0], _verdict(rule[1])) not in known]
    return [RuleOutline(text=text, prediction=said) for text, said in lacking[:_MOST_RULES]]


def _verdict(prediction: str | float) -> str | bool:
    return prediction if isinstance(prediction, str) else prediction > 0
