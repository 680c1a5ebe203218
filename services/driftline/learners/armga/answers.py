"""A rulebook's recommendations as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftline.kernels.types import Integers
from driftline.learners.armga.formatter import AssociationFormatter
from driftline.records.predictions import Recommendations

# Consecutive rows that one rulebook answered; no formatter if there was none yet.
Stretch = tuple[AssociationFormatter | None, Integers]


def recommendations(stretches: Sequence[Stretch], examples_learned: Integers) -> Recommendations:
    counts = [
        (rules >= 0).sum(axis=1) + (0 if formatter else np.nan) for formatter, rules in stretches
    ]

    def recommend() -> list[list[str] | None]:
        lists: list[list[str] | None] = []
        for (formatter, rules), lengths in zip(stretches, counts, strict=True):
            rows = zip(_formatted(formatter, rules, 0), lengths.tolist(), strict=True)
            lists += [row[:length] if formatter else None for row, length in rows]
        return lists

    def explain() -> list[str | None]:
        return [
            text for formatter, rules in stretches for text in _formatted(formatter, rules[:, 0], 1)
        ]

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


def _formatted(formatter: AssociationFormatter | None, rules: Integers, part: int) -> list[Any]:
    """`rules` with that part of each one's recommendation in its place, and None for -1."""
    texts = np.full(rules.max(initial=-1) + 2, None, object)
    for rule in np.unique(rules[rules >= 0]).tolist() if formatter else ():
        texts[rule] = formatter and formatter.recommendation(rule)[part]
    return list(texts[rules].tolist())
