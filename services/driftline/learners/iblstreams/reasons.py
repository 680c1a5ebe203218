"""What the deciding neighbours had to say, in words."""

from functools import lru_cache

import numpy as np

from driftline.kernels.types import Floats
from driftline.learners.quoting import exact, quoted


def reasons(features: tuple[str, ...], regression: bool, support: Floats) -> list[str | None]:
    """Each row's reason, from its `support`. Rows with the same leading features go together."""
    texts: list[str | None] = []
    for run in _runs(support):
        leading = run[0, :3].tolist()
        leaders = ", ".join(quoted(features[int(index)]) for index in leading if index >= 0)
        by = [f" (by {leaders})" if leaders else ""] * len(run)
        counts = run[:, 3].astype(int).tolist()
        if regression:
            texts += map(_spanning, by, counts, *_rounded_outwards(run[:, 4], run[:, 5]))
        else:
            texts += map(_agreeing, by, counts, run[:, 4].astype(int).tolist())
    return texts


def _runs(support: Floats) -> list[Floats]:
    if len(support) < 2:
        return [support] * len(support)
    return np.split(support, np.flatnonzero((support[1:, :3] != support[:-1, :3]).any(axis=1)) + 1)


def _rounded_outwards(low: Floats, high: Floats) -> tuple[list[float], list[float]]:
    """To about a tenth of their gap, so that the range is short to write and still true."""
    gap = np.maximum(high - low, 1e-3 * np.abs(high) * (high == low))
    digits = np.clip(1 - np.floor(np.log10(np.where(gap > 0, gap, 1))), -22, 22)
    up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    below, above = np.floor(low * up / down) * down / up, np.ceil(high * up / down) * down / up
    return np.minimum(below, low).tolist(), np.maximum(above, high).tolist()


@lru_cache(maxsize=16384)
def _agreeing(by: str, count: int, agreeing: int) -> str | None:
    if count == 1 == agreeing:
        return f"the nearest case{by} has this class"
    verb = "has" if agreeing == 1 else "have"
    return f"{agreeing} of the {count} nearest cases{by} {verb} this class" if count else None


def _spanning(by: str, count: int, low: float, high: float) -> str | None:
    if count == 1:
        return f"the nearest case{by} has the label {_number(low)}"
    who = f"the {count} nearest cases{by} have labels"
    return f"{who} from {_number(low)} to {_number(high)}" if count else None


@lru_cache(maxsize=16384)
def _number(value: float) -> str:
    return exact(value + 0.0)
