"""Which of the ensemble's costly members work, and which rest."""

from collections.abc import Sequence

import numpy as np

from driftline.kernels.types import Floats, State
from driftline.learners.contract import restored

# Labels between decisions.
PERIOD = 2000
# In periods: a member works for at least a trial. A rest lasts as long as the model has lived.
TRIAL, MIN_REST, MAX_REST = 2, 4, 64
# This share of the weights ends a rest early. It is more than any member has by default.
RECALL_SHARE = 0.3


class Rests:
    """A member with less than its least share of the weights sees no rows until its next trial."""

    def __init__(self, least_shares: Sequence[float]) -> None:
        members, self._least_shares = len(least_shares), np.array(least_shares)
        self._periods_left = np.zeros(members, np.int64)  # of a rest
        self._shares = np.zeros(members)  # recent, so that one bad period is not enough
        self._worked = np.zeros(members, np.int64)  # periods since its last rest
        self.resting = [False] * members

    def end_period(self, shares: Floats, periods: int) -> None:
        resting = self._periods_left > 0
        self._worked = np.where(resting, 0, self._worked + 1)
        self._shares += (shares - self._shares) / np.clip(self._worked, 1, 8)
        idle = (self._worked >= TRIAL) & (np.maximum(shares, self._shares) < self._least_shares)
        left = (resting & (shares < RECALL_SHARE)) * (self._periods_left - 1)
        self._periods_left = np.where(idle, min(max(MIN_REST, periods), MAX_REST), left)
        self.resting = (self._periods_left > 0).tolist()

    def recall_all(self) -> None:
        self._worked[self.resting], self._periods_left[:] = 0, 0
        self.resting = [False] * len(self.resting)

    def state(self) -> State:
        return {
            "rests.periods_left": self._periods_left,
            "rests.shares": self._shares,
            "rests.worked": self._worked,
        }

    def restore(self, state: State) -> None:
        for key, array in self.state().items():
            array[:] = restored(state.get(key, array), array)
        self._periods_left *= self._least_shares > 0
        self.resting = (self._periods_left > 0).tolist()
