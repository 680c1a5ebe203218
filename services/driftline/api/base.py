"""What `Model` and `AssociationModel` share: reading rows, snapshots, saving and loading."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

from driftline.api.inputs import AbsenceWatch, Rows, is_foreign, read_times, unlabelled_batch
from driftline.errors import InputError
from driftline.kernels.types import Integers
from driftline.learners.registry import LearnerOptions
from driftline.model.one_row import RowRunner
from driftline.pipeline import storage
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.warm_up import compile_members
from driftline.records.batch import Batch
from driftline.records.predictions import Predictions
from driftline.records.rule_listing import rule_listing
from driftline.records.snapshot import Snapshot


class PipelineWrapper:
    """A Pipeline that takes Python's own rows."""

    _has_target: ClassVar[bool]

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, target = pipeline, pipeline.schema.target
        self._runner: RowRunner | None = None
        if self.options.kind == "ensemble":
            compile_members()
        self._absent_features = AbsenceWatch(pipeline.schema.features)
        self._absent_target = AbsenceWatch([target.name] if target else [])

    @property
    def pipeline(self) -> Pipeline:
        """The Pipeline, up to date with every row that was learned on its own."""
        if runner := self._runner:
            self._runner = None
            runner.finish()
        return self._pipeline

    @property
    def options(self) -> LearnerOptions:
        return self.pipeline.model.options

    @property
    def examples_learned(self) -> int:
        return self.pipeline.model.examples_learned

    @property
    def rule_count(self) -> int:
        return self.pipeline.model.rule_count

    def adopt(self, rows: Rows) -> Rows:
        """Another library's frame as a polars frame. Any other rows stay as they are."""
        if type(rows) is list or not is_foreign(rows):
            return rows
        from driftline.api.dataframes import as_polars

        schema, time = self._pipeline.schema, self._pipeline.time_field
        return as_polars(
            rows, schema.features, [time, schema.target.name if schema.target else None]
        )

    def read(self, rows: Rows) -> Batch:
        """A caller's rows as a Batch, without their labels."""
        batch = unlabelled_batch(rows := self.adopt(rows), self._pipeline.schema)
        self._absent_features.observe(rows)
        return batch

    def predict(self, rows: Rows) -> Predictions:
        """Answer without learning.

        `rows` is a list of dicts, a pandas, polars or Arrow frame, a 2-D array whose columns are
        in the order of `features` or, where the one feature is a basket, a list of baskets.
        """
        rows = self.adopt(rows)
        return self.pipeline.predict(self.read(rows), self.times_of(rows))

    def times_of(self, rows: Rows) -> Integers | None:
        """Each row's time in milliseconds, if the model has a time field and the rows hold it."""
        field = self.pipeline.time_field
        return read_times(rows, field) if field else None

    def snapshot(self, name: str = "model", shard: int = 0) -> Snapshot:
        """What is learned so far. A rule set is complete enough for `driftline score`."""
        return self.pipeline.model.snapshot(name, shard)

    def __getstate__(self) -> dict[str, Any]:
        """Pickled as it is saved, since joblib would map its arrays back read-only."""
        return vars(self) | {"_pipeline": self.to_bytes(), "_runner": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _pipeline=Pipeline.from_bytes(state["_pipeline"]))

    def _repr_html_(self) -> str:
        """A notebook shows a model as the table of its rules."""
        return rule_listing(self.snapshot()).to_html()

    def to_bytes(self) -> bytes:
        """The whole state, with any events that wait for labels."""
        return self.pipeline.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, options: LearnerOptions | None = None) -> Self:
        """Open a saved model. With other `options`, it keeps as much as they have room for."""
        pipeline = Pipeline.from_bytes(data, options)
        if (learner := pipeline.model.options).takes_target != cls._has_target:
            raise InputError(
                f"This model learns with {learner.kind}. Load it as a Model."
                if learner.takes_target
                else "This model holds association rules. Load it as an AssociationModel."
            )
        wrapper = cls.__new__(cls)
        PipelineWrapper.__init__(wrapper, pipeline)
        return wrapper

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. A crash meanwhile leaves any earlier file whole."""
        with storage.replacing(Path(path)) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())
