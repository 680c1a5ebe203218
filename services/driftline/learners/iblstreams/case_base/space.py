"""The cases as weighted 16-bit points, laid out for one fast pass over them all.

A squared distance is the weighted mean of the axes' squared differences, plus a penalty for the
case's age. It is an integer, in which UNIT**2 stands for 1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel
from driftline.kernels.simd import padded
from driftline.kernels.types import Integers, Singles
from driftline.learners.iblstreams.case_base.axes import PARTS, Axes
from driftline.learners.iblstreams.case_base.cases import Cases
from driftline.learners.iblstreams.case_base.simd import BLOCK, WORD, Distances, Points
from driftline.learners.iblstreams.case_base.tuning import Tuning

# Two points are at most (2 * LIMIT * UNIT)**2 apart. With any penalty, that stays below FAR.
UNIT = 2000.0
_MAX_PENALTY = 5e8
FAR = 2**31 - 1

_COUNTS = np.dtype([("measured_pairs", "i8"), ("pairs", "i8")])


class PointSpace(NamedTuple):
    """The cases' points, the query's, and the penalties for age."""

    points: Points  # [block, pair of axes, case in the block, 2], flat
    columns: Integers  # [axis in use]: its column of scores
    factors: Singles  # [axis in use]: from score to coordinate
    gaps: Points  # [axis in use]: how far apart unlike values are, if it is matched
    query: Points  # [axis in use]
    age_curves: Singles  # [curve, age]
    penalties: Distances  # oldest first: the newest case's is at capacity - 1
    counts: NDArray[Any]


def new_space(axes: Axes, capacity: int) -> PointSpace:
    widest, age = len(axes.axis_of), np.arange(capacity)
    curves = [age / (age + 4), np.log1p(age / 8) / 4, age / 2000]
    return PointSpace(
        points=padded(1, (capacity + BLOCK) * widest, np.int16)[0],
        columns=np.zeros(widest, np.int64),
        factors=np.zeros(widest, np.float32),
        gaps=np.zeros(widest, np.int16),
        query=np.zeros(widest, np.int16),
        age_curves=np.array(curves, np.float32),
        penalties=np.zeros(capacity + WORD, np.int32),
        counts=np.zeros(1, _COUNTS),
    )


@inline_subkernel
def locate(space: PointSpace, scores: Singles) -> None:
    """Make `query` the point with these scores."""
    for index in range(2 * space.counts[0]["pairs"]):
        score = scores[np.uint64(space.columns[index])]
        space.query[index] = np.int16(np.rint(score * space.factors[index]))


@inline_subkernel
def settle(space: PointSpace, place: int) -> None:
    """Make `query` the point of the case at `place`."""
    pairs = space.counts[0]["pairs"]
    points = space.points[(place // BLOCK * pairs * BLOCK + place % BLOCK) * 2 :]
    for pair in range(pairs):
        points[2 * BLOCK * pair] = space.query[2 * pair]
        points[2 * BLOCK * pair + 1] = space.query[2 * pair + 1]


@kernel
def arrange(space: PointSpace, axes: Axes, tuning: Tuning, cases: Cases) -> None:
    """Place every case by the present weights."""
    counts, layout, used = space.counts[0], axes.counts[0], 0
    for first, stop in ((0, layout["measured"]), (layout["measured"], layout["columns"])):
        counts["measured_pairs"] = used // 2
        for column in range(first, stop):
            weight = tuning.weights[column]
            if weight:
                length, matched = UNIT * np.sqrt(weight), axes.axis_of[column] % PARTS == 0
                space.columns[used] = column
                space.factors[used] = 1.0 if matched else length
                space.gaps[used] = np.int16(length)
                used += 1
        if used % 2:
            space.columns[used], space.factors[used], space.gaps[used] = 0, 0.0, 0
            used += 1
    counts["pairs"] = used // 2
    for place in range(cases.totals[0]["size"]):
        locate(space, axes.scores[cases.slots[place] * layout["stride"] :])
        settle(space, place)

    curves, capacity = space.age_curves, len(cases.slots)
    brief = np.float32(UNIT**2 * tuning.age_weights[0])
    fading = np.float32(UNIT**2 * tuning.age_weights[1])
    linear = np.float32(UNIT**2 * tuning.age_weights[2])
    for age in range(capacity):
        penalty = brief * curves[0, age] + fading * curves[1, age] + linear * curves[2, age]
        space.penalties[np.uint64(capacity - 1 - age)] = min(penalty, np.float32(_MAX_PENALTY))
