"""`evaluate` and `score`, from their arguments to their results."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from driftline.autoconfig.sample import ColumnChoices
from driftline.autoconfig.schema import InferredSchema
from driftline.decoding.values import read_number
from driftline.errors import ConfigError, InputError
from driftline.evaluation.outputs import output_files
from driftline.evaluation.protocols import Prequential, Protocol
from driftline.evaluation.records import InputLayout, pieces
from driftline.evaluation.running import PredictionWriter, ShardAnswers, Trial
from driftline.evaluation.setup import infer_schema
from driftline.evaluation.summary import summarise
from driftline.learners.registry import LearnerOptions
from driftline.model.base import OnlineModel
from driftline.model.metrics.values import MetricValues
from driftline.model.scorer import scorer_for
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.warm_up import warm_up
from driftline.records.categories import category_text
from driftline.records.schema import Schema, Target
from driftline.records.snapshot import parse_snapshot
from driftline.sources.open import open_source
from driftline.sources.source import ID_COLUMN, Source

GENERATED_ROWS = 100_000


class UnknownClassError(ConfigError):
    """The source's labels show that `decision.class` is not among them."""


class Outputs(NamedTuple):
    """The files that a run is asked to write."""

    predictions: Path | None = None
    snapshot: Path | None = None
    model: Path | None = None
    events: Path | None = None


class Evaluation:
    """One learner on one source.

    Args:
        columns: the schema, or the choices by which to infer it.
        shard: whose model is shown and saved. None: one that learns every row.
        interval: takes the place of the schema's `target.interval`.
    """

    def __init__(
        self,
        spec: str,
        columns: Schema | ColumnChoices,
        options: LearnerOptions,
        rows: int | None = None,
        name: str = "model",
        layout: InputLayout | None = None,
        shard: int | None = 0,
        interval: float | None = None,
    ) -> None:
        started, layout = time.perf_counter(), layout or InputLayout()
        self.inference: InferredSchema | None = None
        if isinstance(columns, Schema):
            keys = layout.id_column, layout.shard_column
            self.source, schema = _open_for(columns, spec, rows, *keys), columns
            target = schema.target.name if schema.target else None
            needed = target, layout.shard_column, layout.time_column
            self.source.require_columns(filter(None, needed))
        else:
            text = columns.text_columns
            self.source = _open(spec, rows, text)
            self.inference = infer_schema(self.source, columns, options.takes_target)
            schema = self.inference.schema
            if schema.target and _has_text_classes(schema.target):
                self.source = _open(spec, rows, [*text, schema.target.name])
                self.source.require_columns([*schema.features, schema.target.name])
        if interval is not None:
            if schema.task != "regression":
                raise ConfigError(f"--interval is for regression, and the task is {schema.task}.")
            schema = schema.with_outputs(None, interval, schema.explain)
        if schema.target and schema.task == "classification":
            self.source.class_column = schema.target.name
        shards = [Pipeline.new(schema, options) for _ in range(layout.shards)]
        whole = shard is None and layout.shards > 1
        shown = Pipeline.new(schema, options) if whole else shards[shard or 0]
        self.trial, self.scores = Trial(self.source, shards, shown, layout), MetricValues()
        self._name, self.shard = name, shard
        self._opening_seconds = time.perf_counter() - started

    @property
    def model(self) -> OnlineModel:
        return self.trial.model

    def run(
        self,
        outputs: Outputs,
        on_progress: Callable[[int], object] = lambda rows: None,
        protocol: Protocol | None = None,
    ) -> dict[str, Any]:
        """Run the protocol and return the summary, whose timing leaves out compiling."""
        protocol, trial = protocol or Prequential(), self.trial
        trial.on_progress = on_progress
        trial.keeps_events |= outputs.events is not None
        with output_files(outputs, self.source.paths) as (predictions, snapshot, saved, events):
            stages = (
                protocol.late_labels,
                trial.pipeline.has_history,
                any(self.model.schema.outputs),
            )
            warm_up(self.model.options.kind, *stages)
            started = time.perf_counter()
            if predictions:
                trial.writer = PredictionWriter(predictions, self._name, trial.layout.id_column)
            self.scores = protocol.run(trial)
            _require_decision_class(trial.pipeline.schema, list(self.scores.classes))
            seconds = time.perf_counter() - started + self._opening_seconds
            if snapshot:
                snapshot.write(self.model.snapshot(self._name, self.shard or 0).to_json() + b"\n")
            if saved:
                _require_learning(trial)
                trial.pipeline.time_field = trial.layout.time_column
                saved.write(trial.pipeline.to_bytes())
            if events:
                for _, shard, event in trial.events:
                    events.write(event.to_json(self._name, shard) + b"\n")
        return summarise(trial, self.scores, protocol.describe(trial), seconds)


def score(snapshot_path: Path, spec: str, rows: int | None, out: BinaryIO) -> Source:
    """Write a prediction message for every row. Labels in the source are not looked at."""
    try:
        snapshot = parse_snapshot(snapshot_path.read_bytes(), str(snapshot_path))
    except OSError as error:
        raise InputError(f"Cannot read {snapshot_path}: {error.strerror}.") from None
    scorer, schema = scorer_for(snapshot), snapshot.to_fields()
    source = _open_for(schema, spec, rows, ID_COLUMN)
    writer = PredictionWriter(out, snapshot.model, ID_COLUMN)
    for piece in pieces(source, schema, labelled=False):
        every = np.arange(len(piece.rows))
        writer.write([ShardAnswers(snapshot.shard, every, scorer.predict(piece.batch))], piece)
    return source


def _require_decision_class(schema: Schema, classes: list[str]) -> None:
    if schema.decision and len(classes) > 1 and schema.decision.class_ not in classes:
        raise UnknownClassError(schema.unknown_class(classes))


def _require_learning(trial: Trial) -> None:
    if trial.model.examples_learned:
        return
    cause, waiting = "no row gave it a label", trial.pipeline.label_options
    if waiting and waiting.default is not None:
        cause = f"no event came to the end of labels.wait, which is {waiting.wait}"
        if not trial.layout.time_column:
            cause += ". Without --time, each row takes one millisecond"
    elif waiting and waiting.wait:
        cause += f" within labels.wait, which is {waiting.wait}"
    raise InputError(f"The model is not saved, since it has learned nothing: {cause}.")


def _open_for(schema: Schema, spec: str, rows: int | None, *keys: str | None) -> Source:
    """Open a source for a schema. The columns in `keys` identify rows, so they are text too."""
    text = [name for name, kind in schema.features.items() if kind != "numeric"]
    taken = {*schema.features, schema.target and schema.target.name}
    text += [key for key in keys if key and key not in taken]
    if schema.target and _has_text_classes(schema.target):
        text.append(schema.target.name)
    source = _open(spec, rows, text)
    source.require_columns(schema.features)
    return source


def _has_text_classes(target: Target) -> bool:
    """Whether reading labels as numbers would lose a declared class, such as `1.10` or `-`."""
    return any(category_text(read_number(name, ".")) != name for name in target.classes or ())


def _open(spec: str, rows: int | None, nominal: list[str]) -> Source:
    source = open_source(spec, rows=rows, text_columns=nominal)
    source.adopt_spelling(nominal)
    return _open(spec, GENERATED_ROWS, nominal) if source.endless else source
