"""k-fold cross-validation, for tables whose order means nothing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from driftline.errors import InputError
from driftline.evaluation.protocols import Protocol
from driftline.evaluation.running import ROWS_AT_ONCE, Point, Trial, pieces, too_many_classes
from driftline.evaluation.scorekeeper import Scorekeeper
from driftline.evaluation.summary import spread
from driftline.learners.contract import Floats, Integers
from driftline.model.model import Model
from driftline.model.scores import Scores
from driftline.records.batch import Batch

_EXAMPLES_WANTED = 20_000
_MOST_PASSES = 10
_REGRESSION_STRATA = 10


class CrossValidation(Protocol):
    """Each fold is answered by a new model that has learned the others. The table is in memory."""

    folds: int = Field(ge=2)
    passes: int | None = Field(default=None, ge=1)  # None: by the learner and the table's size
    seed: int = Field(default=0, ge=0)

    def run(self, trial: Trial) -> Scores:
        schema, writer = trial.model.schema, trial.writer
        table, ids = _read_table(trial)
        trial.rows, labelled = len(table), table.targets == table.targets
        if labelled.sum() < self.folds:
            raise InputError(
                f"{trial.source.name} has {labelled.sum()} labels: too few for {self.folds} folds."
            )
        random = np.random.default_rng(self.seed)
        regression = schema.target.task == "regression"
        strata = _quantile_groups(table.targets) if regression else table.targets
        folds, passes = stratified_folds(strata, self.folds, random), self._passes(trial)
        keeper, messages = Scorekeeper(schema), np.empty(len(ids), object)
        for fold in range(self.folds):
            model = Model.from_schema(schema, trial.model.options)
            _train(model, table, np.flatnonzero(labelled & (folds != fold)), passes, random)
            before = keeper.quality.tally()
            for rows in _in_parts(random.permutation(np.flatnonzero(folds == fold))):
                predictions = model.process(table[rows].unlabelled())
                keeper.record(table[rows], predictions)
                if writer:
                    row_ids = [ids[row] for row in rows]
                    messages[rows] = writer.messages(predictions, row_ids, rows.tolist())
            scores = keeper.quality.since(before)
            trial.points.append(Point(range(0), model.examples_learned, model.rule_count, scores))
            trial.on_progress(len(table) * (fold + 1) // (self.folds + 1))
        if writer:
            writer.write_lines(messages.tolist())
        # The model that is shown and saved. It is not scored.
        _train(trial.model, table, np.flatnonzero(labelled), passes, random)
        return replace(keeper.quality.overall(), last_label_accuracy=None, last_label_mae=None)

    def describe(self, trial: Trial) -> dict[str, Any]:
        settings = {**self.model_dump(), "passes": self._passes(trial)}
        return {"protocol": "cross-validation", **settings, "spread": spread(trial.points)}

    def _passes(self, trial: Trial) -> int:
        if self.passes:
            return self.passes
        if not trial.model.options.gains_from_passes:
            return 1
        return min(_MOST_PASSES, math.ceil(_EXAMPLES_WANTED / trial.rows))


def stratified_folds(strata: Floats, folds: int, random: np.random.Generator) -> Integers:
    """Each row's fold. Every stratum is shuffled, and dealt out like cards."""
    shuffled = random.permutation(len(strata))
    dealt = np.empty(len(strata), np.int64)
    dealt[shuffled[strata[shuffled].argsort(kind="stable")]] = np.arange(len(strata)) % folds
    return dealt


def _quantile_groups(targets: Floats) -> Floats:
    bounds = np.nanquantile(targets, np.arange(1, _REGRESSION_STRATA) / _REGRESSION_STRATA)
    return np.where(np.isnan(targets), np.nan, bounds.searchsorted(targets))


def _read_table(trial: Trial) -> tuple[Batch, list[str]]:
    """All rows and, if predictions are to be written, their ids."""
    values, targets, names, ids = [], [], {}, []
    for piece in pieces(trial.source, trial.model.schema):
        values.append(piece.batch.values)
        targets.append(piece.batch.targets)
        names.update(piece.batch.names)
        if trial.writer:
            ids += trial.writer.ids(piece)
    return Batch(np.hstack(values), np.hstack(targets), names), ids


def _train(
    model: Model, table: Batch, rows: Integers, passes: int, random: np.random.Generator
) -> None:
    # One order for all passes, so that a window of recent rows holds as many different ones as fit.
    parts = _in_parts(random.permutation(rows))
    for _ in range(passes):
        for part in parts:
            model.process(table[part])
            if model.labels_dropped:
                raise too_many_classes(model.schema)


def _in_parts(rows: Integers) -> list[Integers]:
    return [rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE)]
