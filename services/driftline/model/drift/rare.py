"""How well a model tells the rare classes from the others, which accuracy hardly shows."""

import math
from collections.abc import Iterator

import numpy as np

from driftline.kernels.jit import kernel, subkernel
from driftline.kernels.types import Floats, State
from driftline.learners.contract import restored
from driftline.model.drift.cusum import SAMPLE_EVERY, SAMPLES, LossTest
from driftline.model.drift.episode import Degradation, Ending, ending, fall_at_alarm, recent_loss
from driftline.records.schema import MAX_CLASSES

_RARE = 0.125  # a class with less than this share of the commonest one's labels
_BLOCK = 8  # rare labels
_BINS, _BINS_PER_LOGIT = 512, 16
# Counts are halved when they reach these sums.
_CLASS_MEMORY, _BIN_MEMORY = 32_768, 512
_GONE = 4 * _CLASS_MEMORY  # labels without a rare one
_LEAST_BINNED = 32
_BIN_EVERY = 4  # labels
_LABELS, _COMMONEST, _BINNED = range(3)


class RareClassWatch:
    """Tests for a fall in AUC.

    A rare label's loss is the share of recent common ones that the model thought likelier to be
    rare. So it sees a model that never predicts the class, and calibration does not move it.
    """

    def __init__(self) -> None:
        self.test = LossTest(features=1, block=_BLOCK)  # it samples the labels' positions
        self._counts, self._bins, self._totals = np.zeros(MAX_CLASSES), np.zeros(_BINS), np.zeros(3)

    def falls(
        self, labels: Floats, served: Floats, confidences: Floats, hours: Floats | None, first: int
    ) -> Iterator[tuple[int, int, Degradation]]:
        """For each alarm: the row after it, about where the fall began, and the fall."""
        found = np.empty((3, len(labels)))
        state = self._counts, self._bins, self._totals
        if not (count := _rank_rare(*state, labels, served, confidences, first, found)):
            return
        rows, losses = found[0, :count].astype(np.intp), found[2, :count]
        usual = self.test.usual(losses, None if hours is None else hours[rows])
        at, test = 0, self.test
        while at := test.watch(found[1:2], losses, losses, usual, at, count):
            fall = fall_at_alarm(test)
            sample = max(fall.onset * _BLOCK, test.labels - SAMPLES) // SAMPLE_EVERY
            test.restart()
            yield int(rows[at - 1]) + 1, int(test.samples[sample % SAMPLES, 0]), fall

    def ending(self, fall: Degradation, labels: int) -> Ending | None:
        """How the fall has ended, if it has. So it does when there are no more rare labels."""
        if labels - self.test.sampled()[-1, 0] > _GONE:
            return Ending("settled", self.test.labels // _BLOCK, recent_loss(self.test))
        return ending(fall, self.test)

    def renumber(self, indexes: Floats) -> None:
        """Follow classes that have left. `indexes` has each old one's new index, or NaN."""
        counts, stay = np.zeros(MAX_CLASSES), np.flatnonzero(~np.isnan(indexes))
        counts[indexes[stay].astype(np.intp)] = self._counts[stay]
        self._counts, self._totals[_COMMONEST] = counts, counts.max()

    def state(self) -> State:
        own = {"counts": self._counts, "bins": self._bins, "totals": self._totals}
        return {**self.test.state(), **own}

    def restore(self, state: State) -> None:
        self.test.restore(state)
        arrays = {"counts": self._counts, "bins": self._bins, "totals": self._totals}
        for key, array in arrays.items():
            array[:] = restored(state[key], array)
        figures = np.concatenate([*arrays.values(), self.test.samples[:, 0]])
        if not ((figures >= 0) & (figures < 2**53)).all():
            raise ValueError("the counts of rare classes make no sense")


@kernel
def _rank_rare(
    counts: Floats,
    bins: Floats,
    totals: Floats,
    labels: Floats,
    served: Floats,
    confidences: Floats,
    position: int,
    found: Floats,
) -> int:
    """List each rare label's row, position and loss in `found`, and return how many there are."""
    count = 0
    for row, label in enumerate(labels):
        if np.isnan(label):
            continue
        limit = _RARE * totals[_COMMONEST]
        rare = counts[int(label)] < limit
        if (rare or position % _BIN_EVERY == 0) and not np.isnan(served[row] + confidences[row]):
            own = _bin(confidences[row], counts[int(served[row])] < limit)
            if not rare:
                bins[own] += 1
                totals[_BINNED] = _counted(bins, totals[_BINNED], _BIN_MEMORY)
            elif totals[_BINNED] >= _LEAST_BINNED:
                above = bins[own] / 2
                for higher in range(own + 1, _BINS):
                    above += bins[higher]
                found[0, count], found[1, count] = row, position
                found[2, count] = min(1.0, above / totals[_BINNED])
                count += 1
        counts[int(label)] += 1
        totals[_COMMONEST] = max(totals[_COMMONEST], counts[int(label)])
        before = totals[_LABELS]
        totals[_LABELS] = _counted(counts, before, _CLASS_MEMORY)
        if totals[_LABELS] < before:
            totals[_COMMONEST] /= 2
        position += 1
    return count


@subkernel
def _bin(confidence: float, predicted_rare: bool) -> int:
    """The place of a rare class's odds. A late label recalls only its prediction's probability."""
    logit = math.log(max(confidence, 1e-12) / max(1 - confidence, 1e-12))
    place = _BINS / 2 + _BINS_PER_LOGIT * (logit if predicted_rare else -logit)
    return int(min(max(place, 0.0), _BINS - 1.0))


@subkernel
def _counted(counts: Floats, total: float, memory: int) -> float:
    """The total after one more. At `memory`, it and the counts are halved."""
    if total + 1 < memory:
        return total + 1
    for index in range(len(counts)):
        counts[index] /= 2
    return (total + 1) / 2
