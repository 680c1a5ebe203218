"""A model's answers for a batch, as values, as a frame or as messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, repeat
from math import isnan
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.records.contributions import Contribution, Explanations
from driftline.records.decision import Decision
from driftline.records.drift import DriftEvent, LazyEvent
from driftline.records.prediction_message import encode_messages, probabilities_type

if TYPE_CHECKING:
    import polars as pl

# Up to here, a loop is faster than numpy.
_FEW_ROWS = 32
# So many probabilities stay in the CPU's cache until they are encoded.
_SHARES_AT_ONCE = 4096


def renumber(answers: NDArray[np.float64], indexes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Replace each class index by the one that `indexes` lists for it. NaN stays NaN."""
    old = np.nan_to_num(answers, nan=-1).astype(np.intp)
    return np.append(indexes, np.nan).take(old, mode="wrap")


@dataclass(frozen=True)
class Predictions:
    """One answer per row, each given before that row's label was learned."""

    classes: Sequence[str]  # the columns of `probabilities`; empty for regression
    probabilities: NDArray[np.float64]  # [row, class]
    raw: NDArray[np.float64]  # [row]: an index into `classes`, or a number; NaN for no answer
    classes_known: NDArray[np.int64]  # [row]: how many classes the model had
    examples_learned: NDArray[np.int64]  # [row]
    explain: Callable[[], list[str | None]]
    raised: Sequence[LazyEvent] = ()
    decision: Decision | None = None
    actions: NDArray[np.float64] | None = None  # [row]: an index into `decision.names`
    intervals: NDArray[np.float64] | None = None  # [row]: low and high; NaN for none yet
    contribute: Callable[[], Explanations] | None = None  # only with `explain`

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Predictions":
        """The answers of `rows`, which must ascend."""
        actions, intervals = self.actions, self.intervals
        return Predictions(
            self.classes,
            self.probabilities.take(rows, axis=0),
            self.raw[rows],
            self.classes_known[rows],
            self.examples_learned[rows],
            lambda: list(map(self.reasons.__getitem__, rows.tolist())),
            self.raised,
            self.decision,
            None if actions is None else actions[rows],
            None if intervals is None else intervals[rows],
            (lambda: self._explanations.of_rows(rows.tolist())) if self.contribute else None,
        )

    def explained(self) -> Self:
        """With its reasons worked out, so that the rows they come from can be freed."""
        done = self._explanations
        contribute = (lambda: done) if self.contribute else None
        return replace(
            self, explain=self.reasons.copy if len(self) else list, contribute=contribute
        )

    @cached_property
    def _unanswered(self) -> int:
        """How many rows have no answer. Only a new model has none, so they come first."""
        return int(np.count_nonzero(np.isnan(self.raw)))

    @cached_property
    def values(self) -> list[Any]:
        """A class, or a number for regression; None until the model has seen a label."""
        if len(self.raw) <= _FEW_ROWS:
            classes, raw = self.classes, self.raw.tolist()
            return [None if isnan(one) else classes[int(one)] if classes else one for one in raw]
        answers = self.raw[self._unanswered :]
        if self.classes:
            answers = np.array(self.classes, object)[answers.astype(np.intp)]
        return [*repeat(None, self._unanswered), *answers.tolist()]

    @cached_property
    def reasons(self) -> list[str | None]:
        return self.explain()

    @cached_property
    def decisions(self) -> list[str] | None:
        """The name of each row's action. None without a decision."""
        if not self.decision or self.actions is None:
            return None
        return list(map(self.decision.names.__getitem__, self.actions.astype(np.intp).tolist()))

    @cached_property
    def _explanations(self) -> Explanations:
        return self.contribute() if self.contribute and len(self) else Explanations([], [])

    @property
    def contributions(self) -> list[list[Contribution] | None] | None:
        """Each row's, largest first. None without `explain`."""
        return self._explanations.contributions if self.contribute else None

    @property
    def explained_classes(self) -> list[str | None] | None:
        """The class that each row's contributions are for. None without `explain`."""
        return self._explanations.classes if self.contribute else None

    def _configured(self) -> dict[str, Iterable[Any]]:
        """The fields that a message has only when the config asks for them."""
        fields: dict[str, Iterable[Any]] = {}
        if self.decisions is not None:
            fields["decision"] = self.decisions
        if self.intervals is not None:
            early = int(np.isnan(self.intervals[:, 0]).sum())  # rows without one come first
            pairs = zip(*self.intervals[early:].T.tolist(), strict=True)
            fields["interval"] = chain(repeat(None, early), pairs)
        if self.contribute:
            fields["contributions"], fields["explained_class"] = self._explanations
        return fields

    @cached_property
    def drift_events(self) -> list[DriftEvent]:
        """What these rows' labels revealed about the model's quality."""
        return [event() for event in self.raised]

    def to_frame(self) -> "pl.DataFrame":
        """Columns `prediction`, `reason`, `probability_CLASS` for each class, and any outputs."""
        import polars as pl  # the service never needs it

        numeric = not self.classes and self._unanswered < len(self)
        shares = np.where(np.isnan(self.raw)[:, None], np.nan, self.probabilities)
        outputs = []
        if self.decisions is not None:
            outputs.append(pl.Series("decision", self.decisions, pl.String))
        if self.intervals is not None:
            bounds = zip(("interval_low", "interval_high"), self.intervals.T, strict=True)
            outputs += [pl.Series(name, bound, nan_to_null=True) for name, bound in bounds]
        if self.contribute:
            listed = pl.List(pl.Struct({"condition": pl.String, "weight": pl.Float64}))
            outputs.append(
                pl.Series("contributions", msgspec.to_builtins(self.contributions), listed)
            )
            outputs.append(pl.Series("explained_class", self.explained_classes, pl.String))
        return pl.DataFrame(
            [
                pl.Series("prediction", self.values, pl.Float64 if numeric else pl.String),
                pl.Series("reason", self.reasons, pl.String),
                *outputs,
                *(
                    pl.Series(f"probability_{name}", shares[:, index], nan_to_null=True)
                    for index, name in enumerate(self.classes)
                ),
            ]
        )

    def to_messages(
        self,
        ids: Iterable[str | None],
        model: str,
        shard: int,
        partitions: Iterable[int | None],
        offsets: Iterable[int | None],
        version: int = 1,
    ) -> list[bytes]:
        fields: dict[str, Iterable[Any]] = {
            "id": ids,
            "prediction": self.values,
            "probabilities": self._probability_objects(),
            "reason": self.reasons,
            **self._configured(),
            "model": repeat(model),
            "shard": repeat(shard),
            "examples_learned": self.examples_learned.tolist(),
            "partition": partitions,
            "offset": offsets,
            "model_version": repeat(version),
        }
        return encode_messages(fields)

    def _probability_objects(self) -> Iterator[object]:
        start = self._unanswered if self.classes else len(self)
        return chain(repeat(None, start), chain.from_iterable(self._probability_runs(start)))

    def _probability_runs(self, start: int) -> Iterator[Iterable[object]]:
        counts = self.classes_known[start:]
        changes = (counts[1:] != counts[:-1]).nonzero()[0] + (start + 1)
        step = _SHARES_AT_ONCE // max(1, len(self.classes))
        bounds = {*range(start, len(self), step), *changes.tolist(), len(self)}
        for first, stop in pairwise(sorted(bounds)):
            known = self.classes_known[first]
            columns = self.probabilities[first:stop, :known].T.tolist()
            yield map(probabilities_type(tuple(self.classes[:known])), *columns)


def _joined(parts: Sequence[NDArray[np.float64] | None]) -> NDArray[np.float64] | None:
    arrays = [part for part in parts if part is not None]
    return np.concatenate(arrays) if arrays else None


@dataclass(frozen=True, kw_only=True)
class SplicedPredictions(Predictions):
    """The answers to a batch that was taken in parts, between which classes may come and go.

    `classes` has all that any row knew. A message lists only those of its own part.
    """

    parts: Sequence[Predictions]

    @classmethod
    def of(cls, parts: Sequence[Predictions]) -> "SplicedPredictions":
        classes = list(dict.fromkeys(name for part in parts for name in part.classes))
        probabilities, raw, start = np.zeros((sum(map(len, parts)), len(classes))), [], 0
        for part in parts:
            columns = [classes.index(name) for name in part.classes]
            probabilities[start : (start := start + len(part)), columns] = part.probabilities
            raw.append(renumber(part.raw, np.array(columns, float)) if classes else part.raw)
        return cls(
            classes,
            probabilities,
            np.concatenate(raw),
            np.concatenate([part.classes_known for part in parts]),
            np.concatenate([part.examples_learned for part in parts]),
            lambda: [reason for part in parts for reason in part.reasons],
            [event for part in parts for event in part.raised],
            parts[0].decision,
            _joined([part.actions for part in parts]),
            _joined([part.intervals for part in parts]),
            (lambda: Explanations.joined(part._explanations for part in parts))
            if parts[0].contribute
            else None,
            parts=parts,
        )

    def __getitem__(self, rows: NDArray[np.intp]) -> Predictions:
        starts = np.cumsum([0, *map(len, self.parts[:-1])])
        each = zip(self.parts, np.split(rows, rows.searchsorted(starts[1:])), starts, strict=True)
        return self.of([part[own - start] for part, own, start in each])

    def _probability_objects(self) -> Iterator[object]:
        return chain.from_iterable(part._probability_objects() for part in self.parts)


@dataclass(frozen=True, kw_only=True)
class Recommendations(Predictions):
    """For each row, the items that the rules expect and the row lacks. `raw` is how many."""

    recommend: Callable[[], list[list[str] | None]]

    @cached_property
    def values(self) -> list[Any]:
        """Likeliest first; None before the first search for rules."""
        return self.recommend()

    def to_frame(self) -> "pl.DataFrame":
        """Columns `prediction` and `reason`."""
        import polars as pl

        columns = {"prediction": pl.List(pl.String), "reason": pl.String()}
        return pl.DataFrame({"prediction": self.values, "reason": self.reasons}, columns)
