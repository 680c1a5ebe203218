"""Where a key's record keeps each statistic, and a plan in the form that the kernel takes."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline.history.features import HistoryPlan, Statistic
from driftline.kernels.types import Floats, Integers

STREAM_SLOT = 0
# A record starts with its key and three times, as 64-bit words: the clock at its last event and
# at its last label, and the event time of LAST_LABEL. Its float32 cells follow.
EVENT_CLOCK, LABEL_CLOCK, LAST_LABEL_TIME = 1, 2, 3
LAST_LABEL, FIRST_COUNT = 8, 9

GROUPING = np.dtype(
    [
        ("salt", "i8"),
        ("columns", "i8", 2),  # -1 where there is none
        ("season_step", "f8"),
        ("season_steps", "f8"),  # 0 without a season
        ("counts_events", "i8"),
        ("follows_numbers", "i8"),
        ("first_feature", "i8"),
        ("stop_feature", "i8"),
    ]
)
# A feature's cell is that of its mean, or of its labels' sum. Its column is its mean's number.
FEATURE = np.dtype([("statistic", "i8"), ("window", "i8"), ("cell", "i8"), ("column", "i8")])
MEAN = np.dtype([("window", "i8"), ("cell", "i8"), ("column", "i8")])

_OF_NUMBERS = Statistic.MEAN, Statistic.RATIO


class RecordLayout(NamedTuple):
    """A plan as arrays. A mean's cell holds its weight, and the next cell its sum."""

    groupings: NDArray[Any]  # GROUPING; the whole stream is the last
    features: NDArray[Any]  # FEATURE
    means: NDArray[Any]  # MEAN
    decay_rates: Floats  # [window]: per millisecond
    label_weights: int  # the first cell of [window]; the sums follow as [outcome, window]


def cell_names(plan: HistoryPlan) -> list[tuple[Any, ...]]:
    """What each cell from FIRST_COUNT on holds. Equal names mean the same under any plan."""
    windows = list(plan.windows.values())
    return [
        *(("count", window) for window in windows),
        *(("label weight", window) for window in windows),
        *(("label sum", outcome, window) for outcome in plan.outcomes for window in windows),
        *(
            (part, plan.followed[subject], windows[window])
            for subject, window in _means(plan)
            for part in ("weight", "sum")
        ),
    ]


def blank_record(plan: HistoryPlan) -> Integers:
    """The record of a key that has no past."""
    words = np.zeros((FIRST_COUNT + len(cell_names(plan)) + 1) // 2, np.int64)
    words.view(np.float64)[[EVENT_CLOCK, LABEL_CLOCK, LAST_LABEL_TIME]] = -np.inf
    return words


def are_sound(words: Integers) -> bool:
    """Whether saved records hold only figures that counting can make."""
    times = words.view(np.float64)[:, EVENT_CLOCK : LAST_LABEL_TIME + 1]
    cells = words.view(np.float32)[:, LAST_LABEL:]
    extremes = cells.min(initial=0), cells.max(initial=0)
    return bool(times.max(initial=0) < np.inf and np.isfinite(extremes).all())


def converted(words: Integers, old: HistoryPlan, new: HistoryPlan) -> Integers:
    """Records of one plan as those of another."""
    records = np.tile(blank_record(new), (len(words), 1))
    source, cells = words.view(np.uint32), records.view(np.uint32)
    cells[:, :FIRST_COUNT] = source[:, :FIRST_COUNT]
    was = {name: cell for cell, name in enumerate(cell_names(old), FIRST_COUNT)}
    for cell, name in enumerate(cell_names(new), FIRST_COUNT):
        if name in was:
            cells[:, cell] = source[:, was[name]]
    return records


def fingerprint(plan: HistoryPlan) -> int:
    """Equal for two plans when a record of one is a record of the other."""
    return _hashed(cell_names(plan))


def lay_out(plan: HistoryPlan, columns: Sequence[str]) -> RecordLayout:
    """`columns` names the rows of the values that the kernel will be given."""
    windows, means = len(plan.windows), _means(plan)
    label_weights = FIRST_COUNT + windows
    first_mean = label_weights + windows * (1 + len(plan.outcomes))
    mean_rows = {
        (subject, window): (window, first_mean + 2 * n, columns.index(plan.followed[subject]))
        for n, (subject, window) in enumerate(means)
    }
    features = []
    for _, statistic, _, window, subject in plan.features:
        label_sum = window, label_weights + windows * (1 + subject) + window, -1
        features.append(
            (statistic, *(mean_rows[subject, window] if statistic in _OF_NUMBERS else label_sum))
        )
    groupings = []
    for grouping in plan.groupings:
        own = [n for n, each in enumerate(plan.features) if each.grouping == grouping]
        statistics = {plan.features[n].statistic for n in own}
        key_columns = [*map(columns.index, grouping.features), -1, -1][:2]
        season = grouping.season[1:] if grouping.season else (0, 0)
        flags = Statistic.COUNT in statistics, Statistic.MEAN in statistics
        salt = _hashed((grouping.features, season))
        groupings.append((salt, key_columns, *season, *flags, own[0], own[-1] + 1))
    return RecordLayout(
        np.array(groupings, GROUPING),
        np.array(features, FEATURE),
        np.array(list(mean_rows.values()), MEAN),
        1 / np.array(list(plan.windows.values()), np.float64),
        label_weights,
    )


def _means(plan: HistoryPlan) -> list[tuple[int, int]]:
    return sorted(
        {(each.subject, each.window) for each in plan.features if each.statistic in _OF_NUMBERS}
    )


def _hashed(plain: object) -> int:
    return int.from_bytes(blake2b(ascii(plain).encode(), digest_size=8).digest(), signed=True)
