"""Streams through every learner and the label join. test_bounds.py runs it with bounds checks."""

import numpy as np
import pytest

from driftline import AssociationModel, Model
from driftline.learners.armga.bitsets import _mark
from driftline.pipeline.join.options import LabelOptions
from tests.learners.test_armga import independent
from tests.learners.test_contract import TASKS, pieces, small_model
from tests.streams import FEATURES, arrivals_in, late_stream, mixed_stream

# The checks are on: these bitsets have no room for an event.
with pytest.raises(IndexError):
    _mark(np.array([0, 1]), np.array([0]), np.zeros((1, 0), np.int64))

for task in TASKS:
    # The ensemble runs OGA, L2GP and IBLStreams. The stream drifts, and overfills their memories.
    model, frame = small_model(task, "ensemble"), mixed_stream(task, rows=3000)
    model.change_outputs(explain="all")
    for piece in pieces(frame, 0):
        model = Model.from_bytes(model.to_bytes())
        model.learn(piece)
    model.snapshot()
    model.pipeline.expect_labels(LabelOptions(max_pending=120, wait="300ms"))
    batch, metadata = late_stream(frame, model)
    for rows in pieces(np.arange(len(batch)), 0):
        model.pipeline.process(batch[rows], arrivals_in(metadata, rows))

for search in ("genetic", "apriori"):
    options = {"search": search, "window": 500, "significance": 1}
    for miner, events in (
        (AssociationModel(**options), independent(1500, 12, seed=0)),
        (AssociationModel(FEATURES, **options), mixed_stream("regression")),
    ):
        for piece in pieces(events, 0):
            miner.learn(piece)
        miner.predict(events)
        assert miner.snapshot().rules
