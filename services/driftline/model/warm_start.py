"""Carrying a model over to other features or another learner."""

import numpy as np

from driftline.learners.carry_over import StoredExamples, examples_in, with_more_features
from driftline.learners.contract import NO_NOTES, Learner
from driftline.learners.registry import LearnerOptions, new_learner
from driftline.model.base import OnlineModel, Saved
from driftline.model.classes import Classes
from driftline.model.supervised import SupervisedModel
from driftline.records.batch import columns_at
from driftline.records.schema import Schema

_ROWS_AT_ONCE = 4000


def fits(model: OnlineModel, schema: Schema, options: LearnerOptions) -> bool:
    """Whether its learner can go on as it is: it is of this kind, and loses no feature."""
    return model.options.kind == options.kind and -1 not in model.schema.places_in(schema)


def successor(model: OnlineModel, schema: Schema, options: LearnerOptions) -> OnlineModel:
    """A new model with the classes, counts and measures of `model`, which stays as it is.

    If it `fits`, its learner keeps as much as the options have room for. Otherwise a new learner
    learns the stored examples. Either way, a new feature is missing in those.
    """
    (settings, parts), outputs = model.state(), schema.outputs
    if outputs != model.schema.outputs:
        schema = schema.with_outputs(*model.schema.outputs)
    if (model.schema.features, model.options.kind) != (schema.features, options.kind):
        assert isinstance(model, SupervisedModel), "association rules cannot be carried over"
        columns, places = schema.with_target().expanded(), schema.places_in(model.schema)
        learner = new_learner(columns, options, len(model.classes))
        examples = examples_in(parts["learner"])
        if examples and fits(model, schema, options):
            kinds = [columns.features[name] for name in columns.feature_names]
            old, nominal = np.not_equal(places, -1), np.flatnonzero(np.equal(kinds, "nominal"))
            parts["learner"] = with_more_features(parts["learner"], learner.state(), old, nominal)
        else:
            if examples and len(examples.labels):
                _teach(learner, examples, places, Classes(columns.target, model.classes))
            parts["learner"] = learner.state()
        parts["drift"] = model.drift.state_with_columns(places)
        if model.intervals:
            parts["outputs"] = model.intervals.state_with_columns(places)
    own = {name: {key: array.copy() for key, array in part.items()} for name, part in parts.items()}
    new = model.from_saved(schema, Saved(options, settings, own))
    if isinstance(new, SupervisedModel) and outputs != schema.outputs:
        new.change_outputs(outputs)
    return new


def _teach(learner: Learner, examples: StoredExamples, places: list[int], classes: Classes) -> None:
    drawn = examples.drawn_evenly()
    for rows in np.array_split(drawn, -(-len(drawn) // _ROWS_AT_ONCE)):
        values, labels = columns_at(examples.rows[rows].T, places), examples.labels[rows]
        learner.process(values, labels, classes.ranking, examples.names, NO_NOTES)
