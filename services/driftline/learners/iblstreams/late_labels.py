"""Fitting the case base to labels that come late.

A late label is learned from the cases that its event could have met, so that what is tuned is the
real task. The base is a sample of the labels, so that it reaches over many delays. And if a delay
is longer than the base, slow features are hidden: they would only tell a rare class's older cases
from the rest.
"""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import Notes, restored
from driftline.learners.stacking.stacker import DELAYS_REMEMBERED

# A feature is slow if a step to the next example is this small a share of one to a distant example.
SLOW = 0.05
MEMORY = 50_000
# Multiples of this, modulo 1, are evenly spread and fall in with no rhythm of the stream.
_GOLDEN = 0.6180339887498949

_LABELS, _DELAY = range(2)
_PREVIOUS, _DISTANT, _SHARES, _STEPS = range(4)


class LateLabelFilter:
    """Measures the delay, for a base of `span` cases."""

    note_count = 1

    def __init__(self, nominal: NDArray[np.bool_], span: int) -> None:
        self._nominal, self._span = nominal, span
        self._counts, self._figures = np.zeros(2), np.zeros((4, len(nominal)))

    def apply(self, values: Floats, targets: Floats, notes: Notes) -> tuple[Floats, Integers]:
        """The values with slow features missing, and how many of the newest cases each row ignores.

        That number is negative for a label that the sample leaves out.
        """
        unseen = np.zeros(len(targets), np.int64)
        if len(notes.sources) or self._counts[_DELAY] > self._span:
            values = values.copy()
            state = self._counts, self._figures, self._nominal, self._span
            _filter(*state, values, targets, notes, unseen)
        return values, unseen

    def state(self) -> State:
        return {"clocks.counts": self._counts, "clocks.figures": self._figures}

    def restore(self, state: State) -> None:
        for key, array in self.state().items():
            array[:] = restored(state.get(key, array), array)


@kernel
def _filter(
    counts: Floats,
    figures: Floats,
    nominal: NDArray[np.bool_],
    span: int,
    values: Floats,
    targets: Floats,
    notes: Notes,
    unseen: Integers,
) -> None:
    for row in range(len(targets)):
        source = notes.sources[row] if len(notes.sources) else -1
        if source < 0 and len(notes.sources):
            notes.table[0, notes.first + row] = counts[_LABELS]
        if source >= 0 and not np.isnan(targets[row]):
            delay = counts[_LABELS] - notes.table[0, source]
            counts[_DELAY] += 0 if np.isnan(delay) else (delay - counts[_DELAY]) / 64
            for feature in range(len(values)):
                value, own = values[feature, row], figures[:, feature]
                near, far = abs(value - own[_PREVIOUS]), abs(value - own[_DISTANT])
                if nominal[feature]:
                    near, far = np.sign(near), np.sign(far)
                if near + far > 0:
                    own[_STEPS] = min(own[_STEPS] + 1, MEMORY)
                    own[_SHARES] += (near / (near + far) - own[_SHARES]) / own[_STEPS]
                if not np.isnan(value):
                    own[_PREVIOUS] = value
                    own[_DISTANT] = value if counts[_LABELS] % span == 0 else own[_DISTANT]
            chance = span / max(span, min(counts[_LABELS], DELAYS_REMEMBERED * counts[_DELAY]))
            unseen[row] = max(0.0, min(span, chance * counts[_DELAY]))
            if counts[_LABELS] * _GOLDEN % 1 > chance:
                unseen[row] = -max(1, unseen[row])
            counts[_LABELS] += 1
        for feature in range(len(values) if counts[_DELAY] > span else 0):
            if figures[_SHARES, feature] < SLOW:
                values[feature, row] = np.nan
