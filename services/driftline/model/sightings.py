"""How often and how lately each class was seen, and so when it leaves the model."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.records.schema import MAX_CLASSES

# Each label of a class lets it go unseen for this many more. So an id in the target field leaves,
# while a class that is one in 50,000 is all but safe from its second label on.
PATIENCE = 290_000
# Classes leave only at multiples of this many labels, so that they go together.
REVIEW_EVERY = 5000


class Sightings:
    """Counts the labels that the model was to learn, also those whose class found no room."""

    def __init__(self) -> None:
        self._labels = 0
        self._counts, self._last_seen = np.zeros((2, MAX_CLASSES), np.int64)
        self._plan_review(0)

    @property
    def labels_until_review(self) -> int:
        return self._review_at - self._labels

    def rows_until_review(self, lessons: Floats) -> int | None:
        """After how many of these rows a review is due, if one is."""
        left = self.labels_until_review
        if len(lessons) < left:
            return None
        rows = np.flatnonzero(lessons == lessons)
        return int(rows[left - 1]) + 1 if len(rows) >= left else None

    def record(self, lessons: Floats, indexes: Floats) -> None:
        """Count a batch's labels, given as codes and as class indexes."""
        self._labels = _record(lessons, indexes, self._labels, self._counts, self._last_seen)

    def review(self, class_count: int) -> Integers:
        """Forget the classes that are overdue, and return the others. One always stays."""
        ends = self._ends(class_count)
        kept = np.flatnonzero((ends > self._labels) | (np.arange(class_count) == ends.argmax()))
        for column in (self._counts, self._last_seen):
            column[: len(kept)], column[len(kept) :] = column[kept], 0
        self._plan_review(len(kept))
        return kept

    def _ends(self, class_count: int) -> Floats:
        return (self._last_seen + float(PATIENCE) * self._counts)[:class_count]

    def _plan_review(self, class_count: int) -> None:
        """Skip the reviews at which no class can be overdue, not even one that is yet to come."""
        soonest = int(self._ends(class_count).min(initial=self._labels + PATIENCE))
        self._review_at = -(-max(soonest, self._labels + 1) // REVIEW_EVERY) * REVIEW_EVERY

    def state(self, class_count: int) -> State:
        return {
            "labels": np.array(self._labels),
            "counts": self._counts[:class_count],
            "last_seen": self._last_seen[:class_count],
        }

    def restore(self, state: State, class_count: int) -> None:
        for key, array in (own := self.state(class_count)).items():
            array[...] = restored(state[key], array)
        self._labels = int(own["labels"])
        figures = np.concatenate([own["counts"], own["last_seen"], [self._labels]])
        if ((figures < 0) | (figures >= 2**62)).any():
            raise ValueError("a class's count is impossible")
        self._plan_review(class_count)


@kernel
def _record(
    lessons: Floats, indexes: Floats, labels: int, counts: Integers, last_seen: Integers
) -> int:
    for row, index in enumerate(indexes):
        labels += not np.isnan(lessons[row])
        if not np.isnan(index):
            counts[int(index)] += 1
            last_seen[int(index)] = labels
    return labels
