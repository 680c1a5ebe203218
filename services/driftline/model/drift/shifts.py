"""Which features differ between two samples of rows."""

import math
from collections.abc import Container

import numpy as np

from driftline.kernels.types import Floats
from driftline.records.categories import OVERLONG, category_name
from driftline.records.drift import FeatureShift
from driftline.records.schema import SupervisedSchema

_MOST_SHIFTS = 5
_FALSE_SHIFT_CHANCE = 0.01  # for all features together


def feature_shifts(
    schema: SupervisedSchema,
    before: Floats,
    after: Floats,
    names: dict[float, str],
    skipped: Container[str] = (),
) -> list[FeatureShift]:
    """The features that differ between two samples of [row, feature], largest shift first."""
    tests, shifts = 2 * len(schema.features), []
    for feature, old, new in zip(schema.feature_names, before.T, after.T, strict=True):
        if feature in skipped:
            continue
        candidates = [(_missing_shift(feature, old, new), _by_chance(old, new, tests))]
        old, new = np.sort(old[old == old]), np.sort(new[new == new])
        if len(old) and len(new):
            if schema.features[feature] == "numeric":
                shift = _numeric_shift(feature, old, new)
            else:
                shift = _nominal_shift(feature, old, new, names)
            candidates.append((shift, _by_chance(old, new, tests)))
        shifts += [shift for shift, chance in candidates if shift.distance > chance]
    return sorted(shifts, key=lambda shift: -shift.distance)[:_MOST_SHIFTS]


def _by_chance(old: Floats, new: Floats, tests: int) -> float:
    """The critical value of Kolmogorov and Smirnov's test, which bounds a share's change too."""
    return math.sqrt(math.log(2 * tests / _FALSE_SHIFT_CHANCE) / 2 * (1 / len(old) + 1 / len(new)))


def _missing_shift(feature: str, old: Floats, new: Floats) -> FeatureShift:
    before, after = float(np.isnan(old).mean()), float(np.isnan(new).mean())
    distance = abs(after - before)
    return FeatureShift(
        feature=feature, distance=distance, statistic="missing", before=before, after=after
    )


def _numeric_shift(feature: str, old: Floats, new: Floats) -> FeatureShift:
    points = np.append(old, new)
    below_old, below_new = (each.searchsorted(points, "right") / len(each) for each in (old, new))
    return FeatureShift(
        feature=feature,
        distance=np.abs(below_old - below_new).max(),
        statistic="median",
        before=old[len(old) // 2],
        after=new[len(new) // 2],
    )


def _nominal_shift(feature: str, old: Floats, new: Floats, names: dict[float, str]) -> FeatureShift:
    codes = np.union1d(old, new)
    before, after = (
        (each.searchsorted(codes, "right") - each.searchsorted(codes)) / len(each)
        for each in (old, new)
    )
    most = np.abs(after - before).argmax()
    return FeatureShift(
        feature=feature,
        distance=abs(after[most] - before[most]),
        statistic="share",
        category=None if codes[most] == OVERLONG else category_name(codes[most], names),
        before=before[most],
        after=after[most],
    )
