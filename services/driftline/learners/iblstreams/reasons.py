"""What the deciding neighbours had to say, in words."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import repeat

import numpy as np

from driftline.kernels.types import Floats, Integers
from driftline.learners.contract import Terms
from driftline.learners.iblstreams.engine import AGREEING, DECIDING, HIGHS, LEADERS, LOWS, SHARES
from driftline.learners.quoting import quoted
from driftline.learners.ranges import NO_VALUE, RangeFormatter
from driftline.records.names import Names


def vote_reasons(features: tuple[str, ...], support: Floats) -> list[str | None]:
    """How many neighbours had each row's class. Rows with the same leading features go together."""
    texts: list[str | None] = []
    for run in _runs(support):
        leading = run[0, :LEADERS].tolist()
        leaders = ", ".join(quoted(features[int(index)]) for index in leading if index >= 0)
        by = [f" (by {leaders})" if leaders else ""] * len(run)
        texts += map(_agreeing, by, *run[:, [DECIDING, AGREEING]].T.astype(int).tolist())
    return texts


def range_reasons(
    formatter: RangeFormatter, names: Names, support: Floats, wanted: Integers
) -> list[str]:
    """The ranges of the leading features that hold each wanted row and its neighbours."""
    rows, _, ranges = _ranges(formatter, support[wanted])
    texts = formatter.texts(names, ranges)
    stops = np.bincount(rows, minlength=len(wanted)).cumsum().tolist()
    own = map(texts.__getitem__, map(slice, [0, *stops], stops))
    return [each or "default" for each in map(" and ".join, own)]


def every_reason(reasons_of: Callable[[Integers], list[str]], answers: Floats) -> list[str | None]:
    """None for the rows without an answer. Only a new model has any, so they come first."""
    answered = np.flatnonzero(~np.isnan(answers))
    return [*repeat(None, len(answers) - len(answered)), *reasons_of(answered)]


def neighbour_terms(
    formatter: RangeFormatter, names: Names, support: Floats, lifts: Floats
) -> Terms:
    """Divide `lifts`, [row, output], among the leading features by their weight in the distance."""
    rows, ranks, ranges = _ranges(formatter, support)
    shares = support[rows, SHARES + ranks] / support[:, SHARES:LOWS].sum(axis=1)[rows]
    return Terms(rows, lifts[rows] * shares[:, None], ranges, partial(formatter.texts, names))


def leave_out_hidden(support: Floats, values: Floats) -> None:
    """Give no share to a feature that was missing only because it was hidden as slow."""
    rows, ranks = np.nonzero(support[:, LOWS:HIGHS] == NO_VALUE)
    support[rows, SHARES + ranks] *= np.isnan(values[support[rows, ranks].astype(int), rows])


def _ranges(formatter: RangeFormatter, support: Floats) -> tuple[Integers, Integers, Floats]:
    """For each leading feature of each row: the row, the feature's rank, and its range."""
    rows, ranks = np.nonzero(support[:, SHARES:LOWS])
    ranges = np.stack([support[rows, first + ranks] for first in (0, LOWS, HIGHS)], axis=1)
    numeric = ~formatter.nominal[ranges[:, 0].astype(int)] & (ranges[:, 1] != NO_VALUE)
    ranges[numeric, 1], ranges[numeric, 2] = _rounded_outwards(*ranges[numeric, 1:].T)
    return rows, ranks, ranges


def _runs(support: Floats) -> list[Floats]:
    if len(support) < 2:
        return [support] * len(support)
    changes = (support[1:, :LEADERS] != support[:-1, :LEADERS]).any(axis=1)
    return np.split(support, np.flatnonzero(changes) + 1)


@np.errstate(over="ignore", invalid="ignore")
def _rounded_outwards(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Short bounds: one below `low`, and one that is not below `high`."""
    gap = np.where(high > low, (high - low) / 2, np.abs(high) / 100)
    gap = np.maximum(gap, (low == np.floor(low)) & (high == np.floor(high)))
    digits = np.clip(-np.floor(np.log10(np.maximum(gap, 1e-22))), -22, 22)
    up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    below, above = (np.ceil(low * up / down) - 1) * down / up, np.ceil(high * up / down) * down / up
    below = np.where(below < low, below, (np.ceil(low * up / down) - 2) * down / up)
    return np.where(below < low, below, -np.inf), np.maximum(above, high)


@lru_cache(maxsize=16384)
def _agreeing(by: str, count: int, agreeing: int) -> str | None:
    if count == 1 == agreeing:
        return f"the nearest case{by} has this class"
    verb = "has" if agreeing == 1 else "have"
    return f"{agreeing} of the {count} nearest cases{by} {verb} this class" if count else None
