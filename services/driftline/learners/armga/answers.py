"""A rulebook's advice in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftline.kernels.types import Integers
from driftline.learners.armga.wording import Wording
from driftline.records.predictions import Recommendations

# Consecutive rows that one rulebook answered; no wording if there was none yet.
Stretch = tuple[Wording | None, Integers]


def recommendations(stretches: Sequence[Stretch], examples_learned: Integers) -> Recommendations:
    counts = [(rules >= 0).sum(axis=1) + (0 if words else np.nan) for words, rules in stretches]

    def recommend() -> list[list[str] | None]:
        lists: list[list[str] | None] = []
        for (words, rules), lengths in zip(stretches, counts, strict=True):
            rows = zip(_worded(words, rules, 0), lengths.tolist(), strict=True)
            lists += [row[:length] if words else None for row, length in rows]
        return lists

    def explain() -> list[str | None]:
        return [text for words, rules in stretches for text in _worded(words, rules[:, 0], 1)]

    rows = len(examples_learned)
    return Recommendations(
        classes=[],
        probabilities=np.empty((rows, 0)),
        raw=np.concatenate([np.empty(0), *counts]),
        classes_known=np.zeros(rows, np.int64),
        examples_learned=examples_learned,
        explain=explain,
        recommend=recommend,
    )


def _worded(words: Wording | None, rules: Integers, part: int) -> list[Any]:
    """`rules` with that part of each one's recommendation in its place, and None for -1."""
    texts = np.full(rules.max(initial=-1) + 2, None, object)
    for rule in np.unique(rules[rules >= 0]).tolist() if words else ():
        texts[rule] = words and words.recommendation(rule)[part]
    return list(texts[rules].tolist())
