"""Features that give the target away, and so are unlikely to be known before it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftline.autoconfig.columns import as_numbers
from driftline.autoconfig.sample import TableSample
from driftline.autoconfig.target import ranked
from driftline.decoding.frames import nameless
from driftline.kernels.types import Floats
from driftline.records.schema import FeatureType, SupervisedSchema
from driftline.sources.source import ID_COLUMN

_MOST_ROWS = 10_000
_MOST_CELLS = 500_000
_FEWEST_ROWS = 30
# Labels outside the commonest class. With fewer, a feature can fit them by luck.
_FEWEST_OTHERS = 10
# What a leak leaves of the error that one makes without any feature.
_CLASS_ERROR_LEFT = 0.02
_VARIANCE_LEFT = 0.0002
_MOST_TERMS = 6
_WIDEST_SUM = 200
_MOST_MISSING = 0.1
_MOST_REPEATS, _LABELS_AN_ID = 0.1, 1.1


@dataclass(frozen=True, slots=True)
class Leak:
    """Features that give the target away."""

    features: tuple[str, ...]
    together: bool = False  # rather than each alone

    def warning(self, target: str) -> str:
        *others, last = map(repr, self.features)
        if not others:
            return f"{last} gives {target!r} away. If it is not known beforehand, --ignore it."
        return (
            f"{', '.join(others)} and {last} {'together' if self.together else 'each'} give "
            f"{target!r} away. If they are not known beforehand, --ignore them."
        )


def find_leaks(sample: TableSample, schema: SupervisedSchema) -> list[Leak]:
    regression = schema.target.task == "regression"
    column = nameless(sample.frame.get_column(schema.target.name))
    in_order = as_numbers(column) if regression else _codes(column)
    present = column.is_not_null().to_numpy() | (schema.target.default is not None)
    labelled = np.flatnonzero(present & ~np.isnan(in_order) & sample.fresh_rows(schema.target.name))
    most = min(_MOST_ROWS, _MOST_CELLS // len(schema.features))
    rows = np.random.default_rng(0).permutation(labelled)[:most]
    if len(rows) < _FEWEST_ROWS:
        return []
    frame, labels = sample.frame[rows], in_order[rows]
    columns = {name: _comparable(frame[name], kind) for name, kind in schema.features.items()}
    if not regression:
        # A few long runs of a class are a few examples, which honest features may nearly fit.
        runs = np.count_nonzero(np.diff(in_order[labelled]))
        slack = _CLASS_ERROR_LEFT if runs >= _FEWEST_ROWS else 0
        alone = [name for name, c in columns.items() if _tells_class(ranked(c), labels, slack)]
        return [Leak(tuple(alone))] if alone else []
    alone = [name for name, c in columns.items() if _tells_quantity(ranked(c), labels)]
    rest = {n: c for n, c in columns.items() if schema.features[n] == "numeric" and n not in alone}
    logs = {name: _log(values) for name, values in rest.items()}
    terms = _terms_of_sum(rest, labels) or _terms_of_sum(logs, _log(labels))
    return [leak for leak in (Leak(tuple(alone)), Leak(terms, together=True)) if leak.features]


def repeated_ids_warning(sample: TableSample, target: str) -> str | None:
    """If rows are versions of one another, as flattened change records are, with one label."""
    ids = next(
        (name for name in sample.columns if sample.own_name(name).lower() == ID_COLUMN), None
    )
    if ids in (None, target) or sample.updates is not None:
        return None
    pairs = pl.DataFrame({"id": sample.frame[ids], "label": sample.frame[target]}).drop_nulls()
    repeats = pairs.height - pairs.n_unique()
    if (
        repeats < max(_FEWEST_ROWS, _MOST_REPEATS * pairs.height)
        or pairs.n_unique() > _LABELS_AN_ID * pairs["id"].n_unique()
    ):
        return None
    return (
        f"{repeats:,} of {pairs.height:,} rows repeat an earlier row's {ids!r} and label, so "
        "scores will flatter. If they are updates, keep Debezium's envelope, with `before`."
    )


def _comparable(column: pl.Series, kind: FeatureType) -> Floats:
    if kind == "numeric":
        return as_numbers(column)
    return _codes(column if kind in ("nominal", "boolean") else column.is_null())


def _codes(column: pl.Series) -> Floats:
    """A missing value is a category too: a field may be filled in for one class alone."""
    return nameless(column).rank("dense").fill_null(0).to_numpy().astype(np.float64)


def _log(numbers: Floats) -> Floats:
    """Turns a product into a sum."""
    return np.log(np.where(numbers > 0, numbers, np.nan))


def _neighbours(column: Floats, labels: Floats) -> Floats:
    """The labels in the feature's order. Those of equal values stay shuffled."""
    return labels[column.argsort(kind="stable")]


def _tells_class(column: Floats, labels: Floats, slack: float) -> bool:
    """Whether the class hardly ever changes from one value of the feature to the next."""
    counts = np.unique(labels, return_counts=True)[1]
    others = len(labels) - counts.max()
    ordered, same = _neighbours(column, labels), np.diff(np.sort(column)) == 0
    changes = ordered[1:] != ordered[:-1]
    # Any feature changes class once between two classes, and a category may at each new value.
    excused = min(np.sum(changes & ~same), max(len(counts) - 1, _repeated_values(column)))
    by_chance = len(labels) * (1 - np.square(counts / len(labels)).sum())
    enough = others >= _FEWEST_OTHERS and 2 * len(counts) < len(labels)
    return bool(enough and changes.sum() - excused <= slack * by_chance)


def _repeated_values(column: Floats) -> int:
    """How many distinct values there are, if they are few enough for most to come often."""
    distinct = int(column.max()) + 1
    return distinct if 10 * distinct <= len(column) else 0


def _tells_quantity(column: Floats, labels: Floats) -> bool:
    """Whether the target's rank hardly moves from one value of the feature to the next."""
    ranks = ranked(labels)
    steps = np.diff(_neighbours(column, ranks))
    if _repeated_values(column):
        steps = steps[np.diff(np.sort(column)) == 0]
    else:
        steps = np.fmax(np.abs(steps) - 1, 0)
    return bool(np.square(steps).mean() / 2 < _VARIANCE_LEFT * ranks.var())


def _terms_of_sum(columns: dict[str, Floats], labels: Floats) -> tuple[str, ...]:
    """The few features of which the target is a weighted sum, if there are such."""
    full = {name: c for name, c in columns.items() if np.isnan(c).mean() <= _MOST_MISSING}
    names = list(full)[: min(_WIDEST_SUM, len(labels) // 4)]
    table = np.array([*(full[name] for name in names), labels])
    table = table[:, ~np.isnan(table).any(axis=0)]
    if not names or table.shape[1] < max(_FEWEST_ROWS, 2 * len(names)):
        return ()
    # Scaled first, so that squares cannot overflow.
    table /= np.fmax(np.abs(table).max(axis=1, keepdims=True), np.finfo(float).tiny)
    table -= table.mean(axis=1, keepdims=True)
    table /= np.fmax(np.linalg.norm(table, axis=1, keepdims=True), np.finfo(float).tiny)
    products = table @ table.T

    def fit(terms: list[int]) -> tuple[Floats, float]:
        weights = np.linalg.lstsq(products[np.ix_(terms, terms)], products[terms, -1])[0]
        return weights, float(1 - weights @ products[terms, -1])

    heaviest = np.argsort(-np.abs(fit(list(range(len(names))))[0])).tolist()
    for count in range(1, _MOST_TERMS + 1):
        if fit(heaviest[:count])[1] < _VARIANCE_LEFT:
            return tuple(names[at] for at in sorted(heaviest[:count]))
    return ()
