"""Compiling or loading a learner's kernels before a stream starts."""

from functools import cache

import numpy as np

from driftline.learners.registry import parse_options
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.batch import Batch
from driftline.records.metadata import RecordMetadata
from driftline.records.schema import Schema, Target


@cache
def warm_up(
    kind: str, late_labels: bool = False, history: bool = False, outputs: bool = False
) -> None:
    """Run every kernel that a pipeline with this kind of learner will call."""
    batch = Batch(np.zeros((3, 2)), np.arange(2.0), {})
    metadata = RecordMetadata.of_events(id_keys(["a", "b"]), np.arange(2))
    for variant in ({"search": "genetic"}, {"search": "apriori"}) if kind == "armga" else ({},):
        options = parse_options({"kind": kind, **variant}, "Learner")
        target = Target(name="y") if options.takes_target else None
        pipeline = Pipeline.new(
            Schema(
                features={"at": "timestamp", "x": "entity" if history and target else "numeric"},
                target=target,
            ),
            options,
        )
        pipeline.process(batch, metadata)
        if late_labels and target:
            pipeline.expect_labels(LabelOptions())
            pipeline.process(batch, metadata)
        pipeline.model.snapshot()
        if history:
            Pipeline.from_bytes(pipeline.to_bytes())
        pipeline.model.status()
    if outputs and options.takes_target:
        decision = {"class": "0", "actions": {"act": {"top": 0.5}}}
        for given in (
            {"target": {"name": "y"}, "decision": decision},
            {"target": {"name": "y", "task": "regression", "interval": 0.9}},
        ):
            features = dict.fromkeys("abc", "numeric")
            schema = Schema.model_validate({"features": features, "explain": 1, **given})
            Pipeline.new(schema, options).process(batch[np.arange(32) % 2])  # enough for a tree
