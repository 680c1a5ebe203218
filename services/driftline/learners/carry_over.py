"""Reading a learner's saved form for a successor: its examples, or all of it with more features.

The keys of a saved form never change, so this knows them. It finds nothing in any other learner's.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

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
    """Those of its largest window, or else of its case base."""
    kept = NameStore()
    if windows := [key for key in state if key.endswith("window.rows")]:
        at = max(windows, key=lambda key: (len(state[key]), "long/" in key))
        at = at.removesuffix("window.rows")
        kept.restore_state(state[f"{at.removesuffix('long/')}names"])
        own = {key.removeprefix(at): state[key] for key in state if key.startswith(at)}
        weights = _weights(own, by_class=not at.endswith("long/"))
        return StoredExamples(own["window.rows"], own["window.targets"], weights, kept.names)
    if "axes.live" in state:
        kept.restore(msgspec.json.decode(state["texts"].tobytes())[0])
        labels = state["labels"]
        return StoredExamples(state["rows"], labels, np.ones(len(labels)), kept.names)
    return None


def _weights(memory: State, by_class: bool) -> Floats:
    """As when rules are fitted: a class that reaches k windows back weighs k times less."""
    ages, queues = memory["window.seen"] - memory["window.arrivals"], memory["window.queue_of"]
    reach = np.full(queues.max(initial=0) + 1, max(1, len(ages)))
    if by_class:
        np.maximum.at(reach, queues, ages)
    rarity = len(ages) / reach[queues]
    fading = np.exp(-ages * rarity / memory["pace.horizon"])
    weights: Floats = memory["window.stands_for"] * rarity * fading
    return weights


def with_more_features(state: State, blank: State, old: NDArray[Any], nominal: Integers) -> State:
    """The state for a learner with further features, which are missing in every example.

    Args:
        blank: that of a new learner with all the features.
        old: for each feature, whether `state` has it.
        nominal: the places of the nominal features.
    """
    # By the end of a key: the axis that runs over features, its old entries, and the others' value.
    widenings: dict[str, tuple[int, NDArray[Any], float]] = {
        "rows": (1, old, np.nan),
        "window.origins": (0, old, 0),
        "memory.columns": (0, old, np.nan),
        "records": (1, old, 0),
        "agreements": (1, old, 0),
        "clocks.figures": (1, old, 0),
    }
    if live := next((key for key in blank if key.endswith("axes.live")), None):
        old_axes = old.repeat(len(blank[live]) // len(old))
        shared = len(blank[live.replace("axes.live", "tuning.logs")]) - len(old_axes)
        widenings |= {
            "axes.centres": (0, np.append(old, True), 0),  # the last is the target's
            "axes.spreads": (0, np.append(old, True), 1),
            "axes.effects": (0, old[nominal], 0),
            "axes.live": (0, old_axes, False),
            ".logs": (0, np.append(np.ones(shared, bool), old_axes), 0),
        }
    wider, places = dict(state), np.append(np.flatnonzero(old), -1)
    for key, array in state.items():
        if key.endswith(("genes.feature", "genes.features", "forest.features")):
            wider[key] = places[array].astype(array.dtype)
        elif key.endswith(("tuning.slopes", "tuning.squares")):  # by column in use, with spare ones
            wider[key] = np.pad(array, (0, len(blank[key]) - len(array)))
        elif end := next(filter(key.endswith, widenings), None):
            axis, kept, fill = widenings[end]
            wide = np.full((len(kept), *array.swapaxes(0, axis).shape[1:]), fill, array.dtype)
            wide[kept] = array.swapaxes(0, axis)
            wider[key] = wide.swapaxes(0, axis)
    return wider
