"""Carrying a model over to other features or another learner."""

import numpy as np

from driftline.learners.contract import NO_NOTES, Learner
from driftline.learners.examples import StoredExamples, examples_in
from driftline.learners.registry import LearnerOptions, new_learner
from driftline.model.base import OnlineModel, Saved
from driftline.model.classes import Classes
from driftline.model.outputs import OutputStage
from driftline.model.supervised import SupervisedModel
from driftline.records.batch import columns_at
from driftline.records.schema import Schema

_ROWS_AT_ONCE = 4000


def fits(model: OnlineModel, schema: Schema, options: LearnerOptions) -> bool:
    """Whether the learner's own state can go on under these features and options."""
    return (model.schema.features, model.options.kind) == (schema.features, options.kind)


def successor(model: OnlineModel, schema: Schema, options: LearnerOptions) -> OnlineModel:
    """A new model with the classes, counts and measures of `model`, which stays as it is.

    If it `fits`, it keeps as much as the options have room for. Otherwise a new learner learns the
    stored examples, in which a new feature is missing.
    """
    (settings, parts), outputs = model.state(), schema.outputs
    if outputs != model.schema.outputs:
        schema = schema.with_outputs(*model.schema.outputs)
    if not fits(model, schema, options):
        assert isinstance(model, SupervisedModel), "association rules cannot be carried over"
        supervised, places = schema.with_target(), schema.places_in(model.schema)
        learner = new_learner(supervised.expanded(), options, len(model.classes))
        classes = Classes(supervised.target, model.classes)
        if examples := examples_in(parts["learner"]):
            _teach(learner, examples, places, classes)
        parts |= {"learner": learner.state(), "drift": model.drift.state_with_columns(places)}
        if supervised.target.interval:  # they were fitted to the old features and errors
            parts["outputs"] = OutputStage(supervised).state()
    own = {name: {key: array.copy() for key, array in part.items()} for name, part in parts.items()}
    new = model.from_saved(schema, Saved(options, settings, own))
    if isinstance(new, SupervisedModel) and outputs != schema.outputs:
        new.change_outputs(*outputs)
    return new


def _teach(learner: Learner, examples: StoredExamples, places: list[int], classes: Classes) -> None:
    if not len(examples.labels):
        return
    drawn = examples.drawn_evenly()
    for rows in np.array_split(drawn, -(-len(drawn) // _ROWS_AT_ONCE)):
        values, labels = columns_at(examples.rows[rows].T, places), examples.labels[rows]
        learner.process(values, labels, classes.ranking, examples.names, NO_NOTES)
