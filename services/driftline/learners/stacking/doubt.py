"""The share of events about which the members know nothing, however sure they are.

A weight scales all log odds alike, so a few confident mistakes would flatten every answer, and yet
leave the surest too sure. Mixing in the classes' shares allows for those mistakes instead.
"""

from typing import Any

import numpy as np

from driftline.kernels.jit import subkernel
from driftline.kernels.types import Floats
from driftline.kernels.voting import highest
from driftline.learners.contract import is_moderate
from driftline.learners.stacking.stacker import LIKELIEST, OFFSET, memory, noted_probability

MAX_DOUBT = 0.9
# The limit is half of that after this many labels that differ from another, drawn at random. The
# first few of a rare class are always missed, and must not count against the later ones.
HALF_LIMIT_AT = 100.0
# How hard it is pulled towards 0, in the units of the loss's curvature.
RIDGE = 16.0

# The share, and the recent loss as a quadratic in it.
DOUBT_FIELDS = 3
SHARE, _CURVATURE, _MOMENT = range(DOUBT_FIELDS)


@subkernel
def mix_in_shares(doubt: Floats, stacker: Any, scores: Floats) -> None:
    """Turn the stacked scores into those of the mixture."""
    top, odds, labels = scores[highest(scores)], 0.0, _total(stacker)
    for index in range(len(scores)):
        scores[index] = np.exp(scores[index] - top)
        odds += scores[index]
    for index in range(len(scores)):
        said, usual = scores[index] / odds, (stacker["counts"][index] + 0.5) / labels
        scores[index] = np.log(said + doubt[SHARE] * (usual - said))
    for index in range(len(scores) - 1, -1, -1):
        scores[index] -= scores[0]


@subkernel
def learn_doubt(doubt: Floats, stacker: Any, jotted: Floats, label: float) -> float:
    """Returns the chance that the members knew about this label's event."""
    if np.isnan(jotted[OFFSET]) or not 0 <= jotted[LIKELIEST] < stacker["classes"]:
        return 1.0
    said, labels = noted_probability(stacker, jotted), _total(stacker)
    usual = (stacker["counts"][int(jotted[LIKELIEST])] + 0.5) / labels
    if label != jotted[LIKELIEST]:
        said, usual = 1 - said, 1 - usual
    share, kept = doubt[SHARE], 1 - 1 / min(memory(stacker), stacker["judged"] + 64.0)
    mixed = said + share * (usual - said)
    gradient = (usual - said) / (mixed + 0.02 * usual)  # so that no one label counts over 50
    doubt[_CURVATURE] = kept * doubt[_CURVATURE] + gradient * gradient
    doubt[_MOMENT] = kept * doubt[_MOMENT] + gradient * (gradient * share + 1)
    differing = labels * stacker["impurity"]
    limit = MAX_DOUBT * differing / (differing + HALF_LIMIT_AT)
    doubt[SHARE] = max(0.0, min(limit, doubt[_MOMENT] / (doubt[_CURVATURE] + RIDGE)))
    return float((1 - share) * said / mixed)


@subkernel
def _total(stacker: Any) -> float:
    total = 0.0
    for index in range(stacker["classes"]):
        total += stacker["counts"][index] + 0.5
    return total


def is_possible(doubt: Floats) -> bool:
    return bool(0 <= doubt[SHARE] <= MAX_DOUBT and doubt[_CURVATURE] >= 0 and is_moderate(doubt))
