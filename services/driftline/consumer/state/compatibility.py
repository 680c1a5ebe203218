"""Whether a saved model can go on under a config."""

from driftline.consumer.config import ServiceConfig
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.errors import ConfigError
from driftline.pipeline.pipeline import Pipeline
from driftline.records.schema import Schema


def pipeline_of_checkpoint(config: ServiceConfig, checkpoint: Checkpoint) -> Pipeline:
    """Its pipeline under the stored spec, with the tables still to be restored."""
    stored, pipeline = checkpoint.manifest, Pipeline.from_bytes(checkpoint.model)
    difference = _obstacle(config, pipeline.schema)
    if stored.shards != config.shards:
        difference = f"shards was {stored.shards} and is now {config.shards}"
    elif stored.shards > 1 and stored.shard_by != config.shard_by:
        was, now = (field or "the id" for field in (stored.shard_by, config.shard_by))
        difference = f"shard_by was {was} and is now {now}"
    if difference:
        raise ConfigError(
            f"The saved model does not fit this config: {difference}. Undo the change, or choose "
            "another name, or start afresh with `driftline reset`."
        )
    pipeline.frozen = stored.frozen
    return pipeline


def model_to_load(schema: Schema, saved: bytes) -> Pipeline:
    """A file's model without its waiting events, if it can take the place of one of `schema`."""
    pipeline = Pipeline.from_bytes(saved)
    difference = _obstacle(schema, pipeline.schema)
    if not difference and not schema.features.items() & pipeline.schema.features.items():
        difference = "they have no feature in common"
    if difference:
        raise ConfigError(
            f"The file's model does not fit this config: {difference}. `driftline evaluate "
            "--config CONFIG.yaml --save FILE` trains one that does."
        )
    if not pipeline.model.examples_learned:
        raise ConfigError("The file's model has learned nothing, so it would answer only null.")
    pipeline.keep_only_model()
    return pipeline


def _obstacle(wanted: Schema, stored: Schema) -> str | None:
    """The first difference that no model can be carried across."""
    if not (wanted.target and stored.target):
        if stored.target or wanted.target:
            was, now = ("present", "absent") if stored.target else ("absent", "present")
            return f"target was {was} and is now {now}"
        return wanted.difference_from(stored)  # Association rules have no examples to hand on.
    return stored.target.change_to(wanted.target)
