"""Features as coordinates of comparable size, by scales that follow the case base.

Each feature has PARTS axes. The first is matched, not measured: it tells categories apart, or a
missing number from a present one. A number's second axis is its standard score. A category's other
axes are what it says about the label, so that categories with like labels are near (the value
difference metric). Only axes that vary in the case base are live, and each of those has a column.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import inline_subkernel, kernel, subkernel
from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.iblstreams.case_base.cases import Cases
from driftline.learners.iblstreams.case_base.simd import LANES

PARTS = 4
# Scores beyond SOFT_LIMIT grow as their logarithm, up to LIMIT.
SOFT_LIMIT = 4.0
LIMIT = 8.0
# Categories are known by a hash: 14 bits of it to match, and 8 for what they say about the label.
_TAG_BITS, _BUCKETS = 14, 256
# Scales come from a sample of this many cases, and ignore how far off its extreme twentieths are.
_SAMPLE = 512
# A category's effect counts as if it had this many more cases with the usual label.
EFFECT_PRIOR = 8.0
# In learning weights, no squared difference counts for more than this. Uncapped, the gradient is
# blind to a feature whose effect is U-shaped.
DIFFERENCE_CAP = 2.0

_COUNTS = np.dtype([("measured", "i8"), ("columns", "i8"), ("stride", "i8")])


class Axes(NamedTuple):
    """The scales that turn features into coordinates, and each case's coordinates."""

    tables: Integers  # [feature]: its place in `effects`, or -1 if it is numeric
    centres: Floats  # [feature], and last the target
    spreads: Floats
    effects: Singles  # [nominal feature, part - 1, bucket]
    live: NDArray[np.bool_]  # [axis], which is feature * PARTS + part
    axis_of: Integers  # [column]: the measured ones first
    caps: Singles  # [column]: the most that a squared difference counts for
    counts: NDArray[Any]
    scores: Singles  # [slot * stride + column]
    sample: Floats  # scratch
    tallies: Floats


def new_axes(nominal: NDArray[np.bool_], capacity: int) -> Axes:
    features, tables = len(nominal), int(nominal.sum())
    widest = 2 * features + (PARTS - 2) * tables + LANES
    return Axes(
        tables=np.where(nominal, nominal.cumsum() - 1, -1),
        centres=np.zeros(features + 1),
        spreads=np.ones(features + 1),
        effects=np.zeros((tables, PARTS - 1, _BUCKETS), np.float32),
        live=np.zeros(features * PARTS, bool),
        axis_of=np.zeros(widest, np.int64),
        caps=np.zeros(widest, np.float32),
        counts=np.zeros(1, _COUNTS),
        scores=np.zeros(capacity * widest, np.float32),
        sample=np.zeros(2 * _SAMPLE),
        tallies=np.zeros((PARTS, _BUCKETS)),
    )


@inline_subkernel
def _tag(code: float) -> int:
    if np.isnan(code):
        return 0
    mixed = np.uint64(np.int64(code) + 2**40) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(mixed >> np.uint64(64 - _TAG_BITS)))


@inline_subkernel
def _bucket(code: float) -> int:
    return _tag(code) * _BUCKETS >> _TAG_BITS


@inline_subkernel
def _standard(value: float, centre: float, spread: float) -> float:
    score = (value - centre) / spread
    if abs(score) <= SOFT_LIMIT:
        return score
    if np.isnan(score):
        return 0.0
    return float(np.copysign(min(LIMIT, SOFT_LIMIT + np.log1p(abs(score) - SOFT_LIMIT)), score))


@inline_subkernel
def encode(axes: Axes, rows: Floats, slot: int) -> None:
    counts = axes.counts[0]
    row, scores = rows[slot], axes.scores[slot * counts["stride"] :]
    for column in range(counts["measured"]):
        axis = np.uint64(axes.axis_of[column])
        feature, part = axis // np.uint64(PARTS), axis % np.uint64(PARTS)
        table, value = axes.tables[feature], row[feature]
        if table < 0:
            scores[column] = _standard(value, axes.centres[feature], axes.spreads[feature])
        else:
            scores[column] = axes.effects[table, np.int64(part) - 1, _bucket(value)]
    for column in range(counts["measured"], counts["columns"]):
        feature = np.uint64(axes.axis_of[column]) // np.uint64(PARTS)
        value = row[feature]
        scores[np.uint64(column)] = np.isnan(value) if axes.tables[feature] < 0 else _tag(value)


@kernel
def encode_all(axes: Axes, cases: Cases) -> None:
    """Give each live axis a column, and each case its scores."""
    counts, columns = axes.counts[0], 0
    for matched in (False, True):
        counts["measured"] = columns
        for axis in range(len(axes.live)):
            if axes.live[axis] and (axis % PARTS == 0) == matched:
                axes.axis_of[columns] = axis
                axes.caps[columns] = 1.0 if matched else DIFFERENCE_CAP
                columns += 1
    counts["columns"], counts["stride"] = columns, -(-columns // LANES) * LANES
    for slot in cases.slots[: cases.totals[0]["size"]]:
        encode(axes, cases.rows, slot)


@kernel
def fit_scales(axes: Axes, cases: Cases) -> None:
    """Take new scales and effects from the cases."""
    size, target = cases.totals[0]["size"], len(axes.tables)
    step = -(-size // _SAMPLE)
    for index, place in enumerate(range(size - 1, -1, -step)):
        axes.sample[index] = cases.labels[place]
    _fit_scale(axes, target, -(-size // step))

    # A rare value may be what matters, so every case has a say in which axes are live.
    live, first = axes.live, cases.rows[cases.slots[size - 1]]
    for axis in range(len(live)):
        live[axis] = False
    for slot in cases.slots[:size]:
        row = cases.rows[slot]
        for feature in range(target):
            missing, was_missing = np.isnan(row[feature]), np.isnan(first[feature])
            live[feature * PARTS] |= missing != was_missing
            live[feature * PARTS + 1] |= (row[feature] != first[feature]) & ~missing
    for feature in range(target):
        if not live[feature * PARTS + 1]:
            continue
        if axes.tables[feature] >= 0:
            live[feature * PARTS] = True
            _fit_effects(axes, cases, feature)
            continue
        for sparse_step in (step, 1):
            count = _draw(axes.sample, cases, feature, sparse_step)
            if _fit_scale(axes, feature, count):
                break
    encode_all(axes, cases)


@subkernel
def _draw(sample: Floats, cases: Cases, feature: int, step: int) -> int:
    """Present values, newest first. A full sample admits only one unlike its first."""
    count = 0
    for place in range(cases.totals[0]["size"] - 1, -1, -step):
        value = cases.rows[cases.slots[place], feature]
        if count == _SAMPLE and value != sample[0] and not np.isnan(value):
            sample[count - 1] = value
        elif count < _SAMPLE and not np.isnan(value):
            sample[count] = value
            count += 1
    return count


@subkernel
def tail(values: Floats, rank: int, sign: float, scratch: Floats) -> float:
    """The value with `rank` others below it, or above it if `sign` is -1."""
    for index in range(rank + 1):
        scratch[index] = np.inf
    for value in values:
        index, signed = rank, sign * value
        if signed < scratch[rank]:
            while index and scratch[index - 1] > signed:
                scratch[index] = scratch[index - 1]
                index -= 1
            scratch[index] = signed
    return float(sign * scratch[rank])


@subkernel
def _fit_scale(axes: Axes, feature: int, count: int) -> bool:
    """Mean and deviation of the sample, with outliers pulled in. False if it does not vary."""
    values, scratch = axes.sample[:count], axes.sample[_SAMPLE:]
    if count == 0:
        return False
    low = high = 0.0
    for rank in ((count + 14) // 20, 0):
        low, high = tail(values, rank, 1.0, scratch), tail(values, rank, -1.0, scratch)
        if high > low:
            break
    span = high - low
    if span < 1e-300:
        axes.centres[feature] = low
        return False
    total = squares = 0.0
    for value in values:
        share = min(max((value - low) / span, -2.0), 3.0)
        total += share
        squares += share * share
    mean = total / count
    axes.centres[feature] = low + span * mean
    axes.spreads[feature] = span * np.sqrt(max(squares / count - mean * mean, 1e-6))
    return True


@subkernel
def _fit_effects(axes: Axes, cases: Cases, feature: int) -> None:
    """Each category's mean label, or its share of each of the commonest classes."""
    totals, tallies = cases.totals[0], axes.tallies
    size, effects = totals["size"], axes.effects[axes.tables[feature]]
    for bucket in range(_BUCKETS):
        tallies[0, bucket] = 0
    for slot in cases.slots[:size]:
        tallies[0, _bucket(cases.rows[slot, feature])] += 1
    categories = 0
    for bucket in range(_BUCKETS):
        categories += tallies[0, bucket] > 0
    # Two categories are the same or not, and there is no more to say.
    parts = 0 if categories <= 2 else min(PARTS - 1, max(1, totals["classes"] - 1))
    axes.live[feature * PARTS + 1] = False
    for part in range(parts):
        sums, chosen = tallies[1 + part], _commonest(cases, part)
        for bucket in range(_BUCKETS):
            sums[bucket] = 0
        total = 0.0
        for place in range(size):
            label = cases.labels[place]
            outcome = 2.0 * (label == chosen)
            if totals["classes"] == 0:
                outcome = _standard(label, axes.centres[-1], axes.spreads[-1])
            sums[_bucket(cases.rows[cases.slots[place], feature])] += outcome
            total += outcome
        for bucket in range(_BUCKETS):
            count = tallies[0, bucket]
            effect = (sums[bucket] - count * total / size) / (count + EFFECT_PRIOR)
            effects[part, bucket] = min(max(effect, -LIMIT), LIMIT)
        axes.live[feature * PARTS + 1 + part] = True


@subkernel
def _commonest(cases: Cases, rank: int) -> int:
    """The class that has `rank` commoner ones."""
    counts = cases.class_counts[: cases.totals[0]["classes"]]
    for label in range(len(counts)):
        ahead = 0
        for other in range(len(counts)):
            ahead += (counts[other], -other) > (counts[label], -label)
        if ahead == rank:
            return label
    return 0
