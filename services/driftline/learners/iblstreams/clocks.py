"""Hiding the features that only tell the time, where labels come too late for them to be of use.

If more labels come between an event and its own than the base holds, all cases but a rare class's
are from one short spell. A slow feature then tells the classes apart, and says nothing of events.
"""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, State
from driftline.learners.contract import Notes, restored

# A feature is slow if a step to the next example is this small a share of one to a distant example.
SLOW = 0.05
MEMORY = 50_000

_LABELS, _DELAY = range(2)
_PREVIOUS, _DISTANT, _SHARES, _STEPS = range(4)


class ClockFilter:
    """Makes slow features missing while the delay exceeds `span` labels."""

    note_count = 1

    def __init__(self, nominal: NDArray[np.bool_], span: int) -> None:
        self._nominal, self._span = nominal, span
        self._counts, self._figures = np.zeros(2), np.zeros((4, len(nominal)))

    def apply(self, values: Floats, targets: Floats, notes: Notes) -> Floats:
        if len(notes.sources) or self._counts[_DELAY] > self._span:
            values = values.copy()
            _hide(self._counts, self._figures, self._nominal, self._span, values, targets, notes)
        return values

    def state(self) -> State:
        return {"clocks.counts": self._counts, "clocks.figures": self._figures}

    def restore(self, state: State) -> None:
        for key, array in self.state().items():
            array[:] = restored(state.get(key, array), array)


@kernel
def _hide(
    counts: Floats,
    figures: Floats,
    nominal: NDArray[np.bool_],
    span: int,
    values: Floats,
    targets: Floats,
    notes: Notes,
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
            counts[_LABELS] += 1
        for feature in range(len(values) if counts[_DELAY] > span else 0):
            if figures[_SHARES, feature] < SLOW:
                values[feature, row] = np.nan
