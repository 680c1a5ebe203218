"""A learner's stored examples, from which another learner can start."""

from typing import NamedTuple

import msgspec
import numpy as np

from driftline.kernels.types import Floats, Integers, State
from driftline.records.names import Names, NameStore

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class StoredExamples(NamedTuple):
    """A weighted sample of the examples that were learned."""

    rows: Floats  # [example, feature]
    labels: Floats  # class indexes, or numbers
    weights: Floats  # in proportion to how much each counts
    names: Names

    def drawn_evenly(self) -> Integers:
        """The places of as many examples of equal weight. A heavy one comes more than once.

        They are shuffled. In their order they would teach a learner to chase each day's luck, which
        pays only when labels come at once.
        """
        totals, count = np.cumsum(self.weights, dtype=np.float64), len(self.weights)
        steps = np.argsort(np.arange(count) * _GOLDEN_RATIO % 1) + 0.5
        places: Integers = np.searchsorted(totals, steps * (totals[-1] / count))
        return places


def examples_in(state: State) -> StoredExamples | None:
    """Those in a learner's saved form: its largest window, or else its case base."""
    kept = NameStore()
    if windows := [key for key in state if key.endswith("window.rows")]:
        at = max(windows, key=lambda key: len(state[key])).removesuffix("window.rows")
        kept.restore_state(state[next(key for key in state if key.endswith("names"))])
        rows, labels = state[f"{at}window.rows"], state[f"{at}window.targets"]
        ages, queues = (
            state[f"{at}window.seen"] - state[f"{at}window.arrivals"],
            state[f"{at}window.queue_of"],
        )
        # A class that reaches k windows back weighs k times less, as when rules are fitted.
        reach = np.full(queues.max(initial=0) + 1, max(1, len(rows)))
        np.maximum.at(reach, queues, ages)
        weights = state[f"{at}window.stands_for"] * (len(rows) / reach[queues])
        return StoredExamples(rows, labels, weights, kept.names)
    if "texts" in state:
        kept.restore(msgspec.json.decode(state["texts"].tobytes())[0])
        return StoredExamples(
            state["rows"], state["labels"], np.ones(len(state["rows"])), kept.names
        )
    return None
