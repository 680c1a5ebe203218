"""Whether a model's probabilities can be taken at their word, over every label so far."""

from collections.abc import Sequence

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored

BINS = 10
# A label counts as no less likely than this, as when its class is new.
LEAST_PROBABILITY = 1e-6

_LABELS, _LOG_LOSS, _GAPS = range(3)


class Calibration:
    """Log loss and calibration error of the served probabilities."""

    def __init__(self) -> None:
        self._sums = np.zeros(_GAPS + BINS)

    @classmethod
    def pooled(cls, shards: Sequence["Calibration"]) -> "Calibration":
        whole = cls()
        whole._sums = np.sum([shard._sums for shard in shards], axis=0)
        return whole

    @property
    def log_loss(self) -> float | None:
        """The mean, in nats. Undefined once a late label contradicts one of several classes."""
        labels, loss = self._sums[:_GAPS].tolist()
        return loss / labels if labels and not np.isnan(loss) else None

    @property
    def error(self) -> float | None:
        """The mean gap between a prediction's probability and its hit rate, over equal bins."""
        labels = float(self._sums[_LABELS])
        return float(np.abs(self._sums[_GAPS:]).sum()) / labels if labels else None

    def record(
        self,
        labels: Floats,
        served: Floats,
        confidences: Floats,
        probabilities: Floats,
        known: Integers,
    ) -> Floats:
        """Add a batch, and return the log loss of each row that has a label and an answer.

        `probabilities` has no rows if labels are late. `known` counts each row's classes.
        """
        losses = np.empty(len(labels))
        _record(labels, served, confidences, probabilities, known, self._sums, losses)
        return losses

    def state(self) -> State:
        return {"sums": self._sums}

    def restore(self, state: State) -> None:
        self._sums = restored(state["sums"], self._sums)


def confidences_of(predictions: Floats, probabilities: Floats) -> Floats:
    """Each prediction's own probability."""
    confidences = np.zeros(len(predictions))
    _pick(predictions, probabilities, confidences)
    return confidences


def probabilities_of(index: int, probabilities: Floats) -> Floats:
    """Each row's probability of one class. -1 is a class that the model has not met."""
    return probabilities[:, index].copy() if index >= 0 else np.zeros(len(probabilities))


@kernel
def _pick(predictions: Floats, probabilities: Floats, confidences: Floats) -> None:
    for row in range(len(predictions)):
        if not np.isnan(predictions[row]):
            confidences[row] = probabilities[row, int(predictions[row])]


@kernel
def _record(
    labels: Floats,
    served: Floats,
    confidences: Floats,
    probabilities: Floats,
    known: Integers,
    sums: Floats,
    losses: Floats,
) -> None:
    for row in range(len(labels)):
        if np.isnan(labels[row]) or np.isnan(served[row]):
            continue
        confidence, hit = confidences[row], served[row] == labels[row]
        sums[_LABELS] += 1
        sums[_GAPS + max(0, min(int(confidence * BINS), BINS - 1))] += confidence - hit
        if len(probabilities):
            likelihood = probabilities[row, int(labels[row])]
        elif hit or known[row] <= 2:
            likelihood = confidence if hit else 1 - confidence
        else:
            likelihood = np.nan
        losses[row] = -np.log(np.maximum(likelihood, LEAST_PROBABILITY))
        sums[_LOG_LOSS] += losses[row]
