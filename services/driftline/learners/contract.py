"""What every learner does. tests/learners/test_contract.py holds each one to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Floats, Integers, State
from driftline.records.snapshot import Description

# Each rule's text, and the class that it favours or its weight; most important first.
Outlines = list[tuple[str, str | float]]


class Terms(NamedTuple):
    """Conditions that are true of some rows, and what each added to its row's scores."""

    rows: Integers  # [term]
    weights: Floats  # [term, class]: in log odds; one column for a number
    keys: NDArray[Any]  # [term, ...]: the conditions, in any form that `word` takes
    word: Callable[[NDArray[Any]], list[str]]  # the texts of some of the keys
    is_default: bool = False  # they hold for every event, and complete its score


# Gives the terms of the rows that a mask picks, and perhaps of others. Few rows need theirs.
# It holds until the learner has processed MAX_EXPLAINED_ROWS, counted from the first of them.
TermsOf = Callable[[NDArray[np.bool_]], Sequence[Terms]]
MAX_EXPLAINED_ROWS = 4096


@dataclass(frozen=True, slots=True)
class Answers:
    """A learner's output for a batch."""

    predictions: Floats  # [row]: a class index or a number; NaN while nothing is learned
    probabilities: Floats  # [row, class]: zero for a class that the row has not met
    reasons: Callable[[], list[str | None]]  # lazy, since scoring a file needs no text
    terms: TermsOf | None = None  # only after `KeepsTerms.keep_terms`
    # The reasons of only some rows, where wording them all would be slow.
    reasons_of: Callable[[Integers], list[str]] | None = None


def all_answers(parts: Sequence[Answers]) -> Answers:
    """The answers for consecutive parts of a batch, as one."""
    if len(parts) == 1:
        return parts[0]
    reasons = [part.reasons for part in parts]
    return Answers(
        np.concatenate([part.predictions for part in parts]),
        np.concatenate([part.probabilities for part in parts]),
        lambda: list(chain.from_iterable(each() for each in reasons)),
        partial(_all_terms, parts) if any(part.terms for part in parts) else None,
    )


def _all_terms(parts: Sequence[Answers], wanted: NDArray[np.bool_]) -> list[Terms]:
    bounds = pairwise(accumulate((len(part.predictions) for part in parts), initial=0))
    return [
        terms._replace(rows=terms.rows + start)
        for part, (start, stop) in zip(parts, bounds, strict=True)
        if part.terms and wanted[start:stop].any()
        for terms in part.terms(wanted[start:stop])
    ]


def as_part(state: State, name: str) -> State:
    """A part's saved form, with keys that can stand beside those of the whole."""
    return {f"{name}/{key}": array for key, array in state.items()}


def part_of(state: State, name: str) -> State:
    """The inverse of `as_part`."""
    return {key.partition("/")[2]: state[key] for key in state if key.startswith(f"{name}/")}


class Notes(NamedTuple):
    """What a learner records when it answers an event, and gets back with the late label.

    By then it has learned from later events, so only notes can tell it how well it really did.
    A late label is a row with its event's values; its answer is discarded.
    """

    table: Floats  # [note, column]: a column for each row
    # [row]: for a late label, the column with its event's notes; else -1.
    # Empty if labels are never late, and then there is nothing to write.
    sources: Integers
    first: int  # the column of row 0

    def part(self, start: int, stop: int) -> "Notes":
        """Some of the notes, for every row."""
        return Notes(self.table[start:stop], self.sources, self.first)

    def from_row(self, row: int) -> "Notes":
        return Notes(self.table, self.sources[row:], self.first + row)


NO_NOTES = Notes(np.zeros((0, 0)), np.zeros(0, np.int64), 0)


class Learner(Protocol):
    """A supervised online learner. Its answers and state depend only on the order of the rows.

    It is built from a Schema, its options and the number of classes known so far.
    """

    @property
    def note_count(self) -> int:
        """How many notes it takes for an event."""

    @property
    def rule_count(self) -> int:
        """The model's size, in rules or in cases."""

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        """Predict each row, then learn it unless its target is NaN.

        `values` and `names` are a Batch's. Classes are numbered in order of first appearance, and
        `ranking` lists them all, lowest first if they are ordinal.
        """

    def describe(self, classes: list[str]) -> Description:
        """The learner's part of a snapshot."""

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        """The rules as they are now, for drift events. This must be cheap: word them lazily."""

    def state(self) -> State:
        """Everything that `restore` needs, and nothing that depends on batch boundaries."""

    def restore(self, state: State) -> None:
        """Make a new learner continue from `state`, which other options may have produced."""


# A Learner may have a `process_row`: its `process` for one row and no notes, where that is faster.
# It returns the prediction and the probabilities.
ProcessRow = Callable[[Floats, Floats, Integers, dict[float, str]], tuple[float, list[float]]]


@runtime_checkable
class DropsClasses(Protocol):
    """A Learner that can let go of classes. With any other, every class stays for good."""

    def state_with_classes(self, kept: Integers) -> State:
        """The state for a new learner that knows only the classes `kept`, numbered from 0.

        They ascend, and there is at least one. That learner must be able to answer at once.
        """


@runtime_checkable
class KeepsTerms(Protocol):
    """A Learner that can say what made each score. Any other has no contributions."""

    def keep_terms(self, wanted: bool) -> None:
        """Whether its Answers are to have `terms`. That changes neither answers nor state."""


def examples_of(kept: Integers, labels: Floats) -> tuple[Integers, Floats]:
    """The places of the examples whose classes are `kept`, and their new labels.

    If there are none, the last example stands in for class 0, so that a learner is never empty.
    """
    places = np.flatnonzero(np.isin(labels, kept))
    if len(labels) and not len(places):
        return np.array([len(labels) - 1]), np.zeros(1)
    return places, np.searchsorted(kept, labels[places]).astype(np.float64)


def is_moderate(stored: NDArray[Any]) -> bool:
    """Whether saved figures can be summed and squared. Learning never makes others."""
    return bool((np.abs(stored.astype(np.float64)) < 1e120).all())


def restored(stored: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    """A writable copy of a saved array. Kernels trust shapes, so this checks them."""
    if stored.shape != like.shape:
        raise ValueError(f"an array has shape {stored.shape} where {like.shape} belongs")
    return stored.astype(like.dtype)
