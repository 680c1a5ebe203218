"""Which column to predict, and whether it holds classes or a quantity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftline.autoconfig.columns import (
    FEWEST_TO_JUDGE,
    ColumnRole,
    InferredFeature,
    Unusable,
    as_numbers,
    counts_rows,
)
from driftline.autoconfig.names import label_likeness, names_an_id, names_bookkeeping
from driftline.autoconfig.sample import TableSample
from driftline.decoding.values import FALSE_WORDS, TRUE_WORDS
from driftline.records.categories import category_text, opposite_of, truth_of
from driftline.records.schema import MAX_CLASSES, Target, Task

# A numeric target with more distinct values than this is taken for a quantity.
FEW_WHOLE_NUMBERS = 20

_ROWS_PER_CODE = 10
_FEATURES_COMPARED = 64
# How many times further apart than by chance the classes must lie.
_DISTINCT_CLASSES = 5
# A quantity's next value lies far nearer than any other. A code's lies about as far.
_UNORDERED = 0.7


@dataclass(frozen=True, slots=True)
class ChosenTarget:
    """The column to predict, and why."""

    name: str
    why: str
    guessed: bool = False  # nothing but its place speaks for it

    def account(self) -> str:
        only = " only" if self.guessed else ""
        return f"The target is {self.name!r},{only} because {self.why}. --target names another."


def choose_target(sample: TableSample, readings: Mapping[str, ColumnRole]) -> ChosenTarget | None:
    """Guess the target. A table keeps it last; in JSON its name counts for more."""
    names = [name for name, reading in readings.items() if _can_be_target(sample, name, reading)]
    if not names:
        return None
    names = [name for name in names if _may_be_an_outcome(sample, name)] or names
    likeliest = max(reversed(names), key=lambda name: _likeness(name, sample))
    if sample.events and _likeness(likeliest, sample):
        return ChosenTarget(likeliest, "it is named like a label")
    why = f"it is the last {'field' if sample.events else 'column'}"
    if names[-1] != list(readings)[-1]:
        why += " that can be predicted"
    better_named = _likeness(likeliest, sample) == 2 and not _likeness(names[-1], sample)
    return ChosenTarget(names[-1], why, guessed=sample.events or better_named)


def _likeness(name: str, sample: TableSample) -> int:
    own = sample.own_name(name)
    is_coordinate = own.lower() == "y" and {"x", "X"} & set(map(sample.own_name, sample.columns))
    return 0 if is_coordinate and name != list(sample.columns)[-1] else label_likeness(own)


def _may_be_an_outcome(sample: TableSample, name: str) -> bool:
    """False for a constant, a row's number and bookkeeping, unless it is named like a label."""
    if _likeness(name, sample) or default_label(sample, name):
        return True
    values = sample.values(name)
    if len(values) >= FEWEST_TO_JUDGE and (
        values.n_unique() == 1 or (values.dtype.is_integer() and counts_rows(as_numbers(values)))
    ):
        return False
    return not names_bookkeeping(sample.own_name(name))


def flag_classes(sample: TableSample, target: str) -> list[str] | None:
    """The classes to declare for a flag that is also spelled in letters, such as `Y` and `N`."""
    spelled = {
        str(category_text(each)) for each in sample.values(target).unique().head(32).to_list()
    }
    in_words = {name.lower() for name in spelled} <= {*TRUE_WORDS, *FALSE_WORDS}
    return (
        ["false", "true"]
        if in_words and set(map(truth_of, spelled)) == {True, False, None}
        else None
    )


def default_account(target: Target) -> str:
    return (
        f"{target.name!r} shows one class only, so a record without it is taken for "
        f"{target.default!r}, which some encoders leave out."
    )


def default_label(sample: TableSample, target: str) -> str | None:
    """`false` for a target that is only ever `true` or absent, and likewise for `1` and `yes`."""
    if not sample.frame[target].has_nulls():
        return None
    classes = [category_text(value) for value in sample.values(target).unique().head(4).to_list()]
    return opposite_of(classes[0]) if set(map(truth_of, classes)) == {True} else None


def _can_be_target(sample: TableSample, name: str, reading: ColumnRole) -> bool:
    if isinstance(reading, InferredFeature):
        return reading.type != "timestamp"
    if reading in (Unusable.IGNORED, Unusable.ENVELOPE, Unusable.METADATA) or names_an_id(name):
        return False
    # A file's first rows may have no labels yet.
    unlabelled = reading is Unusable.EMPTY and not sample.from_topic
    return unlabelled or reading is Unusable.COUNTER or label_likeness(name) > 0


def infer_task(
    sample: TableSample, target: str, features: Mapping[str, InferredFeature]
) -> tuple[Task, str]:
    """The task, and why."""
    if sample.values(target).is_empty():
        return "classification", "the sample has no label to tell by"
    if sample.columns[target] != "numeric":
        return "classification", "its values are categories"
    labels = as_numbers(sample.frame.get_column(target))
    distinct = np.unique(labels[~np.isnan(labels)])
    if (distinct != np.floor(distinct)).any():
        return "regression", "its values have fractions"
    if len(distinct) <= FEW_WHOLE_NUMBERS:
        return "classification", f"it has only {len(distinct)} whole number(s)"
    if len(distinct) <= MAX_CLASSES and _are_codes(sample, labels, features):
        return "classification", f"its {len(distinct)} whole numbers show no order"
    return "regression", f"it has {len(distinct):,} different numbers"


def _are_codes(
    sample: TableSample, labels: NDArray[np.float64], features: Mapping[str, InferredFeature]
) -> bool:
    """Whether each label has features of its own, no more like the next label's than any other."""
    known = ~np.isnan(labels)
    _, groups, counts = np.unique(labels[known], return_inverse=True, return_counts=True)
    if np.quantile(counts, 0.25) < _ROWS_PER_CODE:
        return False
    centres = []
    numeric = [name for name, feature in features.items() if feature.type == "numeric"]
    for name in numeric[:_FEATURES_COMPARED]:
        ranks = ranked(as_numbers(sample.frame.get_column(name))[known])
        if spread := ranks.std():
            centres.append(np.bincount(groups, (ranks - ranks.mean()) / spread) / counts)
    if not centres:
        return False
    to_any = 2 * np.var(centres, axis=1).mean()
    to_next = np.square(np.diff(centres)).mean()
    by_chance = 2 * np.mean(1 / counts)
    return bool(to_any > _DISTINCT_CLASSES * by_chance and to_next > _UNORDERED * to_any)


def ranked(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each number's place among the distinct ones, which no outlier can distort. NaN is last."""
    return np.unique(numbers, return_inverse=True)[1].astype(np.float64)
