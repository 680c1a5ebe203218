"""One cell of the timing matrix, and its generated rows."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

TARGET = "label"
LABEL_DELAY = 1000

_TELLING_FEATURES, _HIDDEN_UNITS, _CATEGORIES = 5, 16, 8
_NOMINAL_EVERY = 5
_CONCEPTS = 2


@dataclass(frozen=True)
class Cell:
    way: str = "evaluate"
    learner: str = "oga"
    task: str = "classification"
    features: int = 5
    classes: int = 2
    late: bool = False

    @property
    def table(self) -> pl.DataFrame:
        """Longer runs repeat it. It is several times as long as any learner's memory."""
        return _table(self.task, self.features, self.classes)

    @property
    def feature_types(self) -> dict[str, str]:
        return dict(map(_feature, range(self.features)))


def _feature(index: int) -> tuple[str, str]:
    return f"x{index}", "numeric" if (index + 1) % _NOMINAL_EVERY else "nominal"


@cache
def _table(task: str, features: int, classes: int) -> pl.DataFrame:
    """The label is a noisy random network of the first features, and another one halfway."""
    random, rows = np.random.default_rng(0), max(20_000, 1_000_000 // features)
    values = random.normal(size=(rows, features)).round(3)
    scores = random.normal(size=(rows, classes)) / 2
    telling = values[:, :_TELLING_FEATURES]
    for part in np.array_split(np.arange(rows), _CONCEPTS):
        hidden = np.tanh(telling[part] @ random.normal(size=(_TELLING_FEATURES, _HIDDEN_UNITS)))
        scores[part] += hidden @ random.normal(size=(_HIDDEN_UNITS, classes))
    labels = {
        "classification": np.char.add("c", scores.argmax(axis=1).astype(str)),
        "ordinal": scores[:, 0].argsort().argsort() * classes // rows,
        "regression": scores[:, 0].round(3),
    }
    letters = pl.Series([chr(ord("a") + code) for code in range(_CATEGORIES)])
    bounds = np.linspace(-1.5, 1.5, _CATEGORIES - 1)
    columns = {
        name: column if kind == "numeric" else letters[bounds.searchsorted(column)]
        for (name, kind), column in zip(map(_feature, range(features)), values.T, strict=True)
    }
    return pl.DataFrame({**columns, TARGET: labels[task]})
