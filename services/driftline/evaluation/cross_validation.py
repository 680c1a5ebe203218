"""k-fold cross-validation, for tables whose order means nothing."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from driftline.errors import InputError
from driftline.evaluation.protocols import Protocol
from driftline.evaluation.records import ROWS_AT_ONCE
from driftline.evaluation.running import CurvePoint, Trial, too_many_classes
from driftline.evaluation.scorekeeper import Scorekeeper
from driftline.evaluation.summary import spread
from driftline.kernels.types import Floats, Integers
from driftline.learners.options import MIN_WINDOW, EnsembleOptions, Options, RuleOptions
from driftline.model.metrics.values import MetricValues
from driftline.model.supervised import SupervisedModel
from driftline.records.batch import Batch

_REPEATS = 5
_REPEATS_TRIED = range(100, 20_001)  # rows: fewer cannot show a gain, and more teach enough at once
_REGRESSION_STRATA = 10
_WIDEST_WINDOW = 16_384  # time per row grows with the window

Chosen = TypeVar("Chosen", bound=Options)


class CrossValidation(Protocol):
    """k-fold cross-validation, with a new model for each fold and the table in memory."""

    folds: int = Field(ge=2)
    passes: int | None = Field(default=None, ge=1)  # None: chosen within each fold's training rows
    seed: int = Field(default=0, ge=0)

    def run(self, trial: Trial) -> MetricValues:
        schema, writer = trial.labelled_model.schema, trial.writer
        table, ids = _read_table(trial)
        trial.rows, labelled = len(table), table.targets == table.targets
        if labelled.sum() < self.folds:
            raise InputError(
                f"{trial.source.name} has {labelled.sum()} labels: too few for {self.folds} folds."
            )
        random = np.random.default_rng(self.seed)
        regression = schema.target.task == "regression"
        strata = _quantile_groups(table.targets) if regression else table.targets
        folds = stratified_folds(strata, self.folds, random)
        keeper, messages = Scorekeeper(schema), np.empty(len(ids), object)
        trial.keepers = [keeper]
        for fold in range(self.folds):
            training = np.flatnonzero(labelled & (folds != fold))
            model, passes = fit_table(trial.labelled_model, table, training, random, self.passes)
            before = keeper.quality.tally()
            for rows in _in_parts(random.permutation(np.flatnonzero(folds == fold))):
                predictions = model.predict(table[rows].unlabelled())
                keeper.record(table[rows], predictions)
                if writer:
                    row_ids = [ids[row] for row in rows]
                    messages[rows] = writer.messages(predictions, row_ids, rows.tolist())
            scores = keeper.quality.since(before)
            point = CurvePoint(range(0), model.examples_learned, model.rule_count, scores, passes)
            trial.points.append(point)
            trial.on_progress(len(table) * (fold + 1) // (self.folds + 1))
        if writer:
            writer.write_lines(messages.tolist())
        # The model that is shown and saved. It is not scored.
        training = np.flatnonzero(labelled)
        final, _ = fit_table(trial.labelled_model, table, training, random, self.passes)
        trial.pipeline.replace_model(final)
        return replace(keeper.quality.overall(), last_label_accuracy=None, last_label_mae=None)

    def describe(self, trial: Trial) -> dict[str, Any]:
        settings = {**self.model_dump(), "passes": [point.passes for point in trial.points]}
        return {"protocol": "cross-validation", **settings, "spread": spread(trial.points)}


def fit_table(
    like: SupervisedModel,
    table: Batch,
    rows: Integers,
    random: np.random.Generator,
    passes: int | None = None,
) -> tuple[SupervisedModel, int]:
    """A new model trained on `rows` and on no others, and its number of passes."""
    rows = random.permutation(rows)
    # Intervals would be fitted to the errors on rows that the model has already learned.
    repeats = not (passes or like.schema.target.interval) and _repeats_help(like, table, rows)
    passes = passes or (_REPEATS if repeats else 1)
    model = _new_model(like, len(rows))
    _train(model, table, rows, passes)
    return model, passes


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
    for piece in trial.pieces():
        values.append(piece.batch.values)
        targets.append(piece.batch.targets)
        names.update(piece.batch.names)
        if trial.writer:
            ids += trial.writer.ids(piece)
    return Batch(np.hstack(values), np.hstack(targets), names), ids


def _new_model(like: SupervisedModel, rows: int) -> SupervisedModel:
    return SupervisedModel(like.schema, _with_window_of(rows, like.options))


def _with_window_of(rows: int, options: Chosen) -> Chosen:
    """The options with a window that holds each training row once, unless the user chose one.

    No row of a table goes stale. A smaller window would fit the rules to the last rows alone, and
    a larger one would count a repeated row as new evidence.
    """
    if isinstance(options, EnsembleOptions):
        members = {name: _with_window_of(rows, getattr(options, name)) for name in ("oga", "l2gp")}
        return options.model_copy(update=members)
    if isinstance(options, RuleOptions) and "window" not in options.model_fields_set:
        return options.model_copy(update={"window": max(MIN_WINDOW, min(rows, _WIDEST_WINDOW))})
    return options


def _repeats_help(like: SupervisedModel, table: Batch, rows: Integers) -> bool:
    """Whether more passes do better on a held-out quarter of `rows`. They can also fit noise."""
    if len(rows) not in _REPEATS_TRIED:
        return False
    checked, learned = np.split(rows, [len(rows) // 4])
    model, losses = _new_model(like, len(learned)), []
    for passes in (1, _REPEATS - 1):
        _train(model, table, learned, passes)
        predictions = model.predict(table[checked].unlabelled())
        losses.append(Scorekeeper(like.schema).record(table[checked], predictions))
    gains = losses[0] - losses[1]
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _train(model: SupervisedModel, table: Batch, rows: Integers, passes: int) -> None:
    # One order for all passes, so that a window of recent rows holds as many different ones as fit.
    for _ in range(passes):
        for part in _in_parts(rows):
            model.process(table[part], learn=True, late=None)
            if model.labels_dropped:
                raise too_many_classes(model.schema)


def _in_parts(rows: Integers) -> list[Integers]:
    return [rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE)]
