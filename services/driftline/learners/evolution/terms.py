"""Room for a batch's answers, and the rules behind them as Terms."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from driftline.kernels.types import Integers
from driftline.learners.contract import Terms, TermsOf
from driftline.learners.evolution.memory import RuleOutputBuffers
from driftline.learners.evolution.species import RuleFormatter, Species


def new_buffers(species: Species, rows: int, classes: int, rules: int) -> RuleOutputBuffers:
    """With room for the terms of so many `rules` a row, which is 0 if none are wanted."""
    terms, outputs = rows * rules, max(1, classes)
    return RuleOutputBuffers(
        predictions=np.full(rows, np.nan),
        probabilities=np.zeros((rows, classes)),
        reasons=np.full(rows, -1),
        quoted=np.empty((max(rows, terms), species.max_genes), species.gene),
        quoted_count=np.zeros(1, np.int64),
        defaults=np.zeros((rows if rules else 0, outputs)),
        term_rows=np.empty(terms, np.int64),
        term_rules=np.empty(terms, np.int64),
        term_weights=np.empty((terms, outputs)),
        term_count=np.zeros(1, np.int64),
    )


def reasons_and_terms(
    buffers: RuleOutputBuffers, formatter: RuleFormatter
) -> tuple[Callable[[], list[str | None]], TermsOf | None]:
    quoted = buffers.quoted[: buffers.quoted_count[0]]
    if not len(buffers.defaults):
        return partial(formatter.reasons, quoted, buffers.reasons), None
    # A copy frees the rest of the room. As bytes: numpy copies a structured array field by field.
    word = partial(formatter.reasons, quoted.view(np.uint8).copy().view(quoted.dtype))
    used, answered = slice(buffers.term_count[0]), np.flatnonzero(buffers.reasons >= 0)
    rules = buffers.term_rows[used], buffers.term_weights[used], buffers.term_rules[used]
    return partial(word, buffers.reasons), lambda _: [
        Terms(*rules, cast("Callable[[Integers], list[str]]", word)),
        Terms(answered, buffers.defaults[answered], answered, _defaults, is_default=True),
    ]


def _defaults(keys: Integers) -> list[str]:
    return ["default"] * len(keys)
