"""Reasons for a class that the blend chose and no member did, as is common with a rare class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from driftline.learners.contract import Answers, TermsOf


def with_reasons_from(terms_of: TermsOf, blended: Answers, members: Sequence[Answers]) -> Answers:
    """Give each such row the term that puts its class furthest ahead of the next likeliest."""
    unexplained = blended.predictions == blended.predictions
    for member in members:
        unexplained &= member.predictions != blended.predictions
    if not unexplained.any():
        return blended
    found: dict[int, str] = {}
    for terms in terms_of(unexplained):
        each, shares = np.arange(len(terms.rows)), blended.probabilities[terms.rows]
        favoured = blended.predictions[terms.rows].astype(np.intp)
        shares[each, favoured] = -1
        leads = terms.weights[each, favoured] - terms.weights[each, shares.argmax(axis=1)]
        rising = leads.argsort(kind="stable")
        rising = rising[leads[rising] > 0]
        strongest = dict(zip(terms.rows[rising].tolist(), rising.tolist(), strict=True))
        found.update(zip(strongest, terms.word(terms.keys[list(strongest.values())]), strict=True))
    return replace(blended, reasons=partial(_with_found, blended.reasons, found))


def _with_found(reasons: Callable[[], list[str | None]], found: dict[int, str]) -> list[str | None]:
    own = reasons()
    for row, text in found.items():
        own[row] = text
    return own
