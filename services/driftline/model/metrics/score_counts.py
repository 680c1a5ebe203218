"""The probabilities that one class was given, as a histogram, and the curves that follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import inline_subkernel
from driftline.kernels.types import Floats, Integers
from driftline.model.metrics.calibration import LEAST_PROBABILITY

# Bins are even in log odds, so each spans half a percent of a small probability. Their number is
# even, which puts an edge at one half and makes the other class's histogram the mirror image.
BINS, _WIDEST_LOG_ODDS = 8000, 20.0
_EDGES = np.linspace(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS, BINS + 1)
_FLOORS = 1 / (1 + np.exp(-_EDGES[:-1]))
_MIDDLES = 1 / (1 + np.exp(-(_EDGES[:-1] + _EDGES[1:]) / 2))


@inline_subkernel
def bin_of(probability: float, bins: int) -> int:
    odds = max(probability, 1e-300) / max(1 - probability, 1e-300)
    return int(min(max((np.log(odds) / (2 * _WIDEST_LOG_ODDS) + 0.5) * bins, 0), bins - 1))


class Threshold(NamedTuple):
    """What acting on every event from some probability up would have caught."""

    probability: float
    share: float  # of the events
    precision: float
    recall: float


@dataclass(frozen=True, slots=True)
class ScoreCounts:
    """Labels by the probability that their event had for one class. Both kinds must be there."""

    negatives: Integers  # [bin]: of any other class
    positives: Integers

    @property
    def positive_share(self) -> float:
        return float(self.positives.sum() / (self.positives.sum() + self.negatives.sum()))

    @property
    def average_precision(self) -> float:
        _, _, precision, recall = self.curve()
        return float(np.diff(recall, prepend=0) @ precision)

    @property
    def auc(self) -> float:
        """The chance that a positive is ranked above a negative. A tie counts half."""
        beaten = self.negatives.cumsum() - self.negatives / 2
        return float(self.positives @ beaten / self.positives.sum() / self.negatives.sum())

    @property
    def baseline_log_loss(self) -> float:
        """That of always answering the class's share."""
        shares = np.array([self.positive_share, 1 - self.positive_share])
        return float(-shares @ np.log(shares))

    def curve(self) -> Floats:
        """A row for each field of Threshold, from the highest probability down."""
        sizes = self.negatives + self.positives
        used = np.flatnonzero(sizes)[::-1]
        flagged, caught = sizes[used].cumsum(), self.positives[used].cumsum()
        shares, recalls = flagged / flagged[-1], caught / caught[-1]
        return np.array([_FLOORS[used], shares, caught / flagged, recalls])

    def top(self, share: float) -> Threshold:
        """Acting on this share of the events, with a tie at its edge split in proportion."""
        probabilities, shares, _, recalls = self.curve()
        recall = float(np.interp(share, np.append(0, shares), np.append(0, recalls)))
        lowest = float(probabilities[shares.searchsorted(share)])
        return Threshold(lowest, share, recall * self.positive_share / share, recall)

    def above(self, probability: float) -> Threshold | None:
        """Acting from this probability up. None if no event reached it."""
        curve = self.curve()
        reached = np.count_nonzero(curve[0] >= _FLOORS[np.abs(_FLOORS - probability).argmin()])
        return Threshold(probability, *curve[1:, reached - 1].tolist()) if reached else None

    def reliability(self, groups: int) -> tuple[Floats, Floats]:
        """The mean probability and the share of positives, in groups of equally many positives."""
        group = np.minimum(groups * self.positives.cumsum() // self.positives.sum(), groups - 1)
        sizes = self.negatives + self.positives
        said = sizes * np.maximum(_MIDDLES, LEAST_PROBABILITY)
        size, expected, found = (np.bincount(group, each) for each in (sizes, said, self.positives))
        return expected[size > 0] / size[size > 0], found[size > 0] / size[size > 0]
