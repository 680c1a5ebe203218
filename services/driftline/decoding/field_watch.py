"""Noticing fields that quietly make a model worse: one never present, or one never repeated."""

import logging
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from driftline.records.batch import MAX_MAGNITUDE, Batch
from driftline.records.categories import OVERLONG
from driftline.records.schema import Schema

EVENTS_BEFORE_ABSENT = 100
IDENTIFIER_SAMPLE = 2000
IDENTIFIER_SHARE = 0.9

Problem = Literal["never_present", "identifier"]

log = logging.getLogger(__name__)


class FieldWatch:
    """Counts missing and clipped values in this process, and warns of useless fields."""

    def __init__(self, schema: Schema, late_labels: bool = False) -> None:
        declared, schema = schema.features, schema.expanded()
        self.fields = [*schema.feature_names, *([schema.target.name] if schema.target else [])]
        self.missing = np.zeros(len(self.fields), np.int64)
        self.clipped = np.zeros(len(self.fields), np.int64)
        self.problems: frozenset[tuple[str, Problem]] = frozenset()
        self._events = 0
        self._expected = len(self.fields) - late_labels
        self._identifiers: set[str] = set()
        self._samples = {
            column: np.empty(0)
            for column, name in enumerate(schema.feature_names)
            if schema.features[name] == "nominal" and declared.get(name) != "entity"
        }

    def observe(self, batch: Batch) -> None:
        self.count(batch)
        for column in list(self._samples):
            self._sample(column, batch)
        problems: set[tuple[str, Problem]] = {(name, "identifier") for name in self._identifiers}
        if self._events >= EVENTS_BEFORE_ABSENT:
            absent = np.flatnonzero(self.missing[: self._expected] == self._events)
            problems |= {(self.fields[column], "never_present") for column in absent}
        for name, problem in sorted(problems - self.problems):
            log.warning(_WARNINGS[problem], name, extra={"field": name, "problem": problem})
        self.problems = frozenset(problems)

    def count(self, batch: Batch) -> None:
        """Add a batch to the counts, without warning of anything."""
        self._events += len(batch)
        features = len(batch.values)
        for fields, values in (np.s_[:features], batch.values), (np.s_[features:], batch.targets):
            self.missing[fields] += np.count_nonzero(np.isnan(values), axis=-1)
            if (huge := np.abs(values) == MAX_MAGNITUDE).any():
                self.clipped[fields] += huge.sum(axis=-1)

    def by_field(self, counts: NDArray[np.int64]) -> dict[str, int]:
        return dict(zip(self.fields, counts.tolist(), strict=True))

    def _sample(self, column: int, batch: Batch) -> None:
        codes = batch.values[column]
        sample = np.append(self._samples[column], codes[~np.isnan(codes)])[:IDENTIFIER_SAMPLE]
        if len(sample) < IDENTIFIER_SAMPLE:
            self._samples[column] = sample
            return
        del self._samples[column]
        # Overlong texts share one code, and are as useless to a rule as unique ones.
        distinct = len(np.unique(sample)) + np.count_nonzero(sample == OVERLONG)
        if distinct > IDENTIFIER_SHARE * IDENTIFIER_SAMPLE:
            self._identifiers.add(self.fields[column])


_WARNINGS: dict[Problem, str] = {
    "never_present": "No event so far has had a value for %r. Check its spelling and source.",
    "identifier": "The nominal feature %r hardly ever repeats a value, like an identifier or "
    "free text. No rule can use it; leave it out.",
}
