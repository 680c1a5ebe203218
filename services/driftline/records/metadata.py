"""What goes with each row of a Batch through a Pipeline: its id, its time and its role."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# What a row is. A shared label goes to every shard, and only the one with its event counts it.
EVENT, LABEL, SHARED_LABEL = range(3)
# The time of a row that has none, and so leaves the clock as it stands.
NO_TIME = -1


@dataclass(frozen=True, slots=True)
class RecordMetadata:
    """The id, time and role of each row of a Batch. A label's row has only a target."""

    keys: NDArray[np.int64]  # [row]: `id_keys` of the ids
    times: NDArray[np.int64]  # [row]: milliseconds, or NO_TIME
    roles: NDArray[np.uint8]  # [row]: EVENT, LABEL or SHARED_LABEL

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "RecordMetadata":
        return RecordMetadata(self.keys[rows], self.times[rows], self.roles[rows])

    @classmethod
    def of_events(cls, keys: NDArray[np.int64], times: NDArray[np.int64]) -> "RecordMetadata":
        return cls(keys, times, np.full(len(keys), EVENT, np.uint8))
