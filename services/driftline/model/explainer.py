"""From a learner's terms to each prediction's contributions, and to the reason for an action."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers
from driftline.kernels.voting import runner_up
from driftline.learners.contract import Answers, Terms
from driftline.records.contributions import Contribution, Explanations
from driftline.records.schema import Explain

# Up to here, making room for so many contributions is faster than counting each row's terms.
_FEW = 16

Reasons = Callable[[], list[str | None]]


class _Leaders(NamedTuple):
    """Each row's strongest terms so far, numbered through all of the batch's Terms."""

    terms: Integers  # [row, rank]: -1 for none
    weights: Floats  # [row, rank]


class Explainer:
    """Weighs a batch's terms for one class a row: that acted on, or else the prediction.

    A term's weight is what it adds to that class's log odds against the likeliest other class.

    Args:
        acted_rows: those for which an action is taken.
        acted_on: the index of the decision's class.
        count: how many contributions each row is to have.
    """

    def __init__(
        self,
        answers: Answers,
        classes_known: Integers,
        acted_rows: Integers,
        acted_on: int,
        count: Explain,
    ) -> None:
        acted = np.zeros(len(classes_known), bool)
        acted[acted_rows] = True
        self._answers, self._acted = answers, acted
        self._count, wanted = count, np.ones_like(acted) if count else acted
        self._terms = answers.terms(wanted) if answers.terms and wanted.any() else ()
        self._favoured, self._rivals = np.empty((2, len(acted)), np.int64)
        given = answers.predictions, answers.probabilities, classes_known, acted, acted_on
        _choose_classes(*given, self._favoured, self._rivals)

    def reasons(self) -> Reasons:
        """The learner's own, but for an action: then the condition that most favours its class."""
        if not self._acted.any():
            return self._answers.reasons
        terms = [each for each in self._terms if not each.is_default]
        best = self._leaders(terms, np.where(self._acted, self._favoured, -1), 1, True).terms[:, 0]
        opposed = self._acted & (best < 0) & (self._answers.predictions != self._favoured)
        texts, found = _wording(terms, best[best >= 0]), np.flatnonzero(best >= 0)
        return partial(_replaced, self._answers.reasons, found, texts, np.flatnonzero(opposed))

    def contributions(self, classes: Sequence[str]) -> Callable[[], Explanations] | None:
        """The largest, for or against, lazily. Only `all` has the default."""
        if not (count := self._count):
            return None
        terms = [each for each in self._terms if count == "all" or not each.is_default]
        if count == "all" or count > _FEW:
            rows = np.concatenate([np.zeros(1, np.int64), *(each.rows for each in terms)])
            most = int(np.bincount(rows).max())
            count = most if count == "all" else min(count, most)
        leaders = self._leaders(terms, self._favoured, count, False)
        found = leaders.terms >= 0
        texts, stops = _wording(terms, leaders.terms[found]), found.sum(axis=1).cumsum()
        names = list(classes)
        return partial(_explanations, texts, leaders.weights[found], stops, self._favoured, names)

    def _leaders(
        self, terms: Sequence[Terms], favoured: Integers, count: int, only_for: bool
    ) -> _Leaders:
        leaders = _Leaders(np.full((len(favoured), count), -1), np.zeros((len(favoured), count)))
        for each, first in zip(terms, _firsts(terms), strict=False):
            own = np.ascontiguousarray(each.rows), np.ascontiguousarray(each.weights)
            _rank_terms(*own, first, favoured, self._rivals, only_for, *leaders)
        return leaders


def _firsts(terms: Sequence[Terms]) -> list[int]:
    """The number of the first term in each, and last the total."""
    return list(accumulate((len(each.rows) for each in terms), initial=0))


def _wording(terms: Sequence[Terms], chosen: Integers) -> Callable[[], list[str]]:
    """The texts of the terms with these numbers, lazily. It holds on to no other term."""
    if len(terms) == 1:
        return partial(terms[0].word, terms[0].keys[chosen])
    order, firsts = chosen.argsort(kind="stable"), _firsts(terms)
    parts = np.split(chosen[order], chosen[order].searchsorted(firsts[1:]))
    worders = [
        partial(each.word, each.keys[own - first])
        for each, own, first in zip(terms, parts, firsts, strict=False)
        if len(own)
    ]

    def texts() -> list[str]:
        worded = np.empty(len(order), object)
        worded[order] = np.fromiter(chain.from_iterable(word() for word in worders), object)
        return list(worded.tolist())

    return texts


def _replaced(
    reasons: Reasons, rows: Integers, texts: Callable[[], list[str]], defaulted: Integers
) -> list[str | None]:
    own = reasons()
    for row, text in zip(rows.tolist(), texts(), strict=True):
        own[row] = text
    for row in defaulted.tolist():
        own[row] = "default"
    return own


def _explanations(
    texts: Callable[[], list[str]],
    weights: Floats,
    stops: Integers,
    favoured: Integers,
    classes: list[str],
) -> Explanations:
    every, ends = list(map(Contribution, texts(), weights.tolist())), stops.tolist()
    own: list[list[Contribution] | None] = [*map(every.__getitem__, map(slice, [0, *ends], ends))]
    for row in np.flatnonzero(favoured < 0).tolist():
        own[row] = None
    names: list[str | None] = [*classes, None]  # a number has no classes, so it gets the None
    return Explanations(own, list(map(names.__getitem__, favoured.tolist())))


@kernel
def _choose_classes(
    predictions: Floats,
    probabilities: Floats,
    classes_known: Integers,
    acted: NDArray[np.bool_],
    acted_on: int,
    favoured: Integers,
    rivals: Integers,
) -> None:
    """A row without an answer favours -1. A number favours its one output, and has the rival -1."""
    for row, prediction in enumerate(predictions):
        favoured[row] = rivals[row] = -1
        if np.isnan(prediction):
            continue
        favoured[row] = 0
        if classes_known[row]:
            favoured[row] = acted_on if acted[row] else int(prediction)
            rivals[row] = runner_up(probabilities[row, : classes_known[row]], favoured[row])


@kernel
def _rank_terms(
    rows: Integers,
    weights: Floats,
    first: int,
    favoured: Integers,
    rivals: Integers,
    only_for: bool,
    best_terms: Integers,
    best_weights: Floats,
) -> None:
    """Put each term among its row's leaders, if it is strong enough. Of equals, the first leads."""
    last = best_terms.shape[1] - 1
    for term, row in enumerate(rows):
        if favoured[row] < 0:
            continue
        weight = weights[term, favoured[row]]
        if rivals[row] >= 0:
            weight -= weights[term, rivals[row]]
        if not (weight if only_for else abs(weight)) > abs(best_weights[row, last]):
            continue
        rank = last
        while rank and abs(weight) > abs(best_weights[row, rank - 1]):
            best_terms[row, rank] = best_terms[row, rank - 1]
            best_weights[row, rank] = best_weights[row, rank - 1]
            rank -= 1
        best_terms[row, rank], best_weights[row, rank] = first + term, weight
