"""The model that a learner calls for."""

from functools import cache

import numpy as np

from driftline.learners.options import ArmgaOptions
from driftline.learners.registry import LearnerOptions
from driftline.model.associations import AssociationModel
from driftline.model.base import opening
from driftline.model.join.keys import id_keys
from driftline.model.model import Model
from driftline.records.batch import Batch
from driftline.records.labels import Arrivals, LabelOptions
from driftline.records.schema import Fields

AnyModel = Model | AssociationModel


def new_model(schema: Fields, options: LearnerOptions) -> AnyModel:
    if isinstance(options, ArmgaOptions):
        return AssociationModel.from_schema(schema, options)
    return Model.from_schema(schema.with_target(), options)


def model_from_bytes(data: bytes, options: LearnerOptions | None = None) -> AnyModel:
    with opening(data, options) as saved:
        kind = AssociationModel if isinstance(saved.options, ArmgaOptions) else Model
        return kind.from_saved(saved)


def without_pending(model: AnyModel) -> AnyModel:
    """Events that wait for labels belong to the stream, and not to the model."""
    if isinstance(model, Model):
        model.expect_labels(None)
    return model


@cache
def warm_up(kind: str, late_labels: bool = False) -> None:
    """Compile or load a learner's kernels now, rather than in the middle of a stream."""
    batch = Batch(np.zeros((1, 2)), np.arange(2.0), {})
    if kind == "armga":
        for search in ("genetic", "apriori"):
            miner = AssociationModel({"x": "numeric"}, search=search)
            miner.process(batch)
            miner.snapshot()
        return
    model = Model(["x"], "y", learner=kind)
    model.process(batch)
    if late_labels:
        model.expect_labels(LabelOptions())
        model.process(batch, Arrivals(id_keys(["a", "b"]), np.arange(2), np.zeros(2, np.uint8)))
    model.snapshot()
    model.quality.recent()
