"""Rules as metrics, without a new series for every new rule.

Rules change several times a second, mostly in their numbers. So a rule is cut into short phrases:
the words go in a label, and the number that follows them is the value. The dashboard joins them
again.
"""

import math
import re

from driftline.records.associations import AssociationRule
from driftline.records.snapshot import Snapshot

RANKS = 5
POSITIONS = 16
MAX_PHRASES = 1024
MAX_PHRASE_LENGTH = 200
OMITTED = " … "

# Only spellings that mean the same once Prometheus prints them: not the category 007 or 1.50.
_NUMBER = r"(?<![\w.])-?(?:0|[1-9]\d{0,14})(?:\.\d{0,20}[1-9])?(?:e[-+]\d\d)?(?![\w.])"
# No phrase spans two conditions or two categories: their combinations would fill the phrasebook.
_BREAK = re.compile(rf"({_NUMBER})|(?<= if )|(?=, | and | or | => )")

Phrase = tuple[str, float]


class Phrasebook:
    """Splits rules into phrases, of which it admits a fixed number. The rest show as omitted."""

    def __init__(self) -> None:
        self._known = {"", OMITTED}

    def top_rules(self, snapshot: Snapshot) -> dict[tuple[int, int, str], float]:
        """By rank, position and words, the number that follows, or NaN if none does."""
        series = {}
        for rank, rule in enumerate(snapshot.rules[:RANKS], 1):
            sentence = rule.text
            if not isinstance(rule, AssociationRule):
                answer = rule.prediction
                sentence = f"{answer if isinstance(answer, str) else f'{answer:.4g}'} if {sentence}"
            for position, (words, number) in enumerate(_phrases(sentence), 1):
                series[rank, position, self._admit(words)] = number
        return series

    def _admit(self, words: str) -> str:
        if len(self._known) < MAX_PHRASES and len(words) <= MAX_PHRASE_LENGTH:
            self._known.add(words)
        return words if words in self._known else OMITTED


def _phrases(sentence: str) -> list[Phrase]:
    """A rule as exactly POSITIONS phrases, so that a query need not ask which exist."""
    parts = [*_BREAK.split(sentence), None]
    phrases = [
        (words or "", float(number or "nan"))
        for words, number in zip(parts[::2], parts[1::2], strict=True)
        if words or number
    ]
    if len(phrases) > POSITIONS:
        phrases[POSITIONS - 1 :] = [(OMITTED, math.nan)]
    return phrases + [("", math.nan)] * (POSITIONS - len(phrases))
