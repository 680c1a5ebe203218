"""The case base in brief, as a snapshot shows it."""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Floats, Integers
from driftline.learners.iblstreams.case_base.cases import stored
from driftline.learners.iblstreams.case_base.tuning import WIDTH
from driftline.learners.iblstreams.engine import CaseEngine
from driftline.learners.iblstreams.voting import GAUSSIAN
from driftline.learners.quoting import exact, quoted
from driftline.records.categories import OVERLONG, category_name
from driftline.records.snapshot import CaseBase, Description, TypicalCase

WEIGHTS_SHOWN, FEATURES_SHOWN = 32, 4
GROUPS, MOST_GROUPS = 8, 16
# A smaller group is not shown, and neither is a rarer category: it would publish someone's record.
SMALLEST_GROUP = 5
_SAMPLE = 2048

Flags = NDArray[np.bool_]


def describe_cases(
    engine: CaseEngine, features: tuple[str, ...], classes: list[str], names: dict[float, str]
) -> Description:
    shares, size = engine.tuning.shares, int(engine.cases.totals[0]["size"])
    heaviest = [int(f) for f in np.argsort(-shares, kind="stable")[:WEIGHTS_SHOWN] if shares[f]]
    kernel = engine.plan[0]["weighting"] >= GAUSSIAN
    base = CaseBase(
        cases=size,
        k=engine.tuning.status[0]["k"],
        sigma=np.exp(engine.tuning.logs[WIDTH]) if kernel else None,
        feature_weights={features[f]: shares[f] / shares.sum() for f in heaviest},
    )
    shown = [f for f in heaviest[:FEATURES_SHOWN] if shares[f] > shares.max() / 50]
    rows, labels = stored(engine.cases, slice(None, None, size // _SAMPLE + 1))
    rows, nominal = rows[:, shown], engine.axes.tables[shown] >= 0
    lengths = np.sqrt(shares[shown]) / engine.axes.spreads[shown]
    typical = []
    for group in _groups(rows, labels, bool(classes), nominal, lengths) if shown else ():
        values = {
            features[feature]: _usual(column, is_nominal, names)
            for feature, column, is_nominal in zip(shown, rows[group].T, nominal, strict=True)
        }
        label = np.median(labels[group])
        typical.append(
            TypicalCase(
                text=", ".join(
                    f"{quoted(name)} {_phrase(value)}" for name, value in values.items()
                ),
                values=values,
                prediction=classes[int(label)] if classes else label,
                support=len(group) / len(labels),
            )
        )
    return Description(rules=typical, case_base=base)


def _groups(
    rows: Floats, labels: Floats, classified: bool, nominal: Flags, lengths: Floats
) -> list[Integers]:
    """One per class, or per quarter of the labels; then the largest is halved, again and again."""
    keys = labels if classified else np.searchsorted(np.quantile(labels, [0.25, 0.5, 0.75]), labels)
    waiting = [np.flatnonzero(keys == key) for key in np.unique(keys)]
    final: list[Integers] = []
    while waiting and len(waiting) + len(final) < GROUPS:
        waiting.sort(key=len)
        group = waiting.pop()
        spreads, sides = zip(*map(_cut, rows[group].T, nominal, lengths), strict=True)
        side = sides[int(np.argmax(spreads))]
        if SMALLEST_GROUP <= side.sum() <= len(group) - SMALLEST_GROUP:
            waiting += group[side], group[~side]
        else:
            final.append(group)
    large = [group for group in waiting + final if len(group) >= SMALLEST_GROUP]
    return sorted(large, key=len, reverse=True)[:MOST_GROUPS]


def _cut(column: Floats, nominal: bool, length: float) -> tuple[float, Flags]:
    """How far apart a group lies on one feature, and which of it is on one side."""
    present = column[~np.isnan(column)]
    if len(present) == 0:
        return 0.0, column > 0
    if nominal:
        side = column == _commonest(present)[0]
        return length * min(side.mean(), 1 - side.mean()), side
    low, middle, high = np.quantile(present, [0.25, 0.5, 0.75])
    return length * (high - low) / 2, column > middle


def _commonest(codes: Floats) -> tuple[float, int]:
    distinct, counts = np.unique(codes, return_counts=True)
    return float(distinct[counts.argmax()]), int(counts.max())


def _usual(column: Floats, nominal: bool, names: dict[float, str]) -> float | str | None:
    present = column[~np.isnan(column)]
    if len(present) < SMALLEST_GROUP:
        return None
    if nominal:
        code, count = _commonest(present)
        return category_name(code, names) if count >= SMALLEST_GROUP and code != OVERLONG else None
    middle = float(np.median(present))
    return float(round(middle)) if 1000 <= abs(middle) < 1e15 else float(f"{middle:.3g}")


def _phrase(value: float | str | None) -> str:
    if value is None:
        return "varies"
    return f"is {quoted(value)}" if isinstance(value, str) else f"near {exact(value)}"
