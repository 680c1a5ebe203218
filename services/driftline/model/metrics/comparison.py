"""Scoring a model and its challenger on the same labels, and how sure their difference is."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.records.categories import category_code
from driftline.records.predictions import Predictions

# Neighbouring labels are alike, so the interval rests on the means of blocks. Blocks merge in pairs
# until they have their full length, and from then on the oldest is dropped.
FIRST_BLOCK, FULL_BLOCK = 32, 2048
MIN_BLOCKS, MAX_BLOCKS = 16, 64
# No one label costs more than this probability would.
LEAST_PROBABILITY = 1e-6

Verdict = Literal["better", "worse", "undecided"]


@dataclass(frozen=True, slots=True)
class PairedScores:
    """The model's and the challenger's mean loss, over the recent labels that both answered."""

    labels: int
    loss: Literal["log_loss", "squared_error"]
    model: float | None = None
    challenger: float | None = None
    # The challenger's less the model's, and a 99% confidence interval for that.
    difference: float | None = None
    interval: tuple[float, float] | None = None
    verdict: Verdict = "undecided"


def answer_figures(predictions: Predictions) -> Floats:
    """[2, row]: the number or the class's code, and the probability given to that class."""
    raw = predictions.raw
    if not predictions.classes:
        return np.array([raw, raw * np.nan])
    indexes = np.nan_to_num(raw).astype(np.intp)
    codes = np.where(raw == raw, _codes(tuple(predictions.classes))[indexes], np.nan)
    return np.array([codes, predictions.probabilities[np.arange(len(raw)), indexes]])


class PairedLoss:
    """Sums the losses of two models, block by block."""

    def __init__(self, regression: bool) -> None:
        self._regression = regression
        self._sums = np.zeros((MAX_BLOCKS, 2))  # [block, model or challenger]
        self._block, self._labels = FIRST_BLOCK, 0

    def record(self, labels: Floats, figures: Floats, classes: Integers) -> None:
        """Score some rows. `figures` are both models' `answer_figures` for each label's event.

        What the answered class leaves is taken as shared evenly by the other known `classes`.
        """
        rows = np.flatnonzero(~np.isnan(labels + figures[0] + figures[2]))
        answers, chances = figures[::2, rows], figures[1::2, rows]
        if self._regression:
            losses = (answers - labels[rows]) ** 2
        else:
            others = (1 - chances) / np.maximum(1, classes[rows] - 1)
            of_label = np.where(answers == labels[rows], chances, others)
            losses = -np.log(np.maximum(of_label, LEAST_PROBABILITY))
        while count := min(losses.shape[1], MAX_BLOCKS * self._block - self._labels):
            blocks = (self._labels + np.arange(count)) // self._block
            # Unlike a sum, this adds one by one, so batching changes no digit.
            np.add.at(self._sums, blocks, losses[:, :count].T)
            self._labels, losses = self._labels + count, losses[:, count:]
            if self._labels == MAX_BLOCKS * self._block:
                self._make_room()

    def swap(self) -> None:
        self._sums = self._sums[:, ::-1].copy()

    def scores(self) -> PairedScores:
        loss: Literal["log_loss", "squared_error"]
        loss, labels = "squared_error" if self._regression else "log_loss", self._labels
        if not labels:
            return PairedScores(0, loss)
        model, challenger = (self._sums.sum(axis=0) / labels).tolist()
        difference, blocks = challenger - model, labels // self._block
        if blocks < MIN_BLOCKS:
            return PairedScores(labels, loss, model, challenger, difference)
        means = np.diff(self._sums[:blocks]) / self._block
        student = 2.576 + 5.5 / (blocks - 1)  # within 0.4% of the t distribution's quantile
        reach = student * float(means.std(ddof=1) / blocks**0.5)
        low, high = difference - reach, difference + reach
        verdict: Verdict = "better" if high < 0 else "worse" if low > 0 else "undecided"
        return PairedScores(labels, loss, model, challenger, difference, (low, high), verdict)

    def _make_room(self) -> None:
        if self._block < FULL_BLOCK:
            kept, self._block = self._sums[::2] + self._sums[1::2], 2 * self._block
        else:
            kept, self._labels = self._sums[1:], self._labels - self._block
        self._sums = np.pad(kept, ((0, MAX_BLOCKS - len(kept)), (0, 0)))

    def state(self) -> State:
        return {"sums": self._sums, "counts": np.array([self._block, self._labels])}

    def restore(self, state: State) -> None:
        self._sums = restored(state["sums"], self._sums)
        self._block, self._labels = restored(state["counts"], np.zeros(2, np.int64)).tolist()
        fitting = FIRST_BLOCK <= self._block <= FULL_BLOCK and np.isfinite(self._sums).all()
        if not (fitting and 0 <= self._labels < MAX_BLOCKS * self._block):
            raise ValueError("the comparison with the challenger makes no sense")


@lru_cache(maxsize=16)
def _codes(classes: tuple[str, ...]) -> Floats:
    return np.array([category_code(name, {}) for name in classes])
